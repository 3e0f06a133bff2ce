"""Refuses settings that are well formed and still cannot work."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations

from edge_runtime.daemon.config.settings import UNDO, PartsMode, Settings, SpotSettings
from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.choose import is_encrypted, is_pi_camera
from edge_runtime.limits import MAX_CAMERAS, MAX_SPOTS
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.results.words import nearest

# The time that a decision needs, at the very least, between the picture and its output.
_LEAST_LEAD = 0.1

_VIEW = re.compile(r"full|[1-9]\d{1,3}x[1-9]\d{1,3}@[1-9]\d{0,2}", re.ASCII)


def check(settings: Settings) -> None:
    """Raise BadInput for the first thing that is wrong."""
    _check_cameras(settings)
    _check_numbers(settings)
    spots = settings.all_spots()
    for name, spot in spots.items():
        with _about(name):
            _check_outputs(spot, settings)
            _check_trigger(name, spot, spots, settings)
    _check_sharing(spots)
    jobs = {job for spot in spots.values() for job in spot.jobs}
    for number, job in settings.job_buttons.items():
        if job not in jobs:
            raise BadInput(f"Button {number} is for the job '{job}', which no spot has.{nearest(job, jobs)}")


def check_classes(spot: SpotSettings, names: Iterable[str]) -> None:
    """Refuse a mistyped class on an output, which would let every such part through. `names` are all ever taught."""
    known = {*names, *spot.class_buttons.values()}
    for number, output in spot.outputs.items():
        if strays := [name for name in output.classes if name not in known]:
            raise BadInput(
                f"Output {number} is for '{strays[0]}', which is neither taught nor on a button."
                + nearest(strays[0], known)
            )


@contextmanager
def _about(spot: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(str(error) if spot == DEFAULT_SPOT else f"The spot '{spot}': {error}") from None


def _check_cameras(settings: Settings) -> None:
    cameras = settings.all_cameras
    if len(settings.spots) > MAX_SPOTS or len(cameras) > MAX_CAMERAS:
        raise BadInput(f"A daemon has {MAX_SPOTS} spots and {MAX_CAMERAS} cameras at most. Use a second daemon.")
    if DEFAULT_SPOT in settings.spots or DEFAULT_SPOT in settings.cameras:
        raise BadInput(f"'{DEFAULT_SPOT}' is the spot and the camera of the top level. Choose another name.")
    if twice := [source for source, count in Counter(each.source for each in cameras.values()).items() if count > 1]:
        names = [name for name, each in cameras.items() if each.source == twice[0]]
        raise BadInput(f"The cameras '{names[0]}' and '{names[1]}' have one source. Let their spots share one camera.")
    for name, each in cameras.items():
        if not each.source:
            raise BadInput(f"The camera '{name}' has no source. Add one under [cameras.{name}].")
        if each.certificate and not is_encrypted(each.source):
            raise BadInput(f"The camera '{name}' has a certificate, but is not encrypted. Use https:// or rtsps://.")
        if each.view is not None and not _VIEW.fullmatch(each.view):
            raise BadInput(f"A camera's view is full, or a size and rate such as 1280x720@30, not '{each.view}'.")
        if each.view and not is_pi_camera(each.source):
            raise BadInput(f"The camera '{name}' has a view, which only picamera has. Leave it out, or set a region.")
    for name, spot in settings.spots.items():
        if spot.camera is None and len(cameras) > 1:
            raise BadInput(f"The spot '{name}' needs a camera: one of {', '.join(cameras)}.")
        if spot.camera is not None and spot.camera not in cameras:
            advice = nearest(spot.camera, cameras) or f" Add a table [cameras.{spot.camera}] with its source."
            raise BadInput(f"The spot '{name}' is on the camera '{spot.camera}', which there is not.{advice}")


def _check_numbers(settings: Settings) -> None:
    gpio = settings.gpio
    lines = Counter([*gpio.buttons, *gpio.lights, *gpio.outputs, *([gpio.trigger] if gpio.trigger else [])])
    if twice := [line for line, count in lines.items() if count > 1]:
        raise BadInput(f"The line {twice[0]} has two uses. Give each its own line.")
    if strays := [line for line in gpio.inverted if line not in lines]:
        raise BadInput(f"The inverted line {strays[0]} has no use.{nearest(strays[0], lines)}")
    for line, number in (gpio.buttons | gpio.lights).items():
        if number not in settings.all_buttons:
            raise BadInput(f"{line} belongs to button {number}, which has no class. Add --button {number}=NAME.")
    for line, number in gpio.outputs.items():
        if number not in settings.all_outputs:
            raise BadInput(f"{line} is output {number}, which has no table [outputs.{number}].")


def _check_outputs(spot: SpotSettings, settings: Settings) -> None:
    if (safe := spot.safe_output) and safe not in spot.outputs:
        raise BadInput(f"safe_output is {safe}, which has no table [outputs.{safe}].")
    for number in spot.outputs:
        if not settings.serial and number not in settings.gpio.outputs.values():
            raise BadInput(f"Output {number} is not wired. Give it a line in gpio.outputs, or set serial.")
    if not isinstance(parts := spot.decide, PartsMode):
        return
    if spot.outputs and spot.safe_output is None:
        raise BadInput("Set safe_output to the output for unknown and late parts, or to 0 to let them pass.")
    for number, output in spot.outputs.items():
        if output.delay < parts.look_after + _LEAST_LEAD:
            raise BadInput(f"The delay of output {number} must be {_LEAST_LEAD} s or more above decide.look_after.")


def _check_trigger(name: str, spot: SpotSettings, spots: dict[str, SpotSettings], settings: Settings) -> None:
    if not isinstance(parts := spot.decide, PartsMode):
        return
    if parts.look in ("object", "centred") and not spot.triggers_by_motion:
        raise BadInput(f"decide.look = '{parts.look}' needs decide.trigger = 'motion', and no decide.follows.")
    if parts.follows:
        leaders = [other for other, each in spots.items() if other != name and each.triggers_by_motion]
        if parts.follows not in leaders:
            advice = nearest(parts.follows, leaders)
            raise BadInput(f"It follows '{parts.follows}', which is no spot with decide.trigger = 'motion'.{advice}")
        if (jobs := spots[parts.follows].jobs) and not (spot.jobs and set(spot.jobs) <= set(jobs)):
            raise BadInput(f"It follows '{parts.follows}', which does not run in all of its jobs.")
    elif parts.trigger == "sensor" and not (settings.serial or settings.gpio.trigger):
        raise BadInput("Nothing would trigger a part. Set gpio.trigger or serial, or decide.trigger = 'motion'.")


def _check_sharing(spots: dict[str, SpotSettings]) -> None:
    """Spots that can run together must agree on what a shared button or output is."""
    for (name, spot), (other_name, other) in combinations(spots.items(), 2):
        if spot.jobs and other.jobs and set(spot.jobs).isdisjoint(other.jobs):
            continue
        both = f"The spots '{name}' and '{other_name}'"
        for number in spot.buttons.keys() & other.buttons.keys():
            if (spot.buttons[number] == UNDO) != (other.buttons[number] == UNDO):
                raise BadInput(f"{both} share button {number}, which undoes in only one. Give it one meaning.")
        for number in spot.outputs.keys() & other.outputs.keys():
            if (spot.mode == "parts") != (other.mode == "parts"):
                raise BadInput(f"{both} share output {number}, which one pulses and one holds. Give each its own.")
            ours, theirs = spot.outputs[number], other.outputs[number]
            if spot.mode == "parts" and (ours.delay, ours.length) != (theirs.delay, theirs.length):
                raise BadInput(f"{both} give output {number} two delays or lengths. A gate has one of each.")
