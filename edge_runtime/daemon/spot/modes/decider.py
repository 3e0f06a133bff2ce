"""What every way to decide works with, and what it gives."""

import math
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from edge_runtime.backbones.embedding import Embedding, Features, Look
from edge_runtime.daemon.events import Event
from edge_runtime.head import Prediction
from edge_runtime.inputs.blobs import Bounds
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.cameras.decoder import FrameDecoder
from edge_runtime.inputs.crops import cut_out
from edge_runtime.inputs.motion import Thumbnail
from edge_runtime.inputs.originals import FULL_SIZE
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.region import WHOLE
from edge_runtime.results.answers import Box
from edge_runtime.store.classes import Reference
from edge_runtime.store.framing import CROP

_THUMBNAIL = 48, 48


@dataclass(frozen=True, slots=True)
class Shot:
    """One run of the backbone, on a frame's region or on a crop of one object."""

    embedding: Embedding
    bounds: Bounds | None = None
    """The object, if it is a crop."""
    crop: Box | None = None
    """The part of the frame that was cut out, if it is a crop."""


class FrameClassifier:
    """One model, applied to a camera's frames."""

    def __init__(
        self, model: Snapshot, decoder: FrameDecoder, timed: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        self.model, self._decoder, self._timed = model, decoder, timed

    def embed(self, frame: Frame) -> Embedding:
        """Run the backbone on the frame's region."""
        encoder, region = self.model.encoder, self.model.region
        with self._timed():
            # The pooled features come from the same pixels whatever the detail is.
            image = self._decoder.image(frame, region.frame_size(encoder.spec.preprocessing.size))
            detailed = self._decoder.image(frame, region.frame_size(encoder.size)) if encoder.detail else None
            return encoder.embed_frame(image, region, self._decoder.original(frame, image), detailed)

    def embed_object(self, frame: Frame, bounds: Bounds, *, is_centred: bool = False) -> Shot:
        """Run the backbone on a crop of one object at the frame's full resolution. It is seen whole, as a file is."""
        with self._timed():
            image = self._decoder.image(frame, FULL_SIZE)
            crop, (left, top, right, bottom) = cut_out(image, self.model.region, bounds, is_centred=is_centred)
            embedding = self.model.encoder.embed_file(crop, CROP)
        self._decoder.keep(embedding.original)
        box = left / image.width, top / image.height, (right - left) / image.width, (bottom - top) / image.height
        return Shot(embedding, bounds, WHOLE.in_frame(box))

    def glance(self, frame: Frame) -> Thumbnail:
        """The region in a few pixels of colour, which is enough to see motion."""
        return self._shrunk(self._decoder.glance(frame, self.model.region.frame_size(_THUMBNAIL)), _THUMBNAIL)

    def thumbnail(self, frame: Frame, size: tuple[int, int], *, is_full: bool = False) -> Thumbnail:
        """The region in more pixels than a glance. With `is_full` it shares its decoding with a crop."""
        least = FULL_SIZE if is_full else self.model.region.frame_size(size)
        return self._shrunk(self._decoder.image(frame, least), size)

    def proportions(self, frame: Frame) -> tuple[float, float]:
        """Width over height, of the frame and of the region."""
        region, (width, height) = self.model.region, self._decoder.image(frame, FULL_SIZE).size
        return width / height, width * region.width / (height * region.height)

    def predict(self, subject: "Subject") -> Prediction:
        """Classify a frame, part or visit. `where` is in fractions of its picture: the whole frame, or a crop."""
        look = subject.look
        return self.model.predict(look.features, look.patches, subject.embedding.region)

    def _shrunk(self, image: Image.Image, size: tuple[int, int]) -> Thumbnail:
        return np.asarray(image.resize(size, Image.Resampling.BOX, self.model.region.box(image.size)), dtype=np.float32)


class Subject:
    """A frame, part or visit: what one press labels."""

    def __init__(self, embedding: Embedding, crop: Box | None = None) -> None:
        self.id = secrets.token_hex(8)  # Random, so that a name from before a restart fits no new frame.
        self.embedding, self.features, self.at = embedding, embedding.features, time.monotonic()
        self.crop = crop
        """The part of the frame that its picture shows, or None for all of it."""
        self.example: int | None = None
        """What it became, if it was labelled."""
        self.answer: Reference | None = None
        """The class that it was last shown with."""
        self.examples: dict[bytes, int] = {}
        """What each of its pictures became, by digest. On the page a visit can be labelled in several."""
        self.labelled: Embedding | None = None

    @property
    def look(self) -> Look:
        """What it is judged by. Once it has been labelled that is the example, so the label is sure to show."""
        if labelled := self.labelled:
            return Look(labelled.features, labelled.patches)
        return Look(self.features, self.embedding.patches)

    def revise(self, shot: Shot, features: Features) -> None:
        """Give a visit a more typical picture and the mean of its features, unless it has been labelled."""
        if not self.labelled:
            self.embedding, self.crop, self.features = shot.embedding, shot.crop, features

    def to_label(self, shown: Embedding | None = None) -> Embedding:
        """The embedding to teach: the one that was `shown`, or else the one that was taught before, if any.

        A visit's best frame may yet change, but a second press must correct the first.
        """
        self.labelled = shown or self.labelled or self.embedding
        return self.labelled


@dataclass(frozen=True, slots=True)
class Showing:
    """A decision for people to see, and what it is about."""

    subject: Subject | None
    prediction: Prediction | None
    until: float = math.inf
    """A later press is too late."""
    holds_outputs: bool = False
    is_new: bool = False
    """Another part or visit, which is news even if its label is the same as the last."""
    is_revised: bool = False
    """The same subject, judged again by a new head or at the end of its visit."""
    others: tuple[str | None, ...] = ()
    """The labels of the other visitors that are there. Each holds its outputs too."""
    crop: Box | None = None
    """The subject's crop at the time of this prediction."""

    @property
    def where(self) -> list[Box]:
        """The prediction's boxes in fractions of the whole frame, even if a crop was judged."""
        boxes = self.prediction.where if self.prediction else []
        return [_placed(box, self.crop) for box in boxes] if self.crop else boxes


@dataclass(frozen=True, slots=True)
class Aside:
    """A new decision about a visitor that is not the one showing."""

    subject: Subject
    prediction: Prediction


class Decider(ABC):
    """The base of the modes: it turns frames into decisions, and remembers the one that is showing."""

    showing: Showing | None = None

    @abstractmethod
    def step(
        self, frames: Sequence[Frame], classifier: FrameClassifier, now: float
    ) -> Iterator[Showing | Aside | Event]:
        """Yield the decisions and events that new frames lead to.

        `frames` are those since the last step, and may be none. `showing` is the last one yielded.
        """

    def reconsider(self, classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Judge the subject that is showing again, so that a changed head shows at once."""
        if self.showing and self.showing.subject:
            yield self._show(
                replace(
                    self.showing, prediction=classifier.predict(self.showing.subject), is_new=False, is_revised=True
                )
            )

    def _show(self, showing: Showing) -> Showing:
        self.showing = replace(showing, crop=showing.subject.crop if showing.subject else None)
        return self.showing


def _placed(box: Box, crop: Box) -> Box:
    """A box of a crop in fractions of the frame, without any of it that lies outside."""
    corners = np.array([box[:2], np.add(box[:2], box[2:])]) * crop[2:] + crop[:2]
    (left, top), (right, bottom) = corners.clip(0, 1)
    return WHOLE.in_frame((left, top, right - left, bottom - top))
