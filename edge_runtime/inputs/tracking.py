"""Follows each object in front of a fixed camera from thumbnail to thumbnail."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.inputs.background import Background
from edge_runtime.inputs.blobs import Blob, Mask, dilate, erode, find_blobs
from edge_runtime.inputs.motion import Thumbnail, changed

MOST = 8
"""The objects that are followed at once. Others wait for a place, the largest first."""

# The likeness of colours that makes a blob the same object: where it just was, and anywhere else or after a gap.
_ALIKE_IN_PLACE, _ALIKE = 0.35, 0.7

# An object has moved once this share of its pixels has changed.
_MOVED = 0.08

# After this many seconds without a move an object is at rest, and what then comes to touch it is another.
_REST = 2.0


@dataclass(eq=False)
class Track:
    """One object, from its arrival until it has left or joined the background."""

    blob: Blob
    colours: NDArray[np.float64]
    pose: tuple[Blob, Thumbnail]
    """How it looked when it last moved."""
    first: float
    last: float
    moved_at: float
    sightings: int = 1
    is_alone: bool = True
    """False while it shares a blob with another, so that its own outline is not known."""
    company: int = 1
    """The most confirmed objects that were in view with it, itself included."""

    @property
    def is_confirmed(self) -> bool:
        """Whether it was seen twice. What is in one frame only is a snowflake, or a bird flying past."""
        return self.sightings > 1

    @property
    def is_resting(self) -> bool:
        """Whether it has not moved for a moment."""
        return self.last - self.moved_at >= _REST

    def unchanged(self, thumbnail: Thumbnail) -> Mask:
        """Those of its pixels that look as they did when it last moved, in any light."""
        blob, before = self.pose
        same = np.zeros_like(blob.mask)
        same[blob.mask] = ~changed(thumbnail[blob.mask], before[blob.mask], any_light=True)
        return same

    def see(self, blob: Blob, thumbnail: Thumbnail, at: float) -> None:
        """Note that this blob is the object now."""
        posed = self.pose[0]
        differing = posed.area - self.unchanged(thumbnail).sum() + (blob.mask & ~dilate(dilate(posed.mask))).sum()
        if differing >= _MOVED * posed.area:
            self.pose, self.moved_at = (blob, thumbnail), at
        self.blob, self.colours = blob, (self.colours + _colours(blob, thumbnail)) / 2
        self.last, self.sightings, self.is_alone = at, self.sightings + 1, True


class Tracker:
    """The objects in a scene. Thumbnails and their times are arguments."""

    def __init__(self, *, smallest: float, quiet: float, still: float, longest: float) -> None:
        """`smallest` is a share of the picture. A track ends after so many seconds unseen, unmoved, or in all."""
        self._smallest, self._quiet, self._still, self._longest = smallest, quiet, still, longest
        self._background: Background | None = None
        self._at = 0.0
        self._before: Thumbnail | None = None
        self.tracks: list[Track] = []

    def update(self, thumbnail: Thumbnail, at: float) -> None:
        """Bring `tracks` up to this thumbnail. Those that it shows have `at` as their `last`."""
        least = self._smallest * thumbnail.shape[0] * thumbnail.shape[1]
        if self._background is None:
            self._background, self._at = Background(thumbnail, least), at
        blobs = self._background.subtract(thumbnail, at - self._at)
        for track in self.tracks:
            if track.is_resting:
                blobs = [piece for blob in blobs for piece in _divided(blob, track, thumbnail, least)]
        strangers = self._match(blobs, thumbnail, at)
        self._at, self._before = at, thumbnail
        for track in (in_view := [each for each in self.tracks if each.last == at]):
            track.company = max(track.company, len(in_view))
        for track in self.tracks.copy():
            if track.last < at:
                if at - track.last >= self._quiet:
                    self.tracks.remove(track)
            elif at - track.moved_at >= self._still or at - track.first >= self._longest:
                self._background.absorb(track.blob, thumbnail)
                self.tracks.remove(track)
        for blob in strangers[: MOST - len(self.tracks)]:
            self.tracks.append(Track(blob, _colours(blob, thumbnail), (blob, thumbnail), at, at, at))

    def _match(self, blobs: list[Blob], thumbnail: Thumbnail, at: float) -> list[Blob]:
        """Give each track its blob, the surest pairs first. Returns the blobs that are nobody's."""
        tracks, blobs = self.tracks.copy(), blobs[: 2 * MOST]
        for blob in blobs.copy():
            if crowd := self._crowd(blob, tracks, blobs):
                for track in crowd:
                    track.last, track.sightings, track.is_alone = at, track.sightings + 1, False
                    if track.unchanged(thumbnail).sum() < (1 - _MOVED) * track.pose[0].area:
                        track.pose, track.moved_at = (track.blob, thumbnail), at
                    tracks.remove(track)
                blobs.remove(blob)
        pairs = []
        for blob in blobs:
            colours = _colours(blob, thumbnail), _colours(blob, self._in_former_light(blob, thumbnail))
            for track in tracks:
                likeness = max(_likeness(each, track.colours) for each in colours)
                is_in_place = track.last == self._at and blob.bounds.gap(track.blob.bounds) < 0
                if likeness >= (_ALIKE_IN_PLACE if is_in_place else _ALIKE):
                    pairs.append((blob.bounds.distance(track.blob.bounds) - likeness, track, blob))
        for _, track, blob in sorted(pairs, key=lambda pair: pair[0]):
            if track in tracks and blob in blobs:
                track.see(blob, thumbnail, at)
                tracks.remove(track)
                blobs.remove(blob)
        return blobs

    def _in_former_light(self, blob: Blob, thumbnail: Thumbnail) -> Thumbnail:
        """The thumbnail, as it would be had the light around the blob not changed since the one before."""
        ring = dilate(dilate(dilate(blob.mask))) & ~blob.mask
        if self._before is None or not ring.any():
            return thumbnail
        return np.asarray(
            (thumbnail * np.median((self._before[ring] + 1) / (thumbnail[ring] + 1), axis=0)).clip(0, 255)
        )

    def _crowd(self, blob: Blob, tracks: list[Track], blobs: list[Blob]) -> list[Track]:
        """The tracks that have run together into this blob, if it is too large for any one of them."""
        if len(blobs) >= len(tracks):
            return []

        def is_inside(track: Track) -> bool:
            overlaps = [(each.mask & track.blob.mask).sum() for each in blobs]
            return bool(0 < max(overlaps) == overlaps[blobs.index(blob)])

        crowd = [each for each in tracks if each.is_confirmed and is_inside(each)]
        return crowd if len(crowd) > 1 and blob.area > 1.2 * max(each.blob.area for each in crowd) else []


