"""Reads a user's own ONNX feature extractor, and works out what it expects."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from edge_runtime.backbones import runtime
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.backbones.hints import input_hints
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BackboneError, BadInput
from edge_runtime.inputs.preprocessing import Preprocessing, Triple

if TYPE_CHECKING:
    import onnx

MAX_DIMENSIONS = 8192

_BYTE_STD = 1 / 255, 1 / 255, 1 / 255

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
        preprocessing, dimensions = self._first_that_runs(graph)
        if not 2 <= dimensions <= MAX_DIMENSIONS:
            raise BackboneError(
                f"The first output of {path} has {dimensions} features, and 2 to {MAX_DIMENSIONS} are needed. "
                "Export the network up to its pooled features."
            )
        return BackboneSpec(path.name, hashlib.sha256(graph).hexdigest(), preprocessing, dimensions, built_in=False)

    def _first_that_runs(self, graph: bytes) -> tuple[Preprocessing, int]:
        """The preprocessing and the number of features. Where the shape leaves the layout open, a run decides."""
        failures = []
        for preprocessing in self._candidates(graph):
            backbone = Backbone(graph, preprocessing, threads=1)
            try:
                return preprocessing, backbone.features(backbone.blank()).size
            except BackboneError as error:
                failures.append(error)
        raise BackboneError(f"{str(failures[0]).strip()} If {self.path} needs another size, give it with --size.")

    def _candidates(self, graph: bytes) -> list[Preprocessing]:
        from edge_runtime.backbones.surgery import takes_bytes

        session = runtime.open_session(graph, 1)
        inputs = session.get_inputs()
        layouts = _layouts(inputs[0].shape) if len(inputs) == 1 else []
        if not layouts:
            found = ", ".join(f"{entry.name} {entry.shape}" for entry in inputs) or "none"
            raise BackboneError(f"{self.path} must have one input of 1 × 3 × H × W or 1 × H × W × 3, and has: {found}.")
        dtype = _DTYPES.get(inputs[0].type)
        if dtype is None:
            raise BackboneError(f"{self.path} takes a {inputs[0].type}. Export it with a float or uint8 input.")
        if dtype == "uint8" and (self.mean or self.std):
            raise BadInput(f"{self.path} takes plain bytes, so leave out mean and std.")
        hints = input_hints(Path(self.path), session.get_modelmeta().custom_metadata_map)
        mean, std = self.mean, self.std
        if dtype != "uint8" and not (mean or std):
            mean, std = (None, _BYTE_STD) if takes_bytes(graph) else (hints.mean, hints.std)
        asked = self.size or hints.size or (224, 224)
        sizes = [(each.width or asked[0], each.height or asked[1]) for each in layouts]
        if self.size and sizes[0] != tuple(self.size):
            raise BadInput(f"{self.path} takes only {sizes[0][0]} × {sizes[0][1]} pixels, so leave out the size.")
        return [
            Preprocessing(
                *size,
                mean=_floats(mean or (0, 0, 0)),
                std=_floats(std or (1, 1, 1)),
                channels="L" if each.depth == 1 else "BGR" if self.bgr else "RGB",
                layout=each.order,
                dtype=dtype,
            )
            for each, size in zip(layouts, sizes, strict=True)
        ]


@dataclass(frozen=True, slots=True)
class _InputLayout:
    order: Literal["NCHW", "NHWC"]
    depth: int
    height: int | None
    width: int | None


def _layouts(declared: list[Any]) -> list[_InputLayout]:
    """The ways to fill an input of this shape, the likeliest first. A side that is left open is a name or None."""
    shape = [side if isinstance(side, int) and side > 0 else None for side in declared]
    if len(shape) != 4 or shape[0] not in (1, None):
        return []
    _, first, middle, last = shape
    if first in (1, 3):
        return [_InputLayout("NCHW", first, middle, last)]
    if last in (1, 3):
        return [_InputLayout("NHWC", last, first, middle)]
    leading = [_InputLayout("NCHW", depth, middle, last) for depth in (3, 1) if first is None]
    trailing = [_InputLayout("NHWC", depth, first, middle) for depth in (3, 1) if last is None]
    return trailing + leading if "chan" in str(declared[3]).lower() else leading + trailing


def _floats(values: Triple) -> Triple:
    first, second, third = map(float, values)
    return first, second, third
