"""The commands that change what was taught."""

from enum import Enum
from typing import Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import complain, emit, say, table
from edge_runtime.cli.target import Target
from edge_runtime.errors import StateDamaged
from edge_runtime.results.words import count

Ids = Annotated[list[int], typer.Argument(metavar="ID...", help="As `examples` lists them.")]
ExpectedStep = Annotated[
    int | None, typer.Option(min=1, max=2**53, metavar="N", help="Only if it is this one, as `steps` lists it.")
]


class ClassAction(str, Enum):
    """What `classes` can do beside listing."""

    rename = "rename"
    merge = "merge"
    remove = "remove"


def undo(step: ExpectedStep = None, models: options.Models = None, *, target: Target) -> None:
    """Take back the latest change, whole. Again takes back the one before."""
    with target.reach(models=models) as learner:
        undone = learner.undo(step)
    target.report(f"Took back {undone.description}.", undone)


def redo(step: ExpectedStep = None, models: options.Models = None, *, target: Target) -> None:
    """Make the change again that the latest undo took back."""
    with target.reach(models=models) as learner:
        redone = learner.redo(step)
    target.report(f"Brought back {redone.description}.", redone)


def steps(
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="List so many at most.")] = 20,
    *,
    target: Target,
) -> None:
    """List the latest changes, as undo and redo would meet them."""
    with target.reach(read_only=True) as learner:
        found = learner.steps(limit)
    if target.as_json:
        for each in found:
            emit(each)
    elif found:
        rows = ([each.step, each.description, "undone" if each.undone else "for good" * each.final] for each in found)
        table(["step", "change", ""], rows, right=[0])
    else:
        say("There is nothing to undo or redo.")


def relabel(name: Annotated[str, typer.Argument(help="A class, new or not.")], ids: Ids, *, target: Target) -> None:
    """Move examples to another class."""
    with target.reach() as learner:
        for each in learner.relabel(name, *ids):
            change = "is already" if each.previous == each.label else f"moved from '{each.previous}' to"
            target.report(f"Example {each.id} {change} '{each.label}'.", each)


def forget(ids: Ids, *, target: Target) -> None:
    """Erase examples for good, pictures included, and name any place that still has them."""
    with target.reach() as learner:
        erased = learner.forget(*ids)
    copies = "".join(f"\n- {place}" for place in erased.unreached)
    sentence = f"Erased {count(erased.examples, 'example')}." + (f" A copy may remain in:{copies}" if copies else "")
    target.report(sentence, forgotten=sorted(set(ids)), unreached=erased.unreached)


def classes(
    action: Annotated[ClassAction | None, typer.Argument(metavar="ACTION")] = None,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="rename OLD NEW, merge FROM INTO, or remove NAME.")
    ] = None,
    *,
    target: Target,
) -> None:
    """List, rename, merge or remove classes. Undo takes back each of these."""
    if action is None:
        with target.reach(read_only=True) as learner:
            found = learner.classes()
        if target.as_json:
            for each in found:
                emit(each)
        elif found:
            rows = ([c.number, c.name, c.examples, ", ".join(c.wired_to), ", ".join(c.formerly)] for c in found)
            table(["number", "class", "examples", "wired to", "formerly"], rows, right=[0, 2])
        else:
            say("Nothing has been taught yet.")
        return
    names = names or []
    if len(names) != (1 if action is ClassAction.remove else 2):
        raise typer.BadParameter("Use `classes rename OLD NEW`, `classes merge FROM INTO` or `classes remove NAME`.")
    with target.reach() as learner:
        if action is ClassAction.remove:
            places = [place for each in learner.classes() if each.name == names[0] for place in each.wired_to]
            moved = learner.remove_class(names[0])
            sentence = f"Removed '{names[0]}' with {count(moved, 'example')}. `edge-runtime undo` brings it back."
            if output := next((place for place in places if place.startswith("output")), None):
                sentence += f" Until then, or until {output} is no longer for it, the daemon trusts no part to be good."
        else:
            moved = (learner.rename_class if action is ClassAction.rename else learner.merge_classes)(*names)
            sentence = f"Moved {count(moved, 'example')} from '{names[0]}' to '{names[1]}'."
    target.report(sentence, action=action.value, classes=names, examples=moved)


def sitting_out(counts: dict[str, int]) -> str:
    """A sentence about the examples that sit out, or nothing if all count."""
    if not counts:
        return ""
    classes = ", ".join(f"{number:,} of '{name}'" for name, number in counts.items())
    return (
        f"Sitting out: {count(sum(counts.values()), 'example')} ({classes}), whose stored pictures have too little "
        "detail for this region and backbone. They count again with the ones that they were taught with."
    )


def region(
    box: Annotated[
        list[float] | None, typer.Argument(metavar="[LEFT TOP WIDTH HEIGHT]", help="Fractions of the frame, 0 to 1.")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Look at the whole frame again.")] = False,
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Show or set the part of the camera's frame that counts. Past frames are looked at again."""
    from edge_runtime.region import Region

    if box and (whole or len(box) != 4):
        raise typer.BadParameter("Give four numbers, such as `region 0.25 0 0.5 1`, or only --whole.")
    wanted = Region(*(box or ())) if box or whole else None
    if wanted:
        target.start_spot()
    with target.reach(read_only=not wanted, models=models) as learner:
        redone = learner.set_region(wanted) if wanted else 0
        now = learner.status()
    sentence = f"The region is {now.region} (left, top, width, height)."
    sentence += f" Looked again at {count(redone, 'frame')}." if redone else ""
    target.report(
        f"{sentence} {sitting_out(now.sitting_out)}".strip(), now.region, redone=redone, sitting_out=now.sitting_out
    )


def repair(
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME|FILE.onnx", help="If the damage has hidden which one it was.")
    ] = None,
    *,
    target: Target,
) -> None:
    """Solve the head again from the journal. A damaged journal is set aside, and its readable examples kept."""
    from edge_runtime.store.folder import writer_lock
    from edge_runtime.store.salvage import salvage

    try:
        with target.reach(backbone=backbone) as learner:
            learner.rebuild()
            checked = learner.verify()
    except StateDamaged:
        pass
    else:
        sentence = f"The journal is whole. Solved the head again from {count(checked.examples, 'example')}."
        target.report(sentence, kept=checked.examples, lost=[], lost_pictures=[], lost_settings=[], set_aside=None)
        return
    with writer_lock(folder := target.folder):
        saved = salvage(folder)
    if saved.lost_settings:
        complain(f"These settings could not be read, and must be given again: {', '.join(saved.lost_settings)}.")
    if saved.lost:
        complain(f"These examples could not be read: {', '.join(map(str, saved.lost))}.")
    if saved.lost_pictures:
        complain(
            f"These examples still count, but their pictures are lost: {', '.join(map(str, saved.lost_pictures))}."
        )
    with target.reach(backbone=backbone) as learner:
        learner.rebuild()
    sentence = f"Kept {count(saved.kept, 'example')}, with no history for undo. The old files are in {saved.set_aside}."
    target.report(sentence, saved)
