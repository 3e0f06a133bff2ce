"""Looks at the stored pictures again, for another region or backbone, while labels go on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from edge_runtime.backbones.embedding import Features, FeatureSpace
from edge_runtime.backbones.encoder import Encoder
from edge_runtime.errors import EdgeRuntimeError, NotFound, StateBusy
from edge_runtime.learner.state import State
from edge_runtime.region import Region

_BLOCK = 64


class SecondLook:
    """Stores features for another region or backbone. No answer changes until the caller commits that change."""

    def __init__(self, state: State, encoder: Encoder, region: Region) -> None:
        self._state, self._encoder, self._before = state, encoder, state.encoder
        self._space = FeatureSpace(encoder.spec.fingerprint, region)
        self._too_coarse: set[int] = set()

    def add(self, looks: Iterable[tuple[int, Features]]) -> None:
        """Store features that were computed elsewhere, each with its example's id."""
        with self._state.locked() as journal:
            self._require_same_state()
            journal.contents.add_looks(self._space, looks)

    def prepare(self) -> None:
        """Look at the stored pictures on all cores, which is the bulk of the work.

        The caller must not hold the lock.
        """
        self._look_at_the_rest(lambda frames: self._state.workers.map(self._look, frames))

    def finish(self) -> None:
        """Look at the examples that have come since `prepare`. The caller holds the lock until it has committed."""
        self._require_same_state()
        self._look_at_the_rest(lambda frames: map(self._look, frames))

    def _look_at_the_rest(self, look: Callable[[list[tuple[int, bool]]], Iterable[Features | None]]) -> None:
        with self._state.locked() as journal:
            unseen = journal.contents.unseen(self._space)
        waiting = [each for each in unseen.items() if each[0] not in self._too_coarse]
        for start in range(0, len(waiting), _BLOCK):
            block = waiting[start : start + _BLOCK]
            looks = {id_: features for (id_, _), features in zip(block, look(block), strict=True)}
            self._too_coarse.update(id_ for id_, features in looks.items() if features is None)
            self.add((id_, features) for id_, features in looks.items() if features is not None)

    def _look(self, example: tuple[int, bool]) -> Features | None:
        id_, is_frame = example
        try:
            with self._state.locked() as journal:
                picture = journal.pictures.read(id_)
        except NotFound:  # Erased meanwhile.
            return None
        return self._encoder.stored_features(picture, self._space.region if is_frame else None)

    def _require_same_state(self) -> None:
        if self._state.encoder is not self._before:
            raise StateBusy("A restore or another backbone came in between, so nothing was changed. Try again.")


@contextmanager
def second_look(state: State, encoder: Encoder, region: Region) -> Iterator[SecondLook]:
    """A `SecondLook` for the length of a block. If the change fails, the features that were stored for it go again."""
    try:
        yield SecondLook(state, encoder, region)
    except BaseException:
        with state.locked() as journal, suppress(EdgeRuntimeError):
            journal.contents.drop_looks(keeping=[journal.settings.space()])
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
