"""Gives commands to the daemon that owns a state."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from edge_runtime.daemon.adapters.socket import wire
from edge_runtime.daemon.adapters.socket.channel import Channel
from edge_runtime.head import Prediction
from edge_runtime.inputs.pictures import Picture
from edge_runtime.learner.bulk import Bulk, Lesson
from edge_runtime.store.records import Taught


class RemoteLearner(Bulk):
    """Has those methods of `Learner` that `wire.COMMANDS` lists."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self.close = channel, channel.close

    @classmethod
    def connect(cls, folder: Path) -> "RemoteLearner | None":
        """None if no daemon is running there."""
        channel = Channel.connect(folder)
        return cls(channel) if channel else None

    @property
    def fleet(self) -> Any:
        names = (name for name in wire.COMMANDS if name.startswith("fleet."))
        return SimpleNamespace(**{name.removeprefix("fleet."): partial(self._call, name) for name in names})

    def teach_batch(self, lessons: Sequence[Lesson], step: int | None) -> tuple[list[Taught | str], int | None]:
        outcomes, step = self._call("teach_batch", lessons, step)
        return outcomes, step

    def predict_batch(self, pictures: Sequence[Picture]) -> list[Prediction | str]:
        return list(self._call("predict_batch", pictures))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in wire.COMMANDS:
            raise AttributeError(name)
        return partial(self._call, name)

    def _call(self, name: str, *arguments: object) -> Any:
        return self._channel.call(name, wire.COMMANDS[name][1], *arguments)
