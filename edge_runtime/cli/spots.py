"""The commands for the spots as a whole: spots and job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from edge_runtime.cli.output import emit, share, table
from edge_runtime.cli.target import Target
from edge_runtime.errors import BackboneLost, StateDamaged
from edge_runtime.results.words import count

if TYPE_CHECKING:
    from edge_runtime.learner.spots import Spots
    from edge_runtime.results.spots import SpotInfo


class SpotAction(str, Enum):
    """What `spots` can do beside listing."""

    add = "add"
    remove = "remove"


def spots(
    action: Annotated[SpotAction | None, typer.Argument(metavar="[add|remove]")] = None,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    camera: Annotated[str | None, typer.Option(metavar="NAME", help="For add. Default: the only one.")] = None,
    mode: Annotated[str, typer.Option(metavar="NAME", help="For add: state, frames, parts or visits.")] = "state",
    job: Annotated[str | None, typer.Option(metavar="NAME", help="For add: run only in this job.")] = None,
    *,
    target: Target,
) -> None:
    """List, add or remove spots: the watched places, each with its own classes."""
    if action is None:
        with _reach(target) as found:
            _show(found.all(), target)
        return
    if (name := name or target.spot) is None:
        raise typer.BadParameter(f"Name the spot: `spots {action.value} NAME`.")
    with _reach(target, as_step=True) as found:
        if action is SpotAction.add:
            spot = found.add(name, camera, mode, job)
            sentence = f"Added the spot '{spot.name}'. Give it a region and examples with --spot, or on the page."
        else:
            spot = found.remove(name)
            sentence = (
                f"Removed '{spot.name}' with {count(spot.examples, 'example')}. `edge-runtime undo` brings it back."
            )
    target.report(sentence, spot)


def job(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    off: Annotated[bool, typer.Option("--off", help="Run only the spots that have no job.")] = False,
    *,
    target: Target,
) -> None:
    """Show or change the job: the named set of spots that runs."""
    if name and off:
        raise typer.BadParameter("Give a name or --off, not both.")
    with _reach(target) as found:
        now = found.set_job(name) if name or off else found.job()
    sentence = f"The job is '{now.job}'." if now.job else "No job is chosen."
    target.report(sentence + (f" There are: {', '.join(now.jobs)}." if now.jobs else " No spot names one."), now)


@contextmanager
def _reach(target: Target, *, as_step: bool = False) -> Iterator["Spots"]:
    """The daemon's spots, or our own. `as_step` opens the default spot, whose undo takes the change back."""
    from edge_runtime.daemon.adapters.socket.client import remote
    from edge_runtime.learner.learner import Learner
    from edge_runtime.learner.spots import Spots

    with target.daemon() as channel, ExitStack() as stack:
        found = remote(Spots, channel) if channel else Spots(target.root, None)
        if as_step and not channel:
            with suppress(StateDamaged, BackboneLost):
                found = stack.enter_context(Learner.open(target.root)).spots
        yield found


def _show(found: "list[SpotInfo]", target: Target) -> None:
    if target.spot is not None:
        from edge_runtime.store.spots import SpotList

        name = SpotList(target.root).existing(target.spot)
        found = [each for each in found if each.name == name]
    if target.as_json:
        for each in found:
            emit(each)
        return
    rows = ([s.name, s.camera or "", s.mode or "", ", ".join(s.jobs), s.examples, _now(s)] for s in found)
    table(["spot", "camera", "mode", "job", "examples", "now"], rows, right=[4])


def _now(spot: "SpotInfo") -> str:
    if not spot.active:
        return "waits for its job"
    if spot.problem or spot.confidence is None:
        return spot.problem or ""
    return f"{spot.label} ({share(spot.confidence)})" if spot.label else "unknown"
