"""The commands that use the camera and the buttons: run, doctor and demo."""

import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge_runtime.cli import options
from edge_runtime.cli.output import complain, emit, is_journal, report, say
from edge_runtime.cli.status import show_link
from edge_runtime.cli.target import Target
from edge_runtime.errors import BadInput

if TYPE_CHECKING:
    from edge_runtime.daemon.config.settings import Settings
    from edge_runtime.daemon.events import Emit, Event
    from edge_runtime.daemon.service import Daemon, Startup

Config = Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Holds every option. Flags win.")]
Source = Annotated[
    str | None,
    typer.Option(metavar="SRC", help="A device, picamera, jetson, a stream's address, a video, a folder or a picture."),
]
Serial = Annotated[str | None, typer.Option(metavar="PORT", help="The buttons' serial port.")]
Buttons = Annotated[
    list[str] | None, typer.Option(metavar="N=NAME", help="What button N means: a class, :confirm or :undo.")
]
Gpio = Annotated[list[str] | None, typer.Option(metavar="LINE=N", help="The GPIO line of button N.")]
Broker = Annotated[str | None, typer.Option(metavar="mqtt://HOST:PORT", help="A broker. mqtts:// uses TLS.")]
Name = Annotated[str | None, typer.Option(metavar="DEVICE", help="What others call it. Default: the host name.")]
Http = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Where the page and API listen, or off. Default: 127.0.0.1:8470."),
]


def run(
    config: Config = None,
    source: Source = None,
    serial: Serial = None,
    button: Buttons = None,
    gpio: Gpio = None,
    mode: Annotated[
        str | None, typer.Option(metavar="NAME", help="frames (the default), state, parts or visits.")
    ] = None,
    http: Http = None,
    mqtt: Broker = None,
    mqtt_pictures: Annotated[bool, typer.Option("--mqtt-pictures", help="Publish pictures too.")] = False,
    fleet: Annotated[str | None, typer.Option(metavar="NAME", help="Share learning with this fleet, by MQTT.")] = None,
    name: Name = None,
    once: Annotated[bool, typer.Option("--once", help="Stop at the end of a video or folder.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Only check the settings and get the model ready.")] = False,
    backbone: options.Backbone = None,
    models: options.Models = None,
    provider: options.Provider = None,
    *,
    feeding: options.Feeding,
    target: Target,
) -> None:
    """Watch a camera, decide, and learn from each press or tap."""
    from msgspec.structs import replace

    from edge_runtime.daemon.config.loading import for_one_spot
    from edge_runtime.daemon.service import Startup

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Until there is a daemon to stop.
    flags = {"source": source, "serial": serial, "http": http, "name": name, "state": target.state, "models": models}
    tables = {"decide": {"mode": mode}, "camera": {"once": once or None}}
    more = {
        "backbone": backbone,
        "provider": provider,
        "mqtt": {"url": mqtt, "pictures": mqtt_pictures or None, "fleet": fleet},
    }
    settings = settings_of(config, button, gpio, flags | tables | more)
    if once:
        cameras = {name: replace(each, once=True) for name, each in settings.cameras.items()}
        settings = replace(settings, cameras=cameras)
    settings, only = for_one_spot(settings, target.spot)
    startup = Startup(backbone=feeding.choice(settings.backbone), only=only, check=check, joining=bool(fleet))
    with daemon_of(settings, startup, lambda event: show(event, target.as_json)) as daemon:
        if not check:
            daemon.run()


