"""Chooses what a spot that watches for motion classifies, so that it matches what the spot was taught."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from edge_runtime.daemon.config.settings import PartsMode, VisitsMode
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.learner.learner import Learner
from edge_runtime.store.framing import Framing, LookKind

log = logging.getLogger(__name__)

# On a tie the earlier one is chosen.
_LOOKS: tuple[LookKind, ...] = "region", "centred", "object"


def choose_look(
    mode: PartsMode | VisitsMode, framing: Framing, *, is_adopted: bool, proportions: Callable[[], Sequence[float]]
) -> LookKind:
    """The look that `mode` asks for, or for `auto` the one that fits the examples.

    `proportions` gives width over height for the camera's frames and for the region.
    """
    if mode.look != "auto":
        return mode.look
    if framing.looks:
        return max(_LOOKS, key=lambda look: framing.looks.get(look, 0))
    if is_adopted:
        return "region"
    own = proportions() if framing.proportions else ()
    if own and all(any(math.isclose(file, each, rel_tol=0.02) for each in own) for file in framing.proportions):
        # The files are this camera's frames. A person who saves one takes the moment when all of the part shows.
        return "centred" if isinstance(mode, PartsMode) and not mode.look_after else "region"
    return "object"


class LookChoice:
    """One spot's look, which follows each change of its state without the inference thread reading the disk."""

    def __init__(self, mode: PartsMode | VisitsMode, learner: Learner, prefix: str) -> None:
        self._mode, self._learner, self._prefix, self._framing = mode, learner, prefix, Framing()
        self._proportions: Sequence[float] = ()
        self._look: LookKind = "object"
        if mode.look == "auto":
            learner.subscribe(lambda _: self._read())
            self._read()

    def look(self, proportions: Callable[[], Sequence[float]]) -> LookKind:
        """The look for now. `proportions` is as for `choose_look`."""

        def measured() -> Sequence[float]:
            self._proportions = self._proportions or proportions()
            return self._proportions

        is_adopted = bool(self._learner.model.encoder.spec.adopted)
        look = choose_look(self._mode, self._framing, is_adopted=is_adopted, proportions=measured)
        if self._look == "object" != look and self._mode.look == "auto":
            log.warning(
                "%sIts examples are whole frames, so it judges whole frames. Set decide.look to '%s' to keep that, "
                "or to 'object' to teach it on crops.",
                self._prefix,
                look,
            )
        self._look = look
        return look

    def forget_camera(self) -> None:
        """Measure the frames again, since the camera or the region may have changed."""
        self._proportions = ()

    def _read(self) -> None:
        with suppress(EdgeRuntimeError):  # A change that is already on flash must not fail over this.
            self._framing = self._learner.framing()
