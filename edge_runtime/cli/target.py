"""The options that every command takes, and the daemon or learner that they lead to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_runtime.cli.output import complain, report
from edge_runtime.errors import SpotNotOpen

if TYPE_CHECKING:
    from edge_runtime.backbones.choice import Choice
    from edge_runtime.daemon.adapters.socket.channel import Channel
    from edge_runtime.learner.commands import Commands
    from edge_runtime.learner.learner import Learner


@dataclass(frozen=True)
class Target:
    """The spot that a command works on, and how it prints."""

    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The state folder. Default: $EDGE_RUNTIME_STATE, the service's, or your own."),
    ] = None
    spot: Annotated[str | None, typer.Option(metavar="NAME", help="One of the spots that `spots` lists.")] = None
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False

    @property
    def root(self) -> Path:
        """The state folder, which holds all the spots."""
        from edge_runtime.store.folder import locate

        return locate(self.state)

    @property
    def folder(self) -> Path:
        """The spot's own state. Raises NotFound if there is no such spot."""
        if self.spot is None:
            return self.root
        from edge_runtime.store.spots import SpotList

        spots = SpotList(self.root)
        return spots.folder(spots.existing(self.spot))

    def report(self, sentence: str, /, *records: object, **fields: object) -> None:
        """Print a result: the sentence, or with --json the rest."""
        report(self.as_json, sentence, *records, **fields)

    def start_spot(self) -> None:
        """Let a first lesson make its spot, as it makes a state, unless the name may be a slip."""
        from edge_runtime.store.spots import SpotList

        if self.spot is not None and SpotList(self.root).start(self.spot):
            complain(f"'{self.spot}' is a new spot.")

    @contextmanager
    def daemon(self) -> Iterator["Channel | None"]:
        """The way to the daemon, or None if none runs on this state."""
        from edge_runtime.daemon.adapters.socket.channel import Channel

        if channel := Channel.connect(self.root):
            with closing(channel):
                yield channel
        else:
            yield None

    @contextmanager
    def reach(
        self,
        *,
        read_only: bool = False,
        backbone: "Choice | None" = None,
        models: Path | None = None,
        provider: str | None = None,
    ) -> Iterator["Commands"]:
        """The daemon's learner if it has this spot open, and otherwise one of our own."""
        from edge_runtime.backbones.choice import require_same, resolve
        from edge_runtime.daemon.adapters.socket.client import remote, remote_learner
        from edge_runtime.daemon.adapters.socket.queries import Queries

        folder = self.folder
        with self.daemon() as channel:
            if channel:
                try:
                    remote(Queries, channel, self.spot).reach()
                except SpotNotOpen:  # It is damaged, say, and this command may be its repair.
                    pass
                else:
                    learner = remote_learner(channel, self.spot)
                    if backbone:
                        require_same(running := learner.backbone_spec(), resolve(backbone, running).spec, folder)
                    yield learner
                    return
        with self._opened(backbone, models, provider, read_only=read_only) as own:
            yield own

    @contextmanager
    def _opened(
        self,
        backbone: "Choice | None",
        models: Path | None = None,
        provider: str | None = None,
        *,
        read_only: bool = False,
    ) -> Iterator["Learner"]:
        from edge_runtime import process
        from edge_runtime.learner.learner import Learner

        # Many pictures go faster with a core each than with all cores on one at a time.
        with (
            process.without_lapack(),
            Learner.open(
                self.root,
                backbone,
                spot=self.spot,
                models=models,
                threads=1,
                provider=provider or "auto",
                read_only=read_only,
            ) as learner,
        ):
            yield learner
