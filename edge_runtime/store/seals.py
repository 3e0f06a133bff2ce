"""Checksums for what the journal holds. SQLite itself has none."""

import sqlite3
import zlib

import msgspec
import numpy as np

from edge_runtime.backbones.embedding import Features


def is_intact(checksum: int, blob: object) -> bool:
    return isinstance(blob, bytes) and zlib.crc32(blob) == checksum


def sealed_json(value: object) -> tuple[int, bytes]:
    blob = msgspec.json.encode(value)
    return zlib.crc32(blob), blob


def sealed_features(features: Features) -> tuple[int, bytes]:
    blob = np.asarray(features, "<f4").tobytes()
    return zlib.crc32(blob), blob


def read_setting(db: sqlite3.Connection, name: str) -> bytes | None:
    """Its JSON, or None if it was never set. Raises a ValueError if it fails its checksum."""
    query = "SELECT (SELECT checksum FROM seals WHERE name = ?1), (SELECT value FROM settings WHERE name = ?1)"
    checksum, value = db.execute(query, [name]).fetchone()
    if checksum is None and value is None:
        return None
    if not is_intact(checksum, value):
        raise ValueError(f"its setting '{name}' fails its checksum")
    return bytes(value)


def write_setting(db: sqlite3.Connection, name: str, value: object) -> None:
    checksum, blob = sealed_json(value)
    db.execute("REPLACE INTO settings VALUES (?, ?)", [name, blob])
    db.execute("REPLACE INTO seals VALUES (?, ?)", [name, checksum])
