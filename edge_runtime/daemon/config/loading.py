"""Reads the settings from a TOML file and from flags, and names the nearest valid word for a mistyped one."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from edge_runtime.backbones.choice import is_file
from edge_runtime.daemon.config import addresses, checks
from edge_runtime.daemon.config.settings import CONFIRM, JOB, UNDO, FramesMode, Settings, SpotSettings
from edge_runtime.errors import BadInput, NotFound
from edge_runtime.inputs.cameras.choose import is_path
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.results.words import nearest
from edge_runtime.store.folder import locate
from edge_runtime.store.records import class_name
from edge_runtime.store.spots import SpotList, spot_name

SERVICE_CONFIG = Path("/etc/edge-runtime/config.toml")

MAX_BYTES = 1_000_000

_Table = TypeVar("_Table", Settings, SpotSettings)


def load(path: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Read and check the settings.

    `flags` has the shape of the file, and wins over it. None is a flag that was not given.
    """
    tree = _merged(_read(path) if path else {}, flags)
    for spot in (tree, *_tables(tree, "spots")):
        if isinstance(decide := spot.get("decide"), dict):
            decide.setdefault("mode", "frames")
    try:
        _check_names(tree, inspect.type_info(Settings), "")
        settings = _with_proper_names(msgspec.convert(tree, Settings, str_keys=True))
        checks.check(settings)
        addresses.listening(settings.http)
        addresses.broker(settings.mqtt)
    except (BadInput, msgspec.ValidationError) as error:
        message = str(error).replace(" - at `$.", " for `").replace("[...]", "")
        raise BadInput(f"{path}: {message}" if path else message) from None
    return settings


def for_one_spot(settings: Settings, spot: str | None) -> tuple[Settings, str | None]:
    """The settings for a daemon that runs one spot alone, and that spot's name.

    With no `[spots]`, what the top level says of buttons, outputs and deciding is meant for that spot.
    """
    if spot is None:
        return settings, None
    if (name := spot_name(spot)) == DEFAULT_SPOT or name in settings.spots:
        return settings, name
    spots = SpotList(locate(settings.state))
    if settings.spots:
        if name not in spots.names():
            raise NotFound(f"There is no spot '{name}'.{nearest(name, [*settings.spots, *spots.names()])}")
        return settings, name
    spots.start(name)
    own = msgspec.structs.replace(settings.all_spots()[DEFAULT_SPOT], camera=None)
    bare: dict[str, Any] = {"buttons": {}, "outputs": {}, "safe_output": None, "decide": FramesMode()}
    return msgspec.structs.replace(settings, spots={name: own}, **bare), name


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
    for table in (tree, *_tables(tree, "cameras"), *_tables(tree, "spots")):
        for key, names_a_path in (("source", is_path), ("backbone", is_file), ("state", bool), ("models", bool)):
            if isinstance(value := table.get(key), str) and "@" not in value and names_a_path(value):
                table[key] = str(path.parent / Path(value).expanduser())
        if type(table.get("source")) is int:
            table["source"] = str(table["source"])
    for camera in (tree.get("camera"), *_tables(tree, "cameras")):
        if isinstance(camera, dict) and isinstance(value := camera.get("certificate"), str):
            camera["certificate"] = str(path.parent / Path(value).expanduser())
    if isinstance(tree.get("mqtt"), str):  # As the flag spells it.
        tree["mqtt"] = {"url": tree["mqtt"]}
    for key, value in tree["mqtt"].items() if isinstance(tree.get("mqtt"), dict) else ():
        if key.endswith("_file") and isinstance(value, str):
            tree["mqtt"][key] = str(path.parent / Path(value).expanduser())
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
            if not isinstance(each, dict):  # A spot or a camera may have any name.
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


def _with_proper_names(settings: Settings) -> Settings:
    cameras = {spot_name(name, "camera"): each for name, each in settings.cameras.items()}
    spots = {
        spot_name(name): replace(
            _with_class_names(each, f"spots.{name}."),
            camera=each.camera and spot_name(each.camera, "camera"),
            job=[spot_name(job, "job") for job in each.jobs],
        )
        for name, each in settings.spots.items()
    }
    return replace(_with_class_names(settings, ""), cameras=cameras, spots=spots)


def _with_class_names(table: _Table, where: str) -> _Table:
    buttons = {number: _class(text, f"{where}buttons.{number}") for number, text in table.buttons.items()}
    for number, text in buttons.items():
        if text.startswith(":") and not text.startswith(f"{JOB} "):
            _check_word(text, (CONFIRM, UNDO, f"{JOB} NAME"), f"{where}buttons.{number}")
    outputs = {
        number: replace(output, classes=[_class(text, f"{where}outputs.{number}") for text in output.classes])
        for number, output in table.outputs.items()
    }
    return replace(table, buttons=buttons, outputs=outputs)


def _class(text: str, key: str) -> str:
    """A no-break space, as copied from a web page, would start a second class that looks like the first."""
    try:
        return class_name(text.replace("\xa0", " "))
    except BadInput as error:
        raise BadInput(f"'{key}': {error}") from None


def _tables(tree: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """The named tables under a key, as far as they are tables."""
    tables = tree.get(key)
    return [each for each in tables.values() if isinstance(each, dict)] if isinstance(tables, dict) else []
