"""Backs up and restores any number of spots. With named spots, the file is a tar of the list and a backup of each."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO

import msgspec

from edge_runtime.errors import BadInput, NotFound, StateDamaged, StorageError
from edge_runtime.files import make_folder, make_shared_folder, replacing
from edge_runtime.learner import backup, restoring
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.results.words import nearest
from edge_runtime.store import notes
from edge_runtime.store.folder import REWRITE, SPOT_LIST, scratch_folder
from edge_runtime.store.spots import Listing, Placement, SpotList, spot_name

Restored = tuple[int, str | None]
"""The examples now, and where the state before is kept, if anywhere."""


class _Index(msgspec.Struct):
    """The first member. The others are named for their places in `spots`."""

    spots: list[str]
    listing: Listing
    is_whole: bool
    """Whether these were all the spots, and so the job counts too."""


def back_up(root: Path, file: Path, spot: str | None) -> int:
    """Back up one spot, or with None all of them. Returns the number of examples. A `forget` will name the file."""
    spots = SpotList(root)
    names = [spots.existing(spot)] if spot else spots.names()
    is_plain, is_inside = names == [DEFAULT_SPOT], file.parent.resolve().is_relative_to(root.resolve())
    if is_inside and not (is_plain and file.parent.resolve() == root.resolve() and file.suffix == ".backup"):
        raise BadInput(f"A backup in {root} would be lost with the state. Choose another folder.")
    written = {root: backup.write(root, file)} if is_plain else _write_tar(spots, names, file, is_whole=not spot)
    for folder, each in {} if is_inside else written.items():
        notes.add_backup(folder, file, each.newest_id)
    return sum(each.examples for each in written.values())


def restore(root: Path, file: Path, spot: str | None, install: Callable[[str], Restored]) -> dict[str, Restored]:
    """Restore one spot, or with None all that the file has. Every one is checked before `install` gets the first."""
    spots = SpotList(root)
    with ExitStack() as stack:
        if not _is_tar(file):
            name = spots.existing(spot)
            stack.enter_context(restoring.unpacked(file, spots.folder(name)))
            return {name: install(name)}
        with _reading(file) as tar:
            contents = msgspec.json.decode(_member(tar, SPOT_LIST).read(), type=_Index)
            places = _chosen(contents, spots, spot, file)
            for name, place in places.items():
                make_folder(root, 0o750)
                make_shared_folder(folder := spots.folder(name))
                with scratch_folder(folder / REWRITE) as scratch:
                    with (copy := scratch / file.name).open("wb") as target:
                        shutil.copyfileobj(_member(tar, f"{place}.backup"), target)
                    stack.enter_context(restoring.unpacked(copy, folder, shown_as=f"The spot '{name}' in {file}"))
        _list_spots(spots, contents, [name for name in places if name in contents.spots], with_job=not spot)
        return {name: install(name) for name in places}


def _write_tar(spots: SpotList, names: list[str], file: Path, *, is_whole: bool) -> dict[Path, backup.Written]:
    written, part = {}, file.with_name(f"{file.name}.part")
    text = msgspec.json.encode(_Index(names, spots.read(), is_whole))
    try:
        with replacing(file, 0o640) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
            first = tarfile.TarInfo(SPOT_LIST)
            first.size = len(text)
            tar.addfile(first, BytesIO(text))
            for place, name in enumerate(names):
                written[spots.folder(name)] = backup.write(spots.folder(name), part, shown_as=file)
                tar.add(part, f"{place}.backup")
    except OSError as error:
        raise StorageError(f"{file} cannot be written: {error.strerror}. Check that its folder has room.") from error
    finally:
        with suppress(OSError):
            part.unlink()
    return written


def _is_tar(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(len(SPOT_LIST)) == SPOT_LIST.encode()
    return False


@contextmanager
def _reading(file: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(file, "r:") as tar:
            yield tar
    except (tarfile.TarError, KeyError, msgspec.DecodeError, UnicodeError) as error:
        raise BadInput(f"{file} is damaged, or was cut short: {error}. Nothing was changed.") from error
    except OSError as error:
        raise StorageError(f"{file} cannot be restored: {error.strerror}. Nothing was changed.") from error


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    if not (stream := tar.extractfile(name)):
        raise KeyError(name)
    return stream


def _chosen(contents: _Index, spots: SpotList, spot: str | None, file: Path) -> dict[str, int]:
    """The spots to restore, each with its place in the file. A file of one spot may go into any other."""
    places = {spot_name(name): place for place, name in enumerate(contents.spots)}
    if spot is None:
        return places
    if (name := spot_name(spot)) in places:
        return {name: places[name]}
    if len(places) == 1:
        return {spots.existing(name): 0}
    raise NotFound(f"{file} has no spot '{name}'.{nearest(name, places)}")


def _list_spots(spots: SpotList, contents: _Index, names: list[str], *, with_job: bool) -> None:
    """Put the restored spots where they were. Any others stay as they are."""
    try:
        spots.read()
    except StateDamaged:
        (spots.root / SPOT_LIST).unlink()
    saved = contents.listing
    with spots.editing() as listing:
        listing.cameras = listing.cameras or saved.cameras
        listing.removed = [name for name in listing.removed if name not in names]
        for name in names:
            if name in saved.configured and name not in listing.placements:
                listing.configured[name] = saved.configured[name]
            elif name != DEFAULT_SPOT and name not in listing.placements:
                listing.added[name] = saved.added.get(name, Placement())
        if with_job and contents.is_whole:
            listing.job = saved.job
