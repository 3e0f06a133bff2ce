"""Feeds any number of pictures to a learner in batches, whether it is in this process or in the daemon."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from edge_runtime.errors import BadInput
from edge_runtime.inputs.pictures import Picture, read_file
from edge_runtime.results.answers import Mapped, Prediction
from edge_runtime.results.examples import Taught

Lesson = tuple[Picture, str, str]
"""A picture, its label, and where it came from."""

BATCH = 32
BATCH_BYTES = 16_000_000

_Outcome = TypeVar("_Outcome")


class Bulk:
    """Teaches and classifies any number of pictures, through a subclass's batch methods.

    Where one picture fails, the result in its place is the reason, as a string, and the rest go on.
    """

    def teach_batch(self, lessons: Sequence[Lesson], step: int | None) -> tuple[list[Taught | str], int | None]:
        """Learn pictures in one commit. Passing on the returned `step` makes several batches one step of undo."""
        raise NotImplementedError

    def predict_batch(self, pictures: Sequence[Picture]) -> list[Prediction | str]:
        """Classify one batch of pictures."""
        raise NotImplementedError

    def map_batch(self, pictures: Sequence[Picture]) -> list[Mapped | str]:
        """Classify one batch of pictures, and draw their heat maps."""
        raise NotImplementedError

    def teach_many(self, lessons: Iterable[tuple[Picture, str]]) -> Iterator[Taught | str]:
        """Learn each (picture, label), and yield its result once it is durable. One undo takes back all of them."""
        step = None

        def teach(batch: list[Lesson]) -> list[Taught | str]:
            nonlocal step
            outcomes, step = self.teach_batch(batch, step)
            return outcomes

        return _in_batches(lessons, teach)

    def predict_many(self, pictures: Iterable[Picture]) -> Iterator[Prediction | str]:
        """Classify pictures in batches, and yield each result in order."""
        unlabelled = ((picture, "") for picture in pictures)
        return _in_batches(unlabelled, lambda batch: self.predict_batch([lesson[0] for lesson in batch]))

    def map_many(self, pictures: Iterable[Picture]) -> Iterator[Mapped | str]:
        """As `predict_many`, with each picture under its heat map as a JPEG."""
        unlabelled = ((picture, "") for picture in pictures)
        return _in_batches(unlabelled, lambda batch: self.map_batch([lesson[0] for lesson in batch]))


def source_of(picture: Picture) -> str:
    """The absolute path of a picture that is given as a file, and otherwise an empty string."""
    if not isinstance(picture, str | os.PathLike):
        return ""
    return os.fsencode(Path(picture).absolute()).decode(errors="replace")


def _in_batches(
    lessons: Iterable[tuple[Picture, str]], work: Callable[[list[Lesson]], list[_Outcome]]
) -> Iterator[_Outcome | str]:
    batch: list[Lesson] = []
    size = 0
    for picture, label in lessons:
        failure = None
        try:
            data = read_file(picture) if isinstance(picture, str | os.PathLike) else picture
            batch.append((data, label, source_of(picture)))
            size += len(data) if isinstance(data, bytes) else 0
        except BadInput as error:
            failure = str(error)
        if batch and (failure or len(batch) == BATCH or size >= BATCH_BYTES):
            yield from work(batch)
            batch, size = [], 0
        if failure:
            yield failure
    if batch:
        yield from work(batch)
