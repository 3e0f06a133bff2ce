"""The refit's process. It reads the journal as of one moment, and leaves its results in a folder of their own."""

import os
import signal
import sys
import threading
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.head.config import STANDARD, HeadConfig
from edge_runtime.learner.network import StateNetwork
from edge_runtime.learner.refit.choice import Contest
from edge_runtime.learner.refit.job import ACTIVITY, PATCHES, SPOOL, TOO_FEW, Job, Outcome, spooled
from edge_runtime.learner.replay import Replica, blocks
from edge_runtime.learner.stored_looks import look_again
from edge_runtime.store.folder import CHECKPOINT, REFIT
from edge_runtime.store.journal import Journal
from edge_runtime.store.patches import encode_grid

_CHECKED = 8192


def work(job: Job) -> Outcome:
    """Carry out a job: compare recipes or move to another backbone, and leave any new head ready to swap in."""
    folder = Path(job.folder)
    with closing(Journal(folder, writable=False)) as journal, journal.database.reading():
        network, tuning = StateNetwork(folder, journal, None, job.hardware), journal.settings.tuning()
        contest = _contest(journal, network)
        before = contest.result(tuning.recipe) if contest else None
        ids: list[int] = []
        if job.backbone:
            network = network.moved(job.backbone)
            journal.settings.overrides = {"backbone": network.spec}
            ids = _spool(journal, network, folder / REFIT / SPOOL)
            journal.contents.pretend(spooled(folder / REFIT / SPOOL, ids))
            contest = _contest(journal, network)
        spec = network.spec
        after = None
        if contest:
            # Stages from a stored picture would differ from live ones, which no left-out example could show.
            stages = (
                0 if journal.contents.lacks_stages(spec.fingerprint, spec.dimensions + spec.stages) else spec.stages
            )
            after = contest.result(job.recipe) if job.recipe else contest.best(spec.dimensions, stages)
        figures = before.accuracy if before else None, after.accuracy if after else None
        if job.recipe or job.backbone:
            reason = "Went back to the model before." if job.recipe else f"Moved every example to '{spec.name}'."
        elif not (contest and before and after and contest.has_enough):
            return Outcome(None, TOO_FEW, figures[0], figures[0], ids)
        elif not after.beats(before):
            return Outcome(None, "No other model validates better.", figures[0], figures[0], ids)
        else:
            reason = "Swapped in a model that validates better."
        recipe: HeadConfig = job.recipe or (after.recipe if after else STANDARD)
        del contest
        _tell(journal, "Preparing the new model")
        journal.settings.overrides = {
            "tuning": replace(tuning, recipe=recipe, swaps=tuning.swaps + 1),
            "backbone": spec,
        }
        Replica(folder / REFIT / CHECKPOINT, journal, network).save()
        return Outcome(recipe, reason, *figures, ids)


def _contest(journal: Journal, network: StateNetwork) -> Contest | None:
    """None if there are no two classes to tell apart."""
    cutoffs = journal.selection.cutoffs(journal.settings.window(), journal.counts())
    held = journal.selection.held(cutoffs)
    several = {name: count for name, count in Counter(held.values()).items() if count > 1}
    sample = journal.selection.sample(several, _CHECKED, cutoffs)
    source = partial(blocks, journal, network.spec)
    contest = Contest(source, held, sample, partial(_tell, journal)) if len(several) > 1 else None
    return contest if contest and contest.is_possible else None


def _tell(journal: Journal, activity: str) -> None:
    """Leave word of the progress where the learner reads it."""
    (journal.database.path.parent / REFIT / ACTIVITY).write_text(activity)


def _spool(journal: Journal, network: StateNetwork, path: Path) -> list[int]:
    """Write the features and patches that the new backbone has not given yet. Returns their examples."""
    space, ids = journal.settings.space(), []
    with path.open("wb") as file:
        for done, id_ in enumerate(unseen := journal.contents.unseen(space)):
            if done % 20 == 0:
                _tell(journal, f"Looking at the examples again: {done:,} of {len(unseen):,}")
            if look := look_again(journal, network.encoder, space, id_)():
                file.write(look.features.tobytes())
                path.with_name(PATCHES.format(id_)).write_bytes(encode_grid(look.patches))
                ids.append(id_)
    return ids


def main() -> None:
    """Read a job from standard input, write its outcome or error to standard output, and exit."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The learner ends it.
    with suppress(OSError):  # If memory runs out, this is the process to go.
        Path("/proc/self/oom_score_adj").write_text("1000")
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        answer: Outcome | str = work(job)
    except (EdgeRuntimeError, OSError) as error:
        answer = str(error)
    sys.stdout.buffer.write(msgspec.json.encode(answer))
    sys.stdout.flush()
    os._exit(0)  # At idle priority, even tidying up the interpreter can take seconds.


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
