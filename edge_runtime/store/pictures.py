"""Each example's picture. A large one is a file, since the journal's log would write it to the flash twice."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_runtime.files import sync_folder, write_shared
from edge_runtime.inputs.originals import StoredPicture
from edge_runtime.store.database import Database
from edge_runtime.store.folder import PICTURES
from edge_runtime.store.records import no_example

# Up to this size, a second copy costs the flash less than a file's own bookkeeping does.
_INLINE_BYTES = 8_000

_IN_A_FOLDER = 1000

_ROW = "SELECT contents.picture, origins.picture, is_full, size FROM origins JOIN contents USING (id) WHERE id = ?"


def file_name(id_: int, checksum: bytes) -> str:
    """A picture's path within the state folder.

    With the checksum in it, the pictures of two states can lie side by side.
    """
    return f"{PICTURES}/{id_ // _IN_A_FOLDER}/{id_}-{checksum.hex()[:16]}.jpg"


@dataclass(frozen=True, slots=True)
class PictureFile:
    """The journal's record of a picture that is kept as a file."""

    id: int
    checksum: bytes
    size: int

    @property
    def name(self) -> str:
        """Its path within the state folder."""
        return file_name(self.id, self.checksum)


class Pictures:
    """Stores and reads the examples' pictures.

    A file is on flash before the commit that names it, and goes only after the commit that drops it.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._folder = database, database.path.parent
        self._unsynced: list[Path] = []
        self._counted = 0, 0  # The last id, and the bytes up to there.
        self.has_strays = False
        """Whether `sweep` may have work."""

    def write(self, id_: int, picture: StoredPicture) -> bool:
        """Write a picture's file, or return False if it is small enough for the journal itself.

        Call it within a transaction, and before `sync`.
        """
        if len(picture.jpeg) <= _INLINE_BYTES:
            return False
        path = self._folder / file_name(id_, picture.checksum)
        self._database.on_rollback(partial(self._take_back, path))
        write_shared(path, [picture.jpeg])
        self._unsynced.append(path)
        return True

    def sync(self) -> None:
        """Flush the newly written files and their folders to the flash."""
        paths, self._unsynced = self._unsynced, []
        for path in paths:
            with path.open("rb") as file:
                os.fsync(file.fileno())
        for folder in {path.parent for path in paths}:
            sync_folder(folder)

    def read(self, id_: int) -> StoredPicture:
        """An example's picture.

        Raises NotFound for no such example, and StateDamaged for a missing or altered picture.
        """
        jpeg, checksum, is_full, size = self._database.row(_ROW, id_, no_example)
        if size and isinstance(checksum, bytes):
            with suppress(OSError):
                jpeg = (self._folder / file_name(id_, checksum)).read_bytes()
        picture = StoredPicture(jpeg, bool(is_full))
        is_whole = isinstance(jpeg, bytes) and size in (0, None, len(jpeg))  # A backup is unpacked by the sizes.
        if not is_whole or ((checksum or size) and checksum != picture.checksum):
            self._database.row(_ROW, id_, no_example)  # Another process may just have erased it.
            raise self._database.damaged(f"the picture of example {id_} is missing or fails its checksum")
        return picture

    def is_frame(self, id_: int) -> bool:
        """Whether an example is a camera's whole frame, of which only the region counts."""
        return bool(self._database.value("SELECT region != '' FROM origins WHERE id = ?", id_))

    def files(self) -> list[PictureFile]:
        """The pictures that are kept as files, oldest first."""
        with self._database.reading() as db:
            rows = db.execute("SELECT id, picture, size FROM origins WHERE size ORDER BY id").fetchall()
        if not all(isinstance(checksum, bytes) and isinstance(size, int) for _, checksum, size in rows):
            raise self._database.damaged("its list of pictures cannot be read")
        return [PictureFile(*row) for row in rows]

    def size(self) -> int:
        """The bytes in files. Only those since the last call are added up."""
        last, total = self._counted
        with self._database.reading() as db:
            newest, more = db.execute("SELECT max(id), total(size) FROM origins WHERE id > ?", [last]).fetchone()
        self._counted = newest or last, total + int(more)
        self._database.on_rollback(self._count_afresh)
        return self._counted[1]

    def note_removal(self) -> None:
        """Note that examples have left the journal, so that a sweep is due."""
        self.has_strays = True
        self._count_afresh()

    def strays(self) -> Iterator[Path]:
        """The files that belong to no example."""
        needed = {each.name for each in self.files()}
        for folder in (self._folder / PICTURES).glob("*/"):
            prefix = f"{PICTURES}/{folder.name}/"
            yield from (folder / name for name in os.listdir(folder) if prefix + name not in needed)  # noqa: PTH208

    def sweep(self, *, overwrite: bool = True) -> None:
        """Erase the strays. No transaction may be open."""
        folders = set()
        for path in self.strays():
            erase_file(path) if overwrite else path.unlink()
            folders.add(path.parent)
        for folder in folders:
            sync_folder(folder)
        self.has_strays = False

    def _count_afresh(self) -> None:
        self._counted = 0, 0

    def _take_back(self, path: Path) -> None:
        self._unsynced = []
        with suppress(OSError):
            path.unlink()


def erase_file(path: Path) -> None:
    """Delete a file. It is overwritten first, unless a snapshot by hard links shares it or it is another user's."""
    with suppress(OSError), path.open("r+b") as file:
        if (status := os.fstat(file.fileno())).st_nlink == 1:
            file.write(bytes(status.st_size))
            file.flush()
            os.fsync(file.fileno())
    path.unlink(missing_ok=True)
