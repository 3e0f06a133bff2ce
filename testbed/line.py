"""A sorting line in this process: the real daemon, a camera that shows what it is told, and a simulated board."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
from msgspec.structs import replace
from PIL import Image

from edge_runtime import Learner
from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import UNDO, Output, PartsMode, Settings
from edge_runtime.daemon.service import Daemon, Startup
from edge_runtime.inputs.cameras.source import EncodedFrame, Source
from firmware_bridge.simulator import SimulatedBoard
from testbed.processes import PATIENCE, eventually
from testbed.samples import encoded

REJECT, SAFE = 1, 2

SETTINGS = Settings(
    http="off",
    buttons={1: "ok", 2: "scratches", 3: UNDO},
    outputs={REJECT: Output(["scratches"], 0.4), SAFE: Output([], 0.4)},
    safe_output=SAFE,
    decide=PartsMode(label_within=3600),
)


def part(seed):
    """A camera's JPEG of one of three kinds of part, by `seed` modulo 3."""
    pattern = np.random.default_rng(seed % 3).uniform(20, 235, (6, 8, 3))
    pixels = (pattern + np.random.default_rng(seed + 3).normal(0, 10, pattern.shape)).clip(0, 255).astype(np.uint8)
    return encoded(Image.fromarray(pixels).resize((240, 180), Image.Resampling.NEAREST), "JPEG", quality=95)


class Line:
    def __init__(self, state, backbone=None, settings=SETTINGS):
        self._shown, self._frames_sent, self._events = EncodedFrame(part(0)), 0, queue.SimpleQueue()
        with ExitStack() as stack:
            self.board = stack.enter_context(closing(SimulatedBoard()))
            self.learner = stack.enter_context(Learner.open(state, backbone))
            settings = replace(settings, serial=self.board.port)
            daemon = Daemon(settings, self._events.put, Startup(self.learner, Source("belt", self._frames)))
            stack.callback(stack.enter_context(ThreadPoolExecutor(1)).submit(daemon.run).result)
            stack.callback(daemon.stop)
            self._next(events.Ready)
            self.close = stack.pop_all().close

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def inspect(self, frame):
        """Send a part past the camera. Returns the answer, and the outputs that the board was told to pulse."""
        self._shown, sent = EncodedFrame(frame), self._frames_sent
        eventually(lambda: self._frames_sent > sent + 2)
        while True:
            earlier = set(self.board.pulses)
            assert self.board.trigger(PATIENCE)
            told = self._next(events.Part)
            eventually(lambda: len(self.board.pulses.keys() - earlier) >= len(told.outputs))  # noqa: B023
            if told.outcome in ("decided", "unknown"):  # A busy machine may miss its moment.
                pulses = self.board.pulses.copy()
                return self._next(events.Decided), {pulses[id_].output for id_ in pulses.keys() - earlier}

    def press(self, button):
        time.sleep(0.02)  # So that the part was showing a wire's time ago.
        return self.board.press(button, timeout=PATIENCE)

    def _frames(self, stopped: threading.Event):
        while not stopped.wait(0.005):
            yield self._shown
            self._frames_sent += 1

    def _next(self, kind):
        while type(event := self._events.get(timeout=PATIENCE)) is not kind:
            pass
        return event
