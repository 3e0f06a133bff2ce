"""One text file about an installation, to attach to a bug report. It holds no password, address or picture."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import msgspec

from edge_runtime.backbones import runtime
from edge_runtime.daemon.config.settings import Settings
from edge_runtime.doctor.finding import Finding
from edge_runtime.inputs.cameras.choose import is_path

_HIDDEN = "(hidden)"

_PACKAGES = "edge-runtime av gpiod httpx llvmlite numba numpy onnx onnxruntime onnxruntime-gpu pillow pyserial scipy"

_FILES = {
    "board": "/proc/device-tree/model",
    "Jetson release": "/etc/nv_tegra_release",
    "memory": "/proc/meminfo",
    "cores online": "/sys/devices/system/cpu/online",
    "temperature in m°C": "/sys/class/thermal/thermal_zone0/temp",
}

# The service's log is left out, since nothing is known of what libraries write to it.
_COMMANDS = (
    "systemctl show edge-runtime -p ActiveState -p Result -p NRestarts -p ExecMainStatus",
    "rpicam-vid --list-cameras",
    "vcgencmd get_throttled",
    "nvpmodel -q",
)

_ADDRESS = re.compile(r"\b([a-z][a-z0-9+.-]*://)\S*[^\s:.,]", re.IGNORECASE)


def write_up(settings: Settings, findings: Iterable[Finding]) -> str:
    """The report's text: the findings, the machine, the packages and the settings."""
    sections = {
        "Findings": (_scrubbed(str(each), settings) for each in findings),
        "Machine": _machine(),
        "Packages": _packages(),
        "Settings": [msgspec.json.format(msgspec.json.encode(_public(settings))).decode()],
    }
    text = "\n".join(f"# {title}\n" + "".join(f"{line}\n" for line in lines) for title, lines in sections.items())
    return re.sub(r"/home/[^/\s\"]+", "/home/USER", text)


def _public(settings: Settings) -> object:
    """The settings, with those that say where or who the device is only marked as set."""
    tree = msgspec.to_builtins(settings, str_keys=True)
    for table in (tree, *tree["cameras"].values()):
        table["source"] = table["source"] and _public_source(table["source"])
    for table, keys in ((tree, ("name", "http")), (tree["mqtt"], ("url", "user", "password", "fleet"))):
        table.update({key: _HIDDEN for key in keys if table[key]})
    return tree


def _public_source(text: str) -> str:
    if scheme := re.match(r"\w+://", text):
        return scheme[0] + _HIDDEN
    # An address with a slip in it passes for a path.
    return _HIDDEN if is_path(text) and not text.startswith("/dev/") else text


def _scrubbed(text: str, settings: Settings) -> str:
    """A finding with no address, and with no host name where an error has named one by itself."""
    sources = [each.source for each in settings.all_cameras.values()]
    for source in sources:
        text = re.sub(rf"(?<!\S){re.escape(source)}(?![\w/])", _public_source(source), text)
    text = _ADDRESS.sub(rf"\1{_HIDDEN}", text)
    for address in (*sources, settings.mqtt.url or ""):
        if host := re.match(r"\w+://(?:[^/]*@)?([\w.-]+)", address):
            text = re.sub(rf"(?<![\w.]){re.escape(host[1])}(?!\w)", _HIDDEN, text, flags=re.IGNORECASE)
    return re.sub(r"(?<=-connect )\S+", _HIDDEN, text)


def _machine() -> Iterator[str]:
    with suppress(OSError):
        yield f"system: {platform.freedesktop_os_release().get('PRETTY_NAME')}"
    yield f"kernel: {platform.release()} on {platform.machine()}"
    yield f"Python: {platform.python_version()}"
    yield f"providers: {', '.join(runtime.providers('auto'))}"
    for name, path in _FILES.items():
        with suppress(OSError, IndexError):
            yield f"{name}: {Path(path).read_text(errors='replace').splitlines()[0].strip(chr(0))}"
    for pattern in ("video*", "gpiochip*", "ttyACM*", "ttyUSB*"):
        for device in sorted(Path("/dev").glob(pattern)):
            yield f"{device}: {'open' if os.access(device, os.R_OK | os.W_OK) else 'closed'} to this user"
    for command in _COMMANDS:
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(command.split(), capture_output=True, timeout=10, check=True)
            yield f"$ {command}\n{done.stdout.decode(errors='replace').strip()}"


def _packages() -> Iterator[str]:
    for name in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            yield f"{name} {metadata.version(name)}"
