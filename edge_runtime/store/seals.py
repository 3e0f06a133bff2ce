"""Checksums for what the journal holds. SQLite itself has none."""

import sqlite3
import zlib

import msgspec
import numpy as np

from edge_runtime.backbones.embedding import Features


def is_intact(checksum: int, blob: object) -> bool:
    """Whether a stored value is bytes with this CRC-32."""
    return isinstance(blob, bytes) and zlib.crc32(blob) == checksum


def sealed_json(value: object) -> tuple[int, bytes]:
    """A value's JSON, after its CRC-32."""
    blob = msgspec.json.encode(value)
    return zlib.crc32(blob), blob


def sealed_features(features: Features) -> tuple[int, bytes]:
    """The features as little-endian float32 bytes, after their CRC-32."""
    blob = np.asarray(features, "<f4").tobytes()
    return zlib.crc32(blob), blob


def read_setting(db: sqlite3.Connection, name: str) -> bytes | None:
    """A setting's JSON, or None if it was never set. Raises a ValueError if it fails its checksum."""
    query = "SELECT (SELECT checksum FROM seals WHERE name = ?1), (SELECT value FROM settings WHERE name = ?1)"
    checksum, value = db.execute(query, [name]).fetchone()
    if checksum is None and value is None:
        return None
    if not is_intact(checksum, value):
        raise ValueError(f"its setting '{name}' fails its checksum")
    return bytes(value)


def write_setting(db: sqlite3.Connection, name: str, value: object) -> None:
    """Store a setting as JSON, with its checksum."""
    checksum, blob = sealed_json(value)
    db.execute("REPLACE INTO settings VALUES (?, ?)", [name, blob])
    db.execute("REPLACE INTO seals VALUES (?, ?)", [name, checksum])
