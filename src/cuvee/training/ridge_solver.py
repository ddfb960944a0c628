"""The exact solver for dense ridge regression, which the ridge members and the linear baselines share."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from cuvee.engine.data import ArrayDataset
from cuvee.utils.arrays import Float32Array, Float64Array

_RELATIVE_RANK_TOLERANCE = 1e-10
_MIN_RESIDUAL_FRACTION = 1e-9  # 1 - leverage, which a residual is divided by


def build_dense_matrix(dense: Float32Array | Float64Array, data: ArrayDataset, input_count: int) -> Float64Array:
    """Return shape (rows, input_count): the columns of `dense`, followed by the one-hot inputs of `data`."""
    row_count, dense_count = dense.shape
    matrix = np.zeros((row_count, input_count))
    matrix[:, :dense_count] = dense
    if data.sparse is not None:
        one_hot_indices = data.sparse.column_indices.reshape(row_count, -1)
        matrix[np.arange(row_count)[:, None], dense_count + one_hot_indices] = 1
    return matrix


class RidgeSolver:
    """A weighted least-squares problem whose Gram matrix is computed once, and then solved for any penalty.

    `x`, of shape (rows, inputs), and `y`, of shape (rows, outputs), must be centered on their weighted means.
    A penalty is a fraction of the Gram matrix's trace, so it depends on the scale of neither `x` nor `weights`.
    """

    def __init__(self, x: Float64Array, y: Float64Array, weights: Float64Array) -> None:
        root_weights = np.sqrt(weights)[:, None]
        x = x * root_weights
        y = y * root_weights
        self._input_count = x.shape[1]
        # With more inputs than rows, the dual system is the smaller one. Its solution is mapped back by x.T.
        self._dual_map = x.T if self._input_count > len(x) else None
        self._gram = x.T @ x if self._dual_map is None else x @ x.T
        self._right_side = x.T @ y if self._dual_map is None else y
        self._trace = np.trace(self._gram) + 1e-30

    def solve(self, penalty: float, is_excluded: NDArray[np.bool_] | None = None) -> Float64Array:
        """Return the coefficients, of shape (inputs, outputs), with those of the excluded inputs fixed at 0."""
        if is_excluded is None:
            is_excluded = np.zeros(self._input_count, bool)
        system = self._gram.copy()
        if self._dual_map is None:
            system[is_excluded] = 0
            system[:, is_excluded] = 0
        elif is_excluded.any():
            system -= self._dual_map[is_excluded].T @ self._dual_map[is_excluded]
        system.flat[:: len(system) + 1] += penalty * self._trace
        solution = self._right_side
        if len(system):
            _, solution, _ = lapack.dposv(system.T, self._right_side, overwrite_a=True)
        coefficients = solution if self._dual_map is None else self._dual_map @ solution
        return np.where(is_excluded[:, None], 0, coefficients)


class LeaveOneOutRidgeSolver(RidgeSolver):
    """A solver that also selects among `penalties` by the leave-one-out error, from one eigendecomposition."""

    def __init__(self, x: Float64Array, y: Float64Array, weights: Float64Array, penalties: Float64Array) -> None:
        super().__init__(x, y, weights)
        self._penalties = penalties
        self._root_weights = np.sqrt(weights)[:, None]
        self._weighted_y = y * self._root_weights
        eigenvalues, eigenvectors = np.linalg.eigh(self._gram)
        is_nonzero = eigenvalues > _RELATIVE_RANK_TOLERANCE * eigenvalues[-1] + 1e-30
        eigenvalues = eigenvalues[is_nonzero]
        self._left_vectors = eigenvectors[:, is_nonzero]  # the left singular vectors of the weighted x
        if self._dual_map is None:
            self._left_vectors = (x * self._root_weights) @ (self._left_vectors / np.sqrt(eigenvalues))
        self._shrinkage = eigenvalues / (eigenvalues + penalties[:, None] * self._trace)
        intercept_leverages = weights / weights.sum()
        self._leverages = self._shrinkage @ np.square(self._left_vectors).T + intercept_leverages

    def solve_best(self, outputs: slice) -> tuple[Float64Array, Float64Array]:
        """Solve for the columns `outputs` of `y`, at the penalty with their lowest leave-one-out squared error.

        Return the coefficients, of shape (inputs, outputs), and the leave-one-out residuals, of shape (rows, outputs).
        """
        y = self._weighted_y[:, outputs]
        shrunk_projections = self._shrinkage[..., None] * (self._left_vectors.T @ y)
        fitted = np.tensordot(shrunk_projections, self._left_vectors, (1, 1)).swapaxes(1, 2)
        residuals = (y - fitted) / np.maximum(1 - self._leverages, _MIN_RESIDUAL_FRACTION)[..., None]
        best_index = int(np.square(residuals).sum(axis=(1, 2)).argmin())
        coefficients = self.solve(float(self._penalties[best_index]))[:, outputs]
        return coefficients, residuals[best_index] / np.maximum(self._root_weights, 1e-150)
