"""Follows a forget through the state folder: the pictures, the checkpoint, the log, and copies of the journal."""

import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.learner import backup
from edge_runtime.learner.state import State
from edge_runtime.store import notes, traces
from edge_runtime.store.folder import CHECKPOINT, DAMAGED, JOURNAL, PICTURES, REWRITE, clear_leftovers, scratch_folder
from edge_runtime.store.journal import Journal
from edge_runtime.store.pictures import erase_file, file_name
from edge_runtime.store.traces import Erasure

# For another process to finish reading. After that it is tried again in the background, less and less often.
_PATIENCE, _FIRST_RETRY, _SLOWEST_RETRY = 2.0, 0.5, 60.0


class Eraser:
    """Erases what a forget has left outside the journal's tables. Thread-safe.

    The journal notes what is owed in the commit of the forget, so a power cut only delays it.
    """

    def __init__(self, state: State) -> None:
        self._state, self._one_at_a_time = state, threading.Lock()
        self._cleaned: Erasure | None = None  # All is done for it but the log.
        self._retry: threading.Timer | None = None
        self._delay, self._closed = _FIRST_RETRY, False

    def finish(self, patience: float = _PATIENCE) -> list[str]:
        """Erase what is owed. Returns the places that could not be reached. The caller must not hold the lock."""
        with self._one_at_a_time:
            unreached: list[str] = []
            try:
                is_done = self._attempt(unreached, time.monotonic() + patience)
            except (OSError, EdgeRuntimeError) as error:
                is_done, cause = False, getattr(error, "strerror", None) or error.__cause__ or error
                unreached.append(f"{self._state.folder}, until it can be written again ({cause}).")
            self._delay = _FIRST_RETRY if is_done else self._delay
            if not (is_done or self._closed or (self._retry and self._retry.is_alive())):
                self._retry_later()
            return unreached

    def close(self) -> None:
        """Cancel the retries, and make one last try that does not wait."""
        self._closed = True
        if self._retry:
            self._retry.cancel()
        self.finish(patience=0)

    def elsewhere(self, ids: tuple[int, ...]) -> list[str]:
        """The places beyond the state folder that may hold these examples."""
        with self._state.locked() as journal:
            own = journal.members.membership()
        files = [file for file, newest in notes.backups(self._state.folder).items() if newest >= min(ids)]
        places = [f"{file}, a backup. Write it again, or delete it." for file in files]
        if own.meeting:
            cure = "`fleet leave` has reached it" if own.has_left else "this device has sent its next contribution"
            places.append(f"The broker {own.meeting.url}, until {cure}.")
        if own.device:
            cure = "they `fleet merge` a new export" if own.has_left else "they have merged its next contribution"
            places.append(f"The devices that have merged this one, until {cure}, and any file from `fleet export`.")
        return places

    def _attempt(self, unreached: list[str], deadline: float) -> bool:
        state = self._state
        with state.locked() as journal:
            if state.read_only or not (erasure := journal.settings.erasure()):
                return True
            if is_new := erasure != self._cleaned:
                self._clean_state()
        if is_new:
            unreached += _clean_copies(state.folder, erasure)
            self._cleaned = erasure
        while True:
            with state.locked():
                if journal.database.empty_log():
                    if journal.settings.erasure() == erasure:
                        journal.settings.drop("erasure")
                    self._cleaned = None
                    return True
            if time.monotonic() >= deadline:
                path = journal.database.path
                unreached.append(
                    f"{path}, which another process is reading. The next writer erases it there after that."
                )
                return False
            time.sleep(0.02)

    def _clean_state(self) -> None:
        """The old checkpoint holds sums of the forgotten features, so it goes even if no new one fits."""
        state = self._state
        state.void_refit()
        self._state.journal.pictures.sweep()
        clear_leftovers(state.folder)
        try:
            state.replica.save()
        except OSError:
            (state.folder / CHECKPOINT).unlink(missing_ok=True)
        state.purge()

    def _retry_later(self) -> None:
        def retry() -> None:
            self._retry = None
            if not self._closed:
                self.finish(patience=0)

        self._retry = threading.Timer(self._delay, retry)
        self._retry.daemon, self._delay = True, min(1.5 * self._delay, _SLOWEST_RETRY)
        self._retry.start()


def _clean_copies(folder: Path, erasure: Erasure) -> list[str]:
    unreached = []
    for file in sorted(folder.glob("*.backup")):
        try:
            _clean_backup(file, erasure)
        except (OSError, sqlite3.Error, EdgeRuntimeError) as error:
            unreached.append(f"{file}, which cannot be written again ({str(error).rstrip('.')}). Delete it.")
    for aside in sorted(path for path in folder.glob(DAMAGED) if path.is_dir()):
        with suppress(OSError, sqlite3.Error, ValueError):
            if _clean_damaged(aside, erasure):
                continue
        unreached.append(f"{aside}, which is too damaged to be sure of. Delete it.")
    return unreached


def _clean_backup(file: Path, erasure: Erasure) -> None:
    with backup.opened(file) as db:
        if not traces.holds(db, erasure):
            return
        (mark,) = db.execute("PRAGMA application_id").fetchone()
    with scratch_folder(file.with_name(REWRITE)) as scratch:
        backup.unpack(file, scratch)
        with closing(Journal(scratch, writable=True)) as journal, journal.database.writing() as db:
            traces.erase(db, erasure)
        backup.write(scratch, file, mark=mark)


def _clean_damaged(aside: Path, erasure: Erasure) -> bool:
    """As far as it can still be read. Returns whether that was all of it."""
    (aside / CHECKPOINT).unlink(missing_ok=True)
    endings = {file_name(0, each.picture).rpartition("-")[2] for each in erasure.examples if each.picture}
    for path in aside.glob(f"{PICTURES}/*/*"):
        if path.name.rpartition("-")[2] in endings:
            erase_file(path)
    if not any(path.stat().st_size for path in aside.glob(f"{JOURNAL}*")):
        return True
    with closing(sqlite3.connect(f"{(aside / JOURNAL).as_uri()}?mode=rw", uri=True)) as db:
        db.execute("PRAGMA secure_delete = ON")
        with db:
            traces.erase(db, erasure)
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")
