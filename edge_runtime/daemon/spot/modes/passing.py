"""Follows each part from the barrier in the picture until all of it is in view, and judges it then."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from edge_runtime.daemon.sorter import Inspector, WaitingPart
from edge_runtime.daemon.spot.modes.decider import Decider, FrameClassifier, Shot, Showing, Subject
from edge_runtime.errors import BadInput
from edge_runtime.inputs.blobs import Blob
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.conveyor import FINER, STRIPE, Barrier, lengthwise
from edge_runtime.inputs.crops import MARGIN
from edge_runtime.inputs.motion import Thumbnail, changed
from edge_runtime.inputs.tracking import MOST
from edge_runtime.store.framing import CENTRED

# So long before a part's deadline, it is judged as it is or given up.
_LEAD = 0.1

# A part that is not found in this many frames in a row is gone.
_MISSES = 3


@dataclass(frozen=True, slots=True, eq=False)
class _Sighting:
    """A part in one frame. The belt runs from side to side in `thumbnail` and `blob`."""

    frame: Frame
    thumbnail: Thumbnail
    blob: Blob

    @property
    def offset(self) -> float:
        return self.blob.bounds.centre[0] - 0.5

    @property
    def covered(self) -> float:
        """The share of the stripe that it covers."""
        return float(self.blob.mask[STRIPE].mean())

    @property
    def is_whole(self) -> bool:
        """Whether it is clear of both ends of the view, or fills the view and so will never show more."""
        return (self.blob.bounds.left > 0) == (self.blob.bounds.right < 1)

    @property
    def has_room(self) -> bool:
        """Whether its crop's margin is in view too."""
        bounds = self.blob.bounds
        return min(bounds.left, 1 - bounds.right) > MARGIN * (bounds.right - bounds.left) + 1 / len(self.thumbnail)


@dataclass(eq=False)
class _Passing:
    """A part from its trigger until it is judged and off the stripe."""

    part: WaitingPart | None
    """None once it has been judged, or if the spot was idle."""
    first: _Sighting
    latest: _Sighting
    best: _Sighting
    misses: int = 0

    @property
    def has_crossed(self) -> bool:
        """Whether its middle has reached the middle of the view."""
        return self.first.offset * self.latest.offset <= 0

    @property
    def is_on_stripe(self) -> bool:
        return self.misses < _MISSES and self.latest.covered > 0

    def see(self, sighting: _Sighting) -> None:
        self.latest, self.misses = sighting, 0
        self.best = min(sighting, self.best, key=lambda each: (not each.is_whole, abs(each.offset)))


