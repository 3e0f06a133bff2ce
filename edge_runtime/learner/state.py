"""An open state: its journal, the head that follows it, and the turn that callers take at both."""

import logging
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from edge_runtime.backbones.backbone import default_threads
from edge_runtime.errors import EdgeRuntimeError, NotFound, StorageError
from edge_runtime.head.config import HeadConfig
from edge_runtime.learner.replay import Replica, blocks
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state_encoder import Choice, Hardware, Prepared, StateEncoder
from edge_runtime.lsq.layout import Array
from edge_runtime.store import tally
from edge_runtime.store.folder import CHECKPOINT, JOURNAL, REFIT, clear_leftovers, writer_lock
from edge_runtime.store.journal import Journal

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

# For the head to follow a label that is acknowledged. It takes a millisecond, unless it must be solved again.
_LONGEST_WAIT = 0.25


class State:
    """Whoever touches `journal` or `replica` holds `turn`. `model` needs none."""

    def __init__(self, folder: Path, backbone: Choice | None, hardware: Hardware, read_only: bool) -> None:
        self.folder, self.read_only, self.turn = folder, read_only, threading.RLock()
        self.subscribers: list[Callable[[], None]] = []
        self.forget_subscribers: list[Callable[[frozenset[int]], None]] = []
        self.stop_refit: Callable[[], None] | None = None
        """Set while a refit runs. Whatever makes its work void calls this first."""
        self.usage = 0, 0
        """The bytes that count against the budget, and the budget if there is one."""
        self.picture_bytes = 0
        self._replica: Replica | None = None
        self._published = threading.Event()
        self._published.set()
        with ExitStack() as stack:
            if not read_only:
                stack.enter_context(writer_lock(folder))
            self.last_words = stack.enter_context(ExitStack())  # Once the journal is closed, and under the lock.
            self._tallied = tally.read(folder)
            was_killed = not read_only and any(path.stat().st_size for path in folder.glob(f"{JOURNAL}-wal"))
            self.journal = Journal(folder, writable=not read_only)
            stack.callback(self._close_journal)
            self.journal.require_tallied(self._tallied)
            self.encoder = StateEncoder(folder, self.journal, backbone, hardware)
            if not read_only:
                shutil.rmtree(folder / REFIT, ignore_errors=True)
                # A full disk must not stop the predictions. But a choice that is not kept must not pass for made.
                with suppress(*([] if isinstance(backbone, Prepared) else [StorageError])):
                    self.encoder.store()
                self.journal.pictures.has_strays |= clear_leftovers(folder) or was_killed
                stack.callback(self.save, even_if_early=True)
            self._measure()
            self.workers = stack.enter_context(ThreadPoolExecutor(default_threads(), "learner"))
            self.close = stack.pop_all().close

    @property
    def is_loaded(self) -> bool:
        return self._replica is not None

    @property
    def replica(self) -> Replica:
        if self._replica is None:
            with self.turn:
                self._replica = self._replica or Replica(self.folder / CHECKPOINT, self.journal, self.encoder)
        return self._replica

    @property
    def model(self) -> Snapshot:
        self._published.wait(_LONGEST_WAIT)
        return self.replica.model

    @contextmanager
    def changing(self, receipt: str | None = None, durable: Callable[[], None] | None = None) -> Iterator[None]:
        """The journal commits first. Only then does the head follow, and get published.

        `durable` is called between the two. From then on, whoever asks for the model gets the new one.
        """
        with self.turn:
            replica = self.replica
            if not self.read_only:
                self.encoder.store()
            with self.journal.database.writing():
                yield
                if receipt:
                    self.journal.add_receipt(receipt)
            try:
                if durable:
                    self._published.clear()
                    durable()
                replica.catch_up()
            finally:
                self._published.set()
            if self._tallied != (number := replica.model.edition.position.number):
                tally.write(self.folder, number)
                self._tallied = number
            self._publish()

    def reload(self, encoder: StateEncoder) -> None:
        """Start again from the checkpoint and the journal. The old model answers until that is done."""
        with self.turn:
            self.encoder, self._tallied = encoder, 0
            try:
                self._replica = Replica(self.folder / CHECKPOINT, self.journal, encoder)
            except BaseException:
                self._replica = None  # The old head must never follow the new journal.
                raise
            self._publish()

    def void_refit(self) -> None:
        if stop := self.stop_refit:
            stop()

    def blocks(
        self, model: Snapshot, examples: Mapping[int, str], recipe: HeadConfig
    ) -> Iterator[tuple[Array, list[str]]]:
        """For work inside `at_leisure`. The turn is held only while a block is read."""
        source = blocks(self.journal, model.encoder.spec, recipe, examples)
        while True:
            with self.turn:
                if not model.sees_like(self.model):
                    raise NotFound("The examples have been looked at again meanwhile.")
                if (block := next(source, None)) is None:
                    return
            yield block

    def at_leisure(self, work: Callable[[], _Result]) -> _Result:
        """Long work beside the labels. If its examples are erased under it, it runs again and they wait."""
        with suppress(NotFound):
            return work()
        with self.turn:
            return work()

    def save(self, *, even_if_early: bool = False) -> None:
        with self.turn:
            replica = self._replica
            try:
                if replica and (replica.has_unsaved if even_if_early else replica.is_due):
                    replica.save()
                    if not self.stop_refit:  # It will need the history since it began.
                        self.purge()
                if self.journal.pictures.has_strays:
                    self.journal.pictures.sweep()
            except (OSError, EdgeRuntimeError) as error:
                log.warning("The checkpoint was not saved. No label is lost, but starts are slower: %s", error)

    def purge(self) -> None:
        """Right after a checkpoint."""
        self.journal.purge()
        self._measure()

    def _measure(self) -> None:
        budget, self.picture_bytes = self.journal.settings.budget(), self.journal.pictures.size()
        self.usage = self.journal.size() if budget else 0, budget

    def _publish(self) -> None:
        self._measure()
        for subscriber in self.subscribers:
            subscriber()
        # In the background, so that the acknowledgement does not wait for it.
        if self.replica.is_due or self.journal.pictures.has_strays:
            with suppress(RuntimeError):  # Another thread is closing, and saves as it does.
                self.workers.submit(self.save)

    def _close_journal(self) -> None:
        with self.turn:
            self.journal.close()
