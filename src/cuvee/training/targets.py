"""Encoding the user's `y` as the numbers that the engine trains on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError
from cuvee.features.group_effects import standardize_rows
from cuvee.features.masking import mask_order_statistics
from cuvee.model.links import LINK_BY_LOSS, MAX_EXPONENT, apply_link
from cuvee.model.targets import ClassificationTarget, LabelArray, RegressionTarget, TargetSpec
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray
from cuvee.utils.limits import check_output_count

_MAX_ENCODING_TARGET_COUNT = 6
_MAX_RESIDUAL_COUNT = 2
_ORDINAL_FREEDOM = 0.3
_ROBUST_SCALE_QUANTILE = 0.75
# A prediction may leave the training range by a fraction of its width, unless the target is bounded at that end:
# that is, unless more rows than both limits are exactly at the extreme.
_PREDICTION_MARGIN = 0.25
_MAX_UNBOUNDED_EXTREME_FRACTION = 0.02
_MAX_UNBOUNDED_EXTREME_COUNT = 2


@dataclass(frozen=True)
class EncodedTargets:
    """The training targets as the engine takes them, with the loss and the spec that decodes scores."""

    target_spec: TargetSpec
    loss: Loss
    values: Float32Array
    """Shape (rows, outputs), or (rows, 1) of class indices if `is_softmax`."""

    @property
    def output_count(self) -> int:
        return self.target_spec.output_count

    @property
    def is_regression(self) -> bool:
        return isinstance(self.target_spec, RegressionTarget)

    @property
    def is_single_label(self) -> bool:
        """Whether each row has exactly one class."""
        return isinstance(self.target_spec, ClassificationTarget) and not self.target_spec.is_multilabel

    @property
    def is_softmax(self) -> bool:
        return self.loss.name == "softmax"

    @property
    def is_ordinal(self) -> bool:
        return isinstance(self.target_spec, ClassificationTarget) and self.target_spec.ordinal_indices is not None

    @property
    def ordinal_freedom(self) -> float:
        """How far a network's head may deviate from the order of the classes, or 0 if it does not use an order."""
        return _ORDINAL_FREEDOM if self.is_ordinal and self.target_spec.link == "softmax" else 0.0

    def compute_strata(self) -> Any:
        """Return the values to stratify folds by: each row's class index, or the sum of its targets."""
        return self.values[:, 0].astype(np.int64) if self.is_single_label else self.values.sum(axis=1)

    def rank_outputs(self) -> IndexArray:
        """Return the output indices by descending class frequency if `is_softmax`, and otherwise in their order."""
        if self.is_softmax:
            return np.argsort(-np.bincount(self.compute_strata()), kind="stable")
        return np.arange(self.output_count)

    def compute_encoding_targets(self, weights: Float64Array) -> Float64Array:
        """Return the centered targets of target encoding, with shape (encoding targets, rows).

        They are the first outputs or, if `is_softmax`, indicators of the most frequent classes.
        """
        if self.is_softmax:
            columns = np.equal(self.values.T, self.rank_outputs()[:_MAX_ENCODING_TARGET_COUNT, None])
        else:
            columns = self.values.T[:_MAX_ENCODING_TARGET_COUNT]
        return np.asarray(columns - np.average(columns, axis=1, weights=weights)[:, None])

    def compute_initial_bias(self, weights: Float64Array, ordinal_freedom: float) -> Float64Array:
        """Return the head's bias, of shape (outputs,), that predicts the classes' base rates. It is 0 in regression."""
        if self.is_softmax:
            logits = np.log(np.bincount(self.compute_strata(), weights, self.output_count) + 1)
            if ordinal_freedom:
                return np.diff(logits, prepend=logits[0]) / ordinal_freedom
            return np.asarray(logits - logits.mean())
        if self.loss.name != "sigmoid":
            return np.zeros(self.output_count)
        positive_weights = (self.values * weights[:, None]).sum(axis=0)
        return np.asarray(np.log((positive_weights + 1) / (weights.sum() - positive_weights + 1)))

    def to_output_matrix(self, values: Any) -> Float64Array:
        """Convert some rows' encoded `values` to shape (rows, outputs), by one-hot encoding any class indices."""
        outputs = np.equal(values, np.arange(self.output_count)) if self.is_softmax else values
        return np.asarray(outputs, np.float64)

    def compute_residuals(self, scores: Float32Array, y_true: Float32Array, weights: Float64Array) -> Float64Array:
        """Return the weighted, standardized residuals of `scores`, (outputs, rows), for the worst-predicted outputs."""
        errors = self.to_output_matrix(y_true).T - apply_link(self.target_spec.link, scores)
        if self.loss.name in ("absolute_error", "quantile", "huber"):
            errors = np.sign(errors)
        worst_output_indices = np.argsort(-errors.var(axis=1), kind="stable")[:_MAX_RESIDUAL_COUNT]
        return standardize_rows((errors * weights)[worst_output_indices])


