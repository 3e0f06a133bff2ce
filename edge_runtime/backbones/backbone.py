"""Runs a backbone on pictures."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_runtime.backbones import runtime
from edge_runtime.backbones.embedding import Features
from edge_runtime.errors import BackboneError, BadInput
from edge_runtime.inputs import pictures
from edge_runtime.inputs.preprocessing import Preprocessing
from edge_runtime.region import WHOLE, Region

STAGES = "earlier_stages"
"""A built-in backbone's second output, which a refit may add to the features."""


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
        self.session = runtime.open_session(graph, threads or default_threads(), provider, engines)
        self.provider = runtime.provider_of(self.session)
        self._input = self.session.get_inputs()[0].name
        first, *others = (each.name for each in self.session.get_outputs())
        self._outputs = [first, *(name for name in others if name == STAGES)]

    def view(self, picture: pictures.Picture, region: Region = WHOLE) -> View:
        """Decode a picture, and resize its region to the network's input."""
        image = pictures.decode(picture, region.frame_size(self.preprocessing.size))
        return View(image, self.preprocessing.resize(image, region))

    def blank(self) -> View:
        """A made-up picture to try the network on."""
        return self.view(Image.radial_gradient("L"))

    def features(self, view: View) -> Features:
        """Run the network on a view, and return its feature vector."""
        return self.features_of(view.pixels)

    def features_of(self, pixels: NDArray[np.uint8]) -> Features:
        """The main features, followed by the earlier stages if there are any."""
        output, *stages = (np.asarray(each, dtype=np.float32) for each in self.outputs(pixels))
        if (axis := self.preprocessing.feature_axis(output.shape)) is not None:
            output = np.moveaxis(output, axis, 0).reshape(output.shape[axis], -1).mean(axis=1)
        features = np.concatenate([output, *stages], axis=None)
        if not np.isfinite(features).all():
            raise BadInput("The backbone gives NaN or infinity for this picture. Check its preprocessing.")
        return features

    def outputs(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.generic]]:
        """Run the network on resized pixels, and return its raw outputs."""
        # One picture a run: in int8 the scales come from the whole batch, so its company would change it.
        tensor = self.preprocessing.tensor(pixels)
        try:
            return list(self.session.run(self._outputs, {self._input: tensor}))
        except Exception as error:  # ONNX Runtime's errors share no base.
            raise BackboneError(f"The backbone cannot run on {self.preprocessing}: {error}") from error
