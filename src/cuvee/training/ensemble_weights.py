"""Choosing the candidates' weights from their out-of-fold predictions."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from cuvee.training.cross_fit import CrossFitResult
from cuvee.training.data import EncodedDataset
from cuvee.training.validation_loss import ValidationScorer, estimate_variance_loss
from cuvee.utils.arrays import Float64Array, IndexArray

_MAX_PREDICTION_COUNT = 200_000
_LOG_WEIGHT_STEPS = (2.0, 1.0, 1.0, 0.5, 0.5, 0.25)
_MIN_LOSS_FRACTION = 0.2  # of the measured loss, after the variance term is subtracted
_MIN_WEIGHT = 0.04  # a lighter candidate is not worth its prediction time
# A weight is multiplied by (best loss / own loss) ** exponent, and the exponent is halved at this many rows.
_LOSS_RATIO_EXPONENT = 5.0
_HALF_EXPONENT_ROW_COUNT = 20


class EnsembleWeightOptimizer:
    """The loss of any weighted mean of candidates, on their common validation rows or `row_subset` of those."""

    def __init__(
        self, dataset: EncodedDataset, results: Sequence[CrossFitResult], row_subset: IndexArray | slice = slice(None)
    ) -> None:
        row_indices = min((result.row_indices for result in results), key=len)
        positions = np.arange(len(row_indices))[row_subset]
        stride = len(positions) * dataset.targets.values.shape[1] // _MAX_PREDICTION_COUNT + 1
        positions = positions[::stride]
        self._scorer = ValidationScorer(dataset, row_indices[positions])
        self._prior_weights = np.array([result.candidate.prior_weight for result in results])
        # Shape (candidates, rows, outputs).
        self._predictions = np.array(
            [
                self._scorer.compute_predictions(result.scores[:, positions], result.inverse_temperature)
                for result in results
            ]
        )
        # What a single fold model's variance adds to the loss. It counts in a mean by the square of its weight.
        self._variance_losses = np.array([estimate_variance_loss(dataset, result) for result in results])

    def compute_loss(self, weights: Float64Array) -> float:
        """Estimate the loss of the ensemble with `weights`, of shape (candidates,), which sum to 1."""
        return self._estimate_loss(self._sum_predictions(weights), weights)

    def optimize_weights(self, prior_strength: float = 1.0) -> Float64Array:
        """Return the most probable weights under a Dirichlet prior worth `prior_strength * sqrt(rows)` rows.

        Out-of-fold predictions come from single models, whose errors a weak candidate averages out, as a strong one's
        own members would. Each weight is therefore discounted by its candidate's own loss.
        """
        weights = self._run_coordinate_descent(prior_strength) * self._compute_discounts()
        weights /= weights.sum()
        weights[weights < min(_MIN_WEIGHT, weights.max())] = 0
        return np.asarray(weights / weights.sum())

    def _sum_predictions(self, weights: Float64Array) -> Float64Array:
        return np.asarray(np.einsum("c,cro->ro", weights, self._predictions))

    def _estimate_loss(self, predictions: Float64Array, weights: Float64Array) -> float:
        loss = self._scorer.compute_loss(predictions)
        variance_loss = float((self._variance_losses * weights**2).sum())
        return max(loss - variance_loss, abs(loss) * _MIN_LOSS_FRACTION)

    def _compute_discounts(self) -> Float64Array:
        """Return a factor in (0, 1] for each candidate, which falls with its loss relative to the best candidate's."""
        row_count = self._scorer.effective_row_count
        unit_weights = np.eye(len(self._predictions))
        losses = np.array(list(map(self._estimate_loss, self._predictions, unit_weights)))
        losses += 1 / (row_count + 1) if self._scorer.is_log_loss else 1e-30  # the next row may be the first error
        exponent = _LOSS_RATIO_EXPONENT * row_count / (row_count + _HALF_EXPONENT_ROW_COUNT)
        return np.asarray((losses.min() / losses) ** exponent)

    def _run_coordinate_descent(self, prior_strength: float) -> Float64Array:
        """Minimize the negative log posterior by scaling one weight at a time, starting from the prior weights."""
        row_count = self._scorer.effective_row_count
        prior_mean = self._prior_weights / self._prior_weights.sum()

        def compute_cost(prediction_sum: Float64Array, weights: Float64Array) -> float:
            total_weight = weights.sum()
            loss = self._estimate_loss(prediction_sum / total_weight, weights / total_weight)
            negative_log_likelihood = loss if self._scorer.is_log_loss else np.log(loss + 1e-30) / 2
            log_prior = prior_strength * row_count**0.5 * (prior_mean * np.log(weights / total_weight)).sum()
            return float(row_count * negative_log_likelihood - log_prior)

        weights = self._prior_weights
        if len(weights) == 1:
            return np.ones(1)
        prediction_sum = self._sum_predictions(weights)
        cost = compute_cost(prediction_sum, weights)
        for step, index in product(_LOG_WEIGHT_STEPS, range(len(weights))):
            for factor in np.exp([-step, step]):
                new_weights = weights.copy()
                new_weights[index] *= factor
                new_sum = prediction_sum + (new_weights[index] - weights[index]) * self._predictions[index]
                new_cost = compute_cost(new_sum, new_weights)
                if new_cost < cost:
                    weights = new_weights
                    prediction_sum = new_sum
                    cost = new_cost
                    break
        return np.asarray(weights / weights.sum())
