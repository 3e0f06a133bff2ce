"""How long a source may be silent before its last frame is too old to stand for the scene."""

from collections import deque

from edge_runtime.inputs.cameras.source import LONGEST_SILENCE, TIMEOUT

# One frame may go missing, and the next be late.
_INTERVALS = 2.5

# The first gap may be short by chance, and one long gap may be a stall. Three tell a rate.
_LEAST_GAPS, _MOST_GAPS = 3, 8


class Patience:
    """The seconds to wait for a source's next frame, fitted to the gaps between its latest frames.

    >>> patience = Patience()
    >>> for at in (0, 4, 8, 12):
    ...     patience.note(at)
    >>> patience.seconds
    10.0
    """

    def __init__(self, fixed: float | None = None) -> None:
        self._fixed, self._gaps = fixed, deque[float](maxlen=_MOST_GAPS)
        self._last: float | None = None
        self.seconds = fixed or LONGEST_SILENCE

    def note(self, at: float) -> None:
        """Take in the time of a frame."""
        if self._last is not None:
            self._gaps.append(at - self._last)
        self._last = at
        if not self._fixed and len(self._gaps) >= _LEAST_GAPS:
            second_longest = sorted(self._gaps)[-2]
            self.seconds = min(max(_INTERVALS * second_longest, TIMEOUT), LONGEST_SILENCE)

    def interrupt(self) -> None:
        """Note a failure of the source. The time until its next frame says nothing about its rate."""
        self._last = None
