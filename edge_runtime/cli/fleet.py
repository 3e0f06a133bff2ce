"""The commands that share learning between devices."""

import dataclasses
import signal
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_runtime.cli import options, service
from edge_runtime.cli.output import complain, emit, say, table
from edge_runtime.cli.pictures import Failures
from edge_runtime.cli.target import Target
from edge_runtime.errors import BadInput
from edge_runtime.results.words import count, megabytes

if TYPE_CHECKING:
    from edge_runtime.daemon.config.addresses import Broker
    from edge_runtime.daemon.config.settings import Mqtt, Settings
    from edge_runtime.daemon.events import Emit
    from edge_runtime.learner.fleet import Fleet
    from edge_runtime.results.fleet import Member, Merged

app = typer.Typer(rich_markup_mode=None)

Device = Annotated[str, typer.Argument(metavar="DEVICE", help="An id or a name, as `fleet` lists them.")]
FleetName = Annotated[str | None, typer.Option(metavar="NAME", help="Default: the configuration's, or 'default'.")]

# For a broker to clear every piece, and for a daemon to notice that its device has left.
_PATIENCE, _DAEMONS_PATIENCE = 60.0, 2.5

_RESULTS = {
    "merged": "Merged",
    "unchanged": "Nothing new in",
    "own": "Passed over this device's own",
    "dropped": "Kept, but did not count, a dropped device's",
}


@app.callback(invoke_without_command=True)
@options.with_groups
def fleet(context: typer.Context, *, target: Target) -> None:
    """Share what was learned with other devices, and no pictures. Alone, it lists them."""
    if context.invoked_subcommand:
        if target != Target():
            raise typer.BadParameter(f"Options go after `fleet {context.invoked_subcommand}`.")
        return
    with target.reach(read_only=True) as learner:
        now = learner.fleet.status()
    if target.as_json:
        emit(now)
        return
    say(f"This device is {now.device}." if now.device else "This device has shared nothing.")
    if now.has_left:
        say("It has left its fleet." + (f" {now.meeting.url} still retains its contribution." if now.meeting else ""))
    if now.members:
        rows = ([m.device, m.name, m.examples, _standing(m)] for m in now.members)
        table(["device", "name", "examples", ""], rows, right=[2])


@app.command()
@options.with_groups
def export(file: Annotated[Path, typer.Argument(metavar="FILE")], name: service.Name = None, *, target: Target) -> None:
    """Write this device's contribution: sums over its own examples."""
    from edge_runtime.files import save_file

    with target.reach() as learner:
        made = learner.fleet.export(name)
    save_file(file, made.data)
    sentence = (
        f"Wrote {count(made.examples, 'example')} of device {made.device} to {file} ({megabytes(len(made.data))})."
    )
    facts = {"device": made.device, "revision": made.revision, "examples": made.examples, "bytes": len(made.data)}
    target.report(sentence, path=str(file), **facts)


@app.command()
@options.with_groups
def merge(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", readable=False)],
    backbone: options.Backbone = None,
    *,
    target: Target,
) -> None:
    """Add other devices' contributions. Each replaces that device's earlier one."""
    from edge_runtime.inputs.pictures import read_file

    failures = Failures(target.as_json)
    target.start_spot()
    with target.reach(backbone=backbone) as learner:
        for path in files:
            try:
                (outcome,) = learner.fleet.merge([read_file(path)], False)
            except BadInput as error:
                outcome = str(error)
            if isinstance(outcome, str):
                failures.add(path, outcome)
            else:
                what = f"{count(outcome.examples, 'example')} from '{outcome.name}' ({outcome.device})"
                target.report(f"{_RESULTS[outcome.result]} {what}.", outcome, path=str(path))
    failures.finish()


