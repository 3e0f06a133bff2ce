"""The options that commands share. A command takes a whole group of them as one dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from edge_runtime.backbones.choice import Choice
    from edge_runtime.backbones.custom import OwnBackbone

Models = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where backbones are kept. Default: $EDGE_RUNTIME_MODELS, or your cache."),
]
Provider = Annotated[str | None, typer.Option(metavar="NAME", help="auto (the default), cpu, cuda or tensorrt.")]
Backbone = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE.onnx", help="On first use: fast (the default), accurate, resnet18 or your own."),
]
_Triple = Annotated[str | None, typer.Option(metavar="R,G,B", help="For your own backbone: on a scale of 0 to 1.")]


@dataclass(frozen=True)
class Feeding:
    """The options that say how a user's own network takes a picture."""

    mean: _Triple = None
    std: _Triple = None
    size: Annotated[str | None, typer.Option(metavar="WxH", help="For your own backbone, if it takes any size.")] = None
    bgr: Annotated[bool, typer.Option("--bgr", help="For your own backbone, if it takes blue first.")] = False

    def choice(self, name: str | None) -> "Choice | None":
        """What `--backbone` means together with these options."""
        if self == Feeding():
            return name
        from edge_runtime.backbones.choice import is_file

        if not name or not is_file(name):
            raise typer.BadParameter("--mean, --std, --size and --bgr go with --backbone FILE.onnx.")
        return self.own(name)

    def own(self, path: str | Path) -> "OwnBackbone":
        """The network in this file, fed as these options say."""
        from edge_runtime.backbones.custom import OwnBackbone

        try:
            sides = [int(side) for side in self.size.lower().split("x", 1)] if self.size else None
        except ValueError:
            raise typer.BadParameter(f"--size is width and height, such as 320x240, not '{self.size}'.") from None
        size = (sides[0], sides[-1]) if sides else None
        return OwnBackbone(path, _triple(self.mean), _triple(self.std), size, self.bgr)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: each dataclass among its parameters is replaced by that class's fields."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def flat(**given: object) -> None:
        grouped = {name: kind(*map(given.pop, kind.__dataclass_fields__)) for name, kind in groups.items()}
        command(**given, **grouped)

    vars(flat)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    return flat


def _triple(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        first, second, third = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter(f"Give three numbers, such as 0.485,0.456,0.406, not '{text}'.") from None
    return first, second, third
