"""The scores under `test` in metrics.json."""

import warnings
from typing import Any

import numpy as np
from sklearn import metrics as sklearn_metrics

from cuvee.evaluation.metric_functions import MetricContext
from cuvee.evaluation.metric_registry import compute_metric
from cuvee.evaluation.predictions import INTERVAL_COVERAGE
from cuvee.model.targets import predict_class_indices
from cuvee.utils.arrays import Float64Array, IndexArray

_MAX_CONFUSION_CLASS_COUNT = 200
_MULTILABEL_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
_MARGIN_COUNT = 4
_MAX_CALIBRATION_BIN_COUNT = 10
_MIN_CALIBRATION_BIN_ROW_COUNT = 30


def compute_regression_metrics(y_true: Any, y_pred: Any, weights: Any = None) -> dict[str, Any]:
    """Return the scores for arrays of shape (rows,) or (rows, targets). All but the RMSE are means over targets."""
    row_count = len(y_true)
    # Dividing by a power of two is exact, and keeps squares from overflowing or underflowing.
    magnitude = max(np.abs(y_true).max(), np.abs(y_pred).max(), 1e-300)
    scale = float(2.0 ** np.round(np.log2(magnitude)))
    scaled_true = y_true.reshape(row_count, -1) / scale
    scaled_pred = y_pred.reshape(row_count, -1) / scale
    rmse = compute_metric("rmse", scaled_true, scaled_pred, weights) * scale
    correlations = [
        _compute_correlation(true_values, predicted_values, weights)
        for true_values, predicted_values in zip(scaled_true.T, scaled_pred.T, strict=True)
    ]
    return {
        "rows": row_count,
        "mse": rmse * rmse,
        "rmse": rmse,
        "mae": compute_metric("mae", scaled_true, scaled_pred, weights) * scale,
        "r2": sklearn_metrics.r2_score(scaled_true, scaled_pred, sample_weight=weights) if row_count > 1 else None,
        "correlation": float(np.mean(correlations)),
    }


def _compute_correlation(x: Float64Array, y: Float64Array, weights: Any) -> float:
    """Return the weighted Pearson correlation, or 0 if `x` or `y` is constant."""
    if not (np.ptp(x) and np.ptp(y)):
        return 0.0
    centered_x = x - np.average(x, weights=weights)
    centered_y = y - np.average(y, weights=weights)
    denominator = np.sqrt(np.average(centered_x**2, weights=weights) * np.average(centered_y**2, weights=weights))
    return float(np.average(centered_x * centered_y, weights=weights) / denominator) if denominator else 0.0


def compute_fractions_within_margins(
    y_true: Float64Array, y_pred: Float64Array, weights: Float64Array, margins: Any
) -> list[float]:
    """Return the weighted fraction of absolute errors that are at most each of `margins`, averaged over targets."""
    errors = np.abs(y_pred - y_true)
    return [float(np.average((errors <= margin).mean(axis=1), weights=weights)) for margin in margins]


def select_error_margins(typical_error: float) -> list[float]:
    """Return four consecutive values of the series 0.1, 0.25, 0.5, 1, 2.5, ... around `typical_error`."""
    center = typical_error or 1
    exponents = np.floor(np.log10(center)) + np.arange(-1, 3)
    candidates = [float(f"{mantissa}e{exponent:.0f}") for exponent in exponents for mantissa in (1, 2.5, 5)]
    start = int(np.searchsorted(candidates, center / 3))
    return candidates[start : start + _MARGIN_COUNT]


def compute_interval_metrics(y_true: Float64Array, intervals: Float64Array, weights: Float64Array) -> dict[str, float]:
    """Return the nominal coverage, observed coverage and mean width of `intervals`, of shape (rows, targets, 2)."""
    lower = intervals[..., 0]
    upper = intervals[..., 1]
    is_covered = (lower <= y_true) & (y_true <= upper)
    return {
        "promised": INTERVAL_COVERAGE,
        "coverage": float(np.average(is_covered.mean(axis=1), weights=weights)),
        "mean_width": float(np.average((upper - lower).mean(axis=1), weights=weights)),
    }


