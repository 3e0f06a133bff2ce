import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.head.close.boxes import boxes
from edge_runtime.head.close.model import PatchModel, PatchSums
from edge_runtime.head.close.tail import Tail
from edge_runtime.head.twins import twin_groups


def grids(count, channels, seed):
    return list(np.random.default_rng(seed).integers(-127, 128, (count, 4, 5, channels), dtype=np.int8))


@given(st.integers(1, 70), st.integers(2, 80), st.integers(0, 999))
def test_the_heat_map_is_the_mahalanobis_distance_that_numpy_finds(count, channels, seed):
    *taught, fresh = grids(count + 1, channels, seed)
    patches = np.array(taught, float).reshape(count, 20, channels)
    means = (patches.sum(axis=0) + 2 * patches.mean(axis=(0, 1))) / (count + 2)
    residuals = (patches - means).reshape(-1, channels)
    normal = residuals.T @ residuals / len(residuals)
    normal += (0.01 * normal.diagonal().mean() + 0.25) * np.eye(channels)
    asked = fresh.reshape(20, channels) - means
    expected = np.einsum("ij,ji->i", asked, np.linalg.solve(normal, asked.T))
    np.testing.assert_allclose(PatchModel(PatchSums.of(taught)).distances([fresh])[0], expected, rtol=1e-3)


@given(st.integers(2, 120), st.integers(0, 999))
def test_sums_add_and_subtract_to_the_last_bit(count, seed):
    pictures = grids(count, 8, seed)
    whole, first = PatchSums.of(pictures), PatchSums.of(pictures[:1])
    stepwise = sum((PatchSums.of([each]) for each in pictures[:0:-1]), first)
    assert np.array_equal(stepwise.products, whole.products)
    assert np.array_equal((whole - first).products, PatchSums.of(pictures[1:]).products)
    assert np.array_equal((whole - first).totals, PatchSums.of(pictures[1:]).totals)


@pytest.mark.parametrize("share", [0.01, 0.05, 0.1])
def test_a_threshold_from_50_scores_lets_the_asked_share_exceed_it(share):
    rng = np.random.default_rng(0)
    taught, fresh = np.exp(rng.gumbel(0, 0.15, (2, 400, 50)))
    rejected = np.mean([new > Tail(old).threshold(share) for old, new in zip(taught, fresh, strict=True)])
    assert rejected == pytest.approx(share, rel=0.35)


def test_one_defect_that_was_taught_as_good_does_not_let_the_others_pass():
    scores = np.exp(np.random.default_rng(0).gumbel(0, 0.15, 50))
    assert Tail([*scores, 1000]).threshold(0.03) < 1.5 * Tail(scores).threshold(0.03)


def test_boxes_come_oddest_first():
    heat = np.full((10, 20), 0.3, np.float32)
    heat[1, 2:4], heat[6:8, 15] = 2, 5
    assert boxes(heat) == [pytest.approx((0.75, 0.6, 0.05, 0.2)), pytest.approx((0.1, 0.1, 0.1, 0.1))]


@given(st.lists(st.integers(1, 150), min_size=4, max_size=8), st.integers(0, 999))
def test_the_frames_of_one_hold_are_one_group(lengths, seed):
    rng = np.random.default_rng(seed)
    holds = rng.permutation(np.repeat(range(len(lengths)), lengths))
    rows = rng.normal(size=(len(lengths), 40))[holds] + rng.normal(0, 0.01, (len(holds), 40))
    groups = twin_groups(rows, 0.1)
    assert np.array_equal(groups[:, None] == groups, holds[:, None] == holds)
