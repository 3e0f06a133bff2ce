"""The commands that show what there is."""

import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.edits import sitting_out
from edge_runtime.cli.output import WIDEST_MATRIX, emit, matrix, say, share, table, with_progress
from edge_runtime.cli.target import Target
from edge_runtime.errors import BadInput, NotFound, SpotNotOpen
from edge_runtime.results.words import count, megabytes

if TYPE_CHECKING:
    from edge_runtime.results.answers import Readiness
    from edge_runtime.results.examples import Example
    from edge_runtime.results.status import SignInLink, Status


class ModelAction(str, Enum):
    """What `models` can do beside listing."""

    pull = "pull"


def examples(
    label: Annotated[str | None, typer.Option(metavar="NAME", help="Only this class.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write their pictures there, a subfolder for each class.")
    ] = None,
    *,
    target: Target,
) -> None:
    """List the examples, oldest first, or write out their pictures."""
    with target.reach(read_only=True) as learner:
        found = learner.examples(label)
        if out:
            _write_out(found, learner.picture, out, target.as_json)
            return
    if target.as_json:
        for example in found:
            emit(example)
    else:
        times = (time.strftime("%Y-%m-%d %H:%M", time.localtime(each.taught)) for each in found)
        rows = ([e.id, e.label, at, e.source + " (sits out)" * e.sits_out] for e, at in zip(found, times, strict=True))
        table(["id", "label", "taught", "source"], rows, right=[0])


def _write_out(found: "list[Example]", picture: Callable[[int], bytes], out: Path, as_json: bool) -> None:
    from edge_runtime.inputs.folders import make_class_folders

    # An earlier copy may have a picture under the label that it had then.
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} is not an empty folder. Choose a new one.")
    folders = make_class_folders((example.label for example in found), out)
    for example in with_progress(found, len(found), "Writing"):
        path = folders[example.label] / f"{example.id}.jpg"
        with suppress(NotFound):  # Forgotten meanwhile.
            path.write_bytes(picture(example.id))
            if as_json:
                emit(example, path=str(path))
    if not as_json:
        say(f"Wrote {count(len(found), 'picture')} to {out}.")


def status(*, target: Target) -> None:
    """Show how good each class is, and how the daemon is doing."""
    now = _status(target)
    health = now.daemon
    if target.as_json:
        emit(now)
        return
    from edge_runtime.store.spots import SpotList

    say(f"State     {now.state}, {count(now.examples, 'example')}")
    say(f"Backbone  {now.backbone}, {now.dimensions} features, provider {now.provider}")
    say(f"Input     {now.preprocessing}")
    say(f"Region    {now.region}")
    detail = f", looking closely at {now.detail[0]} × {now.detail[1]}" if now.detail else ""
    say(f"Strict    {now.strictness:g}% of normal pictures may be unknown{detail}")
    say(
        f"Head      {now.recipe}"
        + (f", the newest {now.window:,} a class" if now.window else "")
        + ", refitting" * now.refitting
    )
    say(f"Storage   {megabytes(now.stored_bytes)}" + (f" of {megabytes(now.budget)}" if now.budget else ""))
    if now.fleet_devices:
        say(f"Fleet     {count(now.fleet_examples, 'example')} from {count(now.fleet_devices, 'other device')}")
    say(f"Daemon    running in mode {health.mode}" if health else "Daemon    not running")
    if health:
        for name, problem in health.devices.items():
            say(f"          {name}: {problem or 'ok'}")
        say(f"Decision  {(health.decision.label or 'unknown') if health.decision else 'none'}")
        say(f"Drift     {health.drift}")
    say("")
    if now.classes and now.readiness:
        _show_readiness(now.readiness, now.classes)
    else:
        say("Nothing has been taught yet.")
    if now.sitting_out:
        say(sitting_out(now.sitting_out))
    if target.spot is None and (others := SpotList(target.root).names()[1:]):
        say(f"This is the default spot. --spot shows the others: {', '.join(others)}.")


