"""Finds the pictures in folders as people really keep them."""

import logging
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

log = logging.getLogger(__name__)

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".hif"}
    | {".avif", ".gif", ".ppm", ".pgm"}
)

_LONGEST_NAME = 255

_LITTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "__pycache__", "icon\r"})


def folder_name(label: str) -> str:
    """The label, with %XX for what a file system would refuse, hide or take for a path.

    >>> folder_name("rusty nut"), folder_name("../a/b")
    ('rusty nut', '%2E.%2Fa%2Fb')
    """
    unsafe = r'[%/\\:*?"<>|]|^\.|[. ]$' if label.lower() not in _LITTER else "^."
    name = re.sub(unsafe, lambda found: f"%{ord(found[0]):02X}", label)
    if len(name.encode()) > _LONGEST_NAME:
        return f"{name.encode()[: _LONGEST_NAME - 9].decode(errors='ignore')}-{zlib.crc32(label.encode()):08x}"
    return name


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    """Each file as given, and the pictures below each folder in the order of their names.

    A folder that cannot be listed is returned as if it were a picture, so that it is reported as one.
    """
    found: list[Path] = []
    others: list[Path] = []

    def visit(folder: Path, ancestors: frozenset[Path]) -> None:
        real = folder.resolve()
        if real in ancestors:  # A link that leads back up.
            return
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            found.append(folder)
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _LITTER:
                continue
            path = folder / entry.name
            if entry.is_dir():
                visit(path, ancestors | {real})
            else:
                (found if path.suffix.lower() in SUFFIXES else others).append(path)

    for path in paths:
        if path.is_dir():
            visit(path, frozenset())
        else:
            found.append(path)
    if others:
        log.warning("Passed over %d file(s) with no picture extension, such as %s", len(others), others[0])
    return found
