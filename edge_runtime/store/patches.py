"""The patches of this device's examples, and those that a fleet's contributions bring."""

import json
from collections.abc import Collection, Iterable
from typing import Annotated

import msgspec
import numpy as np

from edge_runtime.backbones.embedding import FeatureSpace, Patches, detail_text, region_text
from edge_runtime.head.close.examples import PatchExample
from edge_runtime.head.close.model import PatchSums
from edge_runtime.limits import MAX_EXAMPLES
from edge_runtime.store import container
from edge_runtime.store.database import Database

_MAGIC, _FORMAT = b"EDGEPTCH", 1

_FITS = "backbone = :backbone AND region IN ('', :region) AND detail = :detail"

_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Header(msgspec.Struct, frozen=True, omit_defaults=True):
    count: Annotated[int, msgspec.Meta(ge=1, le=MAX_EXAMPLES)] = 1
    mark: tuple[_Fraction, _Fraction] | None = None


def encode(piece: PatchExample | PatchSums) -> bytes:
    """One example's patches, or the sums of many, under a checksum."""
    if isinstance(piece, PatchExample):
        return b"".join(container.encode(_MAGIC, _FORMAT, _Header(mark=piece.mark), {"grid": piece.grid}))
    header, totals = _Header(piece.count), piece.totals.astype(np.float32)
    return b"".join(container.encode(_MAGIC, _FORMAT, header, {"totals": totals, "products": piece.products}))


def encode_grid(grid: Patches | None) -> bytes:
    """An example's patches as the journal holds them, where no bytes mean that it has none."""
    return b"" if grid is None else encode(PatchExample(grid))


def decode(data: object) -> PatchExample | PatchSums:
    """Read what `encode` gave. Raises a ValueError that says what is wrong."""
    header, arrays = container.decode(_MAGIC, [_FORMAT], _Header, data if isinstance(data, bytes) else b"")
    if (grid := arrays.get("grid")) is not None and grid.ndim == 3 and grid.dtype == np.int8:
        return PatchExample(grid, header.mark)
    totals, products = arrays.get("totals", np.zeros(0)), arrays.get("products", np.zeros(0))
    if totals.ndim != 3 or not totals.size or products.shape != (totals.shape[2],) * 2:
        raise ValueError("its patches have no proper shape")
    return PatchSums(header.count, totals.astype(np.float64), products.astype(np.float64))


class PatchStore:
    """The journal's patches. Those that an example was taught with are kept, and any others can be made again."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, space: FeatureSpace, patches: Iterable[tuple[int, bytes]], *, is_exact: bool = False) -> None:
        """Store encoded patches, each with its example's id. Examples that have been erased are passed over."""
        row = "SELECT id, ?, iif(region = '', '', ?), ?, ?, ? FROM origins WHERE id = ?"
        view = space.backbone, region_text(space.region), detail_text(space.detail)
        with self._database.writing() as db:
            db.executemany(
                f"INSERT OR IGNORE INTO patches {row}", ([*view, is_exact, data, id_] for id_, data in patches)
            )

    def read(self, id_: int, space: FeatureSpace) -> bytes | None:
        """An example's encoded patches, or None if they have yet to be made. Those of a fleet have ids below 0."""
        own = f"SELECT data FROM patches WHERE id = :id AND {_FITS}"
        with self._database.reading() as db:
            query = own if id_ > 0 else "SELECT data FROM shared_patches WHERE id = -:id"
            row = db.execute(query, {"id": id_, **space.parameters}).fetchone()
        return row[0] if row else None

    def unseen(self, space: FeatureSpace) -> dict[int, bool]:
        """The examples whose patches have yet to be made, each with whether it is a camera's frame."""
        query = f"SELECT id, region != '' FROM origins WHERE id NOT IN (SELECT id FROM patches WHERE {_FITS})"
        with self._database.reading() as db:
            return {id_: bool(is_frame) for id_, is_frame in db.execute(query, space.parameters)}

    def lacking(self, space: FeatureSpace) -> int:
        """How many examples have no patches here, since their pictures do not allow any."""
        labelled = "SELECT id FROM examples WHERE label NOT NULL"
        query = f"SELECT count(*) FROM patches WHERE {_FITS} AND NOT length(data) AND id IN ({labelled})"
        with self._database.reading() as db:
            return int(db.execute(query, space.parameters).fetchone()[0])

    def drop(self, keeping: Collection[FeatureSpace]) -> None:
        """Delete the patches that can be made again, except those for these spaces."""
        kept = " OR ".join(["(backbone = ? AND region IN ('', ?) AND detail = ?)"] * len(keeping))
        parameters = [text for space in keeping for text in space.parameters.values()]
        with self._database.writing() as db:
            db.execute(f"DELETE FROM patches WHERE NOT is_exact AND NOT ({kept})", parameters)

    def shared(self, name: str, space: FeatureSpace, contributions: Collection[int]) -> list[tuple[bytes, bool, int]]:
        """What contributions bring of a class: each piece's lot, which sums lack, whether it is marked, and its id."""
        chosen = "label = ? AND detail = ? AND contribution IN (SELECT value FROM json_each(?))"
        query = f"SELECT lot, is_marked, -id FROM shared_patches WHERE {chosen}"
        with self._database.reading() as db:
            return db.execute(query, [name, detail_text(space.detail), json.dumps(list(contributions))]).fetchall()

    def check(self) -> None:
        """Raise StateDamaged if any patches fail their checksum."""
        with self._database.reading() as db:
            for table, whose in (("patches", "example {}"), ("shared_patches", "a contribution")):
                for id_, data in db.execute(f"SELECT id, data FROM {table} WHERE length(data)"):
                    if not is_whole(data):
                        raise self._database.damaged(f"the patches of {whose.format(id_)} fail their checksum")


def is_whole(data: object) -> bool:
    """Whether encoded patches can be read."""
    try:
        decode(data)
    except ValueError:
        return False
    return True
