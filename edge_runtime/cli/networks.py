"""The commands that take a trained network in and give one out."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import complain, with_progress
from edge_runtime.cli.pictures import Failures, pictures_in
from edge_runtime.cli.target import Target
from edge_runtime.results.words import count

_NAMES_SHOWN = 5


def adopt(
    network: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="A trained classifier.")],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Its class names, in the order of its outputs, if it holds none."),
    ] = None,
    data: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Pictures that it was trained on.")] = None,
    trained_on: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="If --data is a sample: how many there were in all.")
    ] = None,
    *,
    feeding: options.Feeding,
    target: Target,
) -> None:
    """Take over a trained classifier's last layer."""
    from edge_runtime.learner.adoption import prepare
    from edge_runtime.learner.learner import Learner

    if trained_on and not data:
        raise typer.BadParameter("--trained-on goes with --data.")
    own, failures = feeding.own(network), Failures(as_json=False)
    paths = pictures_in([data]) if data else []
    prepared = prepare(
        own, labels, paths, trained_on, partial(with_progress, total=len(paths), doing="Reading"), failures.add
    )
    target.start_spot()
    with Learner.open(target.root, prepared, spot=target.spot) as learner:
        spec = learner.backbone_spec()
    complain(f"{spec.name} gets {spec.preprocessing}. If that is wrong, adopt it again with --mean, --std or --bgr.")
    names = ", ".join(f"'{name}'" for name in spec.adopted[:_NAMES_SHOWN]) + ", …" * (len(spec.adopted) > _NAMES_SHOWN)
    sentence = f"Adopted {spec.name}: {len(spec.adopted)} classes on {count(spec.dimensions, 'feature')}: {names}."
    target.report(sentence, classes=spec.adopted, dimensions=spec.dimensions, pictures=len(paths) - failures.count)
    failures.finish()


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx")],
    with_maps: Annotated[bool, typer.Option("--maps", help="Add an output with the classes' heat maps.")] = False,
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Write all that was learned as one standard ONNX model."""
    from edge_runtime.files import save_file
    from edge_runtime.learner.export import export as build
    from edge_runtime.learner.learner import Learner

    # A reader sees every acknowledged label, whether or not a daemon is running.
    with Learner.open(target.folder, models=models, provider="cpu", read_only=True) as learner:
        model = build(learner, with_maps=with_maps)
        classes, size = learner.model.readout.classes, learner.backbone_spec().preprocessing.size
    save_file(file, model.SerializeToString())
    sentence = f"Wrote {file}: N × 3 × {size[1]} × {size[0]} RGB from 0 to 1 in, {count(len(classes), 'score')} out."
    sentence += " A second output has the heat maps." * with_maps
    target.report(sentence, path=str(file), labels=classes, width=size[0], height=size[1])
