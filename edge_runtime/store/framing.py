"""How the examples' pictures were framed, so that a camera's next ones can be framed alike."""

from typing import Annotated, Literal

import msgspec

from edge_runtime.limits import MAX_EXAMPLES

LookKind = Literal["region", "centred", "object"]
"""The whole region; the whole region with a part in its middle; or a crop of one object."""

CROP, CENTRED = "camera, cropped", "camera, centred"
"""The sources of the examples that were taken with the last two looks."""


class Framing(msgspec.Struct, frozen=True):
    """What some examples show."""

    looks: dict[LookKind, Annotated[int, msgspec.Meta(ge=0, le=MAX_EXAMPLES)]] = {}
    """How many a camera took with each look."""
    proportions: Annotated[list[float], msgspec.Meta(max_length=64)] = []
    """If no camera took any: width over height, for a few of the files."""