def encode_regression_targets(y: Float64Array, names: list[str], loss: Loss = Loss()) -> EncodedTargets:
    """Standardize `y`, of shape (rows,) or (rows, targets), in the way that suits `loss`."""
    if loss.name == "squared_log_error":
        return _encode_log_targets(y, names)
    target_spec = _fit_regression_spec(y, names, loss)
    if loss.name == "huber":
        loss = replace(loss, parameter=loss.parameter / target_spec.scale[0])
    return EncodedTargets(target_spec, loss, target_spec.encode(y))


def _encode_log_targets(y: Float64Array, names: list[str]) -> EncodedTargets:
    """Standardize log(1 + `y`) for the squared error. The spec's prediction limits are in the units of `y`."""
    squared_error = Loss()
    log_spec = _fit_regression_spec(np.log1p(y), names, squared_error)
    target_spec = replace(
        log_spec,
        is_log_transformed=True,
        min_prediction=np.expm1(np.minimum(log_spec.min_prediction, MAX_EXPONENT)),
        max_prediction=np.expm1(np.minimum(log_spec.max_prediction, MAX_EXPONENT)),
    )
    return EncodedTargets(target_spec, squared_error, target_spec.encode(y))


def _fit_regression_spec(y: Float64Array, names: list[str], loss: Loss) -> RegressionTarget:
    """Fit the center, the scale and the prediction limits of each target in `y`."""
    columns = y.reshape(len(y), -1)
    check_output_count(columns.shape[1], "targets")
    link = LINK_BY_LOSS.get(loss.name, "identity")
    low = columns.min(axis=0)
    high = columns.max(axis=0)
    magnitude = np.maximum(np.maximum(-low, high), 1e-300)  # so that squares do not overflow or underflow
    normalized = columns / magnitude
    center = normalized.mean(axis=0) * magnitude
    scale = normalized.std(axis=0) * magnitude
    if link == "exp":
        scale = center
        center = np.zeros_like(scale)
    elif loss.name != "squared_error":  # a robust loss implies outliers, so the statistics must be robust too
        center = _compute_masked_quantiles(columns, loss.parameter if loss.name == "quantile" else 0.5)
        robust_scale = np.quantile(np.abs(columns - center), _ROBUST_SCALE_QUANTILE, axis=0)
        scale = np.where(robust_scale > 1e-6 * scale, robust_scale, scale)
    scale = np.where(high > low, scale, magnitude)
    if loss.name == "huber":  # one threshold must serve every target
        scale = np.full_like(scale, scale.max())

    margin = _PREDICTION_MARGIN * (high - low)
    lower_limit = np.where(low >= 0, 0, -np.inf)
    return RegressionTarget(
        names=names,
        link=link,
        center=center,
        scale=scale,
        min_prediction=np.maximum(low - np.where(_is_bounded_at(columns, low), 0, margin), lower_limit),
        max_prediction=high + np.where(_is_bounded_at(columns, high), 0, margin),
        lower_limit=lower_limit,
    )


def _compute_masked_quantiles(columns: Float64Array, probability: float) -> Float64Array:
    """Return a quantile of each column of `columns`, shape (rows, targets), masked for storage."""
    index = int((len(columns) - 1) * probability)
    return np.concatenate([mask_order_statistics(values, values[[index]]) for values in np.sort(columns.T)])


def _is_bounded_at(columns: Float64Array, extremes: Float64Array) -> Any:
    """Return a mask of the targets in `columns` that have many rows exactly at their value in `extremes`."""
    max_row_count = max(_MAX_UNBOUNDED_EXTREME_FRACTION * len(columns), _MAX_UNBOUNDED_EXTREME_COUNT)
    return (columns == extremes).sum(axis=0) > max_row_count


def encode_classification_targets(y: Any, names: list[str], ordinal: Any) -> EncodedTargets:
    """Encode `y`, which holds classes of shape (rows,) or multilabel indicators of shape (rows, labels).

    `ordinal` is False, True for the sorted order, or a sequence of the classes from lowest to highest.
    """
    is_multilabel = y.ndim == 2
    labels = np.arange(y.shape[1]) if is_multilabel else np.unique(y)
    check_output_count(len(labels), "classes")
    if is_multilabel and ordinal is not False:
        raise CuveeError(f"ordinal applies to one column of classes, but y has {y.shape[1]}.")
    ordinal_indices = None if ordinal is False else _find_ordinal_indices(labels, ordinal)
    loss = Loss("sigmoid" if is_multilabel or len(labels) == 2 else "softmax")
    target_spec = ClassificationTarget(names, labels, is_multilabel, ordinal_indices, LINK_BY_LOSS[loss.name])
    return EncodedTargets(target_spec, loss, target_spec.encode(y))


def _find_ordinal_indices(labels: LabelArray, ordinal: Any) -> list[int]:
    """Return the index in `labels` of each class, from lowest to highest. `ordinal` may list absent classes too."""
    indices_by_label = {label: index for index, label in enumerate(labels.tolist())}
    ordered_labels = list(indices_by_label) if ordinal is True else np.asarray(ordinal, object).tolist()
    indices = [indices_by_label[label] for label in ordered_labels if label in indices_by_label]
    if sorted(indices) != list(indices_by_label.values()):
        raise CuveeError(
            f"ordinal must list each class once, from lowest to highest; got {ordered_labels}."
            f" The classes are {list(indices_by_label)}."
        )
    return indices
