"""The Python interface: one spot's state, open in this process."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edge_runtime.backbones import catalogue, runtime
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.backbones.choice import Choice
from edge_runtime.backbones.embedding import Embedding
from edge_runtime.backbones.encoder import Hardware
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.head import Head
from edge_runtime.head.close.examples import Point
from edge_runtime.inputs.heat_maps import with_heat
from edge_runtime.inputs.originals import FULL_SIZE
from edge_runtime.inputs.pictures import Picture, decode, encode_jpeg
from edge_runtime.learner import spot_backup
from edge_runtime.learner.bulk import source_of
from edge_runtime.learner.commands import Commands
from edge_runtime.learner.framing import whole_framing
from edge_runtime.learner.neighbours import Neighbours
from edge_runtime.learner.refocus import add_missing_patches
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.spots import Spots
from edge_runtime.learner.state import Commit, State
from edge_runtime.region import WHOLE
from edge_runtime.results.answers import Neighbour, Prediction
from edge_runtime.results.examples import Kind, Taught
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.results.status import Status
from edge_runtime.store import notes
from edge_runtime.store.classes import Reference
from edge_runtime.store.folder import locate
from edge_runtime.store.framing import Framing
from edge_runtime.store.records import class_name
from edge_runtime.store.spots import SpotList, spot_name


class Learner(Commands):
    """An image classifier that learns from each label at once, and keeps what it has learned in a state folder.

    A call that changes the state returns only once the change is on flash. Thread-safe: changes take turns, and
    predictions never wait for them.

    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> red, blue = Image.new("RGB", (64, 64), "red"), Image.new("RGB", (64, 64), "blue")
    >>> with TemporaryDirectory() as state, Learner.open(state) as learner:
    ...     _ = learner.teach(red, "stop"), learner.teach(blue, "go")
    ...     print(learner.predict(red).label)
    ...     print(learner.undo().description)
    stop
    a teach of 1 example as 'go'
    """

    def __init__(self, state: State, root: Path, spot: str) -> None:
        super().__init__(state, spot)
        self.root, self._neighbours = root, Neighbours(state)
        self.spots = Spots(root, state if spot == DEFAULT_SPOT else None)
        """All the spots of the state folder, and the job."""
        self._eraser.finish(patience=0)  # After a forget that was cut short.
        add_missing_patches(state)

    @classmethod
    def open(
        cls,
        state: str | os.PathLike[str] | None = None,
        backbone: Choice | None = None,
        *,
        spot: str | None = None,
        models: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        provider: str = "auto",
        read_only: bool = False,
    ) -> "Learner":
        """Open or create a state, or one of its spots.

        `backbone` matters on first use only. `threads` share one run of it. There is one writer at a
        time, and any number with `read_only`, which predict with what was taught when they began to.
        """
        runtime.providers(provider)
        hardware = Hardware(str(catalogue.models_folder(models).absolute()), threads, provider)
        spots, name = SpotList(locate(state)), spot_name(spot) if spot is not None else DEFAULT_SPOT
        folder = spots.folder(spots.existing(name)) if read_only else spots.created(name)
        return cls(State(folder, backbone, hardware, read_only), spots.root, name)

    def close(self) -> None:
        """Stop any refit, write the checkpoint, and let another process write."""
        state = self._state
        self.refitter.stop()
        try:
            self._eraser.close()
            if state.is_loaded and not state.read_only:
                with suppress(EdgeRuntimeError):  # Closed already, or damaged, which the next use reports.
                    state.save(even_if_early=True)
                    model, readiness = self.model, self._diagnostics.readiness(patient=True)
                    status = replace(self.status(), readiness=readiness, refitting=False)
                    state.last_words.callback(self._leave_note, model, status)
        finally:
            state.close()

    def __enter__(self) -> "Learner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def backbone(self) -> Backbone:
        """The network that gives the features."""
        return self._state.encoder.backbone

    def subscribe(self, committed: Callable[[Commit], None]) -> None:
        """Have `committed` called after each change, whoever made it. It must not wait for anything."""
        self._state.subscribers.append(committed)

    def warm_up(self) -> None:
        """Load now what the first prediction and the first label would otherwise wait for."""
        Head(1).learn([[1.0]], ["warm"])
        self.predict(self.backbone.blank().image)
        self.strictness()  # It builds the close look of the largest classes.

    def predict(self, picture: Picture) -> Prediction:
        """Classify one picture. `label` is None when it is unknown."""
        model = self.model
        return model.predict_all([model.encoder.look(picture)])[0]

    def teach(self, picture: Picture, label: str) -> Taught:
        """Learn one picture. One that is already there keeps its id, and moves if the label differs."""
        embedding, label = self._embed((picture, label, source_of(picture)))
        return self.teach_embeddings([embedding], label, "teach")[0][0]

    def embed(self, picture: Picture, source: str = "") -> Embedding:
        """Run the backbone on a whole picture, for `teach_embeddings` or `nearest`."""
        return self._state.encoder.embed_file(picture, source)

    def teach_embeddings(
        self,
        embeddings: Sequence[Embedding],
        label: str | Reference,
        kind: Kind = "press",
        step: int | None = None,
        receipt: str | None = None,
        acknowledge: Callable[[Taught], None] | None = None,
        mark: Point | None = None,
    ) -> tuple[list[Taught], int | None]:
        """Label pictures whose features are known: all of them, or none. A `Reference` follows renames and merges.

        `step` is as in `teach_batch`, and `receipt` joins the commit. `acknowledge` gets the first as soon as it is
        on flash, and must not wait for anything. `mark` is the place on the first that the label is about.
        """
        taught: list[Taught] = []
        for embedding in embeddings:
            embedding.original.picture()  # If it has yet to be encoded, that holds up nobody else.
        with self._state.changing(receipt, acknowledge and (lambda: acknowledge(taught[0]))):
            name = class_name(self.model.follow(label) if isinstance(label, Reference) else label)
            taught, step = self._store([(embedding, name) for embedding in embeddings], kind, step)
            if mark is not None:
                self._mark(taught[0].id, mark, is_step=taught[0].previous is not None)
        return taught, step

    def example_of(self, embedding: Embedding) -> Taught | None:
        """The example that a picture is already, or None."""
        with self._state.locked() as journal:
            found = journal.find(embedding)
        return Taught(*found, previous=found[1]) if found else None

    def draw_heat(self, embedding: Embedding) -> bytes:
        """An embedding's preview under today's heat map and boxes, as a JPEG."""
        model, region = self.model, embedding.region and self.model.region
        image = decode(embedding.original.preview, FULL_SIZE)
        if look := model.look_of(embedding):
            (judged,) = model.judge_all([look], region)
            image = with_heat(image, judged.heat, judged.prediction.where, region or WHOLE)
        return encode_jpeg(image, quality=80)

    def nearest(self, embedding: Embedding, count: int) -> list[Neighbour]:
        """The stored examples that are most like a picture."""
        return self._neighbours.nearest(embedding, count)

    def framing(self) -> Framing:
        """Whether the examples, the fleet's included, are whole frames, crops or files."""
        with self._state.locked() as journal:
            return whole_framing(journal)

    def camera_view(self) -> str | None:
        """The view that this spot has had of a Raspberry Pi's ribbon camera, if any."""
        with self._state.locked() as journal:
            return journal.settings.get("view", str)

    def set_camera_view(self, view: str) -> None:
        """Note the ribbon camera's view. This is no step, so no undo takes it back."""
        if view != self.camera_view():
            with self._state.changing() as journal:
                journal.settings.set("view", view)

    def backup(self, file: str | os.PathLike[str]) -> int:
        """Write this spot to one file, or all spots if this is the default one. Returns the number of examples."""
        return spot_backup.back_up(self.root, Path(file), self._only_spot)

    def restore(self, file: str | os.PathLike[str]) -> tuple[int, str | None]:
        """Replace this spot by a backup, or all that the file has if this is the default one.

        Returns the examples now, and where the first spot's state before is kept.
        """

        def install(spot: str) -> tuple[int, str | None]:
            if spot == self.spot:
                return self.install_unpacked()
            with Learner.open(self.root, spot=spot, models=self._state.encoder.hardware.models) as other:
                return other.install_unpacked()

        restored = spot_backup.restore(self.root, Path(file), self._only_spot, install).values()
        return sum(examples for examples, _ in restored), next((kept for _, kept in restored if kept), None)

    @property
    def _only_spot(self) -> str | None:
        return None if self.spot == DEFAULT_SPOT else self.spot

    def _leave_note(self, model: Snapshot, status: Status) -> None:
        if self.model is model:  # Or another thread has slipped in a change.
            notes.write(self.folder, repr(model.edition), status)
