import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.errors import BadInput
from edge_runtime.lsq import LeastSquares


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / max(np.linalg.norm(expected), 1)


def filled(rows=50, unknowns=40):
    rng = np.random.default_rng(0)
    design, observed = rng.standard_normal((rows, unknowns)), rng.standard_normal((rows, 2))
    fit = LeastSquares(unknowns, 2)
    fit.add(design, observed)
    return fit, design, observed


@given(
    unknowns=st.sampled_from([1, 2, 7, 31, 32, 33, 70, 130]),
    outputs=st.integers(1, 6),
    ridge=st.sampled_from([0.1, 0.3, 5.0]),
    script=st.lists(st.tuples(st.sampled_from("++-r"), st.sampled_from([1, 1, 2, 5, 17, 32, 33, 75])), max_size=25),
    seed=st.integers(0, 2**32),
)
def test_any_order_batching_removal_and_restart_equals_the_simultaneous_solution(
    unknowns, outputs, ridge, script, seed
):
    rng = np.random.default_rng(seed)
    fit, held = LeastSquares(unknowns, outputs, ridge), np.zeros((0, unknowns + outputs + 1))

    def split(rows):
        return rows[:, :unknowns], rows[:, unknowns:-1], rows[:, -1]

    for action, count in script:
        if action == "+":
            rows = np.c_[rng.standard_normal((count, unknowns + outputs)), rng.uniform(0.1, 3, count)]
            fit.add(*split(rows))
            held = rng.permutation(np.vstack([held, rows]))
        elif action == "-":
            fit.remove(*split(held[:count]))
            held = held[count:]
        else:
            fit = LeastSquares.from_arrays(fit.to_arrays())
    design, observed, weights = split(held)
    normal = design.T * weights @ design + ridge * np.eye(unknowns)
    assert fit.rows == len(held)
    assert relative_error(fit.solution, np.linalg.solve(normal, design.T * weights @ observed)) < 1e-8
    assert relative_error(fit.frozen().times(normal[0]), np.eye(unknowns)[0]) < 1e-8
    assert relative_error(fit.cofactor, np.linalg.inv(normal)) < 1e-8


def test_standard_errors_equal_the_textbook_ones():
    fit, design, observed = filled(rows=90)
    fit.remove(design[80:], observed[80:])
    residuals = design[:80] @ fit.solution - observed[:80]
    prior = np.sqrt(np.diag(np.linalg.inv(design[:80].T @ design[:80] + 0.3 * np.eye(40))))
    np.testing.assert_allclose(fit.sigma, np.outer(prior, np.sqrt((residuals**2).sum(axis=0) / 40)))
    np.testing.assert_allclose(fit.sigma_prior, np.c_[prior, prior])


def test_sigma_is_nan_without_redundancy():
    assert np.isnan(filled(rows=40)[0].sigma).all()


def test_a_row_with_no_weight_is_no_observation():
    fit, design, observed = filled()
    before = fit.solution
    fit.add(design[:3], observed[:3] + 9, weights=0)
    assert fit.rows == 50
    np.testing.assert_array_equal(fit.solution, before)


@pytest.mark.parametrize("rows", [1, 20, 45])
@pytest.mark.parametrize("fault", ["nan", "infinite observation", "huge", "shape", "count", "weight", "stranger"])
def test_a_failed_step_leaves_the_state_exactly_as_it_was(fault, rows):
    (fit, design, observed), (twin, *_) = filled(), filled()
    a, b, weights, step = design[:rows].copy(), observed[:rows].copy(), None, fit.add
    if fault == "nan":
        a[-1, 3] = np.nan
    elif fault == "infinite observation":
        b[-1, 1] = np.inf
    elif fault == "huge":
        a[-1] *= 1e200
    elif fault == "shape":
        a = a[:, 1:]
    elif fault == "count":
        b = b[1:]
    elif fault == "weight":
        weights = -np.ones(rows)
    else:
        a[-1], step = 50, fit.remove
    with pytest.raises(BadInput):
        step(a, b, weights)
    for each in (fit, twin):
        each.add(design, observed)
    for name, array in twin.to_arrays().items():
        np.testing.assert_array_equal(fit.to_arrays()[name], array)


def test_rows_may_be_strided_read_only_or_of_another_type():
    fit, design, observed = filled()
    other, frozen = LeastSquares(40, 2), observed.copy()
    frozen.flags.writeable = False
    other.add(np.asfortranarray(design[:49]), frozen[:49])
    other.add(design[49].tolist(), frozen[49])
    np.testing.assert_allclose(other.solution, fit.solution)


def test_results_are_copies():
    fit = filled()[0]
    fit.solution[:], fit.cofactor[:] = 0, 0
    assert fit.solution.all()
    assert fit.cofactor.all()


def test_many_near_duplicates_do_not_wind_it_up():
    rng = np.random.default_rng(1)
    design = 0.125 + 1e-4 * rng.standard_normal((20_000, 64))
    observed = rng.standard_normal((20_000, 1))
    fit = LeastSquares(64)
    for row, value in zip(design, observed, strict=True):
        fit.add(row, value)
    assert (
        relative_error(fit.solution, np.linalg.solve(design.T @ design + 0.3 * np.eye(64), design.T @ observed)) < 1e-8
    )
