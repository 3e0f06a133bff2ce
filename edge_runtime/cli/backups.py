"""The commands that look after the stored data."""

import re
from pathlib import Path
from typing import Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import complain, report
from edge_runtime.errors import BackboneLost, BadInput, StateDamaged
from edge_runtime.results.words import count, megabytes

_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE")], state: options.State = None, as_json: options.Json = False
) -> None:
    """Check the whole state, and write it to one file. The daemon may go on running."""
    from edge_runtime.learner.backup import back_up
    from edge_runtime.store.folder import locate

    if not (folder := locate(state)).is_dir():
        raise BadInput(f"There is no state in {folder}. Choose one with --state.")
    examples, size = back_up(folder, file), file.stat().st_size
    report(
        as_json,
        f"Wrote {count(examples, 'example')} to {file} ({megabytes(size)}).",
        path=str(file),
        examples=examples,
        bytes=size,
    )


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    models: options.Models = None,
    state: options.State = None,
    as_json: options.Json = False,
) -> None:
    """Replace the state by a backup. What was there is kept beside it, and undo brings it back."""
    from edge_runtime.learner.restoring import unpacked
    from edge_runtime.store.folder import locate, writer_lock
    from edge_runtime.store.salvage import salvage

    with unpacked(file, folder := locate(state)):
        # A state that does not open is repaired first. If even that cannot be used, none of it is.
        for with_examples in (True, False, None):
            try:
                with options.reach(state, models=models) as learner:
                    examples, kept = learner.restore()
                break
            except (StateDamaged, BackboneLost):
                if with_examples is None:
                    raise
                with writer_lock(folder):
                    aside = salvage(folder, with_examples=with_examples).set_aside
                complain(f"The damaged files are set aside in {aside}.")
    sentence = f"Restored {count(examples, 'example')}." + (f" What was there before is in {kept}." if kept else "")
    report(as_json, sentence, examples=examples, replaced=kept)


def budget(
    size: Annotated[str | None, typer.Argument(metavar="[SIZE]", help="Such as 500MB or 2GB.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Let it grow until the disk is full.")] = False,
    state: options.State = None,
    as_json: options.Json = False,
) -> None:
    """Show or set how much the examples may take. Past that, new examples are refused, and none is dropped."""
    parts = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *([kmgt])b?", size.strip().lower()) if size else None
    if size and (off or not parts):
        raise typer.BadParameter("Give a size with its unit, such as 500MB or 1.5GB, or only --off.")
    with options.reach(state, read_only=not (size or off)) as learner:
        if size or off:
            learner.set_budget(round(float(parts[1]) * _UNITS[parts[2]]) if parts else None)
        now = learner.status()
    limit = f" of its budget of {megabytes(now.budget)}." if now.budget else ", and has no budget."
    report(
        as_json,
        f"The journal with its pictures takes {megabytes(now.stored_bytes)}{limit}",
        budget=now.budget,
        used=now.stored_bytes,
    )
