"""The commands that set the close look: strictness, detail and mark."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import emit, say, table
from edge_runtime.cli.target import Target
from edge_runtime.results.words import count

if TYPE_CHECKING:
    from edge_runtime.results.answers import Tradeoff


def strictness(
    percent: Annotated[str | None, typer.Argument(metavar="[PERCENT]", help="Such as 2, or 0.5.")] = None,
    default: Annotated[bool, typer.Option("--default", help="Go back to the default.")] = False,
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Show or set the share of normal pictures that may be called unknown. A higher one lets fewer defects pass."""
    if percent is not None and default:
        raise typer.BadParameter("Give a percentage or --default, not both.")
    wanted = None if percent is None else _percentage(percent)
    with target.reach(read_only=wanted is None and not default, models=models) as learner:
        if wanted is not None or default:
            learner.set_strictness(wanted)
        now = learner.strictness()
    if target.as_json:
        emit(now)
        return
    say(f"{now.percent:g}% of normal pictures may be called unknown" + ", which is the default" * now.is_default + ".")
    for name, each in now.classes.items():
        _explain(name, each, now.percent)


def _percentage(text: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        raise typer.BadParameter(f"'{text}' is no percentage. Give a number, such as `strictness 2`.") from None


def _explain(name: str, found: "Tradeoff", percent: float) -> None:
    sentence = f"\n'{name}' has its threshold from {count(found.examples, 'different picture')}."
    if percent < found.least_percent:
        sentence += f" That is too few to show a share under {found.least_percent:.2g}%, so it is extrapolated."
    say(sentence)
    if not found.points:
        return
    rows = (
        [f"{rejects:g}%", f"{escapes:.0f}%", "now" * (abs(rejects - percent) < 1e-6)]
        for rejects, escapes in found.points
    )
    table(["rejects", "escapes", ""], rows, right=[0, 1])
    tried = ", ".join(f"{number} of '{defect}'" for defect, number in found.defects.items())
    say(f"Escapes are estimated from {tried}" + ", which is too few to tell" * (not found.enough_defects) + ".")


def detail(
    size: Annotated[
        str | None,
        typer.Argument(metavar="[SIZE]", help="The longer side in pixels, with the pictures' proportions, or WxH."),
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Go back to the backbone's own size.")] = False,
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Show or set the size at which the close look sees a picture. Past pictures are looked at again."""
    if size is not None and off:
        raise typer.BadParameter("Give a size or --off, not both.")
    wanted, is_change = None if size is None else _size(size), size is not None or off
    if is_change:
        target.start_spot()
    with target.reach(read_only=not is_change, models=models) as learner:
        too_small = learner.set_detail(wanted) if is_change else 0
        now, own = learner.status().detail, learner.backbone_spec().preprocessing.size
    width, height = now or own
    sentence = f"The close look sees {width} × {height} pixels" + ", the backbone's own size" * (not now) + "."
    if too_small:
        sentence += (
            f" It leaves out {count(too_small, 'example')}, whose stored pictures are too small. Teach them again."
        )
    target.report(sentence, detail=now, left_out=too_small)


def _size(text: str) -> int | tuple[int, int]:
    if not (found := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[xX×]\s*([0-9]{1,9})\s*)?", text)):
        raise typer.BadParameter(f"'{text}' is no size. Give one such as `detail 448` or `detail 448x224`.")
    return (int(found[1]), int(found[2])) if found[2] else int(found[1])


def mark(
    example: Annotated[int, typer.Argument(metavar="ID", help="As `examples` lists it.")],
    point: Annotated[
        list[float] | None, typer.Argument(metavar="[X Y]", help="Fractions of its picture, from the left and the top.")
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Take the mark off.")] = False,
    *,
    target: Target,
) -> None:
    """Show or set the place that an example's label is about: a defect, or on a good part what is harmless."""
    if point and (off or len(point) != 2):
        raise typer.BadParameter("Give two numbers, such as `mark 17 0.25 0.5`, or only --off.")
    with target.reach(read_only=not (point or off)) as learner:
        if point or off:
            learner.mark(example, (point[0], point[1]) if point else None)
        else:
            learner.picture(example)  # It says so if there is no such example.
        now = learner.marks().get(example)
    sentence = f"Example {example} is marked at {now[0]:g} {now[1]:g}." if now else f"Example {example} has no mark."
    target.report(sentence, id=example, mark=now)
