"""The complete fit of a single MLP: the validation split, the choice of solver, and the convergence warnings."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from cuvee.engine.data import ArrayDataset
from cuvee.engine.predictor import Predictor
from cuvee.errors import CuveeError, InterruptedWarning, warn
from cuvee.model.links import apply_link
from cuvee.model.mlp import MLPModel
from cuvee.model.targets import RegressionTarget
from cuvee.training.mlp.epoch_loop import (
    EpochLoop,
    EpochMetrics,
    MLPTrainingConfig,
    MLPTrainingState,
    Validator,
    compute_loss_scale,
)
from cuvee.training.mlp.lbfgs import minimize_loss
from cuvee.utils.progress import ProgressBar

EpochCallback: TypeAlias = Callable[[EpochMetrics], bool]
"""A function that receives each epoch's metrics, and returns True to stop training."""

_DEFAULT_BATCH_SIZE = 200
_MIN_VALIDATION_ROW_COUNT = 2
_MAX_PREDICTION = 1e100  # so that the squares in R² are finite
_LOG_OFFSET = 1e-38  # so that a constant target of 0 has a finite logarithm
_LBFGS_LIMIT_STATUS = 1  # SciPy's status for too many iterations or evaluations


def fit_mlp(
    model: MLPModel,
    data: ArrayDataset,
    validation: ArrayDataset | None,
    config: MLPTrainingConfig,
    state: MLPTrainingState,
    on_epoch: EpochCallback,
) -> float | None:
    """Train `model` in place, and return the final loss for L-BFGS, or None for the stochastic solvers.

    With early stopping and no `validation`, validation rows are split from `data`.
    """
    if not config.is_partial_fit:
        state.optimizer_state = None
        state.learning_rate_factor = 1.0
    if config.early_stopping and validation is None:
        data, validation = _split_validation_rows(model, data, config.validation_fraction, _get_split_rng(state))
    validator = _build_validator(model, validation, config)
    with ProgressBar(config.show_progress) as progress_bar:

        def report_epoch(metrics: EpochMetrics) -> bool:
            progress_bar.advance(1 / config.max_epoch_count)
            return on_epoch(metrics)

        if config.solver.name == "lbfgs":
            return _fit_lbfgs(model, data, config, validator, report_epoch)
        _fit_stochastic(model, data, config, state, validator, report_epoch)
    return None


def set_constant_outputs(model: MLPModel, data: ArrayDataset) -> None:
    """Make `model` predict each regression target that is constant in `data` exactly.

    Gradient descent only approaches the constant, and only on the training rows.
    """
    if not isinstance(model.target_spec, RegressionTarget) or data.targets is None:
        return
    first_row = data.targets[0]
    for output_index in np.flatnonzero((data.targets == first_row).all(axis=0)):
        value = first_row[output_index]
        model.weights[-1][:, output_index] = 0
        model.biases[-1][output_index] = np.log(value + _LOG_OFFSET) if model.target_spec.link == "exp" else value


def _get_split_rng(state: MLPTrainingState) -> np.random.RandomState:
    """Return a generator in the same state for every fit, so that no training row becomes a validation row."""
    if state.split_rng is not None:
        return deepcopy(state.split_rng)
    state.split_rng = deepcopy(state.rng)
    return state.rng


