"""Runs a backbone on pictures."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_runtime.backbones import runtime
from edge_runtime.backbones.embedding import Features, Look
from edge_runtime.backbones.patches import Floats, MapLayout, PatchMaker, rounded
from edge_runtime.errors import BackboneError, BadInput
from edge_runtime.inputs import pictures
from edge_runtime.inputs.preprocessing import Preprocessing
from edge_runtime.region import WHOLE, Region

STAGES = "earlier_stages"
"""A built-in backbone's second output, which a refit may add to the features."""

MAP = "feature_map"
"""How the names of the outputs begin that are there for the close look."""

POOLED_FIRST, POOLED_LAST = "pooled_map_channels_first", "pooled_map_channels_last"
"""The names for an own network's inner map. Exporters may give it another layout than the input has."""


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A decoded picture, and the pixels of it that the network sees."""

    image: Image.Image
    pixels: NDArray[np.uint8]

    @property
    def digest(self) -> bytes:
        """A hash of the pixels, which is the same whatever the file's name, format or metadata."""
        return hashlib.sha256(self.pixels.data).digest()[:16]


def default_threads() -> int:
    """The number of usable cores, up to four: small networks gain nothing from more."""
    return min(4, len(os.sched_getaffinity(0)))


class Backbone:
    """A loaded network with its preprocessing, which turns pictures into features. Thread-safe."""

    def __init__(
        self,
        graph: Path | bytes,
        preprocessing: Preprocessing,
        threads: int | None = None,
        provider: str = "cpu",
        engines: Path | None = None,
    ) -> None:
        self.graph, self.preprocessing = graph, preprocessing
        trial = preprocessing.tensor(self.blank().pixels)
        self.session = runtime.open_session(graph, threads or default_threads(), provider, engines, trial)
        self.provider = runtime.provider_of(self.session)
        self._input = self.session.get_inputs()[0].name
        first, *others = (each.name for each in self.session.get_outputs())
        self._outputs = [first, *(name for name in others if name == STAGES)]
        self._candidates = [name for name in others if name.startswith(MAP)] or [first, *others]

    @cached_property
    def maps(self) -> dict[str, MapLayout]:
        """The outputs that are feature maps, by name."""
        size, channels_first = self.preprocessing.size, self.preprocessing.layout == "NCHW"
        outputs = self._run(self._candidates, self.blank().pixels)
        orders = ({POOLED_FIRST: True, POOLED_LAST: False}.get(name, channels_first) for name in self._candidates)
        pairs = zip(outputs, orders, strict=True)
        layouts = (MapLayout.of(np.shape(each), size, channels_first=first) for each, first in pairs)
        return {name: layout for name, layout in zip(self._candidates, layouts, strict=True) if layout}

    @cached_property
    def patch_maker(self) -> PatchMaker | None:
        """The way from the feature maps to patches, or None if there is no map."""
        return PatchMaker(list(self.maps.values()), self.preprocessing.size) if self.maps else None

    def view(self, picture: pictures.Picture, region: Region = WHOLE) -> View:
        """Decode a picture, and resize its region to the network's input."""
        image = pictures.decode(picture, region.frame_size(self.preprocessing.size))
        return View(image, self.preprocessing.resize(image, region))

    def blank(self) -> View:
        """A made-up picture to try the network on."""
        return self.view(Image.radial_gradient("L"))

    def features(self, view: View) -> Features:
        """Run the network on a view, and return its feature vector."""
        return self._features(self.outputs(view.pixels))

    def look(self, pixels: NDArray[np.uint8], detailed: NDArray[np.uint8] | None = None) -> Look:
        """The features and the patches, from one run. With `detailed` pixels, the patches are from tiles of those."""
        if not (maker := self.patch_maker):
            return Look(self._features(self.outputs(pixels)))

        def grid_of(tile: NDArray[np.uint8]) -> Floats:
            return maker.grid(self._run(list(self.maps), tile))

        outputs = self._run([*self._outputs, *self.maps], pixels)
        features = self._features(outputs[: len(self._outputs)])
        grid = maker.grid(outputs[len(self._outputs) :]) if detailed is None else maker.tiled(detailed, grid_of)
        return Look(features, rounded(grid, pixels))

    def outputs(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.generic]]:
        """Run the network on resized pixels, and return the raw outputs that the features come from."""
        return self._run(self._outputs, pixels)

    def _features(self, outputs: list[NDArray[np.generic]]) -> Features:
        """The main features, followed by the earlier stages if there are any."""
        output, *stages = (np.asarray(each, dtype=np.float32) for each in outputs)
        if (axis := self.preprocessing.feature_axis(output.shape)) is not None:
            output = np.moveaxis(output, axis, 0).reshape(output.shape[axis], -1).mean(axis=1)
        features = np.concatenate([output, *stages], axis=None)
        if not np.isfinite(features).all():
            raise BadInput("The backbone gives NaN or infinity for this picture. Check its preprocessing.")
        return features

    def _run(self, names: list[str], pixels: NDArray[np.uint8]) -> list[NDArray[np.generic]]:
        # One picture a run: in int8 the scales come from the whole batch, so its company would change it.
        tensor, distinct = self.preprocessing.tensor(pixels), list(dict.fromkeys(names))
        try:
            outputs = dict(zip(distinct, self.session.run(distinct, {self._input: tensor}), strict=True))
        except Exception as error:  # ONNX Runtime's errors share no base.
            raise BackboneError(f"The backbone cannot run on {self.preprocessing}: {error}") from error
        return [outputs[name] for name in names]
