"""Runs a refit beside the learner, and swaps its result in with one commit."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.backbones.choice import Choice, Prepared, resolve
from edge_runtime.errors import BadInput, EdgeRuntimeError, StateBusy, StorageError
from edge_runtime.files import sync_folder
from edge_runtime.learner.network import StateNetwork
from edge_runtime.learner.refit.job import ACTIVITY, PATCHES, SPOOL, TOO_FEW, Job, Outcome, has_enough, spooled
from edge_runtime.learner.refocus import SecondLook, second_look
from edge_runtime.learner.state import State
from edge_runtime.results.examples import Kind
from edge_runtime.results.status import RefitProgress, Refitted
from edge_runtime.store.changes import Change, Former, Tuned
from edge_runtime.store.folder import CHECKPOINT, REFIT
from edge_runtime.store.settings import Tuning

# One is due after this many changes, or half as many as there were examples at the last.
_LEAST_CHANGES = 100

_BLOCK = 64

Record = Callable[[Tuned, Tuned], None]
"""Gets the model before a swap and the one after, within its commit."""


class Refitter:
    """Runs one refit at a time, in a process of its own. Thread-safe.

    Labels and predictions go on while it waits for that process.
    """

    def __init__(self, state: State) -> None:
        self._state, self._one_at_a_time, self._scratch = state, threading.Lock(), state.folder / REFIT
        self._voided, self._started = False, 0.0
        self.latest: Refitted | None = None
        """The result of the latest refit or rollback since the state was opened."""

    @property
    def progress(self) -> RefitProgress | None:
        """What the running refit is doing, or None if none runs."""
        if not self.is_running:
            return None
        activity = ""
        with suppress(OSError):
            activity = (self._scratch / ACTIVITY).read_text()
        return RefitProgress(activity or "Reading the examples", time.monotonic() - self._started)

    @property
    def is_running(self) -> bool:
        """Whether a refit is in progress."""
        return self._one_at_a_time.locked()

    def is_due(self) -> bool:
        """Whether the model may be refitted, and enough has changed since the latest try."""
        with self._state.locked():
            journal = self._state.journal
            number, examples = journal.settings.tuning().tried_at
            # A repair starts the numbers afresh.
            return not self._pinned() and abs(journal.position().number - number) >= max(_LEAST_CHANGES, examples // 2)

    def refit(self, backbone: Choice | None = None, *, automatic: bool = False) -> Refitted:
        """Look for a better head, or move to another backbone, and swap the result in.

        A swap is a step of undo, unless it is `automatic`: an undo is meant for what a person has done.
        """
        state = self._state
        target = resolve(backbone, state.encoder.spec)
        moving = target.spec.fingerprint != state.encoder.spec.fingerprint
        with state.locked() as journal:
            if moving:
                self._require_movable()
            elif reason := self._pinned() or self._pointless():
                with state.changing():
                    state.replica.audit()
                    journal.settings.set("tuning", self._tried())
                return self._report(Outcome(None, reason, None, None, []))

        def record(before: Tuned, after: Tuned) -> None:
            if moving:
                self._require_movable()
            if not automatic:
                self._begin("refit", before, after)

        return self._run(target, None, record)

    def roll_back(self) -> Refitted:
        """Take back the latest swap."""
        with self._state.locked() as journal:
            if not (former := journal.settings.tuning().former):
                raise BadInput(
                    "No refit has changed the model since the last rollback, so there is nothing to roll back. "
                    "`edge-runtime steps` shows what undo can take back."
                )
            if reason := self._pinned():
                raise BadInput(f"Nothing can be rolled back now. {reason}")
            goal = Tuned(former.recipe, former.backbone or self._state.encoder.spec, None)
        return self.go_to(goal, partial(self._begin, "rollback"))

    def go_to(self, goal: Tuned, record: Record) -> Refitted:
        """Swap in a model that the state has had before."""
        return self._run(Prepared(goal.backbone), goal, record)

    def stop(self) -> None:
        """End the refit that is running. The old model stays."""
        with self._state.locked():
            self._state.void_refit()

    def _pinned(self) -> str | None:
        if self._state.encoder.spec.adopted:
            return "An adopted classifier keeps its own network and prior."
        if self._state.journal.members.counted():
            return "The devices of a fleet all keep the same model. `edge-runtime fleet leave` ends that."
        return None

    def _require_movable(self) -> None:
        if reason := self._pinned():
            raise BadInput(f"The backbone cannot change. {reason}")

    def _pointless(self) -> str | None:
        counts = self._state.model.own_counts
        return None if has_enough(sum(counts.values()), len(counts)) else TOO_FEW

    def _begin(self, kind: Kind, before: Tuned, after: Tuned) -> None:
        words = f"from '{before.backbone.name}' with {before.recipe} to '{after.backbone.name}' with {after.recipe}"
        self._state.journal.steps.begin(kind, Change(words, tuned=before))

    def _tried(self) -> Tuning:
        journal = self._state.journal
        return replace(journal.settings.tuning(), tried_at=(journal.position().number, sum(journal.counts().values())))

    def _run(self, target: Prepared, goal: Tuned | None, record: Record) -> Refitted:
        state = self._state
        backbone = target if target.spec.fingerprint != state.encoder.spec.fingerprint else None
        if not self._one_at_a_time.acquire(blocking=False):
            raise StateBusy("A refit is running already. `edge-runtime status` shows when it has ended.")
        self._started = time.monotonic()
        try:
            with state.changing():  # It fails now if the state cannot be written.
                state.replica.audit()
            network = state.network.moved(backbone) if backbone else state.network
            if backbone:
                network.keep_graph()
                _ = network.encoder.backbone  # It is fetched and tried before any work.
            job = Job(
                str(state.folder),
                state.encoder.hardware,
                backbone and Prepared(backbone.spec),
                goal.recipe if goal else None,
            )
            with self._process() as process:
                outcome = self._ask(process, job)
                self._swap(outcome, network, goal, record)
            return self._report(outcome)
        except OSError as error:
            raise StorageError(f"The refit has no room in {state.folder}: {error}. The old model runs on.") from error
        finally:
            with state.locked(), suppress(OSError, EdgeRuntimeError):
                state.network.drop_unused_graphs()
            self._one_at_a_time.release()

    @contextmanager
    def _process(self) -> Iterator[subprocess.Popen[bytes]]:
        def stop() -> None:
            self._voided = True
            process.kill()
            process.wait()
            shutil.rmtree(self._scratch, ignore_errors=True)

        with self._state.locked():
            self._scratch.mkdir(exist_ok=True)
            process = subprocess.Popen(
                [sys.executable, "-m", "edge_runtime.learner.refit.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=Path(__file__).parents[3],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            self._state.stop_refit, self._voided = stop, False
        with suppress(BrokenPipeError), process:
            try:
                # Before it has threads. This class also gets the disk only when nothing else wants it.
                with suppress(OSError):
                    os.sched_setscheduler(process.pid, os.SCHED_IDLE, os.sched_param(0))
                yield process
            finally:
                self._state.stop_refit = None
                stop()

    def _ask(self, process: subprocess.Popen[bytes], job: Job) -> Outcome:
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(msgspec.json.encode(job) + b"\n")
            process.stdin.flush()
        output = process.stdout.read()
        self._require_valid()
        if process.wait():
            raise EdgeRuntimeError("The refit's process died, perhaps for lack of memory. The old model runs on.")
        answer: Outcome | str = msgspec.json.decode(output, type=Outcome | str)
        if isinstance(answer, str):
            raise EdgeRuntimeError(f"The refit failed, and the old model runs on: {answer}")
        return answer

    def _swap(self, outcome: Outcome, network: StateNetwork, goal: Tuned | None, record: Record) -> None:
        state = self._state
        if network is state.network:
            self._commit(outcome, network, goal, record, None)
            return
        with second_look(state, network.encoder, state.model.region) as look:
            with state.locked():
                self._require_valid()
                features = list(spooled(self._scratch / SPOOL, outcome.spooled).items())
            for start in range(0, len(features), _BLOCK):  # In pieces, so that presses go on meanwhile.
                block = features[start : start + _BLOCK]
                with state.locked():
                    self._require_valid()
                    look.add(block, ((id_, (self._scratch / PATCHES.format(id_)).read_bytes()) for id_, _ in block))
            look.prepare()
            self._commit(outcome, network, goal, record, look)

    def _commit(
        self, outcome: Outcome, network: StateNetwork, goal: Tuned | None, record: Record, look: SecondLook | None
    ) -> None:
        state = self._state
        with state.locked() as journal:
            self._require_valid()
            with journal.database.writing():
                tuning, space = self._tried(), journal.settings.space()
                if outcome.recipe:
                    before = Tuned(tuning.recipe, state.encoder.spec, tuning.former)
                    former = Former(before.recipe, before.backbone if look else None)
                    after = goal or Tuned(outcome.recipe, network.spec, former)
                    record(before, after)
                    tuning = replace(tuning, recipe=after.recipe, swaps=tuning.swaps + 1, former=after.former)
                if look:
                    look.finish()
                    tuning = replace(tuning, first_backbone=tuning.first_backbone or state.encoder.spec)
                    journal.settings.set("backbone", network.spec)
                    journal.refocus(space)
                    journal.settings.set_classes(journal.settings.classes().including(journal.members.counts()))
                journal.settings.set("tuning", tuning)
            if outcome.recipe:
                # A checkpoint that does not fit the journal is passed over, so a power cut here costs only time.
                with suppress(OSError):
                    (self._scratch / CHECKPOINT).replace(state.folder / CHECKPOINT)
                    sync_folder(state.folder)
                state.reload(network)

    def _require_valid(self) -> None:
        if self._voided:
            raise StateBusy("The refit was stopped by a forget, a new region, a restore or the end. Run it again.")

    def _report(self, outcome: Outcome) -> Refitted:
        model = self._state.model
        names = model.encoder.spec.name, str(model.edition.recipe)
        done = Refitted(outcome.recipe is not None, outcome.reason, *names, outcome.before, outcome.after)
        with self._state.locked():
            self.latest = done
            self._state.publish(done)
        return done
