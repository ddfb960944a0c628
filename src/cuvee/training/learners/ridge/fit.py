"""One ridge regression, set up once so that it can be solved exactly for any penalty."""

from typing import NamedTuple

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Network
from cuvee.features.scaling import invert_soft_clip
from cuvee.model.members.ridge import RidgeMember, build_ridge_architecture
from cuvee.training.data import EncodedDataset
from cuvee.training.ridge_solver import RidgeSolver, build_dense_matrix
from cuvee.utils.arrays import Float64Array, IndexArray

_MIN_VARIANCE = 1e-12  # an input with no more is treated as constant
_ANCHOR_ROW_COUNT = 3  # each random unit is steepest at the mean of this many random rows


class _RandomLayer(NamedTuple):
    """A frozen layer of tanh units."""

    weights: Float64Array
    """Shape (inputs, units)."""
    bias: Float64Array
    mean_activations: Float64Array
    """Shape (units,): the weighted mean over the training rows."""


class RidgeFit:
    """A ridge regression on `data`, some rows of `dataset`. Classes are regressed as indicators.

    The inputs are standardized, and then scaled by their correlation with the target to the power `relevance`.
    If `unit_count` is positive, they then pass through a random layer whose weights have standard deviation `gain`.
    """

    def __init__(
        self,
        dataset: EncodedDataset,
        data: ArrayDataset,
        rng: np.random.Generator,
        *,
        unit_count: int,
        gain: float,
        relevance: float,
    ) -> None:
        self._architecture = build_ridge_architecture(dataset.encoder, unit_count, dataset.targets.output_count)
        self._is_linear = not unit_count
        weights = data.get_weights_or_ones()
        weights = weights / weights.sum()
        x = self._build_inputs(data)
        y = dataset.targets.to_output_matrix(data.targets)
        self._input_mean = weights @ x
        self.target_mean = weights @ y
        x = x - self._input_mean
        y = y - self.target_mean

        constraints = np.pad(dataset.monotonic_constraints, (0, x.shape[1] - len(dataset.monotonic_constraints)))
        variances = weights @ np.square(x)
        self._input_scale = _compute_input_scale(x, y, weights, variances, data.dense.shape[1], relevance)
        if unit_count:
            self._input_scale[constraints != 0] = 0  # a random layer satisfies a constraint only by ignoring its input
        self._input_scale /= np.sqrt(variances @ np.square(self._input_scale)) + 1e-30  # to a total variance of 1
        x *= self._input_scale

        self._random_layer: _RandomLayer | None = None
        self._coefficient_signs: IndexArray = constraints
        if unit_count:
            self._random_layer, x = _draw_random_layer(x, weights, unit_count, gain, rng)
            self._coefficient_signs = np.zeros(unit_count, np.int64)
        self._solver = RidgeSolver(x, y, weights)

    def build_design_matrix(self, data: ArrayDataset) -> Float64Array:
        """Return the centered features that the coefficients multiply, with a row for each row of `data`."""
        x: Float64Array = (self._build_inputs(data) - self._input_mean) * self._input_scale
        layer = self._random_layer
        if layer is None:
            return x
        return np.asarray(np.tanh(x @ layer.weights + layer.bias) - layer.mean_activations)

    def compute_coefficients(self, penalty: float) -> Float64Array:
        """Return shape (features, outputs), for a `penalty` that is a fraction of the features' total variance.

        A feature whose coefficient violates its monotonic constraint is excluded, and the system is solved again.
        """
        is_excluded = np.zeros(len(self._coefficient_signs), bool)
        while True:
            coefficients = self._solver.solve(penalty, is_excluded)
            has_wrong_sign = (coefficients * self._coefficient_signs[:, None] < 0).any(axis=1)
            if not has_wrong_sign.any():
                return coefficients
            is_excluded |= has_wrong_sign

    def build_member(self, penalty: float, factor: float, bias: Float64Array) -> RidgeMember:
        """Return a member whose scores are `factor * (prediction - target_mean) + bias`."""
        coefficients = self.compute_coefficients(penalty) * factor
        layer = self._random_layer
        if layer is None:
            hidden_weights = coefficients
            hidden_bias = np.zeros(len(bias))
            head_weights = np.eye(len(bias))
            head_bias = bias
        else:
            hidden_weights = layer.weights
            hidden_bias = layer.bias
            head_weights = coefficients.T
            head_bias = bias - layer.mean_activations @ coefficients
        # The hidden layer absorbs the centering and scaling of the inputs.
        hidden_weights = hidden_weights * self._input_scale[:, None]
        parameters = {
            "weights_0": hidden_weights,
            "bias_0": hidden_bias - self._input_mean @ hidden_weights,
            "head_weights": head_weights,
            "head_bias": head_bias,
        }
        return RidgeMember(Network(self._architecture, parameters))

    def _build_inputs(self, data: ArrayDataset) -> Float64Array:
        """Return shape (rows, inputs). A linear model undoes the soft clip, to be linear in the original columns."""
        dense = invert_soft_clip(data.dense) if self._is_linear else data.dense
        return build_dense_matrix(dense, data, self._architecture.input_count)


def _compute_input_scale(
    x: Float64Array, y: Float64Array, weights: Float64Array, variances: Float64Array, dense_count: int, relevance: float
) -> Float64Array:
    """Return a factor for each column of `x`, which is 0 for a constant one. `x` and `y` must be centered.

    It standardizes the first `dense_count` columns, but not the one-hot ones, and includes the term
    `(R² + 1 / rows) ** (relevance / 2)`, where R² is the fraction of the variance of `y` that the column explains.
    """
    is_constant = variances <= _MIN_VARIANCE
    nonzero_variances = np.where(is_constant, 1.0, variances)
    is_dense = np.arange(len(variances)) < dense_count
    scale = np.where(is_dense, nonzero_variances**-0.5, 1.0)
    scale[is_constant] = 0
    explained_variances = np.square(x.T @ (y * weights[:, None])).sum(axis=1) / nonzero_variances
    r_squared = explained_variances / ((weights @ np.square(y)).sum() + 1e-30)
    scale *= (r_squared + 1 / len(x)) ** (relevance / 2)
    return scale


def _draw_random_layer(
    x: Float64Array, weights: Float64Array, unit_count: int, gain: float, rng: np.random.Generator
) -> tuple[_RandomLayer, Float64Array]:
    """Return a random layer for the inputs `x`, and its centered activations, of shape (rows, unit_count)."""
    layer_weights = rng.normal(0, gain, (x.shape[1], unit_count))
    anchors = x[rng.integers(len(x), size=(_ANCHOR_ROW_COUNT, unit_count))].mean(axis=0)
    bias = -(anchors * layer_weights.T).sum(axis=1)
    activations = np.tanh((x @ layer_weights + bias).astype(np.float32)).astype(np.float64)
    mean_activations = weights @ activations
    activations -= mean_activations
    return _RandomLayer(layer_weights, bias, mean_activations), activations
