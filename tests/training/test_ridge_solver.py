"""The dense ridge solvers, against scikit-learn's Ridge and explicit leave-one-out refits."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from cuvee.training.ridge_solver import LeaveOneOutRidgeSolver, RidgeSolver

PENALTIES = np.geomspace(1e-4, 10, 6)


@pytest.fixture(params=[(30, 6), (14, 25)], ids=["primal", "dual"])
def problem(request):
    """Centered inputs, two centered outputs of which the second is noise, and row weights."""
    row_count, input_count = request.param
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, row_count)
    X = rng.normal(size=(row_count, input_count)) + 2 * rng.normal(size=(row_count, 1))
    y = rng.normal(size=(row_count, 2))
    y[:, 0] += X.sum(axis=1)
    return X - np.average(X, axis=0, weights=weights), y - np.average(y, axis=0, weights=weights), weights


def compute_alpha(penalty, X, weights):
    """Convert `penalty`, a fraction of the weighted Gram matrix's trace, to scikit-learn's alpha."""
    return penalty * (weights @ np.square(X).sum(axis=1))


def fit_coefficients(X, y, weights, alpha):
    """Return scikit-learn's coefficients, of shape (inputs, outputs)."""
    return np.atleast_2d(Ridge(alpha).fit(X, y, weights).coef_).T


def compute_refit_residuals(X, y, weights, alpha):
    """Return each row's residual under a model that is fitted to all other rows."""
    residuals = np.empty_like(y)
    for row in range(len(X)):
        is_train = np.arange(len(X)) != row
        model = Ridge(alpha).fit(X[is_train], y[is_train], weights[is_train])
        residuals[row] = y[row] - model.predict(X[[row]])[0]
    return residuals


def test_coefficients_match_scikit_learn_at_each_penalty(problem):
    X, y, weights = problem
    solver = RidgeSolver(X, y, weights)
    for penalty in PENALTIES:
        expected = fit_coefficients(X, y, weights, compute_alpha(penalty, X, weights))
        np.testing.assert_allclose(solver.solve(penalty), expected, atol=1e-9)


def test_excluded_inputs_are_zero_and_the_remaining_inputs_are_refitted(problem):
    X, y, weights = problem
    is_excluded = np.arange(X.shape[1]) % 3 == 0
    coefficients = RidgeSolver(X, y, weights).solve(0.01, is_excluded)
    expected = fit_coefficients(X[:, ~is_excluded], y, weights, compute_alpha(0.01, X, weights))
    np.testing.assert_array_equal(coefficients[is_excluded], 0)
    np.testing.assert_allclose(coefficients[~is_excluded], expected, atol=1e-9)


def test_no_inputs_give_no_coefficients(problem):
    X, y, weights = problem
    assert RidgeSolver(X[:, :0], y, weights).solve(0.01).shape == (0, 2)


@pytest.mark.parametrize("outputs", [slice(0, 1), slice(1, 2), slice(0, 2)], ids=["signal", "noise", "both"])
def test_selected_penalty_and_residuals_match_leave_one_out_refits(problem, outputs):
    X, y, weights = problem
    alphas = compute_alpha(PENALTIES, X, weights)
    refit_residuals = [compute_refit_residuals(X, y[:, outputs], weights, alpha) for alpha in alphas]
    best_index = np.argmin([weights @ np.square(residuals).sum(axis=1) for residuals in refit_residuals])

    coefficients, residuals = LeaveOneOutRidgeSolver(X, y, weights, PENALTIES).solve_best(outputs)
    np.testing.assert_allclose(residuals, refit_residuals[best_index], atol=1e-7)
    np.testing.assert_allclose(coefficients, fit_coefficients(X, y[:, outputs], weights, alphas[best_index]), atol=1e-9)
