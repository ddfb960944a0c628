"""Significance tests of a model's scores against those of its baselines."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from cuvee.evaluation.bootstrap import (
    BlockBootstrap,
    BootstrapEstimate,
    compute_confidence_interval,
    compute_z_score,
    to_metric_entry,
)
from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.scoring import Metric, MetricSet, RankingMetric
from cuvee.utils.arrays import Float64Array

# With fewer distinct rows or blocks, a bootstrap interval is too narrow to be reliable.
MIN_VERDICT_ROW_COUNT = 20
_MIN_BLOCK_COUNT = 5
_MAX_HASHED_ROW_COUNT = 100_000  # rows searched for distinct hashes
_MIN_RELATIVE_GAIN = 0.002  # of the baseline's score; with enough rows, any difference would be significant
_MIN_RANK_CORRELATION_Z_SCORE = 3.5


def select_best_candidate(candidates: Mapping[Any, Float64Array], rows: PredictionRows, metric: Metric) -> Any:
    """Return the key of the predictions that score best on `rows`. Selecting on test rows favors the baseline."""
    sign = -1 if metric.greater_is_better else 1
    return min(candidates, key=lambda key: sign * metric.compute_score(rows.y_true, candidates[key], rows.weights))


def compare_with_baselines(
    rows: PredictionRows, naive_forecast: Float64Array | None, metric_set: MetricSet, bootstrap: BlockBootstrap
) -> dict[str, Any]:
    """Return `comparison` of metrics.json: the scores of the model and of each baseline, with 95% intervals.

    A baseline's entry also has "model_is", which is "better", "level" or "worse" by the primary metric.
    """
    primary_metric = metric_set.primary_metric
    linear_candidates = dict(enumerate(np.moveaxis(rows.linear_baselines, 2, 0)))
    baselines = {
        "linear": linear_candidates[select_best_candidate(linear_candidates, rows, primary_metric)],
        "constant": rows.constant_baseline,
    }
    if naive_forecast is not None:
        baselines["naive"] = naive_forecast

    comparison: dict[str, Any] = {}
    primary_estimates = {}
    for name, y_pred in {"model": rows.y_pred, **baselines}.items():
        comparison[name] = {}
        for metric in metric_set.all_metrics:
            # Each fold has a different constant, which must not rank the rows.
            is_tied = name == "constant" and isinstance(metric, RankingMetric)
            estimate = bootstrap.estimate_metric(metric, rows, np.zeros_like(y_pred) if is_tied else y_pred)
            comparison[name][metric.key] = to_metric_entry(estimate, metric)
            if metric == primary_metric:
                primary_estimates[name] = estimate

    is_sample_sufficient = has_sufficient_sample_size(rows, bootstrap)
    for name in baselines:
        min_gain = _MIN_RELATIVE_GAIN * primary_estimates[name].value if is_sample_sufficient else np.inf
        if name == "constant" and primary_metric.key == "average_precision":
            min_gain += 2 * np.log(len(rows)) / len(rows)  # approximate gain of a random ranking over a tie
        gain = primary_estimates["model"].compute_gain_over(primary_estimates[name], primary_metric)
        comparison[name]["model_is"] = _classify_gain(gain, min_gain)
    return comparison


def _classify_gain(gain: BootstrapEstimate, min_gain: float) -> str:
    """Return "better" or "worse" if the 95% interval of `gain` lies beyond `min_gain` in size, and else "level"."""
    lower, upper = compute_confidence_interval(gain)
    if lower > min_gain:
        return "better"
    if upper < -min_gain:
        return "worse"
    return "level"


def has_sufficient_sample_size(rows: PredictionRows, bootstrap: BlockBootstrap) -> bool:
    """Return whether there are enough bootstrap blocks and distinct rows for a verdict."""
    if bootstrap.block_count < _MIN_BLOCK_COUNT:
        return False
    return len(np.unique(rows.row_hashes[:_MAX_HASHED_ROW_COUNT])) >= MIN_VERDICT_ROW_COUNT


def has_significant_rank_correlation(
    rows: PredictionRows, positive_index: int | None, bootstrap: BlockBootstrap
) -> bool:
    """Return whether predictions and targets have a significant positive rank correlation.

    Only a binary target or a single numeric target is tested. Any other gives False.
    """
    if rows.y_true.ndim == 1 and positive_index is not None:
        true_ranks = rankdata(rows.y_true == positive_index)
        predicted_ranks = rankdata(rows.y_pred[:, positive_index])
    elif rows.y_true.shape[1:] == (1,):
        true_ranks = rankdata(rows.y_true[:, 0])
        predicted_ranks = rankdata(rows.y_pred[:, 0])
    else:
        return False
    true_ranks = true_ranks - np.average(true_ranks, weights=rows.weights)
    predicted_ranks = predicted_ranks - np.average(predicted_ranks, weights=rows.weights)
    mean_product = Metric(key="", title="", compute_row_values=np.multiply)
    covariance = bootstrap.estimate_metric(mean_product, replace(rows, y_true=true_ranks), predicted_ranks)
    return compute_z_score(covariance) > _MIN_RANK_CORRELATION_Z_SCORE
