import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from edge_runtime.inputs.blobs import Bounds, dilate, erode, find_blobs, label
from edge_runtime.inputs.crops import cut_out
from edge_runtime.region import WHOLE, Region


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_labels_and_morphology_are_those_of_scipy(seed, share):
    mask, square = np.random.default_rng(seed).random((30, 41)) < share, np.ones((3, 3))
    ours, (theirs, count) = label(mask), ndimage.label(mask)
    assert ((ours > 0) == mask).all()
    assert len(set(zip(ours[mask], theirs[mask], strict=True))) == len(set(ours[mask])) == count
    assert (dilate(mask) == ndimage.binary_dilation(mask, square)).all()
    assert (erode(mask) == ndimage.binary_erosion(mask, square, border_value=1)).all()


def test_a_narrow_gap_does_not_divide_a_blob_and_a_speck_is_none():
    mask = np.zeros((10, 20), dtype=bool)
    mask[2:4, 0:2] = mask[2:6, 5:8] = mask[2:6, 10:12] = mask[9, 19] = True
    assert [each.bounds for each in find_blobs(mask, 2)] == [Bounds(0.25, 0.2, 0.6, 0.6), Bounds(0, 0.2, 0.1, 0.4)]


def test_a_crop_is_a_centred_square_with_a_margin_that_stays_in_the_region():
    def corners(bounds, region=WHOLE):
        return cut_out(Image.new("RGB", (1000, 600)), region, bounds, is_centred=False)[1]

    assert corners(Bounds(0.4, 0.4, 0.6, 0.5)) == (380, 150, 620, 390)
    assert corners(Bounds(0.8, 0.0, 1.0, 0.1)) == (760, 0, 1000, 240)
    assert corners(Bounds(0.0, 0.0, 0.4, 1.0), Region(0.5, 0.5, 0.5, 0.25)) == (500, 300, 740, 450)


def test_a_centred_crop_is_the_same_in_any_lane_and_shows_no_neighbour():
    def crop(top):
        frame = Image.new("RGB", (1000, 600), "green")
        frame.paste("white", (300, top, 700, top + 60))
        frame.paste("red", (300, top + 120, 700, top + 180))
        return cut_out(frame, WHOLE, Bounds(0.3, top / 600, 0.7, (top + 60) / 600), is_centred=True)

    (middle, _), (edge, corners) = crop(270), crop(10)
    assert (middle.tobytes(), corners) == (edge.tobytes(), (260, -200, 740, 280))
    assert {colour for _, colour in middle.getcolors()} == {(0, 128, 0), (255, 255, 255)}
