"""Extraction of the Cuvee model from scikit-learn's meta-estimators."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from cuvee.errors import CuveeError
from cuvee.estimators.base import BaseCuveeEstimator
from cuvee.model.decision import find_label_index
from cuvee.model.saved_model import SavedModel
from cuvee.model.targets import ClassificationTarget
from cuvee.model.transformed_target import TransformedTargetModel
from cuvee.utils.arrays import Float64Array


class UnwrappedEstimator(NamedTuple):
    """A Cuvee model, adjusted to predict as the meta-estimators around it do."""

    saved_model: SavedModel
    X: Any
    """The model's input, after any pipeline steps."""
    n_jobs: int | None
    probabilities: Float64Array | None = None
    """The output of a calibrating wrapper, which replaces the model's predictions."""


def unwrap_estimator(estimator: Any, X: Any, target_names: list[str]) -> UnwrappedEstimator:
    """Return the Cuvee model inside `estimator`, or raise CuveeError if there is none.

    Meta-estimators are recognized by their fitted attributes, so subclasses and compatible classes work too.
    `target_names` names the outputs of a regressor with a transformed target.
    """
    if isinstance(estimator, BaseCuveeEstimator):
        return UnwrappedEstimator(estimator.to_saved_model(), X, estimator.n_jobs)
    if isinstance(estimator, Pipeline):
        transformed_X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return unwrap_estimator(estimator[-1], transformed_X, target_names)
    class_names = {base_class.__name__ for base_class in type(estimator).__mro__}
    if "FrozenEstimator" in class_names:  # it forwards its estimator's attributes, so it precedes the tests below
        return unwrap_estimator(estimator.estimator, X, target_names)
    if hasattr(estimator, "best_estimator_"):
        return unwrap_estimator(estimator.best_estimator_, X, target_names)
    if hasattr(estimator, "regressor_") and hasattr(estimator, "transformer_"):
        inner = unwrap_estimator(estimator.regressor_, X, target_names)
        inverse_transform = _broadcast_over_trailing_axes(estimator.transformer_.inverse_transform)
        model = TransformedTargetModel(inner.saved_model.model, inverse_transform, target_names)
        return inner._replace(saved_model=replace(inner.saved_model, model=model, parameters={}))
    if hasattr(estimator, "calibrated_classifiers_"):
        inner = unwrap_estimator(estimator.calibrated_classifiers_[0].estimator, X, target_names)
        inner = _replace_prediction_config(inner, threshold=None, odds_factor=1.0)
        return inner._replace(probabilities=estimator.predict_proba(X))
    if "BaseThresholdClassifier" in class_names:
        inner = unwrap_estimator(getattr(estimator, "estimator_", estimator.estimator), X, target_names)
        return _apply_wrapper_threshold(estimator, inner)
    raise CuveeError(
        "model must be a fitted Cuvee estimator, by itself or in a pipeline, a search or a wrapper that transforms"
        f" its target, calibrates it or sets its threshold. This function does not take {type(estimator).__name__}."
    )


def _apply_wrapper_threshold(wrapper: Any, inner: UnwrappedEstimator) -> UnwrappedEstimator:
    """Return `inner` with the threshold and the positive class of `wrapper`, a fixed or tuned threshold classifier."""
    threshold = wrapper.best_threshold_ if hasattr(wrapper, "best_threshold_") else wrapper.threshold
    label = getattr(wrapper, "pos_label", None)
    target_spec = inner.saved_model.model.target_spec
    assert isinstance(target_spec, ClassificationTarget)
    positive_index = 1 if label is None else find_label_index(label, target_spec.labels.tolist(), "pos_label")
    return _replace_prediction_config(
        inner, positive_index=positive_index, threshold=0.5 if threshold == "auto" else float(threshold)
    )


def _replace_prediction_config(unwrapped: UnwrappedEstimator, **changes: Any) -> UnwrappedEstimator:
    config = replace(unwrapped.saved_model.prediction_config, **changes)
    return unwrapped._replace(saved_model=replace(unwrapped.saved_model, prediction_config=config))


def _broadcast_over_trailing_axes(function: Callable[[Float64Array], Any]) -> Callable[[Float64Array], Float64Array]:
    """Extend `function` from arrays of shape (rows, targets) to arrays of shape (rows, targets, ...)."""

    def apply_function(values: Float64Array) -> Float64Array:
        targets_last = np.moveaxis(values, 1, -1)
        with np.errstate(over="ignore"):
            result = np.asarray(function(targets_last.reshape(-1, targets_last.shape[-1])), np.float64)
        return np.moveaxis(result.reshape(targets_last.shape), -1, 1)

    return apply_function
