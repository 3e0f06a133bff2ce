"""A scripted operator, who presses the right button for each part and then restarts the daemon."""

import statistics
from collections.abc import Callable

from edge_runtime.demo.line import Line
from edge_runtime.errors import EdgeRuntimeError

ROUNDS, PARTS = 5, 6


def play(line: Line, report: Callable[..., None]) -> None:
    """Run the scripted demo. `report` takes a sentence, and the same facts as keywords."""
    report("Washers are ok, cracked or rusty. A scripted operator presses the right button for each.", step="start")
    if line.link:
        report(f"Watch on the page: {line.link}", step="page", url=line.link)
    waits = []
    for _ in range(ROUNDS):
        for _ in range(PARTS):
            _next_part(line)
            if (wait := line.press(line.truth)) is None:
                raise EdgeRuntimeError(f"A press was refused: {line.refusal}")
            waits.append(wait)
        right = sum(line.record[-PARTS:])
        marks = " ".join("✓" if each else "✗" for each in line.record[-PARTS:])
        sentence = f"Parts {len(waits) - PARTS + 1:2} to {len(waits):2}   {marks}   {right} of {PARTS} right at first"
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


def _next_part(line: Line) -> None:
    line.position += 1
    line.inspect_new()
