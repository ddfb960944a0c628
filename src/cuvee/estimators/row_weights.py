"""Validate `sample_weight` and `class_weight`, and combine them into one weight per row."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from cuvee.errors import CuveeError
from cuvee.utils.arrays import Float64Array


def compute_row_weights(
    sample_weight: Any, row_count: int, class_weight: Any = None, y: Any = None, classes: Any = None
) -> Float64Array | None:
    """Return each row's sample weight times its class weight, of shape (row_count,), or None if both are None.

    `y` is required with `class_weight`. The keys of a `class_weight` dict are checked against the labels in `classes`,
    which default to those in `y`.
    """
    if sample_weight is None and class_weight is None:
        return None
    weights = _parse_sample_weight(sample_weight, row_count)
    if class_weight is not None:
        weights *= _compute_class_weights(class_weight, y, classes, weights)
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise CuveeError("Weights must be finite and not negative. Check sample_weight and class_weight.")
    if not weights.any():
        raise CuveeError("Every row's weight is zero, so there is nothing to learn from. Check sample_weight.")
    return weights


def _parse_sample_weight(sample_weight: Any, row_count: int) -> Float64Array:
    """Return a new array of shape (row_count,) from `sample_weight`, which is None, a scalar or an array-like."""
    if sample_weight is None:
        return np.ones(row_count)
    weights = np.array(sample_weight, np.float64)
    if np.ma.is_masked(sample_weight):
        raise CuveeError("sample_weight has masked values. Give each row a weight, which may be 0.")
    if weights.ndim == 0:
        return np.full(row_count, weights)
    if weights.shape != (row_count,):
        raise CuveeError(f"sample_weight has shape {weights.shape}; expected ({row_count},), one weight per row.")
    return weights


def _compute_class_weights(class_weight: Any, y: Any, classes: Any, sample_weights: Float64Array) -> Any:
    """Return the weight of each row's class, of shape (rows,)."""
    if isinstance(class_weight, str) and np.ndim(y) == 1:
        # "balanced" equalizes the classes' total sample weights, not their row counts.
        _, class_indices = np.unique(y, return_inverse=True)
        class_totals = np.bincount(class_indices, sample_weights)
        return (class_totals.mean() / np.where(class_totals > 0, class_totals, 1))[class_indices]
    if isinstance(class_weight, dict) and np.ndim(y) == 1:
        present_labels, class_indices = np.unique(y, return_inverse=True)
        known_labels = np.unique(present_labels if classes is None else classes)
        _check_class_weight_keys(class_weight, known_labels.tolist())
        return np.array([class_weight.get(label, 1.0) for label in present_labels.tolist()])[class_indices]
    return compute_sample_weight(class_weight, y)


def _check_class_weight_keys(class_weight: dict[Any, float], classes: list[Any]) -> None:
    """Reject an unknown key only if some class has no weight, as scikit-learn does, because a fold may lack a class."""
    unknown_keys = sorted(class_weight.keys() - set(classes), key=str)
    unweighted_classes = [label for label in classes if label not in class_weight]
    if unknown_keys and unweighted_classes:
        raise CuveeError(
            f"class_weight names {unknown_keys}, which y lacks, and omits the classes {unweighted_classes}."
            " Correct the keys, or give every class a weight."
        )
