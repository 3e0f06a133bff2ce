import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.optimize import curve_fit

from edge_runtime.errors import BadInput
from edge_runtime.lsq import Adjustment
from examples import beam, homography, resection
from examples.comparison import compare, solve_directly
from testbed.intervals import coverage
from testbed.samples import photographs


def line(x, rows):
    return x[0] + x[1] * rows[:, 0] - rows[:, 1]


def decay(x, rows):
    return x[0] * np.exp(-x[1] * rows[:, 0]) - rows[:, 1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def samples(rng):
    times = np.linspace(0, 4, 30)
    return np.column_stack([times, rng.normal(3 * np.exp(-0.7 * times), 0.02)])


def test_a_curve_fed_row_by_row_refines_to_what_scipy_finds(samples):
    fit = Adjustment(decay, [1.0, 3.0])
    for row in samples:
        fit.add(row, sigma=[0, 0.02])
    assert fit.refine().converged
    expected, covariance = curve_fit(lambda t, a, b: a * np.exp(-b * t), *samples.T, xtol=1e-14, ftol=1e-14)
    np.testing.assert_allclose([fit.solution, fit.sigma], [expected, np.sqrt(np.diag(covariance))], rtol=1e-5)


@pytest.mark.parametrize("iterations", [0, 2])
def test_a_refinement_that_runs_out_of_iterations_says_so(samples, caplog, iterations):
    fit = Adjustment(decay, [1.0, 3.0])
    fit.add(samples, sigma=[0, 0.02])
    result = fit.refine(iterations)
    assert (result.converged, result.iterations) == (False, iterations)
    assert "has not converged" in caplog.text


@pytest.mark.filterwarnings("error")
def test_a_refinement_stops_at_once_where_the_gradient_is_zero(samples):
    fit = Adjustment(lambda x, rows: x[0] ** 2 - rows[:, 1], [0.0])
    fit.add(samples, sigma=[0, 0.02])
    result = fit.refine()
    assert (result.converged, result.iterations, fit.undetermined) == (True, 0, [0])


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_a_refinement_does_not_depend_on_the_units(samples, unit):
    fit = solve_directly(decay, [unit, 3.0], samples * [1, unit], [0, 1])
    expected = solve_directly(decay, [1.0, 3.0], samples, [0, 1]).solution
    np.testing.assert_allclose(fit.solution / [unit, 1], expected, rtol=1e-8)


def test_errors_in_both_coordinates_give_the_orthogonal_line(rng):
    points = rng.normal(np.outer(np.arange(20), [1, 0.5]), 1.5)
    fit = solve_directly(line, [0.0, 1.0], points, 1.5)
    along = np.linalg.svd(points - points.mean(axis=0))[2][0]
    assert fit.solution[1] == pytest.approx(along[1] / along[0], rel=1e-8)
    np.testing.assert_allclose(line(fit.solution, points + fit.residuals), 0, atol=1e-9)
    assert fit.variance_factor == pytest.approx(np.square(fit.residuals / 1.5).sum() / 18)


def test_supplied_jacobians_give_the_same(samples):
    def by_unknowns(x, rows):
        return np.exp(-x[1] * rows[:, :1]) * np.column_stack([np.ones(len(rows)), -x[0] * rows[:, 0]])

    def by_observations(x, rows):
        return np.column_stack([-x[0] * x[1] * np.exp(-x[1] * rows[:, 0]), -np.ones(len(rows))])

    fit = Adjustment(decay, [2.0, 1.0], by_unknowns=by_unknowns, by_observations=by_observations)
    fit.add(samples, 0.02)
    fit.refine()
    np.testing.assert_allclose(fit.solution, solve_directly(decay, [2.0, 1.0], samples, 0.02).solution, rtol=1e-8)


def test_a_removal_takes_back_a_nonlinear_step_and_survives_saving(samples, tmp_path):
    fit = Adjustment(decay, [2.0, 1.0])
    fit.add(samples[:1], [0, 0.02])
    assert fit.undetermined == [1]
    fit.add(samples[1:20], [0, 0.02])
    before = fit.solution, fit.sigma
    fit.add(samples[20:], [0, 0.02])
    fit.save(tmp_path / "fit.npz")
    for each in (fit, Adjustment.load(tmp_path / "fit.npz", decay)):
        each.remove(samples[29])
        each.remove(samples[20:29], [0, 0.02])
        np.testing.assert_allclose([each.solution, each.sigma], before, rtol=1e-9)
        each.remove(samples[:20])
        assert each.undetermined == [0, 1]


@pytest.mark.parametrize("sigma", [[0, 0.02], None])
def test_a_blunder_is_flagged_and_good_rows_rarely_are(rng, sigma):
    times = rng.uniform(0, 4, 2200)
    rows = np.column_stack([times, rng.normal(1 + 2 * times, 0.02)])
    fit = solve_directly(line, [0.0, 0.0], rows[:200], sigma or 1.0)
    assert fit.blunders([[1, 3.01], [1, 3.2]], sigma).tolist() == [False, True]
    assert 0.02 < fit.blunders(rows[200:], sigma, significance=0.05).mean() < 0.08
    assert fit.redundancy == 198


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda fit: fit.add([[1, np.nan]]), "NaN"),
        (lambda fit: fit.add([[1, 2, 3]]), "shape"),
        (lambda fit: fit.add([[1, 2]], sigma=[1, 2, 3]), "sigma"),
        (lambda fit: fit.add([[1, 2]], sigma=0), "sigma above 0"),
        (lambda fit: fit.add([[-1e6, 2]]), "finite"),
        (lambda fit: fit.remove([[9, 9]]), "never added"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(samples, mistake, cause):
    fit = solve_directly(decay, [2.0, 1.0], samples, [0, 0.02])
    before = fit.solution
    with pytest.raises(BadInput, match=cause):
        mistake(fit)
    assert (fit.solution.tolist(), fit.redundancy) == (before.tolist(), 28)


def test_the_beam_is_the_mean_with_its_standard_error_at_every_step(rng):
    lengths = beam.measure(rng, 12)
    for count, (sequential, direct, sigma) in compare(beam.model, beam.START, lengths, beam.SIGMA)[0].items():
        assert [*sequential, *direct] == pytest.approx([lengths[:count].mean()] * 2, rel=1e-10)
        assert sigma == pytest.approx(lengths[:count].std(ddof=1) / count**0.5)


def test_the_resection_agrees_with_opencv_when_only_pixels_have_errors(rng):
    sigma = [0.5, 0.5, 0, 0, 0]
    rows = resection.measure(rng, 15, sigma)
    camera = np.array([[resection.FOCAL, 0, 320], [0, resection.FOCAL, 240], [0, 0, 1]])
    _, rotation, shift = cv2.solvePnP(rows[:, 2:].copy(), rows[:, :2].copy(), camera, None)
    fit = compare(resection.model, resection.START, rows, sigma)[1]
    np.testing.assert_allclose(fit.solution, np.r_[rotation, shift].ravel(), atol=1e-6)


def test_the_resections_intervals_hold_the_truth_as_often_as_they_say():
    assert 0.92 < coverage(100).mean() < 0.98


def test_the_homography_straightens_a_slanted_photograph(rng):
    photograph = photographs()[1]
    matrix = np.append(homography.TRUTH, 1).reshape(3, 3)
    slanted = Image.fromarray(cv2.warpPerspective(np.asarray(photograph), matrix, photograph.size))
    fit = solve_directly(homography.model, homography.START, homography.measure(rng), homography.SIGMA)
    difference = np.asarray(homography.straighten(slanted, fit.solution), float) - np.asarray(photograph)
    assert np.abs(difference[30:-60, 30:-30]).mean() < 3


def test_a_flat_list_is_never_misread_as_one_row():
    fit = Adjustment(beam.model, beam.START)
    with pytest.raises(BadInput, match="flat list"):
        fit.add([4.0, 5.0])
    fit.add([[3.0]])
    fit.add([4.0, 5.0])
    assert fit.solution == pytest.approx([4])
