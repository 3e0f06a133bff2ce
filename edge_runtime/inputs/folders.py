"""Finds the pictures in folders as people really keep them, and names the folders of classes."""

import logging
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

log = logging.getLogger(__name__)

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".hif"}
    | {".avif", ".gif", ".ppm", ".pgm"}
)

_LONGEST_NAME = 255

_LABEL_FILE = ".label"
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]|conin\$|conout\$) *(\..*)?", re.IGNORECASE)

_LITTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "__pycache__", "icon\r"})


def folder_name(label: str) -> str:
    """The label, with %XX for what a file system would refuse, hide or take for a path.

    >>> folder_name("rusty nut"), folder_name("../a/b")
    ('rusty nut', '%2E.%2Fa%2Fb')
    """
    unsafe = r'[%/\\:*?"<>|]|^\.|[. ]$' if label.lower() not in _LITTER else "^."
    name = re.sub(unsafe, lambda found: f"%{ord(found[0]):02X}", label)
    return _with_checksum(name, label) if len(name.encode()) > _LONGEST_NAME else name


def make_class_folders(labels: Iterable[str], root: Path) -> dict[str, Path]:
    """Make a folder for each label, which Windows can hold too, and from which `label_of` gives the label back."""
    folders: dict[str, Path] = {}
    taken: set[str] = set()
    for label in sorted(set(labels)):
        name = _portable_name(label)
        if name.casefold() in taken:  # A stick, a Mac or Windows would make one folder of the two.
            name = _with_checksum(name, label)
        taken.add(name.casefold())
        folders[label] = root / name
        folders[label].mkdir(parents=True)
        if unquote(name) != label:
            (folders[label] / _LABEL_FILE).write_text(label, "utf-8")
    return folders


def label_of(folder: Path) -> str:
    """The label that a class folder stands for: its name, unless `make_class_folders` has spelled that."""
    name = unicodedata.normalize("NFC", folder.name)
    with suppress(OSError, UnicodeError), (folder / _LABEL_FILE).open(encoding="utf-8") as file:
        label = file.read(_LONGEST_NAME)
        if name in (plain := _portable_name(label), _with_checksum(plain, label)):  # Or it has been renamed.
            return label
    with suppress(UnicodeError):
        if _portable_name(label := unquote(name)) == name:
            return label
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


def _portable_name(label: str) -> str:
    """`folder_name` also names the folders of stored spots, so it cannot take up this rule."""
    name = folder_name(label)
    if not _WINDOWS_DEVICE.fullmatch(name):
        return name
    name = f"%{ord(name[0]):02X}{name[1:]}"
    return _with_checksum(name, label) if len(name.encode()) > _LONGEST_NAME else name


def _with_checksum(name: str, label: str) -> str:
    return f"{name.encode()[: _LONGEST_NAME - 9].decode(errors='ignore')}-{zlib.crc32(label.encode()):08x}"
