"""Reads the settings from a TOML file and from flags, and refuses those that cannot work."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from edge_runtime.daemon.config import addresses
from edge_runtime.daemon.config.settings import CONFIRM, UNDO, PartsMode, Settings
from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.choose import is_path
from edge_runtime.learner.state_encoder import is_file
from edge_runtime.store.records import class_name

SERVICE_CONFIG = Path("/etc/edge-runtime/config.toml")

MAX_BYTES = 1_000_000

# The time that a decision needs, at the very least, between the picture and its output.
_LEAST_LEAD = 0.1


def load(path: Path | None, flags: Mapping[str, Any]) -> Settings:
    """`flags` has the shape of the file, and wins over it. None is a flag that was not given."""
    tree = _merged(_read(path) if path else {}, flags)
    if isinstance(decide := tree.get("decide"), dict):
        decide.setdefault("mode", "frames")
    try:
        _check_names(tree, inspect.type_info(Settings), "")
        settings = _with_class_names(msgspec.convert(tree, Settings, str_keys=True))
        _check_numbers(settings)
        _check_outputs(settings)
        addresses.listening(settings.http)
        addresses.broker(settings.mqtt)
    except (BadInput, msgspec.ValidationError) as error:
        message = str(error).replace(" - at `$.", " for `").replace("[...]", "")
        raise BadInput(f"{path}: {message}" if path else message) from None
    return settings


def check_classes(settings: Settings, taught: Iterable[str]) -> None:
    """A mistyped class on an output would let every such part through. `taught` has every name that a class has had."""
    known = {*taught, *settings.buttons.values()} - {CONFIRM, UNDO}
    for number, output in settings.outputs.items():
        if strays := [name for name in output.classes if name not in known]:
            raise BadInput(
                f"Output {number} is for '{strays[0]}', which is neither taught nor on a button."
                + nearest(strays[0], known)
            )


def nearest(word: str, choices: Collection[str]) -> str:
    spellings = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), spellings, n=1, cutoff=0)
    return f" Did you mean '{spellings[close[0]]}'?" if close else ""


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is over {MAX_BYTES:,} bytes, so it is no configuration.")
        tree: dict[str, Any] = msgspec.toml.decode(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None
    # A path in the file starts from the file's folder, wherever the daemon is started.
    for key, names_a_path in (("source", is_path), ("backbone", is_file), ("state", bool), ("models", bool)):
        if isinstance(value := tree.get(key), str) and "@" not in value and names_a_path(value):
            tree[key] = str(path.parent / Path(value).expanduser())
    if isinstance(tree.get("mqtt"), str):  # As the flag spells it.
        tree["mqtt"] = {"url": tree["mqtt"]}
    for key, value in tree["mqtt"].items() if isinstance(tree.get("mqtt"), dict) else ():
        if key.endswith("_file") and isinstance(value, str):
            tree["mqtt"][key] = str(path.parent / Path(value).expanduser())
    if type(tree.get("source")) is int:
        tree["source"] = str(tree["source"])
    return tree


def _merged(tree: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(tree)
    for key, value in flags.items():
        if isinstance(value, dict) and isinstance(merged.get(key, {}), dict):
            if inner := _merged(merged.get(key, {}), value):
                merged[key] = inner
        elif value is not None and not isinstance(value, dict):
            merged[key] = value
    return merged


def _check_names(value: Any, kind: inspect.Type, where: str) -> None:
    """Keys and fixed words, each with the nearest valid one. msgspec checks the rest."""
    if isinstance(kind, inspect.UnionType) and isinstance(value, dict):
        modes = {str(each.tag): each for each in kind.types if isinstance(each, inspect.StructType)}
        if modes:
            _check_word(value["mode"], modes, f"{where}mode")
            rest = {key: each for key, each in value.items() if key != "mode"}
            for key in rest:
                owners = [mode for mode, table in modes.items() if any(field.name == key for field in table.fields)]
                if owners and value["mode"] not in owners:
                    raise BadInput(
                        f"'{where}{key}' is for mode '{owners[0]}', and has no use in mode '{value['mode']}'."
                    )
            _check_table(rest, modes[value["mode"]], where, "mode")
    elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
        _check_table(value, kind, where)
    elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for key, each in value.items():
            _check_placed(key, where)
            if isinstance(kind.key_type, inspect.IntType) and not key.isdecimal():
                raise BadInput(f"'{where}{key}' must be a number, as in {where}1.")
            _check_names(each, kind.value_type, f"{where}{key}.")
    elif isinstance(kind, inspect.LiteralType):
        _check_word(value, [str(word) for word in kind.values], where.rstrip("."))


def _check_table(table: Mapping[str, Any], kind: inspect.StructType, where: str, *more: str) -> None:
    fields = {field.name: field.type for field in kind.fields}
    for key, value in table.items():
        if key not in fields:
            _check_placed(key, where)
            raise BadInput(f"There is no key '{where}{key}'.{nearest(key, [*fields, *more])}")
        _check_names(value, fields[key], f"{where}{key}.")


def _check_placed(key: str, where: str) -> None:
    if where and key in Settings.__struct_fields__:
        raise BadInput(f"'{key}' stands under [{where.rstrip('.')}]. Move it to the top, above the first table.")


def _check_word(word: object, choices: Collection[str], key: str) -> None:
    if not isinstance(word, str) or word not in choices:
        raise BadInput(f"'{key}' is one of {', '.join(choices)}, not '{word}'.{nearest(str(word), choices)}")


def _with_class_names(settings: Settings) -> Settings:
    buttons = {number: class_name(text) for number, text in settings.buttons.items()}
    for number, text in buttons.items():
        if text.startswith(":"):
            _check_word(text, (CONFIRM, UNDO), f"buttons.{number}")
    outputs = {
        number: replace(output, classes=list(map(class_name, output.classes)))
        for number, output in settings.outputs.items()
    }
    return replace(settings, buttons=buttons, outputs=outputs)


def _check_numbers(settings: Settings) -> None:
    gpio = settings.gpio
    lines = Counter([*gpio.buttons, *gpio.lights, *gpio.outputs, *([gpio.trigger] if gpio.trigger else [])])
    if twice := [line for line, count in lines.items() if count > 1]:
        raise BadInput(f"The line {twice[0]} has two jobs. Give each its own line.")
    if strays := [line for line in gpio.inverted if line not in lines]:
        raise BadInput(f"The inverted line {strays[0]} has no job.{nearest(strays[0], lines)}")
    for line, number in (gpio.buttons | gpio.lights).items():
        if number not in settings.buttons:
            raise BadInput(f"{line} belongs to button {number}, which has no class. Add --button {number}=NAME.")
    for line, number in gpio.outputs.items():
        if number not in settings.outputs:
            raise BadInput(f"{line} is output {number}, which has no table [outputs.{number}].")


def _check_outputs(settings: Settings) -> None:
    if (safe := settings.safe_output) and safe not in settings.outputs:
        raise BadInput(f"safe_output is {safe}, which has no table [outputs.{safe}].")
    for number in settings.outputs:
        if not settings.serial and number not in settings.gpio.outputs.values():
            raise BadInput(f"Output {number} is not wired. Give it a line in gpio.outputs, or set serial.")
    parts = settings.decide
    if not isinstance(parts, PartsMode):
        return
    if parts.trigger == "sensor" and not (settings.serial or settings.gpio.trigger):
        raise BadInput("Nothing would trigger a part. Set gpio.trigger or serial, or decide.trigger = 'motion'.")
    if settings.outputs and settings.safe_output is None:
        raise BadInput("Set safe_output to the output for unknown and late parts, or to 0 to let them pass.")
    for number, output in settings.outputs.items():
        if output.delay < parts.look_after + _LEAST_LEAD:
            raise BadInput(f"The delay of output {number} must be {_LEAST_LEAD} s or more above decide.look_after.")