@app.command()
@options.with_groups
def serve(
    config: service.Config = None,
    mqtt: service.Broker = None,
    fleet: FleetName = None,
    name: service.Name = None,
    backbone: options.Backbone = None,
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Keep exchanging contributions through an MQTT broker, beside the daemon or alone."""
    from msgspec.structs import replace

    from edge_runtime.daemon.config import addresses
    from edge_runtime.daemon.config.settings import Settings
    from edge_runtime.daemon.service import Startup
    from edge_runtime.store.spots import SpotList

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    flags = {
        "name": name,
        "state": target.state,
        "models": models,
        "backbone": backbone,
        "mqtt": {"url": mqtt, "fleet": fleet},
    }
    given = service.settings_of(config, None, None, flags)
    if not (broker := addresses.broker(given.mqtt)):
        raise typer.BadParameter("Name the broker with --mqtt mqtt://HOST:PORT.")
    sharing = replace(given.mqtt, fleet=given.mqtt.fleet or "default", decisions=False)
    settings = Settings(http="off", name=given.name, state=given.state, models=given.models, mqtt=sharing)
    target = dataclasses.replace(target, state=Path(given.state) if given.state else None)
    only = None if target.spot is None else SpotList(target.root).existing(target.spot)
    hear = partial(service.show, as_json=target.as_json)
    with target.daemon() as channel:
        if channel:
            _serve_beside(target, settings, broker, hear)
            return
    startup = Startup(backbone=given.backbone, only=only, joining=True, recording=False)
    with service.daemon_of(settings, startup, hear) as daemon:
        daemon.run()


def _serve_beside(target: Target, settings: "Settings", broker: "Broker", hear: "Emit") -> None:
    """Share for a running daemon, with a client for each spot."""
    from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

    from msgspec.structs import replace

    from edge_runtime.daemon import events
    from edge_runtime.daemon.adapters.mqtt import FleetClient
    from edge_runtime.store.spots import SpotList

    def tell(spot: str, merged: "Merged") -> None:
        hear(replace(events.about(merged), spot=spot, time=events.now()))

    spots, clients = SpotList(target.root), []
    names = spots.names() if target.spot is None else [spots.existing(target.spot)]
    with ExitStack() as stack:
        for name in names:
            sharer = stack.enter_context(dataclasses.replace(target, spot=name).reach()).fleet
            sharer.join()
            clients.append(FleetClient(sharer, settings, broker, name, partial(tell, name)))
        pool = stack.enter_context(ThreadPoolExecutor(len(clients)))
        for client in clients:
            stack.callback(client.stop)
        signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
        for ended in wait([pool.submit(client.run) for client in clients], return_when=FIRST_COMPLETED).done:
            ended.result()


@app.command()
@options.with_groups
def drop(device: Device, *, target: Target) -> None:
    """Stop counting a device. The others follow when they merge this one's next contribution."""
    with target.reach() as learner:
        member = learner.fleet.set_dropped(device, True)
    target.report(f"Dropped '{member.name}' with {count(member.examples, 'example')}.", member)


@app.command()
@options.with_groups
def admit(device: Device, *, target: Target) -> None:
    """Count a dropped device again."""
    with target.reach() as learner:
        member = learner.fleet.set_dropped(device, False)
    sentence = f"Admitted '{member.name}' with {count(member.examples, 'example')}."
    if member.other_backbone:
        sentence += " They are from another backbone, and count only once both devices have the same."
    target.report(sentence, member)


@app.command()
@options.with_groups
def leave(
    new_id: Annotated[bool, typer.Option("--new-id", help="For a state that is a copy of another's.")] = False,
    config: service.Config = None,
    mqtt: service.Broker = None,
    fleet: FleetName = None,
    *,
    target: Target,
) -> None:
    """Keep only this device's own examples, stop sharing, and clear its contribution from the broker."""
    given = service.settings_of(
        config, None, None, {"state": target.state, "mqtt": {"url": mqtt, "fleet": mqtt and fleet}}
    )
    with dataclasses.replace(target, state=Path(given.state) if given.state else None).reach() as learner:
        devices = learner.fleet.leave(new_id)
        unreached = [] if new_id else _withdraw(learner.fleet, given.mqtt, learner.status().spot)
    target.report(f"Took out the contributions of {count(devices, 'device')}.", devices=devices, unreached=unreached)
    for place in unreached:
        complain(place)


@app.command()
@options.with_groups
def join(*, target: Target) -> None:
    """After `leave`, let a daemon whose configuration names a fleet share again."""
    with target.reach() as learner:
        learner.fleet.join()
        now = learner.fleet.status()
    target.report("This device shares with the fleet that its daemon is given.", now)


def _withdraw(sharer: "Fleet", given: "Mqtt", spot: str) -> list[str]:
    """From the broker that is given, or else the one that it last shared through. Returns what remains."""
    from msgspec.structs import replace

    from edge_runtime.daemon.adapters.mqtt import FleetClient
    from edge_runtime.daemon.config import addresses
    from edge_runtime.daemon.config.settings import Mqtt, Settings

    known = sharer.status().meeting
    if known and not given.url:
        given = Mqtt(**dataclasses.asdict(known))
    mqtt = replace(given, fleet=given.fleet or (known.fleet if known else "default"))
    if not (mqtt.url and (broker := addresses.broker(mqtt))):
        return []
    try:
        cause = FleetClient(sharer, Settings(mqtt=mqtt), broker, spot).withdraw(_PATIENCE)
    except BadInput as error:
        cause = str(error)
    # A running daemon clears it too, and has the password.
    deadline = time.monotonic() + _DAEMONS_PATIENCE
    while cause and known and sharer.status().meeting and time.monotonic() < deadline:
        time.sleep(0.1)
    if not cause or (known and not sharer.status().meeting):
        return []
    return [
        f"The broker {broker} still retains this device's contribution: {cause.rstrip('.')}. A daemon with this fleet "
        "in its configuration clears it once it connects. Or run `edge-runtime fleet leave --config FILE` again."
    ]


def _standing(member: "Member") -> str:
    return "dropped" if member.dropped else "another backbone" * member.other_backbone
