"""Looks at the stored pictures again, for another region or backbone, while labels go on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from edge_runtime.backbones.backbone import Features
from edge_runtime.errors import EdgeRuntimeError, NotFound, StateBusy
from edge_runtime.learner.state import Keeper
from edge_runtime.learner.state_encoder import Binding
from edge_runtime.region import Region
from edge_runtime.store.records import Optics

_BLOCK = 64


class SecondLook:
    """Stores features for other optics beside those in use. No answer changes until the caller commits the optics."""

    def __init__(self, keeper: Keeper, binding: Binding, region: Region) -> None:
        self._keeper, self._binding, self._before = keeper, binding, keeper.binding
        self._optics = Optics(binding.spec.fingerprint, region)
        self._too_coarse: set[int] = set()

    def add(self, looks: Iterable[tuple[int, Features]]) -> None:
        with self._keeper.turn:
            self._require_same_state()
            self._keeper.journal.contents.add_looks(self._optics, looks)

    def prepare(self) -> None:
        """The bulk of the work, on all cores. The caller must not hold the lock."""
        self._look_at_the_rest(lambda frames: self._keeper.workers.map(self._look, frames))

    def finish(self) -> None:
        """The examples that have come since. The caller holds the lock until it has committed."""
        self._require_same_state()
        self._look_at_the_rest(lambda frames: map(self._look, frames))

    def _look_at_the_rest(self, look: Callable[[list[tuple[int, bool]]], Iterable[Features | None]]) -> None:
        with self._keeper.turn:
            unseen = self._keeper.journal.contents.unseen(self._optics)
        waiting = [each for each in unseen.items() if each[0] not in self._too_coarse]
        for start in range(0, len(waiting), _BLOCK):
            block = waiting[start : start + _BLOCK]
            looks = {id_: features for (id_, _), features in zip(block, look(block), strict=True)}
            self._too_coarse.update(id_ for id_, features in looks.items() if features is None)
            self.add((id_, features) for id_, features in looks.items() if features is not None)

    def _look(self, example: tuple[int, bool]) -> Features | None:
        id_, is_frame = example
        try:
            with self._keeper.turn:
                picture = self._keeper.journal.pictures.read(id_)
        except NotFound:  # Erased meanwhile.
            return None
        return self._binding.backbone.look_again(picture, self._optics.region if is_frame else None)

    def _require_same_state(self) -> None:
        if self._keeper.binding is not self._before:
            raise StateBusy("A restore or another backbone came in between, so nothing was changed. Try again.")


@contextmanager
def second_look(keeper: Keeper, binding: Binding, region: Region) -> Iterator[SecondLook]:
    """If the change fails, the features that were stored for it go again."""
    try:
        yield SecondLook(keeper, binding, region)
    except BaseException:
        with keeper.turn, suppress(EdgeRuntimeError):
            keeper.journal.contents.drop_looks(keeping=[keeper.journal.settings.optics()])
        raise


def move_region(keeper: Keeper, region: Region, record: Callable[[Region], object]) -> None:
    """`record` gets the region before, and enters the step in the same commit."""
    journal = keeper.journal
    with second_look(keeper, keeper.binding, region) as look:
        look.prepare()
        with keeper.turn:
            with keeper.changing():
                look.finish()
                before = journal.settings.optics()
                record(before.region)
                journal.settings.set("region", region)
                journal.refocus(before)
            keeper.void_refit()
            keeper.save(even_if_early=True)
