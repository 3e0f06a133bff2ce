"""The one way from a decoded picture to a network's input, for teaching and predicting alike."""

import math
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.region import WHOLE, Region

Triple = tuple[float, float, float]

MAX_SIDE = 2048


class Preprocessing(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """How a picture becomes a network's input.

    The whole picture is resized, never cropped: a defect may sit at the edge.

    A float input is (value / 255 − mean) / std, with `mean` and `std` in the input's channel order.
    """

    width: int = 224
    height: int = 224
    mean: Triple = (0.0, 0.0, 0.0)
    std: Triple = (1.0, 1.0, 1.0)
    channels: Literal["RGB", "BGR", "L"] = "RGB"
    layout: Literal["NCHW", "NHWC"] = "NCHW"
    dtype: Literal["float32", "float16", "uint8"] = "float32"
    enlarging: Literal["BILINEAR", "BICUBIC"] = "BILINEAR"
    """For a picture or region that is smaller than the input. Shrinking is bilinear, which is faster."""

    def __post_init__(self) -> None:
        if not (1 <= self.width <= MAX_SIDE and 1 <= self.height <= MAX_SIDE):
            raise BadInput(f"A side must be 1 to {MAX_SIDE} pixels, not {self.width} × {self.height}.")
        if not all(0 <= value <= 1 for value in self.mean) or not all(0 < value < math.inf for value in self.std):
            raise BadInput("Give mean and std on a scale of 0 to 1, with std above 0: divide 0 to 255 values by 255.")

    def __str__(self) -> str:
        scaling = "0 to 255" if self.dtype == "uint8" else f"0 to 1, mean {self.mean}, std {self.std}"
        return f"{self.width} × {self.height} {self.channels}, {self.layout} {self.dtype}, {scaling}"

    @property
    def size(self) -> tuple[int, int]:
        """The input's width and height."""
        return self.width, self.height

    def resize(
        self, image: Image.Image, region: Region = WHOLE, size: tuple[int, int] | None = None
    ) -> NDArray[np.uint8]:
        """The pixels that the network sees, as height × width × RGB. Another `size` is for tiles."""
        left, top, right, bottom = box = region.box(image.size)
        width, height = size = size or self.size
        method = self.enlarging if right - left < width or bottom - top < height else "BILINEAR"
        return np.asarray(image.resize(size, Image.Resampling[method], box, reducing_gap=2.0))

    def tensor(self, pixels: NDArray[np.uint8]) -> NDArray[Any]:
        """The pixels as the network's input: a batch of one, in its layout, scale and type."""
        if self.channels == "L":
            pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
        planes = (pixels[..., ::-1] if self.channels == "BGR" else pixels).transpose(2, 0, 1)
        values: NDArray[Any] = planes
        if self.dtype != "uint8":
            scale, shift = self.affine
            values = planes.astype(np.float32, order="C")
            values *= scale
            values += shift
        if self.layout == "NHWC":
            values = values.transpose(1, 2, 0)
        return np.ascontiguousarray(values, dtype=self.dtype)[None]

    def feature_axis(self, shape: tuple[int, ...]) -> int | None:
        """Where the features lie in a map or a sequence of tokens, or None if the output is a vector."""
        if len(shape) <= 2 or math.prod(shape) == max(shape):
            return None
        return 1 if len(shape) == 4 and self.layout == "NCHW" else len(shape) - 1

    @cached_property
    def affine(self) -> NDArray[np.float32]:
        """The scale and the shift for each plane of bytes."""
        mean, std = np.array(self.mean), np.array(self.std)
        return np.array([1 / (255 * std), -mean / std], dtype=np.float32)[:, : len(self.channels), None, None]
