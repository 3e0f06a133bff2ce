"""The list of a state's spots, with the job that is chosen. Each spot is a state folder of its own under `spots/`."""

import fcntl
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import unquote

import msgspec

from edge_runtime.errors import BadInput, NotFound, StateDamaged, StorageError
from edge_runtime.files import make_folder, make_shared_folder, opened_folder, save_file
from edge_runtime.inputs.folders import folder_name
from edge_runtime.limits import MAX_SPOTS
from edge_runtime.results.spots import DEFAULT_SPOT, Jobs
from edge_runtime.results.words import nearest
from edge_runtime.store.folder import JOURNAL, SPOT_LIST, SPOTS

MAX_NAME = 40

_TOO_MANY = f"A state has {MAX_SPOTS} spots at most. Remove one, or use a second state and daemon."


class Placement(msgspec.Struct, frozen=True):
    """Where and when a spot watches."""

    camera: str | None = None
    """None is the daemon's camera, if it has just one."""
    mode: str = "state"
    jobs: list[str] = []


class Listing(msgspec.Struct):
    """The contents of `spots.json`."""

    cameras: list[str] = []
    configured: dict[str, Placement] = {}
    """As of the daemon's latest start, like the cameras."""
    added: dict[str, Placement] = {}
    """By a command, or on the page."""
    removed: list[str] = []
    job: str | None = None

    @property
    def placements(self) -> dict[str, Placement]:
        """The placement of each spot that has one. The configuration wins."""
        added = {name: each for name, each in self.added.items() if name not in self.removed}
        return self.configured | {name: each for name, each in added.items() if name not in self.configured}

    @property
    def jobs(self) -> Jobs:
        """The chosen job and the possible ones."""
        return Jobs(self.job, sorted({job for each in self.placements.values() for job in each.jobs}))


class SpotList:
    """Reads and edits the list of a state's spots. Safe across threads and processes.

    The list lies outside any journal, so that no damaged spot hides the others.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self) -> Listing:
        """The list as it is on the disk now."""
        try:
            return msgspec.json.decode((self.root / SPOT_LIST).read_bytes(), type=Listing)
        except FileNotFoundError:
            return Listing()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise StateDamaged(
                f"{self.root / SPOT_LIST} is damaged: {error}. Restore a backup, or delete the file. Every spot then "
                "keeps its examples, and `edge-runtime spots add` puts one back on its camera."
            ) from error

    @contextmanager
    def editing(self) -> Iterator[Listing]:
        """The list, to change in place. It is on flash when the block ends."""
        try:
            make_folder(self.root, 0o750)
            make_shared_folder(self.root / SPOTS)
        except OSError as error:
            raise StorageError(f"{self.root / SPOTS} cannot be created: {error.strerror}.") from error
        with opened_folder(self.root / SPOTS) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            listing = self.read()
            before, count = msgspec.json.encode(listing), len(self.names(listing))
            yield listing
            if len(self.names(listing)) > max(count, MAX_SPOTS + 1):
                raise BadInput(_TOO_MANY)
            if (after := msgspec.json.encode(listing)) != before:
                save_file(self.root / SPOT_LIST, msgspec.json.format(after))

    def names(self, listing: Listing | None = None) -> list[str]:
        """The default spot, those with a placement, and those that only have a folder."""
        listing = listing or self.read()
        found = sorted(unquote(path.name) for path in (self.root / SPOTS).glob("*") if path.is_dir())
        unplaced = [name for name in found if name not in listing.removed]
        return list(dict.fromkeys([DEFAULT_SPOT, *listing.placements, *unplaced]))

    def folder(self, name: str | None) -> Path:
        """Where a spot's state is, or would be."""
        if name is None or (name := spot_name(name)) == DEFAULT_SPOT:
            return self.root
        return self.root / SPOTS / folder_name(name)

    def existing(self, name: str | None) -> str:
        """The name of a spot that exists. Otherwise the error names the nearest."""
        if name is None or (name := spot_name(name)) == DEFAULT_SPOT:
            return DEFAULT_SPOT
        try:
            listing = self.read()
        except StateDamaged:
            if self.folder(name).is_dir():
                return name
            raise
        if name in (names := self.names(listing)):
            return name
        if name in listing.removed:
            raise NotFound(f"The spot '{name}' was removed. `edge-runtime undo` or `spots add` brings it back.")
        raise NotFound(f"There is no spot '{name}'.{nearest(name, names)} `edge-runtime spots add` makes a new one.")

    def start(self, name: str) -> bool:
        """Make a spot for a first lesson, and say whether it is new.

        Once any spot is on a camera, or if the name is nearly another's, it is taken for a slip and refused.
        """
        name, names = spot_name(name), self.names(listing := self.read())
        if name in names or name in listing.removed or listing.placements or get_close_matches(name, names, 1, 0.75):
            self.existing(name)
            return False
        self.created(name)
        return True

    def created(self, name: str) -> Path:
        """The folder of a spot, which is made if it is new. A removed one is refused."""
        folder = self.folder(name)
        if folder != self.root and not (folder / JOURNAL).exists():
            with self.editing() as listing:
                if (
                    name not in listing.removed
                    and name not in (names := self.names(listing))
                    and len(names) > MAX_SPOTS
                ):
                    raise BadInput(_TOO_MANY)
                make_shared_folder(folder)
        with suppress(StateDamaged):  # A damaged list must not keep a spot from working.
            if folder != self.root and name in (listing := self.read()).removed and name not in listing.configured:
                self.existing(name)
        return folder

    def set_removed(self, removed: dict[str, bool]) -> dict[str, bool]:
        """Remove spots or bring them back. Returns how they were before."""
        with self.editing() as listing:
            before = {name: name in listing.removed for name in removed}
            kept = [name for name in listing.removed if name not in removed]
            listing.removed = kept + [name for name, is_removed in removed.items() if is_removed]
        return before


def spot_name(text: str, what: str = "spot") -> str:
    """`text` as the name of a spot, a camera or a job."""
    name = unicodedata.normalize("NFC", str(text)).strip()
    if not (1 <= len(name) <= MAX_NAME and name.isprintable()):
        raise BadInput(f"The name of a {what} is 1 to {MAX_NAME} printable characters, and not {name[:99]!a}.")
    return name
