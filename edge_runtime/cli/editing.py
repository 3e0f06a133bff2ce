"""The commands that change what was taught."""

from enum import Enum
from typing import Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import complain, count, emit, report, say, table
from edge_runtime.errors import StateDamaged

Ids = Annotated[list[int], typer.Argument(metavar="ID...", help="As `examples` lists them.")]


class ClassAction(str, Enum):
    rename = "rename"
    merge = "merge"
    remove = "remove"


def undo(state: options.State = None, as_json: options.Json = False) -> None:
    """Take back the latest command, whole. Again takes back the one before."""
    with options.reach(state) as learner:
        undone = learner.undo()
    report(as_json, f"Took back a {undone.kind} of {count(undone.examples, 'example')}.", undone)


def relabel(
    name: Annotated[str, typer.Argument(help="A class, new or not.")],
    ids: Ids,
    state: options.State = None,
    as_json: options.Json = False,
) -> None:
    """Move examples to another class."""
    with options.reach(state) as learner:
        for each in learner.relabel(name, *ids):
            change = "is already" if each.previous == each.label else f"moved from '{each.previous}' to"
            report(as_json, f"Example {each.id} {change} '{each.label}'.", each)


def forget(ids: Ids, state: options.State = None, as_json: options.Json = False) -> None:
    """Erase examples for good, pictures included. Undo cannot go back past this."""
    with options.reach(state) as learner:
        erased = learner.forget(*ids)
    report(as_json, f"Erased {count(erased, 'example')}.", forgotten=sorted(set(ids)))


def classes(
    action: Annotated[ClassAction | None, typer.Argument(metavar="ACTION")] = None,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="rename OLD NEW, merge FROM INTO, or remove NAME.")
    ] = None,
    state: options.State = None,
    as_json: options.Json = False,
) -> None:
    """List, rename, merge or remove classes. Undo takes back each of these."""
    if action is None:
        with options.reach(state, read_only=True) as learner:
            counts = learner.status().classes
        if as_json:
            for name, number in counts.items():
                emit(name=name, examples=number)
        else:
            show_classes(counts)
        return
    names = names or []
    if len(names) != (1 if action is ClassAction.remove else 2):
        raise typer.BadParameter("Use `classes rename OLD NEW`, `classes merge FROM INTO` or `classes remove NAME`.")
    with options.reach(state) as learner:
        if action is ClassAction.remove:
            moved = learner.remove_class(names[0])
            sentence = f"Removed '{names[0]}' with {count(moved, 'example')}. `edge-runtime undo` brings it back."
        else:
            moved = (learner.rename_class if action is ClassAction.rename else learner.merge_classes)(*names)
            sentence = f"Moved {count(moved, 'example')} from '{names[0]}' to '{names[1]}'."
    report(as_json, sentence, action=action.value, classes=names, examples=moved)


def show_classes(counts: dict[str, int]) -> None:
    if counts:
        table(["class", "examples"], counts.items(), right=[1])
    else:
        say("Nothing has been taught yet.")


def region(
    box: Annotated[
        list[float] | None, typer.Argument(metavar="[LEFT TOP WIDTH HEIGHT]", help="Fractions of the frame, 0 to 1.")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Look at the whole frame again.")] = False,
    models: options.Models = None,
    state: options.State = None,
    as_json: options.Json = False,
) -> None:
    """Show or set the part of the camera's frame that counts. Past frames are looked at again."""
    from edge_runtime.vision.region import Region

    if box and (whole or len(box) != 4):
        raise typer.BadParameter("Give four numbers, such as `region 0.25 0 0.5 1`, or only --whole.")
    wanted = Region(*(box or ())) if box or whole else None
    with options.reach(state, read_only=not wanted, models=models) as learner:
        redone = learner.set_region(wanted) if wanted else 0
        current = learner.status().region
    sentence = f"The region is {current} (left, top, width, height)."
    report(
        as_json, sentence + (f" Looked again at {count(redone, 'frame')}." if redone else ""), current, redone=redone
    )


def repair(
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME|FILE.onnx", help="If the damage has hidden which one it was.")
    ] = None,
    state: options.State = None,
    as_json: options.Json = False,
) -> None:
    """Solve the head again from the journal. A damaged journal is set aside, and its readable examples kept."""
    from edge_runtime.store.folder import locate, writer_lock
    from edge_runtime.store.salvage import salvage

    try:
        with options.reach(state, backbone=backbone) as learner:
            learner.rebuild()
            checked = learner.verify()
    except StateDamaged:
        pass
    else:
        sentence = f"The journal is whole. Solved the head again from {count(checked.examples, 'example')}."
        report(as_json, sentence, kept=checked.examples, lost=[], lost_settings=[], set_aside=None)
        return
    with writer_lock(folder := locate(state)):
        saved = salvage(folder)
    if saved.lost_settings:
        complain(f"These settings could not be read, and must be given again: {', '.join(saved.lost_settings)}.")
    if saved.lost:
        complain(f"These examples could not be read: {', '.join(map(str, saved.lost))}.")
    with options.reach(state, backbone=backbone) as learner:
        learner.rebuild()
    sentence = f"Kept {count(saved.kept, 'example')}, with no history for undo. The old files are in {saved.set_aside}."
    report(as_json, sentence, saved)
