"""Looks at the stored pictures again, for another region, detail or backbone, while labels go on."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from edge_runtime.backbones.embedding import Detail, Features, FeatureSpace, Look
from edge_runtime.backbones.encoder import Encoder
from edge_runtime.errors import EdgeRuntimeError, NotFound, StateBusy
from edge_runtime.learner.state import State
from edge_runtime.learner.stored_looks import look_again
from edge_runtime.region import Region
from edge_runtime.store.patches import encode_grid

log = logging.getLogger(__name__)

_BLOCK = 64


class SecondLook:
    """Stores features and patches for another region, detail or backbone.

    No answer changes until the caller commits that change.
    """

    def __init__(self, state: State, encoder: Encoder, region: Region) -> None:
        self._state, self._encoder, self._before = state, encoder, state.encoder
        self._space = FeatureSpace(encoder.spec.fingerprint, region, detail=encoder.detail)
        self._tried: set[int] = set()

    def add(self, features: Iterable[tuple[int, Features]], patches: Iterable[tuple[int, bytes]]) -> None:
        """Store features and encoded patches that were computed elsewhere, each with its example's id."""
        with self._state.locked() as journal, journal.database.writing():
            self._require_same_state()
            journal.contents.add_looks(self._space, features)
            journal.patches.add(self._space, patches)

    def waiting(self) -> dict[int, bool]:
        """The examples that have yet to be looked at, each with whether it lacks features as well as patches."""
        with self._state.locked() as journal:
            unseen = dict.fromkeys(journal.patches.unseen(self._space), False)
            unseen |= dict.fromkeys(journal.contents.unseen(self._space), True)
        return {id_: lacks_features for id_, lacks_features in unseen.items() if id_ not in self._tried}

    def prepare(self) -> None:
        """Look at the stored pictures on all cores, which is the bulk of the work.

        The caller must not hold the lock.
        """
        self._look_at_the_rest(lambda ids: self._state.workers.map(self._look, ids))

    def finish(self) -> None:
        """Look at the examples that have come since `prepare`. The caller holds the lock until it has committed."""
        self._require_same_state()
        self._look_at_the_rest(lambda ids: map(self._look, ids))

    def _look_at_the_rest(self, look: Callable[[list[int]], Iterable[Look | None]]) -> None:
        waiting = self.waiting()
        ids = list(waiting)
        for start in range(0, len(ids), _BLOCK):
            looks = dict(zip(block := ids[start : start + _BLOCK], look(block), strict=True))
            self._tried.update(block)
            self.add(
                [(id_, each.features) for id_, each in looks.items() if each and waiting[id_]],
                [(id_, encode_grid(each.patches if each else None)) for id_, each in looks.items()],
            )

    def _look(self, id_: int) -> Look | None:
        try:
            with self._state.locked() as journal:
                look = look_again(journal, self._encoder, self._space, id_)
        except NotFound:  # Erased meanwhile.
            return None
        return look()

    def _require_same_state(self) -> None:
        if self._state.encoder is not self._before:
            raise StateBusy(
                "A restore, another detail or another backbone came in between, so nothing was changed. Try again."
            )


@contextmanager
def second_look(state: State, encoder: Encoder, region: Region) -> Iterator[SecondLook]:
    """A `SecondLook` for the length of a block. If the change fails, the features that were stored for it go again."""
    try:
        yield SecondLook(state, encoder, region)
    except BaseException:
        with state.locked() as journal, suppress(EdgeRuntimeError):
            journal.drop_looks(keeping=[journal.settings.space()])
        raise


def move_region(state: State, region: Region, record: Callable[[Region], object]) -> None:
    """Move the state to another region. `record` gets the region before, and enters the step in the same commit."""
    with second_look(state, state.encoder, region) as look:
        look.prepare()
        with state.locked():
            with state.changing() as journal:
                look.finish()
                before = journal.settings.space()
                record(before.region)
                journal.settings.set("region", region)
                journal.refocus(before)
            state.void_refit()
            state.save(even_if_early=True)


def move_detail(state: State, detail: Detail | None, record: Callable[[Detail | None], object]) -> None:
    """As `move_region`, for the size at which the close look sees pictures."""
    network = state.network.at_detail(detail)
    with second_look(state, network.encoder, state.model.region) as look:
        look.prepare()
        with state.locked():
            with state.changing() as journal:
                look.finish()
                before = journal.settings.space()
                record(before.detail)
                journal.settings.set("detail", detail or (0, 0))
                journal.refocus(before)
            state.void_refit()
            state.save(even_if_early=True)
            state.reload(network)


def add_missing_patches(state: State) -> None:
    """Store the patches of the examples that have none yet, such as those of an earlier release.

    A failure is no loss: patches that are not stored are made when they are needed.
    """
    if state.read_only or state.encoder.spec.adopted:
        return
    with suppress(EdgeRuntimeError):
        with state.locked() as journal:
            if not (unseen := journal.patches.unseen(journal.settings.space())):
                return
            with journal.database.writing():
                look = SecondLook(state, state.encoder, journal.settings.region())
        if len(unseen) > _BLOCK:
            log.warning("Looking closely at %s stored pictures, once.", f"{len(unseen):,}")
        look.prepare()
