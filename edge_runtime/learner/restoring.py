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
from edge_runtime.learner.network import StateNetwork
from edge_runtime.learner.replay import Replica
from edge_runtime.learner.state import State
from edge_runtime.results.examples import StepTaken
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
def unpacked(file: Path, folder: Path, shown_as: object = None) -> Iterator[None]:
    """Check a backup, and lay it ready for `install`, which another process may call. Nothing in use changes."""
    try:
        make_folder(folder, 0o750)
        with scratch_folder(folder / RESTORE) as target:
            backup.unpack(file, target, shown_as)
            yield
    except OSError as error:
        raise StorageError(f"{file} cannot be restored into {folder}: {error.strerror}.") from error


def install(state: State) -> tuple[int, str | None]:
    """Replace the state by what is unpacked. Returns its examples, and where the state before is kept, if anywhere."""

    def record(source: Journal, kept: Change | None) -> None:
        if kept:
            words = f"of a backup with {count(sum(source.counts().values()), 'example')}"
            source.steps.begin("restore", Change(words, backup=kept.backup, number=kept.number))

    return _install(state, record, always_keep=False)


def reverse(state: State, entry: Entry) -> None:
    """Undo a restore, or redo it. The state that goes is kept in the place of the one that comes back."""
    step, file = entry.step, state.folder / str(entry.change.backup)

    def record(source: Journal, kept: Change | None) -> None:
        assert kept
        state.journal.steps.require_next(entry)
        if not step.undone:  # The state from before the restore has never heard of it.
            source.steps.begin("restore", entry.change, id_=step.step)
        source.steps.flip(step, kept)

    with unpacked(file, state.folder):
        _install(state, record, always_keep=True)
    file.unlink(missing_ok=True)


def _install(
    state: State, record: Callable[[Journal, Change | None], None], *, always_keep: bool
) -> tuple[int, str | None]:
    folder, ready = state.folder, state.folder / RESTORE
    if not (ready / JOURNAL).exists():
        raise BadInput("No backup has been unpacked. Run `edge-runtime restore` again.")
    try:
        with closing(Journal(ready, writable=True)) as source:
            _try_out(state, source)
            with state.locked() as journal:
                kept, place = _keep(state) if always_keep or _holds_anything(state) else (None, None)
                try:
                    _carry_over(journal, source)
                    record(source, kept)
                    _commit(state, source)
                except BaseException:
                    with suppress(OSError, EdgeRuntimeError):
                        if kept and kept.backup:
                            (folder / kept.backup).unlink()
                        journal.pictures.sweep(overwrite=False)
                    raise
                taken = (each for each in source.steps.take_news() if isinstance(each, StepTaken))
                journal.steps.note(*((each.action, each.step.step) for each in taken))
                _take_up(state)
                return sum(journal.counts().values()), str(place) if place else None
    except OSError as error:
        raise StorageError(f"The backup cannot be restored into {folder}: {error.strerror}.") from error


def _try_out(state: State, source: Journal) -> None:
    """All that could fail after the commit is done before it, and without the lock."""
    ready = state.folder / RESTORE
    network = StateNetwork(ready, source, None, state.encoder.hardware)
    if state.encoder.is_loaded and network.spec.fingerprint != state.encoder.spec.fingerprint:
        _ = network.encoder.backbone
    try:
        Replica(ready / CHECKPOINT, source, network).save()
    except StateDamaged as error:
        raise BadInput(f"The backup cannot be restored, so nothing was changed: {error.cause}.") from error
    os.sync()  # Much quicker than a sync for each picture.


def _holds_anything(state: State) -> bool:
    journal = state.journal
    try:
        has_settings = journal.steps.latest(1) or journal.members.all() or state.encoder.spec.adopted
        return bool(not journal.is_empty() or has_settings or any((state.folder / FITS).glob("*")))
    except StateDamaged:
        return True


def _keep(state: State) -> tuple[Change, Path]:
    """As a backup, or as it is if it is damaged."""
    file, mark = unused(state.folder, REPLACED), 1 + secrets.randbelow(2**31 - 1)
    with suppress(StateDamaged, BadInput, BackboneError):
        backup.write(state.folder, file, mark=mark)
        return Change(backup=file.name, number=mark), file
    make_shared_folder(aside := unused(state.folder, DAMAGED))
    with closing(sqlite3.connect(aside / JOURNAL)) as copy:
        state.journal.database.copy_to(copy)
    for path in [*backup.other_files(state.folder), *state.folder.glob(f"{PICTURES}/*/*")]:
        make_shared_folder((target := aside / path.relative_to(state.folder)).parent)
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


def _commit(state: State, source: Journal) -> None:
    """Pictures and networks have their checksums in their names, so those of both states can lie side by side."""
    folder, ready = state.folder, state.folder / RESTORE
    names = [each.name for each in source.pictures.files()] + [path.name for path in ready.glob(OWN_BACKBONES)]
    _move(ready, folder, names)
    for name in (CHECKPOINT, TALLY):
        (folder / name).unlink(missing_ok=True)
    sync_folder(folder)
    state.journal.database.replace_with(source.database)


def _take_up(state: State) -> None:
    folder, journal, ready = state.folder, state.journal, state.folder / RESTORE
    state.void_refit()
    journal.pictures.note_removal()
    try:
        _move(ready, folder, [CHECKPOINT, *(f"{FITS}/{path.name}" for path in (ready / FITS).glob("*"))])
        journal.pictures.sweep(overwrite=False)  # They are in the copy that was kept.
    finally:
        state.reload(StateNetwork(folder, journal, None, state.encoder.hardware))
    state.network.drop_unused_graphs()


def _move(source: Path, target: Path, names: list[str]) -> None:
    folders = {(target / name).parent for name in names}
    for folder in folders:
        make_shared_folder(folder)
    for name in names:
        (source / name).replace(target / name)
    for folder in folders:
        sync_folder(folder)
