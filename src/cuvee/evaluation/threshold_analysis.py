"""Cumulative gains of a binary classifier, and its precision, recall and cost at several thresholds."""

from typing import Any

import numpy as np

from cuvee.evaluation.predictions import PredictionRows
from cuvee.model.decision import COST_NAMES
from cuvee.model.saved_model import PredictionConfig
from cuvee.utils.arrays import Float64Array

_DEFAULT_THRESHOLD = 0.5
_GAIN_FRACTIONS = np.arange(1, 21) / 20
# The reported thresholds flag about these fractions of the rows.
_FLAGGED_FRACTIONS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7])


def compute_cumulative_gains(scores: Float64Array, amounts: Any, weights: Float64Array, fractions: Any) -> Float64Array:
    """Return the fraction of the total of `amounts` in each of the top `fractions` of the rows, ranked by `scores`.

    The result is interpolated within tied scores, so it does not depend on the order of the rows.
    """
    ranks = np.unique(-scores, return_inverse=True)[1]
    cumulative_weights = np.concatenate([[0], np.bincount(ranks, weights).cumsum()])
    cumulative_amounts = np.concatenate([[0], np.bincount(ranks, weights * amounts).cumsum()])
    gains = cumulative_amounts / cumulative_amounts[-1]
    return np.asarray(np.interp(fractions, cumulative_weights / cumulative_weights[-1], gains))


def analyze_thresholds(rows: PredictionRows, positive_index: int, config: PredictionConfig) -> dict[str, Any] | None:
    """Return `decisions` of metrics.json, or None unless both classes have a positive weight."""
    probabilities = rows.y_pred[:, positive_index]
    is_positive = rows.y_true == positive_index
    if not (rows.weights @ is_positive and rows.weights @ ~is_positive):
        return None
    current_threshold = _DEFAULT_THRESHOLD if config.threshold is None else config.threshold
    rounded_quantiles = {float(f"{quantile:.2g}") for quantile in np.quantile(probabilities, 1 - _FLAGGED_FRACTIONS)}
    thresholds = (rounded_quantiles - {0, 1}) | {_DEFAULT_THRESHOLD, current_threshold}
    costs = None
    if config.costs is not None:
        costs = dict(zip(COST_NAMES, config.costs, strict=True))
    gains = compute_cumulative_gains(probabilities, is_positive, rows.weights, _GAIN_FRACTIONS)
    return {
        "base_rate": float(np.average(is_positive, weights=rows.weights)),
        "threshold": current_threshold,
        "costs": costs,
        "thresholds": [
            _score_threshold(threshold, probabilities, is_positive, rows.weights, costs)
            for threshold in sorted(thresholds, reverse=True)
        ],
        "shares": _GAIN_FRACTIONS.tolist(),
        "gains": gains.tolist(),
        "lift": (gains / _GAIN_FRACTIONS).tolist(),
    }


def _score_threshold(
    threshold: float,
    probabilities: Float64Array,
    is_positive: Any,
    weights: Float64Array,
    costs: dict[str, float] | None,
) -> dict[str, Any]:
    """Score the rule that flags each row whose probability is at least `threshold`. The cost is a mean per row."""
    is_flagged = probabilities >= threshold
    true_positive_weight = float(weights @ (is_flagged & is_positive))
    flagged_weight = float(weights @ is_flagged)
    positive_weight = float(weights @ is_positive)
    entry = {
        "threshold": threshold,
        "rows_flagged": int(is_flagged.sum()),
        "share_flagged": flagged_weight / weights.sum(),
        "precision": true_positive_weight / flagged_weight if flagged_weight else None,
        "recall": true_positive_weight / positive_weight,
    }
    if costs is not None:
        false_positive_cost = costs["false_positive"] * (flagged_weight - true_positive_weight)
        false_negative_cost = costs["false_negative"] * (positive_weight - true_positive_weight)
        entry["cost"] = (false_positive_cost + false_negative_cost) / weights.sum()
    return entry
