"""Each example's features: the exact ones that it was taught with, and those for other regions and backbones."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.backbones.embedding import Embedding, Features, FeatureSpace, region_text
from edge_runtime.store.database import Database
from edge_runtime.store.pictures import Pictures
from edge_runtime.store.records import no_example
from edge_runtime.store.seals import is_intact, sealed_features
from edge_runtime.store.settings import StoredSettings

_FITS = "backbone = :backbone AND region IN ('', :region)"

_FEATURES = f"""
    SELECT checksum, features FROM origins JOIN contents USING (id) WHERE id = :id AND {_FITS}
    UNION ALL SELECT checksum, features FROM looks WHERE id = :id AND {_FITS}
"""

_UNSEEN = f"SELECT id FROM origins WHERE NOT ({_FITS}) AND id NOT IN (SELECT id FROM looks WHERE {_FITS})"


class Contents:
    """The features of the examples. A second look never replaces the ones that an example was taught with."""

    def __init__(self, database: Database, settings: StoredSettings, pictures: Pictures) -> None:
        self._database, self._settings, self._pictures = database, settings, pictures
        self.overrides: Mapping[int, Features] = {}
        """Features that are not in the journal: those that a refit tries out, or that a forget has just erased."""

    def features(self, ids: Sequence[int], width: int) -> NDArray[np.float32]:
        """The first `width` features of each example, for today's region and backbone."""
        rows = np.empty((len(ids), width), np.float32)
        with self._database.reading() as db:
            space = self._settings.space().parameters
            for row, id_ in zip(rows, ids, strict=True):
                if len(stored := self._features(db, id_, space)) < width:
                    raise self._database.damaged(f"example {id_} has {len(stored)} features, not {width}")
                row[:] = stored[:width]
        return rows

    def all_features(self, id_: int) -> Features:
        """One example's whole feature vector, for today's region and backbone."""
        with self._database.reading() as db:
            return self._features(db, id_, self._settings.space().parameters)

    def as_taught(self, id_: int, space: FeatureSpace) -> Features | None:
        """The features that an example was taught with, if they are for this region and backbone."""
        query = f"SELECT features FROM origins JOIN contents USING (id) WHERE id = :id AND {_FITS}"
        with self._database.reading() as db:
            row = db.execute(query, {"id": id_, **space.parameters}).fetchone()
        return np.frombuffer(row[0], "<f4") if row else None

    def lacks_stages(self, backbone: str, width: int) -> bool:
        """Whether format 1 stored some of this backbone's features, which are then fewer than `width`."""
        rows = "SELECT backbone, length(features) AS size FROM origins JOIN contents USING (id)"
        rows += " UNION ALL SELECT backbone, length(features) FROM looks"
        return bool(
            self._database.value(f"SELECT 1 FROM ({rows}) WHERE backbone = ? AND size < ?", backbone, 4 * width)
        )

    def unseen(self, space: FeatureSpace) -> dict[int, bool]:
        """The examples that have no features for this space, each with whether it is a camera's frame."""
        with self._database.reading() as db:
            query = f"SELECT id, region != '' FROM origins WHERE id IN ({_UNSEEN})"
            return {id_: bool(is_frame) for id_, is_frame in db.execute(query, space.parameters)}

    def insert(self, id_: int, embedding: Embedding) -> None:
        """Store a new example's features, picture and origin."""
        picture = embedding.original.picture()
        with self._database.writing() as db:
            is_file = self._pictures.write(id_, picture)
            row = [id_, *sealed_features(embedding.features), b"" if is_file else picture.jpeg]
            db.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", row)
            origin = [id_, embedding.seen_by, region_text(embedding.region)]
            facts = [picture.checksum, picture.is_full, len(picture.jpeg) if is_file else 0]
            db.execute("INSERT INTO origins VALUES (?, ?, ?, ?, ?, ?)", [*origin, *facts])
        embedding.original.stored_as = picture.checksum

    def add_looks(self, space: FeatureSpace, looks: Iterable[tuple[int, Features]]) -> None:
        """Store features for another region or backbone. Examples that have been erased meanwhile are passed over."""
        look = "SELECT id, ?, iif(region = '', '', ?), 0, ?, ? FROM origins WHERE id = ?"
        rows = ([space.backbone, region_text(space.region), *sealed_features(row), id_] for id_, row in looks)
        with self._database.writing() as db:
            db.executemany(f"INSERT OR IGNORE INTO looks {look}", rows)

    def drop_looks(self, keeping: Sequence[FeatureSpace]) -> None:
        """Delete the features that can be made again, except those for these spaces."""
        kept = " OR ".join(["(backbone = ? AND region IN ('', ?))"] * len(keeping))
        parameters = [text for space in keeping for text in (space.backbone, region_text(space.region))]
        with self._database.writing() as db:
            db.execute(f"DELETE FROM looks WHERE NOT is_exact AND NOT ({kept})", parameters)

    def settle(self) -> None:
        """Let exactly those examples sit out that have no features for today's region and backbone."""
        with self._database.writing() as db:
            db.execute("DELETE FROM sitting_out")
            db.execute(f"INSERT INTO sitting_out {_UNSEEN}", self._settings.space().parameters)

    def pretend(self, looks: Mapping[int, Features]) -> None:
        """For a reader whose settings are overridden: as if these looks were added, and the rest settled."""
        self.overrides = looks
        with self._database.reading() as db:
            out = self.unseen(self._settings.space()).keys() - looks.keys()
            db.execute("CREATE TEMP TABLE IF NOT EXISTS sitting_out (id INTEGER PRIMARY KEY)")
            db.executemany("INSERT INTO temp.sitting_out VALUES (?)", zip(out))

    def backbones(self) -> set[str]:
        """The fingerprints that there are features for, with '' if an upgrade found the backbone's name damaged."""
        with self._database.reading() as db:
            return {name for (name,) in db.execute("SELECT backbone FROM origins UNION SELECT backbone FROM looks")}

    def name_backbone(self, fingerprint: str) -> None:
        """Give this fingerprint to the examples whose backbone an upgrade could not name."""
        with self._database.writing() as db:
            db.execute("UPDATE origins SET backbone = ? WHERE backbone = ''", [fingerprint])

    def check(self) -> None:
        """Check every row of features against its checksum, and every example against today's region and backbone."""
        with self._database.reading() as db:
            for table in ("contents", "looks"):
                for id_, checksum, features in db.execute(f"SELECT id, checksum, features FROM {table}"):
                    if not is_intact(checksum, features):
                        raise self._database.damaged(f"the features of example {id_} fail their checksum")
            whole = "SELECT id FROM origins JOIN contents USING (id)"
            if id_ := self._database.value(f"SELECT id FROM examples WHERE id NOT IN ({whole})"):
                raise self._database.damaged(f"the picture and features of example {id_} are missing")
            out = {id_ for (id_,) in db.execute("SELECT id FROM sitting_out")}
            if odd := out ^ self.unseen(self._settings.space()).keys():
                raise self._database.damaged(f"example {min(odd)} does not fit the region and the backbone")

    def _features(self, db: sqlite3.Connection, id_: int, space: dict[str, str]) -> Features:
        if id_ in self.overrides:
            return self.overrides[id_]
        if not (row := db.execute(_FEATURES, {"id": id_, **space}).fetchone()):
            self._database.row("SELECT 1 FROM examples WHERE id = ? AND id NOT IN sitting_out", id_, no_example)
            raise self._database.damaged(f"the features of example {id_} are missing")
        if not is_intact(*row):
            raise self._database.damaged(f"the features of example {id_} fail their checksum")
        return np.frombuffer(row[1], "<f4")