def _split_validation_rows(
    model: MLPModel, data: ArrayDataset, validation_fraction: float, rng: np.random.RandomState
) -> tuple[ArrayDataset, ArrayDataset]:
    """Return the training rows and the validation rows. As in scikit-learn, only a binary target is stratified."""
    targets: Any = data.targets
    is_binary = model.target_spec.link == "logistic" and model.target_spec.output_count == 1
    training_indices, validation_indices = train_test_split(
        np.arange(len(data)),
        test_size=validation_fraction,
        stratify=targets.astype(bool) if is_binary else None,
        random_state=rng,
    )
    if len(validation_indices) < _MIN_VALIDATION_ROW_COUNT:
        raise CuveeError(
            f"The validation set is too small: validation_fraction={validation_fraction} selects"
            f" {len(validation_indices)} of {len(data)} rows, and at least {_MIN_VALIDATION_ROW_COUNT} are needed."
            " Raise validation_fraction, or pass X_val and y_val."
        )
    weights = data.weights
    if weights is not None and not (weights[training_indices].any() and weights[validation_indices].any()):
        raise CuveeError("The validation split left only rows of weight zero on one side. Pass X_val and y_val.")
    return data.take(training_indices), data.take(validation_indices)


def _build_validator(model: MLPModel, validation: ArrayDataset | None, config: MLPTrainingConfig) -> Validator:
    """Return a function that adds the metrics on `validation` to an epoch's, or adds nothing if that is None."""
    if validation is None:
        return lambda metrics: metrics
    predictor = Predictor(model.get_network(validation), config.loss)
    loss_scale = compute_loss_scale(model, config)

    def add_validation_metrics(metrics: EpochMetrics) -> EpochMetrics:
        prediction = predictor(validation)
        if not np.isfinite(prediction.scores).all():
            score = np.nan
        elif isinstance(model.target_spec, RegressionTarget):
            y_pred = np.minimum(apply_link(model.target_spec.link, prediction.scores).T, _MAX_PREDICTION)
            score = float(r2_score(validation.targets, y_pred, sample_weight=validation.weights))
        else:
            score = prediction.accuracy
        return metrics._replace(validation_loss=prediction.loss * loss_scale, validation_score=score)

    return add_validation_metrics


def _fit_stochastic(
    model: MLPModel,
    data: ArrayDataset,
    config: MLPTrainingConfig,
    state: MLPTrainingState,
    validator: Validator,
    on_epoch: EpochCallback,
) -> None:
    """Train by mini-batch epochs. After Ctrl-C, the model retains its training until then."""
    if config.batch_size > len(data):
        warn(
            f"batch_size is larger than the {len(data)} training rows, so it is clipped from {config.batch_size}.",
            UserWarning,
        )
    batch_size = min(config.batch_size or _DEFAULT_BATCH_SIZE, len(data))
    loop = EpochLoop(model, data, replace(config, batch_size=batch_size), state)
    try:
        was_stopped = any(on_epoch(metrics) for metrics in loop.run_epochs(validator))
    except KeyboardInterrupt:
        was_stopped = True
        warn("Training interrupted by user.", InterruptedWarning)
    loop.finalize_weights()
    if loop.has_overflowed:
        warn("Training diverged, so the best earlier epoch is kept. Lower learning_rate_init.", ConvergenceWarning)
    elif not (loop.has_converged or was_stopped or config.is_partial_fit):
        warn(
            f"Maximum iterations ({config.max_epoch_count}) reached before training converged. Raise max_iter.",
            ConvergenceWarning,
        )


def _fit_lbfgs(
    model: MLPModel, data: ArrayDataset, config: MLPTrainingConfig, validator: Validator, on_epoch: EpochCallback
) -> float:
    """Train by L-BFGS, reporting each iteration as an epoch, and return the final loss."""
    result = minimize_loss(
        model,
        data,
        config.loss,
        l2_penalty=config.l2_penalty,
        thread_count=config.thread_count,
        options={"maxfun": config.max_evaluation_count, "maxiter": config.max_epoch_count, "gtol": config.tolerance},
        on_iteration=lambda loss, accuracy: on_epoch(validator(EpochMetrics(loss, accuracy))),
    )
    if result.status == _LBFGS_LIMIT_STATUS:
        warn(
            f"L-BFGS reached max_iter ({config.max_epoch_count}) or max_fun ({config.max_evaluation_count})"
            " before it converged. Raise them, or scale the data.",
            ConvergenceWarning,
        )
    return float(result.fun)
