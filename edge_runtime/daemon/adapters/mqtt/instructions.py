"""Turns messages into presses, so that none counts twice."""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec

from edge_runtime.daemon.adapters.mqtt.discovery import Topics
from edge_runtime.daemon.presses import Origin, Presses, Work, reverse, teach
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import BadInput
from edge_runtime.store.classes import Reference
from edge_runtime.store.records import class_name

# A plain message has no id, so the same one again within this time is taken for a repeat.
REPEAT_WINDOW = 2.0

_MAX_PAYLOAD = 2048

# In any one second. Past this a command is refused, and past twice this it gets no answer either.
MAX_RATE = 200


class Instruction(msgspec.Struct, forbid_unknown_fields=True):
    """A command in JSON: a label, an undo or a redo, with an id by which a repeat is known."""

    id: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    label: str | None = None
    frame: str | None = None
    undo: bool = False
    redo: bool = False
    step: Annotated[int, msgspec.Meta(ge=1, le=2**53)] | None = None


class Instructions:
    """Takes one spot's commands from MQTT, queues them as presses, and publishes each result."""

    def __init__(self, spot: Spot, presses: Presses, topics: Topics, publish: Callable[[str, str], object]) -> None:
        self._spot, self._presses, self._topics, self._publish = spot, presses, topics, publish
        self._last: tuple[str, bytes] | None = None
        self._last_at = -math.inf
        self._second, self._count = 0, 0

    def receive(self, topic: str, payload: bytes, *, retained: bool, now: float) -> None:
        """Queue one message as a press.

        Retained ones are ignored, and malformed, repeated or too frequent ones refused.
        """
        # A retained command comes again at every connection, and an empty message only clears one.
        if retained or not payload:
            return
        self._second, self._count = int(now), 1 + self._count * (int(now) == self._second)
        if self._count > 2 * MAX_RATE:
            return
        try:
            instruction = self._parse(topic, payload)
        except (ValueError, msgspec.DecodeError) as error:
            self._answer(None, False, str(error))
            return
        if self._count > MAX_RATE:
            self._answer(
                instruction.id or None, False, f"more than {MAX_RATE} commands a second; send them more slowly"
            )
            return
        if not instruction.id:
            is_repeat = (topic, payload) == self._last and now - self._last_at < REPEAT_WINDOW
            self._last, self._last_at = (topic, payload), now
            if is_repeat:
                self._answer(None, False, "the same command has just been given")
                return
        receipt = f"mqtt/{instruction.id}" if instruction.id else None
        origin = Origin(partial(self._answer, instruction.id or None), receipt)
        self._presses.order(origin, [self._spot], lambda: self._bind(instruction, now))

    def _parse(self, topic: str, payload: bytes) -> Instruction:
        if len(payload) > _MAX_PAYLOAD:
            raise BadInput(f"A command has at most {_MAX_PAYLOAD} bytes.")
        if topic == self._topics.undo:
            return Instruction("", undo=True)
        if topic == self._topics.teach:
            return Instruction("", label=payload.decode())
        instruction = msgspec.json.decode(payload, type=Instruction)
        if instruction.undo + instruction.redo + (instruction.label is not None) != 1:
            raise BadInput("A command has one of a label, undo and redo.")
        return instruction

    def _bind(self, instruction: Instruction, now: float) -> Work:
        if instruction.label is None:
            return partial(reverse, self._spot, instruction.redo, instruction.step)
        subject = self._spot.recent.find(instruction.frame) if instruction.frame else self._spot.current.seen_at(now)[0]
        return partial(teach, [(self._spot, subject, Reference(class_name(instruction.label)))])

    def _answer(self, id_: str | None, counted: bool, words: str) -> None:
        self._publish(self._topics.result, json.dumps({"id": id_, "ok": counted, "detail": words}))
