"""Decodes a camera's frame once for all the spots that look at it."""

from collections.abc import Callable
from functools import cache

from PIL import Image

from edge_runtime.inputs.cameras.source import Frame, Render, Scalable
from edge_runtime.inputs.originals import Original
from edge_runtime.inputs.pictures import small_jpeg


class FrameDecoder:
    """A cache for one pass over a camera's spots. It belongs to one thread.

    A JPEG decodes at a half, a quarter or an eighth of its size for less work. The network always gets the size that
    its own region needs, so that no spot's features depend on which other spots there are.
    """

    def __init__(self) -> None:
        self._images: dict[tuple[Render, int], Image.Image] = {}
        self._previews: dict[int, bytes] = {}  # By the id of an image above
        self._jpegs: dict[Render, Callable[[], bytes]] = {}
        self._originals: list[Original] = []
        self._glanced, self._glance_side = 0, 0

    def image(self, frame: Frame, least: tuple[int, int]) -> Image.Image:
        """The frame, no smaller than `least` if it has that many pixels."""
        key = frame.render, frame.render.scale(least) if isinstance(frame.render, Scalable) else max(least)
        if key not in self._images:
            self._images[key] = frame.render(least)
        return self._images[key]

    def glance(self, frame: Frame, least: tuple[int, int]) -> Image.Image:
        """As `image`, where any larger size will do. It is the largest that the pass before needed."""
        self._glanced = max(self._glanced, *least)
        side = max(self._glanced, self._glance_side)
        return self.image(frame, (side, side))

    def original(self, frame: Frame, image: Image.Image) -> Original:
        """What an example would keep of the frame. `image` came from this decoder, and gives the preview."""
        if id(image) not in self._previews:
            self._previews[id(image)] = small_jpeg(image)
        original = Original(self._previews[id(image)], self._jpegs.setdefault(frame.render, cache(frame.jpeg)))
        self.keep(original)
        return original

    def keep(self, original: Original) -> None:
        """Have a picture that a network has looked at encoded when the pass ends."""
        self._originals.append(original)

    def finish(self) -> bool:
        """End the pass, once its decisions are out. Returns whether a network has looked at any frame.

        Those frames are encoded now, since raw ones are too large to hold.
        """
        originals, self._originals = self._originals, []
        self._images, self._previews, self._jpegs = {}, {}, {}
        self._glanced, self._glance_side = 0, self._glanced or self._glance_side
        for original in originals:
            original.picture()
        return bool(originals)
