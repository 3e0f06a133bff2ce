"""Reads what an exporter has noted about a network's input, in the model's metadata or in a file beside it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from edge_runtime.errors import BadInput
from edge_runtime.inputs.preprocessing import Triple

_PROCESSOR_FILE = "preprocessor_config.json"


@dataclass(frozen=True, slots=True)
class InputHints:
    """The preprocessing that a network was trained with, as far as it is known."""

    mean: Triple | None = None
    std: Triple | None = None
    size: tuple[int, int] | None = None


class _Sides(msgspec.Struct):
    width: int | None = None
    height: int | None = None
    shortest_edge: int | None = None


class _Processor(msgspec.Struct):
    """A Hugging Face image processor, which Optimum saves with an export."""

    do_normalize: bool | None = True
    do_center_crop: bool | None = True
    image_mean: tuple[float, ...] | float | None = None
    image_std: tuple[float, ...] | float | None = None
    size: _Sides | int | None = None
    crop_size: _Sides | int | None = None


def input_hints(network: Path, metadata: Mapping[str, str]) -> InputHints:
    """The hints of Ultralytics, or else those of Optimum."""
    if found := re.fullmatch(r"\[(\d{1,4}), *(\d{1,4})\]", metadata.get("imgsz", "")):
        return InputHints(size=(int(found[2]), int(found[1])))
    if not (path := network.with_name(_PROCESSOR_FILE)).is_file():
        return InputHints()
    try:
        processor = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Processor)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise BadInput(f"{path} cannot be read: {error}. Move it away, and give --mean and --std.") from None
    size = _size((processor.do_center_crop and processor.crop_size) or processor.size)
    if not processor.do_normalize:
        return InputHints(size=size)
    return InputHints(_triple(processor.image_mean), _triple(processor.image_std), size)


def _size(sides: _Sides | int | None) -> tuple[int, int] | None:
    if not isinstance(sides, _Sides):
        return (sides, sides) if sides else None
    return (sides.width, sides.height) if sides.width and sides.height else _size(sides.shortest_edge)


def _triple(values: tuple[float, ...] | float | None) -> Triple | None:
    if not values:
        return None
    first, second, third = (values * 3)[:3] if isinstance(values, tuple) else (values,) * 3
    return first, second, third
