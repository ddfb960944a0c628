"""A block bootstrap of test metrics. Rows that depend on one another are resampled together."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.scoring import Metric
from cuvee.training.folds import merge_groups
from cuvee.utils.arrays import Float64Array, IndexArray

_RESAMPLE_COUNT = 1000
_MAX_BLOCK_COUNT = 500
_PERIOD_COUNT = 10
_LOWER_QUANTILE = 0.025
_UPPER_QUANTILE = 0.975


class BootstrapEstimate(NamedTuple):
    """A statistic's value on the test rows, and its value on each resample."""

    value: float
    replicates: Float64Array

    def compute_gain_over(self, reference: "BootstrapEstimate", metric: Metric) -> "BootstrapEstimate":
        """Return the paired difference from `reference`, which is positive if this score of `metric` is better."""
        if metric.greater_is_better:
            return BootstrapEstimate(self.value - reference.value, self.replicates - reference.replicates)
        return BootstrapEstimate(reference.value - self.value, reference.replicates - self.replicates)


class BlockBootstrap:
    """A fixed set of resamples of blocks of `rows`, so that the estimates of different predictions are paired.

    A block contains whole groups and all duplicates of a row or, given `times`, is one of ten periods. Given both
    `groups` and `times`, groups and periods are resampled independently.
    """

    def __init__(
        self, rows: PredictionRows, groups: IndexArray | None = None, times: Float64Array | None = None
    ) -> None:
        rng = np.random.default_rng(0)
        has_weight = rows.weights > 0
        partitions = []
        if times is not None:
            partitions.append(_assign_periods(times, has_weight))
        if times is None or groups is not None:
            group_ids = _factorize(rows.row_hashes)
            if groups is not None:
                group_ids = merge_groups(group_ids, _factorize(groups))
            max_block_count = _MAX_BLOCK_COUNT if times is None else _MAX_BLOCK_COUNT // _PERIOD_COUNT
            partitions.append(rng.permutation(group_ids.max() + 1)[group_ids] % max_block_count)

        # Blocks are the Cartesian product of the partitions. `_draw_counts` has shape (resamples, blocks).
        self._block_ids = np.zeros(len(rows.row_hashes), np.int64)
        self._draw_counts = np.ones((_RESAMPLE_COUNT, 1))
        for part_ids in partitions:
            part_count = int(part_ids.max()) + 1
            draw_counts = rng.multinomial(part_count, np.full(part_count, 1 / part_count), _RESAMPLE_COUNT)
            self._block_ids = self._block_ids * part_count + part_ids
            self._draw_counts = (self._draw_counts[..., None] * draw_counts[:, None]).reshape(_RESAMPLE_COUNT, -1)
        self.block_count = min(len(np.unique(part_ids[has_weight])) for part_ids in partitions)
        self._widening_factor = _compute_widening_factor(self.block_count)

    def estimate_metric(
        self, metric: Metric, rows: PredictionRows, y_pred: Float64Array, row_indices: Any = slice(None)
    ) -> BootstrapEstimate:
        """Return the score of `y_pred` and its replicates, on the rows `row_indices` or by default on all."""
        y_true = rows.y_true[row_indices]
        selected_y_pred = y_pred[row_indices]
        weights = rows.weights[row_indices]
        block_ids = self._block_ids[row_indices]
        sums = metric.compute_block_sums(y_true, selected_y_pred, weights, block_ids, self._draw_counts.shape[1])
        score = metric.compute_score(y_true, selected_y_pred, weights)
        deviations = metric.score_from_sums(self._draw_counts @ sums) - metric.score_from_sums(sums.sum(axis=0))
        return BootstrapEstimate(score, score + self._widening_factor * deviations)


def _assign_periods(times: Float64Array, has_weight: Any) -> IndexArray:
    """Return each row's period. The periods have about equal numbers of rows with a positive weight."""
    sorted_times = np.sort(times[has_weight])
    ranks = np.searchsorted(sorted_times, times).clip(max=len(sorted_times) - 1)
    return _factorize(ranks * _PERIOD_COUNT // len(sorted_times))


def _compute_widening_factor(block_count: int) -> float:
    """Return the ratio of Student's interval to the normal one. Percentile intervals of few blocks are too narrow."""
    degrees_of_freedom = max(block_count - 1, 1)
    quantile_ratio = stdtrit(degrees_of_freedom, _UPPER_QUANTILE) / ndtri(_UPPER_QUANTILE)
    return float(quantile_ratio * np.sqrt(block_count / degrees_of_freedom))


def _factorize(values: Any) -> IndexArray:
    """Return the index of each of `values` among the sorted distinct values."""
    return np.unique(values, return_inverse=True)[1]


def compute_confidence_interval(estimate: BootstrapEstimate) -> list[float]:
    """Return the bounds of the central 95% of the finite replicates, or NaNs if there are none."""
    replicates = estimate.replicates[np.isfinite(estimate.replicates)]
    if not len(replicates):
        return [np.nan, np.nan]
    return list(np.quantile(replicates, [_LOWER_QUANTILE, _UPPER_QUANTILE]).tolist())


def compute_z_score(estimate: BootstrapEstimate) -> float:
    """Return the value divided by its bootstrap standard error, or 0 if the replicates are constant."""
    replicates = estimate.replicates[np.isfinite(estimate.replicates)]
    scale = float(np.abs(replicates).max(initial=0))  # keeps the squares from overflowing
    if not scale or not np.ptp(replicates):
        return 0.0
    return estimate.value / scale / float((replicates / scale).std())


def to_metric_entry(estimate: BootstrapEstimate, metric: Metric) -> dict[str, Any]:
    """Return the "value" and "interval" of metrics.json, with the interval clipped to the range of `metric`."""
    max_score = 1 if metric.greater_is_better else np.inf
    interval = np.clip(compute_confidence_interval(estimate), 0, max_score)
    return {"value": estimate.value, "interval": interval.tolist()}
