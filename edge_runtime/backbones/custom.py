"""Reads a user's own ONNX feature extractor, and works out what it expects."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from edge_runtime.backbones import runtime
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BackboneError, BadInput
from edge_runtime.inputs.preprocessing import Preprocessing, Triple

if TYPE_CHECKING:
    import onnx

MAX_DIMENSIONS = 8192

_DTYPES: dict[str, Literal["float32", "float16", "uint8"]] = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(uint8)": "uint8",
}


@dataclass(frozen=True, slots=True)
class OwnBackbone:
    """An ONNX file, and what its graph cannot say about its input.

    `mean` and `std` are on a scale of 0 to 1. `size` is (width, height), for a graph that takes any.
    """

    path: str | os.PathLike[str]
    mean: Triple | None = None
    std: Triple | None = None
    size: tuple[int, int] | None = None
    bgr: bool = False

    @property
    def states_preprocessing(self) -> bool:
        """Whether the user has given any of `mean`, `std`, `size` and `bgr`."""
        return self != OwnBackbone(self.path)

    def read(self) -> tuple[BackboneSpec, bytes]:
        """What the backbone is, and its graph as one piece."""
        graph = self.load().SerializeToString(deterministic=True)
        return self.describe(graph), graph

    def load(self) -> "onnx.ModelProto":
        """Read the ONNX model, with any weights that were saved in files beside it."""
        import onnx
        from google.protobuf.message import DecodeError

        try:
            return onnx.load(self.path, format="protobuf")
        except (OSError, ValueError, DecodeError, onnx.checker.ValidationError) as error:
            raise BackboneError(f"{self.path} cannot be read as an ONNX model: {error}") from error

    def describe(self, graph: bytes) -> BackboneSpec:
        """Work out a graph's preprocessing, and run it once to count its features."""
        path = Path(self.path)
        preprocessing = self._preprocessing(graph)
        backbone = Backbone(graph, preprocessing, threads=1)
        dimensions = backbone.features(backbone.blank()).size
        if not 2 <= dimensions <= MAX_DIMENSIONS:
            raise BackboneError(
                f"The first output of {path} has {dimensions} features, and 2 to {MAX_DIMENSIONS} are needed. "
                "Export the network up to its pooled features."
            )
        return BackboneSpec(path.name, hashlib.sha256(graph).hexdigest(), preprocessing, dimensions, built_in=False)

    def _preprocessing(self, graph: bytes) -> Preprocessing:
        inputs = runtime.open_session(graph, 1).get_inputs()
        shape = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape] if inputs else []
        if len(inputs) != 1 or len(shape) != 4 or shape[0] not in (1, None) or not {1, 3} & {shape[1], shape[3]}:
            found = ", ".join(f"{entry.name} {entry.shape}" for entry in inputs) or "none"
            raise BackboneError(f"{self.path} must have one input of 1 × 3 × H × W or 1 × H × W × 3, and has: {found}.")
        dtype = _DTYPES.get(inputs[0].type)
        if dtype is None:
            raise BackboneError(f"{self.path} takes a {inputs[0].type}. Export it with a float or uint8 input.")
        if dtype == "uint8" and (self.mean or self.std):
            raise BadInput(f"{self.path} takes plain bytes, so leave out mean and std.")
        first = shape[1] in (1, 3)
        depth, height, width = shape[1:] if first else (shape[3], shape[1], shape[2])
        asked = self.size or (224, 224)
        size = width or asked[0], height or asked[1]
        if self.size and size != tuple(self.size):
            raise BadInput(f"{self.path} takes only {size[0]} × {size[1]} pixels, so leave out the size.")
        return Preprocessing(
            *size,
            mean=_floats(self.mean or (0, 0, 0)),
            std=_floats(self.std or (1, 1, 1)),
            channels="L" if depth == 1 else "BGR" if self.bgr else "RGB",
            layout="NCHW" if first else "NHWC",
            dtype=dtype,
        )


def _floats(values: Triple) -> Triple:
    first, second, third = map(float, values)
    return first, second, third
