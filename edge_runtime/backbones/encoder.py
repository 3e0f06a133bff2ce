"""The one way from a picture to its features, for files, frames and stored pictures alike."""

import itertools
import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_runtime.backbones import catalogue, runtime
from edge_runtime.backbones.backbone import Backbone, View
from edge_runtime.backbones.embedding import Detail, Embedding, Look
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

Pixels = tuple[NDArray[np.uint8], NDArray[np.uint8] | None]
"""A picture at the network's size, and at the spot's detail if it has one."""


class Encoder:
    """One backbone, loaded at its first use. Thread-safe."""

    def __init__(
        self,
        spec: BackboneSpec,
        hardware: Hardware,
        own_graph: Callable[[], bytes],
        first: BackboneSpec | None = None,
        detail: Detail | None = None,
    ) -> None:
        """`first` is the backbone that the examples were taught with, if a refit has moved them since."""
        self.spec, self.hardware, self.first, self._own_graph = spec, hardware, first or spec, own_graph
        self._backbone: Backbone | None = None
        self.detail, self.serial = detail, next(_serials)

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
        (width, height), (own_width, own_height) = self.detail or (0, 0), self.spec.preprocessing.size
        return max(width, own_width), max(height, own_height)

    @property
    def grid_shape(self) -> tuple[int, int, int] | None:
        """The rows, columns and channels of a picture's patches, or None if it gives none."""
        maker = None if self.spec.adopted else self.backbone.patch_maker
        return (*maker.shape_at(self.size), maker.channels + 1) if maker else None

    @property
    def provider(self) -> str:
        """The execution provider that runs the network, or would."""
        return self.backbone.provider if self.is_loaded else runtime.providers(self.hardware.provider)[0]

    def pixels(self, picture: Picture, region: Region = WHOLE) -> Pixels:
        """What the network is given of a picture, for `look_at`."""
        picture = _in_memory(picture)
        return self.backbone.view(picture, region).pixels, self._detailed(picture, region)

    def look_at(self, pixels: Pixels) -> Look:
        """Run the network. An adopted classifier takes no close look."""
        look = self.backbone.look(*pixels)
        return Look(look.features) if self.spec.adopted else look

    def look(self, picture: Picture, region: Region = WHOLE) -> Look:
        """The features and patches of a picture that is only to be classified."""
        return self.look_at(self.pixels(picture, region))

    def stored_look(self, picture: StoredPicture, region: Region | None) -> Look | None:
        """A look at a stored frame's region, or at a whole file. What would be worse than live is None."""
        if not picture.supports(region, self.spec.preprocessing.size):
            return None
        try:
            look = self.look(picture.jpeg, region or WHOLE)
        except BadInput:  # Lost in a repair, or damaged in a format that had no checksum for it.
            return None
        return Look(look.features) if self.detail and not picture.supports_detail(region, self.size) else look

    def embed_frame(
        self, frame: Picture, region: Region, original: Original, detailed: Picture | None = None
    ) -> Embedding:
        """A camera's frame, ready for a label.

        `frame` may be reduced as far as the network's input allows, if `detailed` has what `size` needs.
        """
        view = self.backbone.view(frame, region)
        look = self.look_at((view.pixels, self._detailed(frame if detailed is None else detailed, region)))
        return self._embedding(view.digest, look, original, "camera", region)

    def embed_file(
        self, picture: Picture, source: str = "", recall: Callable[[bytes], Look | None] | None = None
    ) -> Embedding:
        """A whole picture, ready for a label.

        Without `recall` it gets a preview, for people to decide on. With it, it is about to be stored: `recall` gives
        the look for its digest if it is an example already, and otherwise its stored copy is made now.
        """
        picture = _in_memory(picture)
        view = self.backbone.view(picture)
        digest, side = self._digest(picture, view), max(FILE_SIDE, *self.size)
        original = Original(b"" if recall else small_jpeg(view.image), partial(file_jpeg, picture, view.image, side))
        look = recall(digest) if recall else None
        if look is None:
            look = self.look_at((view.pixels, self._detailed(picture, WHOLE)))
            if recall:
                original.picture()
        return self._embedding(digest, look, original, source, None)

    def _embedding(
        self, digest: bytes, look: Look, original: Original, source: str, region: Region | None
    ) -> Embedding:
        return Embedding(
            digest=digest,
            features=look.features,
            original=original,
            seen_by=self.spec.fingerprint,
            source=source,
            region=region,
            patches=look.patches,
            detail=self.detail,
        )

    def _detailed(self, picture: Picture, region: Region) -> NDArray[np.uint8] | None:
        if not self.detail:
            return None
        return self.spec.preprocessing.resize(decode(picture, region.frame_size(self.size)), region, self.size)

    def _digest(self, picture: Picture, view: View) -> bytes:
        """A picture stays the same example after a move to a backbone that sees other pixels of it."""
        first, now = self.first.preprocessing, self.spec.preprocessing
        if (first.size, first.enlarging) == (now.size, now.enlarging):
            return view.digest
        return replace(view, pixels=first.resize(decode(picture, first.size))).digest

    def _graph(self) -> Path | bytes:
        if not self.spec.built_in:
            from edge_runtime.backbones.surgery import with_feature_map

            return self._own_graph() if self.spec.adopted else with_feature_map(self._own_graph())
        return catalogue.graph_for(self.spec.name, Path(self.hardware.models), self.hardware.provider)

    def _load(self, graph: Path | bytes) -> Backbone:
        engines = Path(self.hardware.models) / "engines" / self.spec.fingerprint
        return Backbone(graph, self.spec.preprocessing, self.hardware.threads, self.hardware.provider, engines)


def _in_memory(picture: Picture) -> Picture:
    """A file is read once, however often it is decoded."""
    if isinstance(picture, str | os.PathLike):
        return read_file(picture)
    return bytes(picture) if isinstance(picture, bytearray | memoryview) else picture