def doctor(
    config: Config = None,
    source: Source = None,
    serial: Serial = None,
    button: Buttons = None,
    gpio: Gpio = None,
    wiring: Annotated[
        bool | None, typer.Option(help="Walk through each button, light and output. Default: in a terminal.")
    ] = None,
    report_file: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE", help="Also write a file for a bug report, with no secrets."),
    ] = None,
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Check each part and its wiring, and say how to fix it."""
    from edge_runtime import doctor as checks
    from edge_runtime.daemon.config.loading import SERVICE_CONFIG
    from edge_runtime.files import save_file

    if not (config or source or serial or gpio) and SERVICE_CONFIG.parent.is_dir():
        config = SERVICE_CONFIG
    settings = settings_of(
        config, button, gpio, {"source": source, "serial": serial, "state": target.state, "models": models}
    )
    walk = sys.stdin.isatty() and not target.as_json if wiring is None else wiring
    person = checks.Person(complain, lambda question: typer.confirm(question, err=True)) if walk else None
    findings = []
    for finding in checks.examine(settings, person, target.spot):
        target.report(str(finding), finding)
        findings.append(finding)
    if report_file:
        save_file(report_file, checks.write_up(settings, findings).encode(errors="replace"))
        complain(f"Wrote {report_file}. It has no passwords, addresses or pictures, and was sent nowhere.")
    raise typer.Exit(1 if any(each.ok is False for each in findings) else 0)


def demo(
    headless: Annotated[bool, typer.Option("--headless", help="Let a scripted operator play, then exit.")] = False,
    source: Annotated[
        str | None, typer.Option(metavar="SRC", help="Your own camera instead, taught on the page.")
    ] = None,
    http: Http = None,
    models: options.Models = None,
    *,
    target: Target,
) -> None:
    """Try it all on a drawn conveyor, with keys as buttons. It keeps what is learned only with --state."""
    import tempfile

    from edge_runtime.daemon.events import Serving
    from edge_runtime.daemon.service import Startup
    from edge_runtime.demo import keyboard, line, script

    as_json = target.as_json
    if target.spot is not None:
        raise typer.BadParameter("The demo has only the default spot. Leave out --spot.")
    if source and headless:
        raise typer.BadParameter("The scripted operator knows only the drawn conveyor. Leave out --source.")

    def hear(event: "Event") -> None:
        if not isinstance(event, Serving):
            show(event, as_json)
        elif as_json:
            emit(event, daemon.link())
        else:
            show_link(daemon.link())
            say("Add a class on the page, show it to the camera, and hold its button. Ctrl-C ends the demo.")

    with tempfile.TemporaryDirectory() as scratch:  # Never the user's real state, unless it is named.
        settings = settings_of(
            None, None, None, {"source": source, "http": http, "state": target.state or scratch, "models": models}
        )
        if source:
            with daemon_of(settings, Startup(), hear) as daemon:
                daemon.run()
            return
        with closing(line.Line(settings)) as running:
            running.restart()
            if headless or as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
                script.play(running, lambda sentence, **fields: report(as_json, sentence, **fields))
            else:
                keyboard.play(running)


@contextmanager
def daemon_of(settings: "Settings", startup: "Startup", listener: "Emit") -> Iterator["Daemon"]:
    """A daemon that is ready to run, and to be stopped by a signal."""
    from edge_runtime import process
    from edge_runtime.daemon.service import Daemon

    process.be_frugal()
    # A pulse must not wait the usual 5 ms for each thread that wants the interpreter.
    sys.setswitchinterval(0.001)
    with closing(Daemon(settings, listener, startup)) as daemon:
        process.settle()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: daemon.stop())
        yield daemon


def settings_of(
    config: Path | None, buttons: list[str] | None, lines: list[str] | None, flags: dict[str, Any]
) -> "Settings":
    """The configuration with the flags on top. A mistake in them ends the command with status 2."""
    from edge_runtime.daemon.config.loading import load

    given = {key: str(value) if isinstance(value, Path) else value for key, value in flags.items()}
    numbers = {line: int(n) if n.isdecimal() else n for line, n in _pairs(lines, "--gpio", "GPIO17=1").items()}
    try:
        return load(config, given | {"buttons": _pairs(buttons, "--button", "1=ok"), "gpio": {"buttons": numbers}})
    except BadInput as error:
        complain(f"Error: {error}")
        raise typer.Exit(2) from None


def _pairs(texts: Iterable[str] | None, flag: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise typer.BadParameter(f"{flag} looks like {example}, not '{text}'.")
        if pairs.setdefault(key, value) != value:
            raise typer.BadParameter(f"{flag} {key} is given two meanings.")
    return pairs


def show(event: "Event", as_json: bool) -> None:
    """Print one event."""
    from edge_runtime.results.spots import DEFAULT_SPOT

    line = str(event) if event.spot in (None, DEFAULT_SPOT) else f"{event.spot}: {event}"
    with suppress(OSError):  # The line goes on, even if whoever read this has gone.
        if as_json:
            emit(event)
        elif not (event.is_routine and is_journal(sys.stdout)):  # The system's log would wear the flash.
            say(f"{time.strftime('%H:%M:%S')}  {line}" if sys.stdout.isatty() else line)
