"""Replaces an open state by a backup in one commit, as a step that can be undone."""

import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edge_runtime.errors import BackboneError, BadInput, EdgeRuntimeError, StateDamaged, StorageError
from edge_runtime.files import make_folder, make_shared_folder, sync_folder
from edge_runtime.learner import backup
from edge_runtime.learner.replay import Replica
from edge_runtime.learner.state import Keeper
from edge_runtime.learner.state_encoder import Binding
from edge_runtime.results.words import count
from edge_runtime.store.changes import Change
from edge_runtime.store.folder import (
    CHECKPOINT,
    DAMAGED,
    FITS,
    JOURNAL,
    OWN_BACKBONES,
    PICTURES,
    REPLACED,
    RESTORE,
    TALLY,
    scratch_folder,
    unused,
)
from edge_runtime.store.journal import Journal
from edge_runtime.store.members import Membership
from edge_runtime.store.steps import Entry


@contextmanager
def unpacked(file: Path, folder: Path) -> Iterator[None]:
    """Check a backup, and lay it ready for `install`, which another process may call. Nothing in use changes."""
    try:
        make_folder(folder, 0o750)
        with scratch_folder(folder / RESTORE) as target:
            backup.unpack(file, target)
            yield
    except OSError as error:
        raise StorageError(f"{file} cannot be restored into {folder}: {error.strerror}.") from error


def install(keeper: Keeper) -> tuple[int, str | None]:
    """Replace the state by what is unpacked. Returns its examples, and where the state before is kept, if anywhere."""

    def record(source: Journal, kept: Change | None) -> None:
        if kept:
            words = f"of a backup with {count(sum(source.counts().values()), 'example')}"
            source.steps.begin("restore", Change(words, backup=kept.backup, number=kept.number))

    return _install(keeper, record, always_keep=False)


def reverse(keeper: Keeper, entry: Entry) -> None:
    """Undo a restore, or redo it. The state that goes is kept in the place of the one that comes back."""
    step, file = entry.step, keeper.folder / str(entry.change.backup)

    def record(source: Journal, kept: Change | None) -> None:
        assert kept
        keeper.journal.steps.require_next(entry)
        if not step.undone:  # The state from before the restore has never heard of it.
            source.steps.begin("restore", entry.change, id_=step.step)
        source.steps.flip(step, kept)

    with unpacked(file, keeper.folder):
        _install(keeper, record, always_keep=True)
    file.unlink(missing_ok=True)


def _install(
    keeper: Keeper, record: Callable[[Journal, Change | None], None], *, always_keep: bool
) -> tuple[int, str | None]:
    folder, journal, ready = keeper.folder, keeper.journal, keeper.folder / RESTORE
    if not (ready / JOURNAL).exists():
        raise BadInput("No backup has been unpacked. Run `edge-runtime restore` again.")
    try:
        with closing(Journal(ready, writable=True)) as source:
            _try_out(keeper, source)
            with keeper.turn:
                kept, place = _keep(keeper) if always_keep or _holds_anything(keeper) else (None, None)
                try:
                    _carry_over(journal, source)
                    record(source, kept)
                    _commit(keeper, source)
                except BaseException:
                    with suppress(OSError, EdgeRuntimeError):
                        if kept and kept.backup:
                            (folder / kept.backup).unlink()
                        journal.pictures.sweep(overwrite=False)
                    raise
                _take_up(keeper)
                return sum(journal.counts().values()), str(place) if place else None
    except OSError as error:
        raise StorageError(f"The backup cannot be restored into {folder}: {error.strerror}.") from error


def _try_out(keeper: Keeper, source: Journal) -> None:
    """All that could fail after the commit is done before it, and without the lock."""
    ready = keeper.folder / RESTORE
    binding = Binding(ready, source, None, keeper.binding.hardware)
    if keeper.binding.is_loaded and binding.spec.fingerprint != keeper.binding.spec.fingerprint:
        _ = binding.backbone
    try:
        Replica(ready / CHECKPOINT, source, binding).save()
    except StateDamaged as error:
        raise BadInput(f"The backup cannot be restored, so nothing was changed: {error.cause}.") from error
    os.sync()  # Much quicker than a sync for each picture.


