"""Reads from a journal how its examples were framed."""

import io
from collections import Counter
from contextlib import suppress
from itertools import islice

from PIL import Image

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.store.framing import CENTRED, CROP, Framing, LookKind
from edge_runtime.store.journal import Journal

_CLASSES, _FILES = 6, 4

_LOOKS = """
    SELECT CASE WHEN source = :crop THEN 'object' WHEN source = :centred THEN 'centred' ELSE 'region' END, count(*)
    FROM examples WHERE +label NOT NULL AND (camera OR source = :crop) GROUP BY 1
"""


def own_framing(journal: Journal) -> Framing:
    """The framing of the examples that were taught on this device."""
    with journal.database.reading() as db:
        if looks := dict(db.execute(_LOOKS, {"crop": CROP, "centred": CENTRED})):
            return Framing(looks)
        proportions = set()
        for name in islice(journal.counts(), _CLASSES):
            for example in journal.examples(name, limit=_FILES):
                with suppress(EdgeRuntimeError, OSError):  # `verify` reports a damaged picture.
                    width, height = Image.open(io.BytesIO(journal.pictures.read(example.id).jpeg)).size
                    proportions.add(round(width / height, 2))
    return Framing(proportions=sorted(proportions))


def whole_framing(journal: Journal) -> Framing:
    """The framing of this device's examples and its fleet's together, which is the same on all the devices."""
    looks, proportions = Counter[LookKind](), set[float]()
    members = journal.members.counting().values()
    theirs = (each.framing or Framing({"region": sum(each.counts.values())}) for each in members)
    for each in (own_framing(journal), *theirs):
        looks.update(each.looks)
        proportions.update(each.proportions)
    return Framing(dict(+looks), sorted(proportions))
