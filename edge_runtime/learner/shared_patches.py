"""The close look's part of a fleet contribution: a sample of each class's patches, and the sums of the rest."""

import math
from collections.abc import Mapping

from edge_runtime.errors import BadInput
from edge_runtime.head.close.model import PatchSums
from edge_runtime.learner.library import PatchLibrary, Roster
from edge_runtime.limits import CLOSE_SAMPLE
from edge_runtime.store import patches
from edge_runtime.store.contribution import Piece
from edge_runtime.store.selection import quotas

# With `fast`, an example's patches take 50 KB, and a class's sums about 700 KB.
MOST_CLASSES, _MOST_SAMPLED = 32, 256

# With a detail, the sampled patches cover so many pixels in all. That is about 50 MB.
_MOST_PIXELS = 50_000_000


def largest(counts: Mapping[str, int]) -> dict[str, int]:
    """The classes whose close look is shared."""
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_CLASSES])


def pieces_of(library: PatchLibrary, rosters: Mapping[str, Roster], lots: Mapping[int, bytes]) -> list[Piece]:
    """The pieces for these rosters of a device's own examples."""
    most = min(_MOST_SAMPLED, _MOST_PIXELS // math.prod(library.space.detail or (1,)))
    shares, pieces = quotas({name: len(each.ids) for name, each in rosters.items()}, most), []
    for name, roster in rosters.items():
        singles = library.examples(roster.ids, min(shares.get(name, 0), CLOSE_SAMPLE)) | library.marked(roster)
        pieces += [Piece(name, lots[id_], bool(each.mark), patches.encode(each)) for id_, each in singles.items()]
        if rest := library.summed([id_ for id_ in roster.ids if id_ not in singles])[0]:
            pieces.append(Piece(name, b"", False, patches.encode(rest)))
    return pieces


def require_possible(pieces: list[Piece], shape: tuple[int, ...] | None, sender: str) -> None:
    """Raise BadInput unless pictures could have given these pieces, with patches of this shape if one is given."""
    for piece in pieces:
        try:
            found = patches.decode(piece.data)
        except ValueError as error:
            raise BadInput(f"The patches from '{sender}' cannot be read: {error}. Export it again.") from error
        is_sums = isinstance(found, PatchSums)
        given = found.totals.shape if isinstance(found, PatchSums) else found.grid.shape
        if (
            is_sums == bool(piece.lot)
            or shape not in (None, given)
            or (isinstance(found, PatchSums) and not found.is_possible)
        ):
            raise BadInput(f"The patches from '{sender}' cannot come from pictures. Export it again.")
