"""The demo in a terminal: the belt, what the product thinks, and keys for buttons."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image
from rich.color import Color
from rich.console import Group, RenderableType
from rich.live import Live
from rich.style import Style
from rich.table import Table
from rich.text import Text

from edge_runtime.daemon.config.settings import CONFIRM, UNDO
from edge_runtime.demo import belt
from edge_runtime.demo.line import GOOD_FIRST, Line

_KEYS = {"1": "ok", "2": "cracked", "3": "rusty", "c": CONFIRM, "u": UNDO}
_HELP = "1 ok   2 cracked   3 rusty   c confirm   u undo   space next   r restart   q quit"

_SLIDE, _DWELL, _AFTER_PRESS = 0.4, 4.0, 0.8
_RECENT = 30


def play(line: Line) -> None:
    """Run the demo on the whole terminal, taking keys as presses, until the user quits."""
    message = f"It knows nothing yet. The first {GOOD_FIRST} washers are good: press 1 for each, and watch the next."
    with _single_keys(), Live(auto_refresh=False, screen=True) as live:

        def draw() -> None:
            live.update(_screen(line, message, live.console.width, live.console.height), refresh=True)

        while True:
            line.decision, start, origin = None, time.monotonic(), line.position
            while (share := (time.monotonic() - start) / _SLIDE) < 1:
                line.position = origin + share
                draw()
            line.position = origin + 1
            line.inspect_new()
            if "q" in _typed(0):  # Other keys were meant for the part before.
                return
            if line.number == GOOD_FIRST + 1:
                message = "Here comes the first flaw. From now on, press the key for the part that you see."
            leave_at = time.monotonic() + _DWELL
            while time.monotonic() < leave_at:
                draw()
                key = _typed(0.1)[:1]
                if key == "q":
                    return
                if key == " ":
                    break
                if key == "r":
                    line.restart()
                    line.inspect()
                    message = f"Restarted. It remembers {len(line.learner.examples())} examples."
                    leave_at = time.monotonic() + _DWELL
                elif key in _KEYS:
                    message = _press(line, _KEYS[key])
                    leave_at = time.monotonic() + (_DWELL if key == "u" else _AFTER_PRESS)


def _press(line: Line, meaning: str) -> str:
    if (wait := line.press(meaning)) is None:
        time.sleep(0.05)  # The reason comes as an event, just behind the answer.
        return f"Refused: {line.refusal}"
    return f"{'Undone' if meaning == UNDO else 'Learned'}, and safe on the disk, in {1000 * wait:.0f} ms."


def _screen(line: Line, message: str, width: int, height: int) -> RenderableType:
    decision, counts = line.decision, line.learner.status().classes
    if decision is None:
        verdict = Text("…")
    elif decision.label is None:
        verdict = Text("It says: unknown", "bold yellow")
    else:
        colour = "green" if decision.label == line.truth else "red"
        verdict = Text(f"It says: {decision.label} ({decision.confidence:.0%})", f"bold {colour}")
    scores = decision.scores if decision else {}
    top = max(map(abs, scores.values()), default=0) or 1
    bars = Table("class", "examples", "score", box=None, pad_edge=False)
    for kind in belt.KINDS:
        bars.add_row(kind, str(counts.get(kind, 0)), "█" * round(10 * max(scores.get(kind, 0), 0) / top))
    recent = line.record[-_RECENT:]
    marks = Text.assemble(*(("✓", "green") if right else ("✗", "red") for right in recent))
    tally = Text(f"{sum(recent[-10:])} of the last {len(recent[-10:])} were right")
    columns = Table.grid(padding=(0, 2))
    rows = max(6, min(height - 6, (width - _RECENT - 4) * 3 // 8, 30))
    place = Text("The marked place stands out." if decision and decision.where else "")
    facts = Group(Text(f"Part {line.number}"), verdict, place, bars, Text(), marks, tally)
    columns.add_row(_blocks(line.picture(), rows), facts)
    return Group(columns, Text(), Text(message), Text(_HELP, "dim"), Text(line.link and f"Page: {line.link}"))


def _blocks(image: Image.Image, rows: int) -> Text:
    """Two pixels to a character."""
    pixels = np.asarray(image.resize((rows * 8 // 3, rows * 2), Image.Resampling.BOX)).tolist()
    lines = (
        Text.assemble(
            *(("▀", Style.from_color(Color.from_rgb(*a), Color.from_rgb(*b))) for a, b in zip(*pair, strict=True))
        )
        for pair in zip(pixels[::2], pixels[1::2], strict=True)
    )
    return Text("\n").join(lines)


def _typed(timeout: float) -> str:
    if not select.select([sys.stdin], [], [], timeout)[0]:
        return ""
    return os.read(sys.stdin.fileno(), 64).decode(errors="ignore").lower() or "q"


@contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
