"""The options that commands share, and the learner that they lead to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from edge_runtime.backbones.custom import OwnBackbone
    from edge_runtime.daemon.adapters.socket.client import RemoteLearner
    from edge_runtime.learner.learner import Learner
    from edge_runtime.learner.state_encoder import Choice

State = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The state folder. Default: $EDGE_RUNTIME_STATE, the service's, or your own."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Models = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where backbones are kept. Default: $EDGE_RUNTIME_MODELS, or your cache."),
]
Provider = Annotated[str | None, typer.Option(metavar="NAME", help="auto (the default), cpu, cuda or tensorrt.")]
Backbone = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE.onnx", help="On first use: fast (the default), accurate, resnet18 or your own."),
]
Mean = Annotated[str | None, typer.Option(metavar="R,G,B", help="For your own backbone: on a scale of 0 to 1.")]
Std = Annotated[str | None, typer.Option(metavar="R,G,B", help="For your own backbone: on a scale of 0 to 1.")]
Size = Annotated[str | None, typer.Option(metavar="WxH", help="For your own backbone, if it takes any size.")]
Bgr = Annotated[bool, typer.Option("--bgr", help="For your own backbone, if it takes blue first.")]


def backbone_choice(
    name: str | None, mean: str | None, std: str | None, size: str | None, bgr: bool
) -> "Choice | None":
    if not (mean or std or size or bgr):
        return name
    from edge_runtime.learner.state_encoder import is_file

    if not name or not is_file(name):
        raise typer.BadParameter("--mean, --std, --size and --bgr go with --backbone FILE.onnx.")
    return own_backbone(name, mean, std, size, bgr)


def own_backbone(path: str | Path, mean: str | None, std: str | None, size: str | None, bgr: bool) -> "OwnBackbone":
    from edge_runtime.backbones.custom import OwnBackbone

    try:
        sides = [int(side) for side in size.lower().split("x", 1)] if size else None
    except ValueError:
        raise typer.BadParameter(f"--size is width and height, such as 320x240, not '{size}'.") from None
    return OwnBackbone(path, _triple(mean), _triple(std), (sides[0], sides[-1]) if sides else None, bgr)


@contextmanager
def reach(
    state: Path | None,
    *,
    read_only: bool = False,
    backbone: "Choice | None" = None,
    models: Path | None = None,
    provider: str | None = None,
) -> Iterator["Learner | RemoteLearner"]:
    """The daemon's learner if one is running, and otherwise one of our own."""
    from edge_runtime import process
    from edge_runtime.daemon.adapters.socket.client import RemoteLearner
    from edge_runtime.learner import state_encoder
    from edge_runtime.learner.learner import Learner
    from edge_runtime.store.folder import locate

    folder = locate(state)
    if remote := RemoteLearner.connect(folder):
        with closing(remote):
            if backbone:
                running = remote.status().backbone
                state_encoder.require_same(running, state_encoder.resolve(backbone, running).spec, folder)
            yield remote
    else:
        # Many pictures go faster with a core each than with all cores on one at a time.
        with (
            process.without_lapack(),
            Learner.open(
                folder, backbone, models=models, threads=1, provider=provider or "auto", read_only=read_only
            ) as learner,
        ):
            yield learner


def _triple(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        first, second, third = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter(f"Give three numbers, such as 0.485,0.456,0.406, not '{text}'.") from None
    return first, second, third