def _divided(blob: Blob, resting: Track, thumbnail: Thumbnail, least: float) -> list[Blob]:
    """The blob, or if it is a resting object and a newcomer that touches it, those two."""
    own = resting.pose[0]
    if (blob.mask & own.mask).sum() < 0.9 * own.area:  # It is elsewhere, or it has moved off a part of its place.
        return [blob]
    same = resting.unchanged(thumbnail)
    if same.sum() < 0.4 * own.area:
        return [blob]
    newcomers = [
        each
        for each in find_blobs(dilate(erode(blob.mask & ~same)), least)
        # Something smaller in its own colours is a wing or a head.
        if each.area > 0.7 * own.area or _likeness(_colours(each, thumbnail), _colours(Blob(same), thumbnail)) < 0.5
    ]
    return [Blob(same), *newcomers] if newcomers else [blob]


def _likeness(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    """Bhattacharyya's coefficient of two histograms, from 0 to 1."""
    return float(np.sqrt(one * other).sum())


def _colours(blob: Blob, thumbnail: Thumbnail) -> NDArray[np.float64]:
    """A histogram of its colours. Each is shared among the nearest bins, so that a little more light changes little."""
    inside = erode(blob.mask)
    levels = np.sqrt(thumbnail[inside if inside.sum() > blob.area / 4 else blob.mask] / 255) * 5
    red, green, blue = np.maximum(0, 1 - np.abs(levels.T[..., None] - np.arange(6)))
    counts = (red[:, :, None] * green[:, None, :]).reshape(len(red), -1).T @ blue
    return np.asarray(counts.ravel() / counts.sum(), dtype=np.float64)
