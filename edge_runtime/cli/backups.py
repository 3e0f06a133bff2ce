"""The commands that look after the stored data."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import complain
from edge_runtime.cli.target import Target
from edge_runtime.errors import BackboneLost, BadInput, StateDamaged
from edge_runtime.results.words import count, megabytes

_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def backup(file: Annotated[Path, typer.Argument(metavar="FILE")], *, target: Target) -> None:
    """Check every spot, or the one named, and write it to one file. The daemon may go on running."""
    from edge_runtime.learner.spot_backup import back_up

    if not target.root.is_dir():
        raise BadInput(f"There is no state in {target.root}. Choose one with --state.")
    examples, size = back_up(target.root, file, target.spot), file.stat().st_size
    target.report(
        f"Wrote {count(examples, 'example')} to {file} ({megabytes(size)}).",
        path=str(file),
        examples=examples,
        bytes=size,
    )


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Replace the state by a backup. What was there is kept beside it, and each spot's undo brings it back."""
    from edge_runtime.daemon.adapters.socket.client import remote
    from edge_runtime.daemon.adapters.socket.queries import Queries
    from edge_runtime.learner import spot_backup
    from edge_runtime.results.spots import DEFAULT_SPOT

    restored = spot_backup.restore(
        target.root, file, target.spot, lambda name: _install(replace(target, spot=name), models)
    )
    with target.daemon() as channel:
        if channel:
            remote(Queries, channel).follow_spots()
    for name, (examples, kept) in restored.items():
        sentence = f"Restored {count(examples, 'example')}" + f" of '{name}'" * (list(restored) != [DEFAULT_SPOT])
        sentence += f". What was there before is in {kept}." if kept else "."
        if kept and name != DEFAULT_SPOT:
            sentence += f" `edge-runtime undo --spot {shlex.quote(name)}` brings it back."
        target.report(sentence, spot=name, examples=examples, replaced=kept)


def _install(target: Target, models: Path | None) -> tuple[int, str | None]:
    """A state that does not open is repaired first. If even that cannot be used, none of it is."""
    from edge_runtime.store.folder import writer_lock
    from edge_runtime.store.salvage import salvage

    for with_examples in (True, False):
        with suppress(StateDamaged, BackboneLost), target.reach(models=models) as learner:
            return learner.install_unpacked()
        with writer_lock(target.folder):
            aside = salvage(target.folder, with_examples=with_examples).set_aside
        complain(f"The damaged files are set aside in {aside}.")
    with target.reach(models=models) as learner:
        return learner.install_unpacked()


def budget(
    size: Annotated[str | None, typer.Argument(metavar="[SIZE]", help="Such as 500MB or 2GB.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Let it grow until the disk is full.")] = False,
    *,
    target: Target,
) -> None:
    """Show or set how much the examples may take. Past that, new examples are refused, and none is dropped."""
    parts = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *([kmgt])b?", size.strip().lower()) if size else None
    if size and (off or not parts):
        raise typer.BadParameter("Give a size with its unit, such as 500MB or 1.5GB, or only --off.")
    with target.reach(read_only=not (size or off)) as learner:
        if size or off:
            learner.set_budget(round(float(parts[1]) * _UNITS[parts[2]]) if parts else None)
        now = learner.status()
    limit = f" of its budget of {megabytes(now.budget)}." if now.budget else ", and has no budget."
    target.report(
        f"The journal with its pictures takes {megabytes(now.stored_bytes)}{limit}",
        budget=now.budget,
        used=now.stored_bytes,
    )