def compute_classification_metrics(
    y_true: Any,
    probabilities: Float64Array,
    weights: Float64Array,
    labels: list[Any],
    is_ordinal: bool,
    positive_index: int | None,
    threshold: float | None = None,
) -> dict[str, Any]:
    """Return the scores for `y_true`, which contains indices into `labels`.

    The confusion matrix and each class's "support" and "predicted" count rows. Every other score is weighted.
    """
    class_count = len(labels)
    y_pred = predict_class_indices(probabilities, False, threshold, positive_index)
    true_counts = np.bincount(y_true, minlength=class_count)
    predicted_counts = np.bincount(y_pred, minlength=class_count)
    # scikit-learn gets one weighted sample for each distinct (true, predicted) pair, to save passes over the rows.
    pair_codes, pair_indices, pair_counts = np.unique(
        y_true * class_count + y_pred, return_inverse=True, return_counts=True
    )
    pair_true, pair_pred = np.divmod(pair_codes, class_count)
    pair_weights: Any = np.bincount(pair_indices, weights)
    frequent_indices = np.sort(np.argsort(-true_counts, kind="stable")[:_MAX_CONFUSION_CLASS_COUNT])
    context = MetricContext(threshold=threshold, positive_index=positive_index)

    with warnings.catch_warnings(action="ignore"):  # the report's findings mention absent classes instead
        precisions, recalls, f1_scores, _ = sklearn_metrics.precision_recall_fscore_support(
            pair_true, pair_pred, labels=np.arange(class_count), sample_weight=pair_weights, zero_division=0.0
        )
        balanced_accuracy = sklearn_metrics.balanced_accuracy_score(pair_true, pair_pred, sample_weight=pair_weights)
        scores = {
            "rows": len(y_true),
            "accuracy": compute_metric("accuracy", y_true, probabilities, weights, context),
            "balanced_accuracy": float(balanced_accuracy),
            "log_loss": compute_metric("log_loss", y_true, probabilities, weights),
            "labels": labels,
            "confusion_matrix": _build_confusion_matrix(pair_true, pair_pred, pair_counts, frequent_indices).tolist(),
            "confusion_labels": [labels[index] for index in frequent_indices.tolist()],
            "classes": _build_class_entries(labels, precisions, recalls, f1_scores, true_counts, predicted_counts),
        }
        if is_ordinal:
            scores |= _compute_ordinal_metrics(pair_true, pair_pred, pair_weights, labels)
    if positive_index is not None:
        scores |= {"positive": labels[positive_index], "threshold": threshold}
        if 0 < true_counts[positive_index] < len(y_true):
            for key in ("roc_auc", "average_precision"):
                scores[key] = compute_metric(key, y_true, probabilities, weights, context)
    return scores


def _build_confusion_matrix(
    pair_true: IndexArray, pair_pred: IndexArray, pair_counts: IndexArray, class_indices: IndexArray
) -> IndexArray:
    """Arrange the counts of distinct (true, predicted) pairs as a matrix over the sorted `class_indices`."""
    is_included = np.isin(pair_true, class_indices) & np.isin(pair_pred, class_indices)
    row_indices = np.searchsorted(class_indices, pair_true[is_included])
    column_indices = np.searchsorted(class_indices, pair_pred[is_included])
    matrix = np.zeros((len(class_indices), len(class_indices)), np.int64)
    matrix[row_indices, column_indices] = pair_counts[is_included]
    return matrix