def _holds_anything(keeper: Keeper) -> bool:
    journal = keeper.journal
    try:
        has_settings = journal.steps.latest(1) or journal.members.all() or keeper.binding.spec.adopted
        return bool(not journal.is_empty() or has_settings or any((keeper.folder / FITS).glob("*")))
    except StateDamaged:
        return True


def _keep(keeper: Keeper) -> tuple[Change, Path]:
    """As a backup, or as it is if it is damaged."""
    file, mark = unused(keeper.folder, REPLACED), 1 + secrets.randbelow(2**31 - 1)
    with suppress(StateDamaged, BadInput, BackboneError):
        backup.write(keeper.folder, file, mark=mark)
        return Change(backup=file.name, number=mark), file
    make_shared_folder(aside := unused(keeper.folder, DAMAGED))
    with closing(sqlite3.connect(aside / JOURNAL)) as copy:
        keeper.journal.database.copy_to(copy)
    for path in [*backup.other_files(keeper.folder), *keeper.folder.glob(f"{PICTURES}/*/*")]:
        make_shared_folder((target := aside / path.relative_to(keeper.folder)).parent)
        shutil.copyfile(path, target)
    return Change(), aside


def _carry_over(old: Journal, new: Journal) -> None:
    """Ids and class numbers are never used twice, and the device keeps its wiring and its place in its fleet."""
    with new.database.writing() as db:
        with suppress(StateDamaged), old.database.reading() as before:
            counters = "SELECT name, seq FROM sqlite_sequence WHERE name != 'changes' AND typeof(seq) = 'integer'"
            for name, last in before.execute(counters).fetchall():
                last = max(last, new.database.value("SELECT seq FROM sqlite_sequence WHERE name = ?", name))
                db.execute("DELETE FROM sqlite_sequence WHERE name = ?", [name])
                db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [name, last])
        with suppress(StateDamaged):
            new.settings.set_classes(new.settings.classes().continuing(old.settings.classes()))
        with suppress(StateDamaged):
            if erasure := old.settings.erasure():
                new.settings.owe(erasure)
        before_restore = Membership()
        with suppress(StateDamaged):
            before_restore = old.members.membership()
        now = max(time.time(), new.database.value("SELECT max(taught) FROM examples"))
        new.members.set_membership(before_restore.restoring(new.members.membership(), round(1000 * now)))
        new.settings.set_classes(new.settings.classes().including(new.members.counts()))


def _commit(keeper: Keeper, source: Journal) -> None:
    """Pictures and networks have their checksums in their names, so those of both states can lie side by side."""
    folder, ready = keeper.folder, keeper.folder / RESTORE
    names = [each.name for each in source.pictures.files()] + [path.name for path in ready.glob(OWN_BACKBONES)]
    _move(ready, folder, names)
    for name in (CHECKPOINT, TALLY):
        (folder / name).unlink(missing_ok=True)
    sync_folder(folder)
    keeper.journal.database.replace_with(source.database)


def _take_up(keeper: Keeper) -> None:
    folder, journal, ready = keeper.folder, keeper.journal, keeper.folder / RESTORE
    keeper.void_refit()
    journal.pictures.note_removal()
    try:
        _move(ready, folder, [CHECKPOINT, *(f"{FITS}/{path.name}" for path in (ready / FITS).glob("*"))])
        journal.pictures.sweep(overwrite=False)  # They are in the copy that was kept.
    finally:
        keeper.reload(Binding(folder, journal, None, keeper.binding.hardware))
    keeper.binding.drop_unused_graphs()


def _move(source: Path, target: Path, names: list[str]) -> None:
    folders = {(target / name).parent for name in names}
    for folder in folders:
        make_shared_folder(folder)
    for name in names:
        (source / name).replace(target / name)
    for folder in folders:
        sync_folder(folder)
