"""Metrics with their parameters bound, in a form that the bootstrap can resample by block."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuvee.utils.arrays import Float64Array, IndexArray

_MAX_RANK_BIN_COUNT = 2000  # per bootstrap block


@dataclass(frozen=True)
class Metric:
    """A score that is `finalize` of the weighted mean of `compute_row_values(y_true, y_pred)`."""

    key: str
    title: str
    compute_row_values: Callable[[Any, Float64Array], Any]
    finalize: Callable[[Any], Any] = lambda mean: mean
    is_fraction: bool = False
    greater_is_better: bool = False

    def compute_block_sums(
        self, y_true: Any, y_pred: Float64Array, weights: Float64Array, block_ids: IndexArray, block_count: int
    ) -> Float64Array:
        """Return each block's additive statistics for `score_from_sums`, with shape (block_count, statistics)."""
        value_sums = np.bincount(block_ids, self.compute_row_values(y_true, y_pred) * weights, block_count)
        weight_sums = np.bincount(block_ids, weights, block_count)
        return np.transpose([value_sums, weight_sums])

    def compute_sums(self, y_true: Any, y_pred: Float64Array, weights: Float64Array) -> Float64Array:
        """Return the statistics of all rows as one block, with shape (statistics,)."""
        block_ids = np.zeros(len(y_true), np.int64)
        return np.asarray(self.compute_block_sums(y_true, y_pred, weights, block_ids, block_count=1)[0])

    def score_from_sums(self, sums: Float64Array) -> Any:
        """Return the score for the statistics on the last axis of `sums`, or NaN where the total weight is 0."""
        weight_sums = sums[..., 1]
        return self.finalize(sums[..., 0] / np.where(weight_sums > 0, weight_sums, np.nan))

    def compute_score(self, y_true: Any, y_pred: Float64Array, weights: Float64Array) -> float:
        return float(self.score_from_sums(self.compute_sums(y_true, y_pred, weights)))


@dataclass(frozen=True)
class RankingMetric(Metric):
    """A score of how well the predictions rank positive rows above negative ones.

    `compute_row_values` returns a mask of the positive rows and each row's score. `finalize` takes the weights of
    the negative and of the positive rows at each rank, from the highest score down.
    """

    def compute_block_sums(
        self, y_true: Any, y_pred: Float64Array, weights: Float64Array, block_ids: IndexArray, block_count: int
    ) -> Float64Array:
        """Return each block's weights by class and rank. With several blocks, ranks are binned to bound memory."""
        is_positive, scores = self.compute_row_values(y_true, y_pred)
        distinct_scores, ranks = np.unique(-scores, return_inverse=True)
        rank_count = len(distinct_scores)
        bin_count = rank_count if block_count == 1 else min(rank_count, _MAX_RANK_BIN_COUNT)
        # These index a flattened array of shape (block_count, 2, bin_count).
        flat_indices = (block_ids * 2 + is_positive) * bin_count + ranks * bin_count // rank_count
        sums = np.bincount(flat_indices, weights, block_count * 2 * bin_count)
        return sums.reshape(block_count, -1).astype(np.float64)

    def score_from_sums(self, sums: Float64Array) -> Any:
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.finalize(np.split(sums, 2, axis=-1))


@dataclass(frozen=True)
class MetricSet:
    """The metrics of one report, by role. One metric may have several roles."""

    headline_metric: Metric
    """Accuracy, RMSE or pinball loss, which the report's findings quote."""
    primary_metric: Metric
    """The metric by which the model is compared with its baselines."""
    loss_metric: Metric
    """A metric with a loss for each row: the log loss for a classifier, and else the primary metric."""
    additional_metrics: tuple[Metric, ...] = ()

    @property
    def all_metrics(self) -> list[Metric]:
        """The distinct metrics, starting with the primary one."""
        metrics = (self.primary_metric, *self.additional_metrics, self.loss_metric, self.headline_metric)
        return list(dict.fromkeys(metrics))