def _compute_ordinal_metrics(
    y_true: IndexArray, y_pred: IndexArray, weights: Float64Array, labels: list[Any]
) -> dict[str, float]:
    """Score class indices by distance. The MAE is in the units of `labels` if they are numbers, and else in ranks."""
    class_indices = np.arange(len(labels))
    has_numeric_labels = all(isinstance(label, int | float) for label in labels)
    class_values = np.array(labels if has_numeric_labels else class_indices, np.float64)
    kappa = sklearn_metrics.cohen_kappa_score(
        y_true, y_pred, labels=class_indices, weights="quadratic", sample_weight=weights
    )
    return {
        "mae": compute_metric("mae", class_values[y_true, None], class_values[y_pred, None], weights),
        "within_one": float(np.average(np.abs(y_true - y_pred) <= 1, weights=weights)),
        "quadratic_kappa": float(kappa),
    }


def compute_multilabel_metrics(
    y_true: Float64Array,
    probabilities: Float64Array,
    weights: Float64Array,
    labels: list[Any],
    threshold: float | None = None,
) -> dict[str, Any]:
    """Return the scores for the indicators `y_true`, of shape (rows, labels).

    "accuracy" is the fraction of correct labels, and "exact_match" the fraction of rows with every label correct.
    """
    indicators = y_true.astype(np.int8)
    y_pred = predict_class_indices(probabilities, True, threshold, None).astype(np.int8)
    precisions, recalls, f1_scores, _ = sklearn_metrics.precision_recall_fscore_support(
        indicators, y_pred, sample_weight=weights, zero_division=0.0
    )
    true_counts = indicators.sum(axis=0, dtype=np.int64)
    predicted_counts = y_pred.sum(axis=0, dtype=np.int64)
    accuracies = {
        str(cutoff): float(np.average(((probabilities > cutoff) == indicators).mean(axis=1), weights=weights))
        for cutoff in _MULTILABEL_THRESHOLDS
    }
    return {
        "rows": len(y_true),
        "accuracy": compute_metric("accuracy", indicators, probabilities, weights, MetricContext(threshold=threshold)),
        "exact_match": float(np.average((indicators == y_pred).all(axis=1), weights=weights)),
        "log_loss": compute_metric("log_loss", y_true, probabilities, weights),
        "labels": labels,
        "confusion_matrix": sklearn_metrics.multilabel_confusion_matrix(indicators, y_pred).tolist(),
        "classes": _build_class_entries(labels, precisions, recalls, f1_scores, true_counts, predicted_counts),
        "accuracy_at_threshold": accuracies,
    }


def _build_class_entries(
    labels: list[Any],
    precisions: Float64Array,
    recalls: Float64Array,
    f1_scores: Float64Array,
    true_counts: IndexArray,
    predicted_counts: IndexArray,
) -> list[dict[str, Any]]:
    return [
        {
            "label": label,
            "precision": float(precisions[index]),
            "recall": float(recalls[index]),
            "f1": float(f1_scores[index]),
            "support": int(true_counts[index]),
            "predicted": int(predicted_counts[index]),
        }
        for index, label in enumerate(labels)
    ]


def compute_calibration_curve(y_pred: Float64Array, y_true: Any, weights: Float64Array) -> dict[str, Any]:
    """Return the means of `y_pred` and `y_true` in up to ten equal-sized bins of `y_pred`, and their mean distance."""
    bin_count = int(np.clip(len(y_pred) // _MIN_CALIBRATION_BIN_ROW_COUNT, 1, _MAX_CALIBRATION_BIN_COUNT))
    bins = [indices for indices in np.array_split(np.argsort(y_pred), bin_count) if weights[indices].any()]
    predicted = [float(np.average(y_pred[indices], weights=weights[indices])) for indices in bins]
    observed = [float(np.average(y_true[indices], weights=weights[indices])) for indices in bins]
    bin_weights = [weights[indices].sum() for indices in bins]
    error = np.average(np.abs(np.subtract(predicted, observed)), weights=bin_weights)
    return {"predicted": predicted, "observed": observed, "error": float(error)}