def _status(target: Target) -> "Status":
    """From the daemon or from the last writer's note if there is one, since loading a learner takes longer."""
    from edge_runtime.daemon.adapters.socket.queries import Queries
    from edge_runtime.results.status import Status
    from edge_runtime.store import notes

    folder = target.folder
    with target.daemon() as channel, suppress(SpotNotOpen):
        if channel:
            return channel.call(Queries.__name__, Queries.status.__name__, Status, target.spot)
    if noted := notes.current(folder):
        return noted
    with target.reach(read_only=True) as learner:
        return learner.status(with_readiness=True)


def _show_readiness(ready: "Readiness", counts: dict[str, int]) -> None:
    rows = (
        [name, counts.get(name, 0), share(each.accuracy), each.mistaken_for or "", "yes" * (name in ready.needs_more)]
        for name, each in ready.classes.items()
    )
    table(["class", "examples", "right", "mistaken for", "needs more"], rows, right=[1, 2])
    if ready.confusion and len(ready.classes) <= WIDEST_MATRIX:
        say("")
        matrix(ready.confusion, list(ready.classes))
    say("")
    if ready.accuracy is not None:
        say(f"Estimate  {share(ready.accuracy, 1)} right, by leaving each example out in turn, with its near twins")
        say("Curve     " + ", ".join(f"{share(accuracy)} with {examples:,}" for examples, accuracy in ready.curve))
    if ready.needs_more:
        say(f"Next      teach more of '{ready.needs_more[0]}'")
    if not ready.calibrated:
        say("Unknown and confidence are uncalibrated: they need a few different examples of a class.")


def verify(*, target: Target) -> None:
    """Check all that is stored, and compare the head with a simultaneous solution of the journal."""
    from edge_runtime.store.folder import command_for

    with target.reach(read_only=True) as learner:
        result = learner.verify()
    verdict = "equals" if result.ok else "differs from"
    sentence = (
        f"The head {verdict} a simultaneous solution of {count(result.examples, 'example')} "
        f"(relative error {result.relative_error:.1e})."
    )
    target.report(sentence if result.ok else f"{sentence} Run {command_for(target.folder, 'repair')}.", result)
    raise typer.Exit(0 if result.ok else 1)


def link(*, target: Target) -> None:
    """Sign a phone or browser in to the page."""
    from edge_runtime.daemon.adapters.socket.client import remote
    from edge_runtime.daemon.adapters.socket.queries import Queries

    with target.daemon() as channel:
        if not channel:
            raise BadInput("No daemon is running on this state. Start one with `edge-runtime run`.")
        made = remote(Queries, channel).link()
    if target.as_json:
        emit(made)
    else:
        show_link(made)


def show_link(made: "SignInLink") -> None:
    """Print a link, with a QR code if a phone can reach it."""
    if not made.local_only:
        import segno

        segno.make(made.url, micro=False).terminal(compact=True)
    say(f"Open this once, within {made.minutes} minutes: {made.url}")
    if made.local_only:
        say(
            "The page is open to this machine only. For a phone, start the daemon with --http 0.0.0.0:8470,\n"
            'or put http = "0.0.0.0:8470" in its configuration, and ask for a link again.'
        )


def models(
    action: Annotated[ModelAction | None, typer.Argument(metavar="ACTION")] = None,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="What to pull. Default: the state's.")
    ] = None,
    models: options.Models = None,
    provider: options.Provider = None,
    *,
    target: Target,
) -> None:
    """List the built-in backbones, or pull them for use offline."""
    from edge_runtime.backbones import catalogue

    folder = catalogue.models_folder(models)
    if action is None:
        entries = {name: catalogue.manifest(name) for name in catalogue.names()}
        pulled = {name: catalogue.is_pulled(name, folder) for name in entries}
        if target.as_json:
            for name, entry in entries.items():
                emit(entry, name=name, pulled=pulled[name])
        else:
            rows = (
                [n, e.dimensions, e.megabytes, "yes" if pulled[n] else "no", e.description] for n, e in entries.items()
            )
            table(["name", "features", "MB", "pulled", "network"], rows, right=[1, 2])
        return
    if not names:
        with target.reach(read_only=True) as learner:
            spec = learner.backbone_spec()
        names = [spec.name] if spec.built_in else []
    for name in names:
        path = catalogue.graph_for(name.lower(), folder, provider or "auto")
        target.report(f"{name} is ready in {path}", name=name, path=str(path))
