"""Each example's features and picture."""

import sqlite3
import zlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import NotFound
from edge_runtime.store.database import Database
from edge_runtime.store.records import Sight, no_example
from edge_runtime.store.settings import is_intact
from edge_runtime.vision.backbone import Features


class Contents:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.overrides: Mapping[int, Features] = {}
        """The features that a refit would store, for trying them out."""

    def picture(self, id_: int) -> bytes:
        return bytes(self._row("SELECT picture FROM contents WHERE id = ?", id_)[0])

    def features(self, ids: Sequence[int], width: int) -> NDArray[np.float32]:
        """The first `width` of each."""
        rows = np.empty((len(ids), width), np.float32)
        with self._database.reading():
            for row, id_ in zip(rows, ids, strict=True):
                if len(stored := self.all_features(id_)) < width:
                    raise self._database.damaged(f"example {id_} has {len(stored)} features, not {width}")
                row[:] = stored[:width]
        return rows

    def all_features(self, id_: int) -> Features:
        if id_ in self.overrides:
            return self.overrides[id_]
        checksum, features = self._row("SELECT checksum, features FROM contents WHERE id = ?", id_)
        if not is_intact(checksum, features):
            raise self._database.damaged(f"the features of example {id_} fail their checksum")
        return np.frombuffer(features, "<f4")

    def former_features(self, id_: int) -> Features | None:
        with self._database.reading() as db:
            row = db.execute("SELECT checksum, features FROM former_features WHERE id = ?", [id_]).fetchone()
        return np.frombuffer(row[1], "<f4") if row and is_intact(*row) else None

    def shorter_than(self, width: int) -> list[int]:
        """The examples that were stored without the backbone's earlier stages."""
        with self._database.reading() as db:
            return [id_ for (id_,) in db.execute("SELECT id FROM contents WHERE length(features) < ?", [4 * width])]

    def insert(self, id_: int, sight: Sight) -> None:
        with self._database.writing() as db:
            db.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", [id_, *_sealed(sight.features), sight.picture])

    def replace(self, features: Iterable[tuple[int, Features]]) -> None:
        with self._database.writing() as db:
            update = "UPDATE contents SET checksum = ?, features = ? WHERE id = ?"
            db.executemany(update, ((*_sealed(row), id_) for id_, row in features))

    def keep_as_former(self) -> None:
        self.drop_former()
        with self._database.writing() as db:
            db.execute("INSERT INTO former_features SELECT id, checksum, features FROM contents")

    def drop_former(self) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM former_features")

    def _row(self, query: str, id_: int) -> sqlite3.Row:
        try:
            return self._database.row(query, id_, no_example)
        except NotFound:
            self._database.row("SELECT 1 FROM examples WHERE id = ?", id_, no_example)
            raise self._database.damaged(f"the picture and features of example {id_} are missing") from None


def _sealed(features: Features) -> tuple[int, bytes]:
    blob = features.astype("<f4").tobytes()
    return zlib.crc32(blob), blob
