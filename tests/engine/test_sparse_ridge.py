"""The sparse ridge solver, against the normal equations."""

import numpy as np
import pytest
from scipy import sparse

from cuvee.engine.sparse_ridge import solve_sparse_ridges


@pytest.mark.parametrize("problem_count", [1, 8, 19])
def test_every_solution_satisfies_its_normal_equations(problem_count, rng):
    matrix = sparse.random_array((60, 25), density=0.1, format="csr", dtype=np.float32, random_state=0)
    weights = rng.exponential(size=(60, problem_count))
    targets = rng.normal(size=(60, problem_count))
    weights[rng.random(weights.shape) < 0.2] = 0

    solutions = solve_sparse_ridges(matrix, weights, targets, pass_count=80, rng=rng)

    X = matrix.toarray()
    for solution, w, y in zip(solutions.T, weights.T, targets.T, strict=True):
        expected = np.linalg.solve((X.T * w) @ X + np.eye(25), X.T @ (w * y))
        np.testing.assert_allclose(solution, expected, atol=1e-4)
