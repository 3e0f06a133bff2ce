"""What one device gives to a fleet, as a file or a message. It holds numbers and class names, and no picture."""

import io
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.backbones.custom import MAX_DIMENSIONS
from edge_runtime.errors import BadInput
from edge_runtime.head.summary import Summary
from edge_runtime.limits import MAX_CLASSES, MAX_DEVICES, MAX_EXAMPLES, SAMPLE
from edge_runtime.store import container
from edge_runtime.store.framing import Framing
from edge_runtime.store.records import class_name

# Format 1 is format 2 with no sample. Journals hold both.
_MAGIC, _FORMATS = b"EDGEFLEE", (1, 2)

FORMER_NAMES = 32

_MOST_PIECES = 4096

Device = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}\Z")]
_Number = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Name = Annotated[str, msgspec.Meta(max_length=255)]
_Lot = Annotated[bytes, msgspec.Meta(max_length=16)]

Verdicts = Annotated[dict[Device, _Number], msgspec.Meta(max_length=MAX_DEVICES)]
"""How often each device was dropped or admitted again: odd is dropped. Of two counts, the higher holds."""


class Facts(msgspec.Struct, frozen=True):
    """A contribution's header: its device, backbone and counts, and what that device knows of the fleet."""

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
    heard: Verdicts = {}
    """The revision that it holds of each other device, which may have lost count of its own."""
    erased: _Number = 0
    """Revisions up to this one may hold an example that the device has forgotten."""
    formerly: Annotated[
        dict[_Name, Annotated[list[_Name], msgspec.Meta(max_length=FORMER_NAMES)]], msgspec.Meta(max_length=MAX_CLASSES)
    ] = {}
    """For a class that was renamed or merged into, the names that it stands for."""
    has_sample: bool = False
    sample: Annotated[list[tuple[str, _Lot]], msgspec.Meta(max_length=SAMPLE)] = []
    """The label and the lot of each sampled example."""
    detail: Annotated[str, msgspec.Meta(max_length=16)] = ""
    pieces: Annotated[list[tuple[str, _Lot, bool, _Number]], msgspec.Meta(max_length=_MOST_PIECES)] = []
    """The label, the lot, whether it is marked and the length of each piece of the close look."""
    framing: Framing | None = None
    """With none, the examples are taken for whole frames."""

    def brief(self) -> "Facts":
        """A copy with no verdicts, revisions heard, sample or pieces, as the list of members keeps it."""
        return msgspec.structs.replace(self, verdicts={}, heard={}, sample=[], pieces=[])


@dataclass(frozen=True, slots=True)
class Piece:
    """A part of one class's close look: the encoded patches of one example, or with no lot the sums of many."""

    label: str
    lot: bytes
    is_marked: bool
    data: bytes


@dataclass(frozen=True, slots=True, eq=False)
class Contribution:
    """A fair sample of a device's examples one by one, on which any head can calibrate, and the rest as sums."""

    facts: Facts
    summary: Summary
    rows: NDArray[np.float32]
    """The features of the sample."""
    pieces: list[Piece] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        """The label of each example in the sample."""
        return [label for label, _ in self.facts.sample]

    @property
    def examples(self) -> int:
        """How many examples it stands for, the sample included."""
        return sum(self.facts.counts.values())

    def encode(self) -> bytes:
        """The contribution as bytes under a checksum, with only the upper triangle of its summary."""
        root = self.summary.root
        arrays: dict[str, NDArray[Any]] = {"root": root[_upper(*root.shape)], "rows": self.rows}
        arrays["pieces"] = np.frombuffer(b"".join(each.data for each in self.pieces), np.int8)
        listed = [(each.label, each.lot, each.is_marked, len(each.data)) for each in self.pieces]
        return b"".join(
            container.encode(_MAGIC, _FORMATS[-1], msgspec.structs.replace(self.facts, pieces=listed), arrays)
        )

    @classmethod
    def decode(cls, data: bytes) -> "Contribution":
        """Read and check a contribution. Raises BadInput if it is damaged or from another release."""
        try:
            facts, arrays = container.decode(_MAGIC, _FORMATS, Facts, data)
            sampled = Counter(label for label, _ in facts.sample)
            if any(count > facts.counts.get(name, 0) for name, count in sampled.items()):
                raise ValueError("its sample does not fit its counts")
            rest = {name: n - sampled[name] for name, n in facts.counts.items() if n > sampled[name] or not n}
            width = 1 + facts.dimensions + len(rest)
            height, packed = min(sum(rest.values()), width), arrays.get("root", np.zeros(0))
            rows = arrays.get("rows", np.zeros((0, facts.dimensions)))
            if packed.shape != (height * (2 * width - height + 1) // 2,):
                raise ValueError("its size does not fit its counts")
            if rows.shape != (len(facts.sample), facts.dimensions):
                raise ValueError("its size does not fit its sample")
            if not ((np.abs(packed) < 1e9).all() and (np.abs(rows) < 1e30).all()):
                raise ValueError("it holds NaN or huge numbers")
            if any(class_name(name) != name for name in facts.counts):
                raise ValueError("one of its classes has no proper name")
            pieces = _pieces(facts, arrays.get("pieces", np.zeros(0)).tobytes())
        except container.OtherFormat as error:
            raise BadInput("This fleet contribution is from a newer edge-runtime. Upgrade to merge it.") from error
        except ValueError as error:
            raise BadInput(f"This is no whole fleet contribution: {error}. Export it again.") from error
        root = np.zeros((height, width))
        root[_upper(height, width)] = packed
        return cls(facts, Summary(rest, root), rows.astype(np.float32, copy=False), pieces)


def _pieces(facts: Facts, data: bytes) -> list[Piece]:
    if sum(size for *_, size in facts.pieces) != len(data) or any(
        not facts.counts.get(each[0]) for each in facts.pieces
    ):
        raise ValueError("its patches do not fit its header")
    stream = io.BytesIO(data)
    return [Piece(label, lot, is_marked, stream.read(size)) for label, lot, is_marked, size in facts.pieces]


def _upper(height: int, width: int) -> NDArray[np.bool_]:
    return ~np.tri(height, width, -1, dtype=bool)
