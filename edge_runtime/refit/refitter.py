"""Runs a refit beside the learner, and swaps its result in with one commit."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.binding import Binding, Choice, Prepared, resolve
from edge_runtime.errors import BadInput, EdgeRuntimeError, StateBusy, StorageError
from edge_runtime.files import sync_folder
from edge_runtime.head.recipe import Recipe
from edge_runtime.keeper import Keeper
from edge_runtime.refit.job import SPOOL, TOO_FEW, Job, Outcome, has_enough, look_again, spooled
from edge_runtime.reports import Refitted
from edge_runtime.store.folder import CHECKPOINT, REFIT
from edge_runtime.store.settings import Former, Tuning
from edge_runtime.vision.backbone import Features
from edge_runtime.vision.region import WHOLE

# One is due after this many changes, or half as many as there were examples at the last.
_LEAST_CHANGES = 100


class Refitter:
    """Any thread may call it. Labels and predictions go on while it waits for its process."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._one_at_a_time, self._scratch = keeper, threading.Lock(), keeper.folder / REFIT
        self._voided = False

    @property
    def is_running(self) -> bool:
        return self._one_at_a_time.locked()

    def is_due(self) -> bool:
        with self._keeper.turn:
            journal = self._keeper.journal
            number, examples = journal.settings.tuning().tried_at
            # A repair starts the numbers afresh.
            return not self._pinned() and abs(journal.position().number - number) >= max(_LEAST_CHANGES, examples // 2)

    def refit(self, backbone: Choice | None = None) -> Refitted:
        keeper = self._keeper
        target = resolve(backbone, keeper.binding.spec)
        moving = target.spec.fingerprint != keeper.binding.spec.fingerprint
        with keeper.turn:
            if moving:
                self._require_movable()
            elif reason := self._pinned() or self._pointless():
                with keeper.changing():
                    keeper.replica.audit()
                    keeper.journal.settings.set("tuning", self._tried())
                return self._report(Outcome(None, reason, None, None, []))
        return self._run(target if moving else None, None)

    def roll_back(self) -> Refitted:
        """Takes back the latest swap. Again takes back the rollback."""
        with self._keeper.turn:
            if not (former := self._keeper.journal.settings.tuning().former):
                raise BadInput("No refit has changed the model, so there is nothing to roll back.")
            if reason := self._pinned():
                raise BadInput(f"Nothing can be rolled back now. {reason}")
        return self._run(Prepared(former.backbone) if former.backbone else None, former.recipe)

    def stop(self) -> None:
        """End the one that is running. The old model stays."""
        with self._keeper.turn:
            self._keeper.void_refit()

    def _pinned(self) -> str | None:
        if self._keeper.binding.spec.adopted:
            return "An adopted classifier keeps its own network and prior."
        if self._keeper.journal.members.counted():
            return "The devices of a fleet all keep the same model. `edge-runtime fleet leave` ends that."
        return None

    def _require_movable(self) -> None:
        if reason := self._pinned():
            raise BadInput(f"The backbone cannot change. {reason}")

    def _pointless(self) -> str | None:
        counts, spec = self._keeper.model.own_counts, self._keeper.binding.spec
        is_worth_it = has_enough(sum(counts.values()), len(counts))
        return (
            None
            if is_worth_it or self._keeper.journal.contents.shorter_than(spec.dimensions + spec.stages)
            else TOO_FEW
        )

    def _tried(self) -> Tuning:
        journal = self._keeper.journal
        return replace(journal.settings.tuning(), tried_at=(journal.position().number, sum(journal.counts().values())))

    def _run(self, backbone: Prepared | None, recipe: Recipe | None) -> Refitted:
        keeper = self._keeper
        if not self._one_at_a_time.acquire(blocking=False):
            raise StateBusy("A refit is running already. `edge-runtime status` shows when it has ended.")
        try:
            with keeper.changing():  # It fails now if the state cannot be written.
                keeper.replica.audit()
            binding = keeper.binding.moved(backbone) if backbone else keeper.binding
            if backbone:
                binding.keep_graph()
                _ = binding.backbone  # It is fetched and tried before any work.
            job = Job(str(keeper.folder), binding.hardware, backbone and Prepared(backbone.spec), recipe)
            with self._process() as process:
                outcome = self._ask(process, job)
                self._swap(outcome, binding)
            return self._report(outcome)
        except OSError as error:
            raise StorageError(f"The refit has no room in {keeper.folder}: {error}. The old model runs on.") from error
        finally:
            with keeper.turn, suppress(OSError, EdgeRuntimeError):
                keeper.binding.drop_unused_graphs()
            self._one_at_a_time.release()

    @contextmanager
    def _process(self) -> Iterator[subprocess.Popen[bytes]]:
        def stop() -> None:
            self._voided = True
            process.kill()
            process.wait()
            shutil.rmtree(self._scratch, ignore_errors=True)

        with self._keeper.turn:
            self._scratch.mkdir(exist_ok=True)
            process = subprocess.Popen(
                [sys.executable, "-m", "edge_runtime.refit.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=Path(__file__).parents[2],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            self._keeper.stop_refit, self._voided = stop, False
        with suppress(BrokenPipeError), process:
            try:
                # Before it has threads. This class also gets the disk only when nothing else wants it.
                with suppress(OSError):
                    os.sched_setscheduler(process.pid, os.SCHED_IDLE, os.sched_param(0))
                yield process
            finally:
                self._keeper.stop_refit = None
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

    def _swap(self, outcome: Outcome, binding: Binding) -> None:
        keeper, journal = self._keeper, self._keeper.journal
        with keeper.turn:
            self._require_valid()
            features, moving = spooled(self._scratch / SPOOL, outcome.spooled), binding is not keeper.binding
        if moving:
            self._look_at_newcomers(binding, features)  # Out of turn, so that presses go on meanwhile.
        with keeper.turn:
            self._require_valid()
            if moving:
                self._require_movable()
            with journal.database.writing():
                old, tuning = keeper.binding.spec, self._tried()
                if moving:
                    self._look_at_newcomers(binding, features)
                    journal.contents.keep_as_former()
                    journal.settings.set("backbone", binding.spec)
                    tuning = replace(tuning, first_backbone=tuning.first_backbone or old)
                elif outcome.recipe:
                    journal.contents.drop_former()
                journal.contents.replace(features.items())
                if outcome.recipe:
                    former = Former(tuning.recipe, old if moving else None)
                    tuning = replace(tuning, recipe=outcome.recipe, swaps=tuning.swaps + 1, former=former)
                journal.settings.set("tuning", tuning)
            if outcome.recipe:
                # A checkpoint that does not fit the journal is passed over, so a power cut here costs only time.
                with suppress(OSError):
                    (self._scratch / CHECKPOINT).replace(keeper.folder / CHECKPOINT)
                    sync_folder(keeper.folder)
                keeper.reload(binding)

    def _look_at_newcomers(self, binding: Binding, features: dict[int, Features]) -> None:
        keeper, journal = self._keeper, self._keeper.journal
        with keeper.turn:
            ids, cameras = journal.ids_after(max(features, default=0), -1), set(journal.camera_ids())
            region = journal.settings.region()
        for id_ in ids:
            with keeper.turn:
                self._require_valid()
                picture = journal.contents.picture(id_)
            features[id_] = look_again(binding.backbone, id_, picture, region if id_ in cameras else WHOLE)

    def _require_valid(self) -> None:
        if self._voided:
            raise StateBusy("The refit was stopped by a forget, a new region, a restore or the end. Run it again.")

    def _report(self, outcome: Outcome) -> Refitted:
        model = self._keeper.model
        names = model.binding.spec.name, str(model.edition.recipe)
        return Refitted(outcome.recipe is not None, outcome.reason, *names, outcome.before, outcome.after)
