"""Chooses how much of its sensor a Raspberry Pi's ribbon camera shows."""

import re
from dataclasses import dataclass

from edge_runtime.inputs.cameras.source import CameraOptions, SourceLost

FULL_VIEW = "full"

_CAMERA = re.compile(r"^(\d+) : ", re.MULTILINE)
_MODE = re.compile(r"(\d+)x(\d+) \[([\d.]+|nan) fps - \(-?\d+, -?\d+\)/(\d+)x(\d+) crop\]")


@dataclass(frozen=True, slots=True)
class SensorMode:
    """One way to read a sensor: the size that it gives, its highest rate, and how many of the pixels it covers."""

    width: int
    height: int
    fps: float
    covered: int


def cropped_view(options: CameraOptions) -> str:
    """The name of the view that `rpicam-vid` picks by itself. It depends on the size and the rate.

    >>> cropped_view(CameraOptions())
    '1280x720@30'
    """
    return f"{options.width}x{options.height}@{options.fps}"


def cropped_arguments(view: str) -> str:
    """The arguments of `rpicam-vid` for a view that `cropped_view` has named."""
    width, height, fps = re.split("[x@]", view)
    return f"--width {width} --height {height} --framerate {fps}"


def full_arguments(listing: str, camera: int, options: CameraOptions) -> str:
    """The arguments of `rpicam-vid` for the whole sensor. `listing` is the output of its `--list-cameras`."""
    if not (modes := _modes(listing, camera)):
        raise SourceLost(f"`rpicam-vid --list-cameras` shows no camera {camera}. Check its ribbon cable")
    largest = max(modes, key=lambda mode: mode.width * mode.height)
    # A listing has no crops while the sensor is busy. The largest mode is the whole sensor anyway.
    whole = [mode for mode in modes if mode.covered == largest.covered > 0] or [largest]
    mode = min(whole, key=lambda mode: (mode.fps < options.fps, mode.width < options.width, mode.width))
    # The picture would be cropped again to fit any other proportions.
    height = 2 * round(options.width * largest.height / largest.width / 2)
    return f"--mode {mode.width}:{mode.height} --width {options.width} --height {height} --framerate {options.fps}"


def _modes(listing: str, camera: int) -> list[SensorMode]:
    _, *parts = _CAMERA.split(listing)
    section = dict(zip(parts[::2], parts[1::2], strict=True)).get(str(camera), "")
    return [
        SensorMode(width=int(width), height=int(height), fps=float(fps), covered=int(across) * int(down))
        for width, height, fps, across, down in _MODE.findall(section)
    ]
