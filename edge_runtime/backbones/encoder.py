"""The one way from a picture to its features, for files, frames and stored pictures alike."""

import itertools
import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edge_runtime.backbones import catalogue, runtime
from edge_runtime.backbones.backbone import Backbone, View
from edge_runtime.backbones.embedding import Embedding, Features
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BadInput
from edge_runtime.inputs.originals import FILE_SIDE, Original, StoredPicture, file_jpeg
from edge_runtime.inputs.pictures import Picture, decode, read_file, small_jpeg
from edge_runtime.region import WHOLE, Region


@dataclass(frozen=True, slots=True)
class Hardware:
    """Where and how backbones run."""

    models: str
    """The folder of the built-in backbones."""
    threads: int | None
    provider: str


# All the states of a process share one session for each backbone.
_sessions: weakref.WeakValueDictionary[tuple[str, Hardware], Backbone] = weakref.WeakValueDictionary()
_loading = threading.Lock()

_serials = itertools.count(1)


class Encoder:
    """One backbone, loaded at its first use. Thread-safe."""

    def __init__(
        self, spec: BackboneSpec, hardware: Hardware, own_graph: Callable[[], bytes], first: BackboneSpec | None = None
    ) -> None:
        """`first` is the backbone that the examples were taught with, if a refit has moved them since."""
        self.spec, self.hardware, self.first, self._own_graph = spec, hardware, first or spec, own_graph
        self._backbone: Backbone | None = None
        self.serial = next(_serials)

    @property
    def is_loaded(self) -> bool:
        """Whether the network has been needed yet."""
        return self._backbone is not None

    @property
    def backbone(self) -> Backbone:
        """The network, which is downloaded and loaded if need be."""
        if self._backbone is None:
            key = self.spec.fingerprint, self.hardware
            if (backbone := _sessions.get(key)) is None:
                graph = self._graph()  # A download holds up no other backbone.
                with _loading:
                    backbone = _sessions[key] = _sessions.get(key) or self._load(graph)
            self._backbone = backbone
        return self._backbone

    @property
    def size(self) -> tuple[int, int]:
        """The width and height that a picture or a region needs, for all the detail that the network can use."""
        return self.spec.preprocessing.size

    @property
    def provider(self) -> str:
        """The execution provider that runs the network, or would."""
        return self.backbone.provider if self.is_loaded else runtime.providers(self.hardware.provider)[0]

    def features(self, picture: Picture, region: Region = WHOLE) -> Features:
        """The features of a picture that is only to be classified."""
        return self.backbone.features(self.backbone.view(picture, region))

    def stored_features(self, picture: StoredPicture, region: Region | None) -> Features | None:
        """The features of a stored frame's region, or of a whole file. None if they would be worse than live ones."""
        if not picture.supports(region, self.spec.preprocessing.size):
            return None
        try:
            return self.features(picture.jpeg, region or WHOLE)
        except BadInput:  # Lost in a repair, or damaged in a format that had no checksum for it.
            return None

    def embed_frame(self, frame: Picture, region: Region, original: Original) -> Embedding:
        """A camera's frame, ready for a label. `frame` may be reduced as far as the region allows."""
        view = self.backbone.view(frame, region)
        return Embedding(view.digest, self.backbone.features(view), original, self.spec.fingerprint, "camera", region)

    def embed_file(
        self, picture: Picture, source: str = "", recall: Callable[[bytes], Features | None] | None = None
    ) -> Embedding:
        """A whole picture, ready for a label.

        Without `recall` it gets a preview, for people to decide on. With it, it is about to be stored: `recall` gives
        the features for its digest if it is an example already, and otherwise its stored copy is made now.
        """
        if isinstance(picture, str | os.PathLike | bytearray | memoryview):
            picture = read_file(picture) if isinstance(picture, str | os.PathLike) else bytes(picture)
        view = self.backbone.view(picture)
        digest, side = self._digest(picture, view), max(FILE_SIDE, *self.spec.preprocessing.size)
        original = Original(b"" if recall else small_jpeg(view.image), partial(file_jpeg, picture, view.image, side))
        features = recall(digest) if recall else None
        if features is None:
            features = self.backbone.features(view)
            if recall:
                original.picture()
        return Embedding(digest, features, original, self.spec.fingerprint, source)

    def _digest(self, picture: Picture, view: View) -> bytes:
        """A picture stays the same example after a move to a backbone that sees other pixels of it."""
        first, now = self.first.preprocessing, self.spec.preprocessing
        if (first.size, first.enlarging) == (now.size, now.enlarging):
            return view.digest
        return replace(view, pixels=first.resize(decode(picture, first.size))).digest

    def _graph(self) -> Path | bytes:
        if not self.spec.built_in:
            return self._own_graph()
        return catalogue.graph_for(self.spec.name, Path(self.hardware.models), self.hardware.provider)

    def _load(self, graph: Path | bytes) -> Backbone:
        engines = Path(self.hardware.models) / "engines" / self.spec.fingerprint
        return Backbone(graph, self.spec.preprocessing, self.hardware.threads, self.hardware.provider, engines)
