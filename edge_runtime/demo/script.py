"""A scripted operator, who shows good parts alone, then presses the right button for each, and restarts the daemon."""

import statistics
from collections.abc import Callable

import numpy as np
from PIL import Image

from edge_runtime.demo import belt
from edge_runtime.demo.line import GOOD_FIRST, Line
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.results.answers import Box

ROUNDS, PARTS = 3, 6

_COLUMNS, _ROWS = 56, 21


def play(line: Line, report: Callable[..., None]) -> None:
    """Run the scripted demo. `report` takes a sentence, and the same facts as keywords."""
    report("Washers are ok, cracked or rusty. A scripted operator presses the right button for each.", step="start")
    if line.link:
        report(f"Watch on the page: {line.link}", step="page", url=line.link)
    waits = []
    for _ in range(GOOD_FIRST):
        _next_part(line)
        waits.append(_press(line))
    _show_flaw(line, report)
    for _ in range(ROUNDS):
        first = line.number + 1
        for _ in range(PARTS):
            _next_part(line)
            waits.append(_press(line))
        right = sum(line.record[-PARTS:])
        marks = " ".join("✓" if each else "✗" for each in line.record[-PARTS:])
        sentence = f"Parts {first} to {line.number}   {marks}   {right} of {PARTS} right at first"
        report(sentence, step="round", presses=len(waits), right=right, parts=PARTS)
    wait = statistics.median(waits)
    report(
        f"A press took {1000 * wait:.1f} ms from the serial line to the flash and back.", step="timing", seconds=wait
    )

    line.restart()
    for _ in range(2 * PARTS):
        _next_part(line)
    right, checked = sum(line.record[-2 * PARTS :]), line.learner.verify()
    report(
        f"After a restart it remembers {checked.examples} examples, and gets {right} of {2 * PARTS} new parts right.\n"
        f"Step by step equals retraining on everything, to {checked.relative_error:.0e}.",
        step="restart",
        examples=checked.examples,
        right=right,
        parts=2 * PARTS,
        relative_error=checked.relative_error,
    )
    if not checked.ok or checked.examples < len(waits):
        raise EdgeRuntimeError("The restart did not bring back what was taught.")


def _show_flaw(line: Line, report: Callable[..., None]) -> None:
    """The first flawed washer, while only good ones have been taught."""
    line.position += 1
    decision = line.inspect()
    sentence = f"It has seen {GOOD_FIRST} good washers and no flaw. The next is {line.truth}, and it says "
    sentence += decision.label or "unknown"
    if decision.where:
        sentence += f". The boxed place stands out:\n{_sketch(belt.picture(line.position), decision.where[0])}"
    else:
        sentence += ". No place stands out."
    report(sentence, step="flaw", examples=GOOD_FIRST, truth=line.truth, label=decision.label, where=decision.where)


def _sketch(image: Image.Image, box: Box) -> str:
    """A picture in characters, with a line around the box."""
    levels = np.asarray(image.convert("L").resize((_COLUMNS, _ROWS), Image.Resampling.BOX))
    cells = np.array(list(" .:o#"))[np.digitize(levels / levels.max(), [0.4, 0.6, 0.72, 0.82])]
    cells = np.pad(cells, 1, constant_values=" ")
    left, right = round(box[0] * _COLUMNS), round((box[0] + box[2]) * _COLUMNS) + 1
    top, bottom = round(box[1] * _ROWS), round((box[1] + box[3]) * _ROWS) + 1
    cells[[top, bottom], left:right] = "─"
    cells[top:bottom, [left, right]] = "│"
    cells[[top, top, bottom, bottom], [left, right, left, right]] = list("┌┐└┘")
    return "\n".join("".join(row).rstrip() for row in cells)


def _press(line: Line) -> float:
    if (wait := line.press(line.truth)) is None:
        raise EdgeRuntimeError(f"A press was refused: {line.refusal}")
    return wait


def _next_part(line: Line) -> None:
    line.position += 1
    line.inspect_new()
