from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.errors import BadInput
from edge_runtime.lsq import LeastSquares
from testbed.precision import digits, row_by_row, solve_exactly


@given(
    unknowns=st.integers(1, 7),
    script=st.lists(st.tuples(st.sampled_from("++-r"), st.sampled_from([1, 1, 2, 5, 70])), max_size=15),
    twin=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_with_no_ridge_every_step_equals_numpy_from_the_first_row(unknowns, script, twin, seed):
    rng = np.random.default_rng(seed)
    fit, held = LeastSquares(unknowns, 2, ridge=0), np.zeros((0, unknowns + 2))
    for action, count in script:
        if action == "+":
            rows = rng.standard_normal((count, unknowns + 2))
            if twin:
                rows[:, 0] = 2 * rows[:, unknowns - 1]
            fit.add(rows[:, :unknowns], rows[:, unknowns:])
            held = rng.permutation(np.vstack([held, rows]))
        elif action == "-":
            fit.remove(held[:count, :unknowns], held[:count, unknowns:])
            held = held[count:]
        else:
            fit = LeastSquares.from_arrays(fit.to_arrays())
        design, observed = held[:, :unknowns], held[:, unknowns:]
        expected, _, rank, _ = np.linalg.lstsq(design, observed, rcond=1e-10)
        np.testing.assert_allclose(fit.solution, expected, rtol=1e-7, atol=1e-8)
        assert (fit.redundancy, bool(fit.undetermined)) == (len(held) - rank, rank < unknowns)
        if fit.redundancy:
            squares = np.square(design @ expected - observed).sum(axis=0)
            np.testing.assert_allclose(fit.variance_factor * fit.redundancy, squares, atol=1e-7)


def test_it_names_the_unknowns_that_are_still_free():
    fit = LeastSquares(4, ridge=0)
    fit.add([[1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 1, 0]], [1, 3, 5])
    assert fit.undetermined == [1, 2, 3]
    np.testing.assert_allclose(fit.sigma[:, 0], [1, np.nan, np.nan, np.nan])


def test_a_polynomial_of_degree_ten_keeps_its_digits():
    rng = np.random.default_rng(0)
    design = [[Fraction(int(x), 1000) ** power for power in range(11)] for x in rng.integers(-9000, -3000, 80)]
    observed = [Fraction(int(y), 10_000) for y in rng.integers(7000, 9300, 80)]
    assert digits(row_by_row(design, observed), solve_exactly(design, observed)) > 5.5


@pytest.mark.parametrize("row", [[5, 5, 0], [0, 0, 1], [np.nan, 0, 0]])
def test_a_row_that_was_never_there_cannot_be_removed(row):
    fit = LeastSquares(3, ridge=0)
    fit.add([[1, 0, 0], [0, 1, 0]], [1, 2])
    with pytest.raises(BadInput):
        fit.remove(row, [1])
    assert fit.solution.ravel() == pytest.approx([1, 2, 0])


@pytest.mark.parametrize("ridge", [0, 0.3])
def test_a_saved_fit_goes_on_and_a_damaged_file_is_refused(tmp_path, ridge):
    fit, path = LeastSquares(2, ridge=ridge), tmp_path / "fit"
    fit.add([[1, 0], [1, 1], [1, 2]], [1, 2, 4])
    fit.save(path)
    loaded = LeastSquares.load(path)
    for each in (fit, loaded):
        each.add([1, 3], [5])
    np.testing.assert_array_equal([loaded.solution, loaded.sigma], [fit.solution, fit.sigma])
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(BadInput, match="damaged"):
        LeastSquares.load(path)
