"""What one device gives to a fleet, as a file or a message. It holds numbers and class names, and no picture."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BadInput
from edge_runtime.head.summary import Summary
from edge_runtime.limits import MAX_CLASSES, MAX_DEVICES, MAX_EXAMPLES
from edge_runtime.store import container
from edge_runtime.store.records import class_name
from edge_runtime.vision.custom import MAX_DIMENSIONS

_MAGIC, _FORMAT = b"EDGEFLEE", 1

Device = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}\Z")]
_Number = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Name = Annotated[str, msgspec.Meta(max_length=255)]

Verdicts = Annotated[dict[Device, _Number], msgspec.Meta(max_length=MAX_DEVICES)]
"""How often each device was dropped or admitted again: odd is dropped. Of two counts, the higher holds."""


class Facts(msgspec.Struct, frozen=True):
    device: Device
    name: _Name
    revision: _Number
    backbone: _Name
    fingerprint: _Name
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=MAX_DIMENSIONS)]
    counts: Annotated[
        dict[str, Annotated[int, msgspec.Meta(ge=0, le=MAX_EXAMPLES)]], msgspec.Meta(max_length=MAX_CLASSES)
    ]
    verdicts: Verdicts


@dataclass(frozen=True, slots=True, eq=False)
class Contribution:
    facts: Facts
    summary: Summary

    def encode(self) -> bytes:
        root = self.summary.root
        return b"".join(container.encode(_MAGIC, _FORMAT, self.facts, {"root": root[_upper(*root.shape)]}))

    @classmethod
    def decode(cls, data: bytes) -> "Contribution":
        try:
            facts, arrays = container.decode(_MAGIC, _FORMAT, Facts, data)
            width = 1 + facts.dimensions + len(facts.counts)
            height, packed = min(sum(facts.counts.values()), width), arrays.get("root", np.zeros(0))
            if packed.shape != (height * (2 * width - height + 1) // 2,):
                raise ValueError("its size does not fit its counts")
            if not (np.abs(packed) < 1e9).all():
                raise ValueError("it holds NaN or huge numbers")
            if any(class_name(name) != name for name in facts.counts):
                raise ValueError("one of its classes has no proper name")
        except ValueError as error:
            raise BadInput(f"This is no whole fleet contribution: {error}. Export it again.") from error
        root = np.zeros((height, width))
        root[_upper(height, width)] = packed
        return cls(facts, Summary(facts.counts, root))


def _upper(height: int, width: int) -> NDArray[np.bool_]:
    return ~np.tri(height, width, -1, dtype=bool)
