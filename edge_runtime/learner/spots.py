"""The commands that list, add and remove spots, and choose the job."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edge_runtime.errors import BadInput, EdgeRuntimeError, NotFound
from edge_runtime.learner.state import State
from edge_runtime.region import WHOLE
from edge_runtime.results.examples import Kind
from edge_runtime.results.spots import DEFAULT_SPOT, Jobs, SpotInfo
from edge_runtime.results.words import nearest
from edge_runtime.store.changes import Change
from edge_runtime.store.journal import Journal
from edge_runtime.store.spots import Listing, Placement, SpotList, spot_name

MODES = "frames", "state", "parts", "visits"


class Spots:
    """The spots of one state folder. Adding or removing one is a step of undo in the default spot. Thread-safe."""

    def __init__(self, root: Path, default: State | None) -> None:
        """`default` is the default spot's state, if this process may write to it."""
        self._list, self.history = SpotList(root), default

    def all(self) -> list[SpotInfo]:
        """Each spot at a glance. The default one is left out if it is unused and there are others."""
        listing = self._list.read()
        default, *others = (self._describe(name, listing) for name in self._list.names(listing))
        return [default, *others] if default.camera or default.examples or default.problem or not others else others

    def cameras(self) -> list[str]:
        """The cameras of the daemon's latest start."""
        return self._list.read().cameras

    def add(self, name: str, camera: str | None = None, mode: str = "state", job: str | None = None) -> SpotInfo:
        """Make a spot, which a running daemon watches at once. One that was removed comes back with its examples."""
        name, listing = spot_name(name), self._list.read()
        if name == DEFAULT_SPOT or name in listing.placements:
            raise BadInput(f"There is a spot '{name}' already. Choose another name.")
        if mode not in MODES:
            raise BadInput(f"The mode is one of {', '.join(MODES)}, not '{mode}'.{nearest(mode, MODES)}")
        if camera is None and len(listing.cameras) > 1:
            raise BadInput(f"Say which camera the spot is on: {', '.join(listing.cameras)}.")
        if camera is not None and listing.cameras and camera not in listing.cameras:
            raise NotFound(f"There is no camera '{camera}'.{nearest(camera, listing.cameras)}")
        placement = Placement(camera, mode, [spot_name(job, "job")] if job else [])
        with self._step("spot addition", name, was_removed=True), self._list.editing() as listing:
            listing.added[name], listing.removed = placement, [each for each in listing.removed if each != name]
        self._changed()
        return self._describe(name, listing)

    def remove(self, name: str) -> SpotInfo:
        """Stop watching a spot. Its examples stay on the disk for an undo."""
        name, listing = self._list.existing(name), self._list.read()
        if name == DEFAULT_SPOT or name in listing.configured:
            raise BadInput(
                f"The spot '{name}' comes from the configuration. Take it out there, and restart the daemon."
            )
        described = self._describe(name, listing)
        with self._step("spot removal", name, was_removed=False):
            self._list.set_removed({name: True})
        self._changed()
        return described

    def job(self) -> Jobs:
        """The job that is chosen, and those that can be."""
        return self._list.read().jobs

    def set_job(self, name: str | None) -> Jobs:
        """Run this job's spots and no other job's, from the next part on. With None, only those that have no job."""
        with self._list.editing() as listing:
            jobs = listing.jobs.jobs
            if name is not None and (name := spot_name(name, "job")) not in jobs:
                raise NotFound(f"There is no job '{name}'.{nearest(name, jobs) or ' No spot names one.'}")
            listing.job = name
        self._changed()
        return listing.jobs

    def _changed(self) -> None:
        """For a daemon, which must follow."""

    def _history(self) -> State | None:
        return self.history

    @contextmanager
    def _step(self, kind: Kind, name: str, *, was_removed: bool) -> Iterator[None]:
        if not (state := self._history()):
            yield
            return
        with state.changing() as journal:
            journal.steps.begin(kind, Change(f"of '{name}'", spots={name: was_removed}))
            yield

    def _describe(self, name: str, listing: Listing) -> SpotInfo:
        placement, region, examples, problem = listing.placements.get(name), WHOLE, 0, None
        try:
            with closing(Journal(self._list.folder(name), writable=False)) as journal:
                region, examples = journal.settings.region(), sum(journal.counts().values())
        except EdgeRuntimeError as error:
            problem = str(error)
        jobs = placement.jobs if placement else []
        only_camera = listing.cameras[0] if len(listing.cameras) == 1 and name not in listing.configured else None
        return SpotInfo(
            name=name,
            camera=(placement.camera or only_camera) if placement else None,
            mode=placement.mode if placement else None,
            jobs=jobs,
            active=not jobs or listing.job in jobs,
            configured=name == DEFAULT_SPOT or name in listing.configured,
            region=region,
            examples=examples,
            problem=problem,
        )