class PartFollower(Decider):
    """Finds the parts with a barrier, from which the outputs' delays count, and judges each when all of it shows."""

    def __init__(self, inspector: Inspector, is_idle: Callable[[], bool] = lambda: False, *, crops: bool) -> None:
        """Without `crops` it judges the whole region, when the part is in its middle."""
        self._settings, self._inspector, self._is_idle, self._crops = inspector.mode, inspector, is_idle, crops
        self._barrier: Barrier | None = None
        self._passing: list[_Passing] = []
        self._searched: Thumbnail | None = None

    def step(self, frames: Sequence[Frame], classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Follow the parts through the frames, and judge those that are ready or can wait no longer."""
        for frame in frames:
            thumbnail = lengthwise(classifier.glance(frame), self._settings.belt)
            barrier = self._barrier = self._barrier or Barrier(self._settings.motion, thumbnail)
            is_broken = barrier.is_broken_by(thumbnail, frame.at)
            if is_broken or ((self._passing or barrier.is_blocked) and self._has_moved(thumbnail)):
                self._searched = thumbnail
                self._follow([_Sighting(frame, thumbnail, each) for each in barrier.parts(thumbnail)], is_broken)
                if is_broken and not any(each.first.frame is frame for each in self._passing):
                    self._trigger(_Sighting(frame, thumbnail, Blob.filling(thumbnail.shape[:2])))
            for passing in self._passing:
                if passing.part and self._is_ready(passing, passing.part, frame.at):
                    yield from self._judge(passing, passing.part, classifier, now)
            self._passing = [each for each in self._passing if each.part or each.is_on_stripe]
        for passing in self._passing if frames else ():
            if part := passing.part:
                yield from self._keep_deadline(passing, part, classifier, now)

    def _has_moved(self, thumbnail: Thumbnail) -> bool:
        """A halted belt costs no search."""
        is_missing = any(each.misses for each in self._passing)
        return is_missing or self._searched is None or bool(changed(thumbnail, self._searched).any())

    def _follow(self, sightings: list[_Sighting], is_broken: bool) -> None:
        on_stripe = sorted((each for each in sightings if each.covered), key=lambda each: each.covered, reverse=True)
        if is_broken and on_stripe:
            self._trigger(on_stripe.pop(0))
        taken = [each.first for each in self._passing if each.first in sightings]
        for passing in [each for each in self._passing if each.first not in sightings]:
            bounds = passing.latest.blob.bounds
            near = [each for each in sightings if each not in taken and each.blob.bounds.gap(bounds) < 0.2]
            if found := min(near, key=lambda each: each.blob.bounds.distance(bounds), default=None):
                passing.see(found)
                taken.append(found)
            else:
                passing.misses += 1
        # The barrier breaks once for parts that cross it side by side. Each of those is a part all the same.
        for sighting in on_stripe:
            bounds, lanes = sighting.blob.bounds, [each.blob.bounds for each in taken if each.covered]
            is_beside = all(not lane.top <= bounds.centre[1] <= lane.bottom for lane in lanes)
            is_large = sighting.covered >= self._settings.motion
            if lanes and is_beside and is_large and sighting not in taken and len(self._passing) < MOST:
                self._trigger(sighting)
                taken.append(sighting)

    def _trigger(self, sighting: _Sighting) -> None:
        part = None if self._is_idle() else self._inspector.trigger(sighting.frame.at)
        self._passing.append(_Passing(part, sighting, sighting, sighting))

    def _is_ready(self, passing: _Passing, part: WaitingPart, at: float) -> bool:
        is_leaving = passing.has_crossed and not passing.latest.has_room
        if passing.misses >= _MISSES or is_leaving:
            return True
        is_placed = passing.has_crossed or (self._crops and passing.latest.has_room)
        return is_placed and at >= part.at + self._settings.look_after - 1e-6

    def _keep_deadline(
        self, passing: _Passing, part: WaitingPart, classifier: FrameClassifier, now: float
    ) -> Iterator[Showing]:
        self._inspector.postpone(part, now)
        if now < part.deadline - _LEAD or part not in self._inspector.waiting():
            return
        if passing.best.is_whole:
            yield from self._judge(passing, part, classifier, now)
        else:
            # It is still followed and shown, so that a belt which runs slowly for teaching can be taught.
            self._inspector.miss(part, "late")
            yield self._show(Showing(None, None))  # A press now is not meant for the part before.

    def _judge(
        self, passing: _Passing, part: WaitingPart, classifier: FrameClassifier, now: float
    ) -> Iterator[Showing]:
        passing.part = None
        if not passing.best.is_whole:
            self._inspector.miss(part, "unavailable")
            yield self._show(Showing(None, None))
            return
        is_timed = self._settings.look_after and passing.latest.has_room
        try:
            shot = self._shoot(passing.latest if is_timed else passing.best, classifier)
        except BadInput:
            self._inspector.miss(part, "unavailable")
            yield self._show(Showing(None, None))
            raise
        subject = Subject(shot.embedding, shot.crop)
        prediction = classifier.predict(subject)
        self._inspector.decide(part, prediction.label)
        yield self._show(Showing(subject, prediction, now + self._settings.label_within, is_new=True))

    def _shoot(self, sighting: _Sighting, classifier: FrameClassifier) -> Shot:
        if not self._crops:
            return Shot(replace(classifier.embed(sighting.frame), source=CENTRED))
        assert self._barrier
        belt, side = self._settings.belt, FINER * len(sighting.thumbnail)
        fine = lengthwise(classifier.thumbnail(sighting.frame, (side, side), is_full=True), belt)
        bounds = self._barrier.outline(sighting.blob, sighting.thumbnail, fine)
        bounds = bounds if belt == "horizontal" else bounds.transposed()
        return classifier.embed_object(sighting.frame, bounds, is_centred=True)
