"""An open state: its journal, the head that follows it, and the lock on both."""

import logging
import shutil
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from edge_runtime.backbones.backbone import default_threads
from edge_runtime.backbones.choice import Choice, Prepared
from edge_runtime.backbones.encoder import Encoder, Hardware
from edge_runtime.errors import EdgeRuntimeError, NotFound, StorageError
from edge_runtime.head.config import HeadConfig
from edge_runtime.learner.network import StateNetwork
from edge_runtime.learner.replay import Replica, blocks
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.lsq.layout import Array
from edge_runtime.results.examples import StepTaken, Taught
from edge_runtime.results.fleet import Merged
from edge_runtime.results.status import Refitted
from edge_runtime.store import tally
from edge_runtime.store.folder import CHECKPOINT, JOURNAL, REFIT, clear_leftovers, writer_lock
from edge_runtime.store.journal import Journal

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

# For the head to follow a label that is acknowledged. It takes a millisecond, unless it must be solved again.
_LONGEST_WAIT = 0.25


News = Taught | StepTaken | Refitted | Merged


@dataclass(frozen=True, slots=True)
class Commit:
    """What a subscriber hears once a change is on flash and in the model."""

    news: Sequence[News]
    forgotten: frozenset[int] = frozenset()
    """The ids of the examples that it erased."""

    @property
    def has_steps(self) -> bool:
        """Whether it did anything but give labels."""
        return any(isinstance(each, StepTaken) for each in self.news)


class State:
    """One open state folder. It alone has the lock: `journal` works only inside `locked` or `changing`.

    Thread-safe. `model` needs no lock.
    """

    def __init__(self, folder: Path, backbone: Choice | None, hardware: Hardware, read_only: bool) -> None:
        self.folder, self.read_only, self._lock = folder, read_only, threading.RLock()
        self._holder: int | None = None
        self.subscribers: list[Callable[[Commit], None]] = []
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
            self._journal = Journal(folder, writable=not read_only)
            stack.callback(self._close_journal)
            self._journal.require_tallied(self._tallied)
            self.network = StateNetwork(folder, self._journal, backbone, hardware)
            if not read_only:
                shutil.rmtree(folder / REFIT, ignore_errors=True)
                # A full disk must not stop the predictions. But a choice that is not kept must not pass for made.
                with suppress(*([] if isinstance(backbone, Prepared) else [StorageError])):
                    self.network.store()
                self._journal.pictures.has_strays |= clear_leftovers(folder) or was_killed
                stack.callback(self.save, even_if_early=True)
            self._measure()
            self.workers = stack.enter_context(ThreadPoolExecutor(default_threads(), "learner"))
            self.close = stack.pop_all().close

    @contextmanager
    def locked(self) -> Iterator[Journal]:
        """Hold the lock, so that no other thread reads or changes the journal. It may be nested."""
        with self._lock:
            outer, self._holder = self._holder, threading.get_ident()
            try:
                yield self._journal
            finally:
                self._holder = outer

    @property
    def journal(self) -> Journal:
        """The journal, for code that is called with the lock held."""
        assert self._holder == threading.get_ident(), "the journal was used without the state's lock"
        return self._journal

    @property
    def encoder(self) -> Encoder:
        """Today's backbone."""
        return self.network.encoder

    @property
    def is_loaded(self) -> bool:
        """Whether the head has been needed yet."""
        return self._replica is not None

    @property
    def replica(self) -> Replica:
        """The head that follows the journal, which is loaded at its first use."""
        if self._replica is None:
            with self.locked():
                self._replica = self._replica or Replica(self.folder / CHECKPOINT, self.journal, self.network)
        return self._replica

    @property
    def model(self) -> Snapshot:
        """The current snapshot.

        If a change has just been acknowledged, this waits briefly for the model that has it.
        """
        self._published.wait(_LONGEST_WAIT)
        return self.replica.model

    @contextmanager
    def changing(
        self, receipt: str | None = None, durable: Callable[[], None] | None = None, forgotten: Collection[int] = ()
    ) -> Iterator[Journal]:
        """One change, under the lock. The journal commits first. Only then does the head follow, and get published.

        `durable` is called between the two. From then on, whoever asks for the model gets the new one.
        """
        with self.locked():
            replica = self.replica
            if not self.read_only:
                self.network.store()
            with self.journal.database.writing():
                yield self.journal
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
            self.publish(forgotten=forgotten)

    def reload(self, network: StateNetwork) -> None:
        """Start again from the checkpoint and the journal. The old model answers until that is done."""
        with self.locked():
            self.network, self._tallied = network, 0
            try:
                self._replica = Replica(self.folder / CHECKPOINT, self.journal, network)
            except BaseException:
                self._replica = None  # The old head must never follow the new journal.
                raise
            self.publish()

    def void_refit(self) -> None:
        """Stop the refit that is running, if any, and discard its result."""
        if stop := self.stop_refit:
            stop()

    def blocks(
        self, model: Snapshot, examples: Mapping[int, str], recipe: HeadConfig
    ) -> Iterator[tuple[Array, list[str]]]:
        """Yield the rows and labels of examples, for work inside `without_lock`.

        The lock is held only to read a block.
        """
        source = blocks(self._journal, model.encoder.spec, recipe, examples)
        while True:
            with self.locked():
                if model.space != self.model.space:
                    raise NotFound("The examples have been looked at again meanwhile.")
                if (block := next(source, None)) is None:
                    return
            yield block

    def without_lock(self, work: Callable[[], _Result]) -> _Result:
        """Run `work` without the lock. If examples are erased meanwhile, run it again with the lock held."""
        with suppress(NotFound):
            return work()
        with self.locked():
            return work()

    def save(self, *, even_if_early: bool = False) -> None:
        """Write the checkpoint if one is due, and erase what is no longer needed. A failure is only logged.

        With `even_if_early`, any unsaved change is enough.
        """
        with self.locked():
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
        """Erase from the journal what is no longer needed. Call it right after a checkpoint."""
        self.journal.purge()
        self._measure()

    def _measure(self) -> None:
        budget, self.picture_bytes = self._journal.settings.budget(), self._journal.pictures.size()
        self.usage = self._journal.size() if budget else 0, budget

    def publish(self, *news: News, forgotten: Collection[int] = ()) -> None:
        """Tell the subscribers what the journal has committed, and these `news` besides. The caller holds the lock."""
        self._measure()
        commit = Commit([*self.journal.steps.take_news(), *news], frozenset(forgotten))
        for subscriber in self.subscribers:
            subscriber(commit)
        # In the background, so that the acknowledgement does not wait for it.
        if self.replica.is_due or self.journal.pictures.has_strays:
            with suppress(RuntimeError):  # Another thread is closing, and saves as it does.
                self.workers.submit(self.save)

    def _close_journal(self) -> None:
        with self.locked():
            self.journal.close()
