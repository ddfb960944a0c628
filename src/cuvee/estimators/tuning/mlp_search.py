"""Tune an MLP estimator. Each trial is a cross-validation, and the best hyperparameters are refitted on all rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from cuvee.data.schema.inference import infer_table
from cuvee.data.schema.schema import Schema, Table
from cuvee.errors import CuveeError, DivergenceError, InterruptedWarning
from cuvee.estimators.labeled_data import RowAttributes, resolve_row_attributes
from cuvee.estimators.parameters import FitArguments
from cuvee.estimators.tuning.checkpoint import TrialResult
from cuvee.estimators.tuning.study import HyperparameterSearch, SearchSpace, TrialSpec
from cuvee.model.metadata import Trial
from cuvee.training.learner import SearchRange, Settings
from cuvee.training.runner import Runner
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.clock import read_clock

_MAX_FOLD_COUNT = 4  # a trial validates on only the first folds
# Fractions of the time limit, from the start of the search. The final fit gets the remainder.
_FIRST_TRIAL_TIME_FRACTION = 0.5
_SEARCH_TIME_FRACTION = 0.8
# The search dimensions that together determine `hidden_layer_sizes`. The others are estimator parameters.
_SHAPE_DIMENSIONS = ("width", "depth")
_WIDTH_MULTIPLE = 16
_SIGNIFICANT_DIGIT_COUNT = 3
_SEED_LIMIT = 2**31  # exclusive


@dataclass(frozen=True)
class _CrossValidation:
    """The unfitted estimator and the validated data that all trials use."""

    estimator: Any
    X: Any
    y: Any
    weights: Float64Array | None
    splits: list[tuple[IndexArray, IndexArray]]
    """The training and validation row indices of each fold."""
    validation_data: tuple[Any, Any] | None
    """The caller's `X_val` and `y_val`, which replace the validation rows of `splits`."""

    def take(self, row_indices: IndexArray) -> tuple[Any, Any, Float64Array | None]:
        """Return `X`, `y` and `weights` at `row_indices`."""
        weights = None if self.weights is None else self.weights[row_indices]
        return self.X[row_indices], self.y[row_indices], weights


def tune_mlp(estimator: Any, arguments: FitArguments, search: HyperparameterSearch, runner: Runner) -> Any:
    """Return a clone of `estimator` that has the best trial's hyperparameters and is fitted on all rows."""
    trials = _run_trials(estimator, arguments, search, runner)
    best_index = int(np.argmin([np.inf if trial.loss is None else trial.loss for trial in trials]))
    trials[best_index] = replace(trials[best_index], share=1.0)
    callback = partial(_should_stop, runner, estimator.callback)
    tuned = clone(estimator).set_params(**trials[best_index].settings, callback=callback)
    tuned.fit(arguments.X, arguments.y, arguments.sample_weight, X_val=arguments.X_val, y_val=arguments.y_val)
    tuned.trials_ = trials
    return tuned.set_params(callback=estimator.callback)


def _run_trials(estimator: Any, arguments: FitArguments, search: HyperparameterSearch, runner: Runner) -> list[Trial]:
    """Run `search`, whose first trial has the current hyperparameters of `estimator`."""
    cross_validation = _build_cross_validation(estimator, arguments, np.random.default_rng(search.seed))
    ranges = _build_search_ranges(estimator.solver)
    parameter_names = ["hidden_layer_sizes", *(name for name in ranges if name not in _SHAPE_DIMENSIONS)]
    initial_hyperparameters = {name: getattr(estimator, name) for name in parameter_names}
    search_runner = runner.split_budget(_SEARCH_TIME_FRACTION)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # `fit` converts a KeyboardInterrupt to this warning, but here it must end the search.
        warnings.simplefilter("error", InterruptedWarning)
        first_spec = TrialSpec(initial_hyperparameters, pruning_threshold=np.inf, seed=(search.seed, 0))
        try:
            first_result = _run_trial(first_spec, cross_validation, runner.split_budget(_FIRST_TRIAL_TIME_FRACTION))
        except InterruptedWarning:
            raise KeyboardInterrupt from None
        if first_result is None:
            first_result = TrialResult(Trial(initial_hyperparameters, "dropped", None, None, 0.0))
        results = search.run_trials(
            spaces=[SearchSpace(ranges, _decode_search_point)],
            initial_hyperparameters=[initial_hyperparameters],
            first_result=first_result,
            run_trial=_run_trial,
            shared_data=cross_validation,
            cache_key=cross_validation,
            runner=search_runner,
        )
    return [result.trial for result in results]


def _build_cross_validation(estimator: Any, arguments: FitArguments, rng: np.random.Generator) -> _CrossValidation:
    """Validate `arguments`, and split the rows into folds unless they include `X_val`."""
    trial_estimator = clone(estimator).set_params(n_jobs=None, callback=None, progress=False, verbose=False)
    X, y = clone(trial_estimator).validate_inputs(arguments.X, arguments.y, reset=True)
    is_single_label = is_classifier(trial_estimator) and y.ndim == 1
    attributes = resolve_row_attributes(len(y), arguments.sample_weight, arguments.groups, arguments.time)
    if is_single_label and trial_estimator.classes is None:
        # In a split by time, the training rows may lack a class.
        trial_estimator.set_params(classes=np.unique(y))

    validation_data = None
    if arguments.X_val is None:
        splits = _split_rows(X, y, attributes, is_single_label, rng)
    else:
        all_indices = np.arange(len(y))
        splits = [(all_indices, all_indices)]
        validation_data = clone(trial_estimator).validate_inputs(arguments.X_val, arguments.y_val, reset=True)
    return _CrossValidation(
        estimator=trial_estimator,
        X=X,
        y=y,
        weights=attributes.weights,
        splits=splits,
        validation_data=validation_data,
    )


def _split_rows(
    X: Any, y: Any, attributes: RowAttributes, is_single_label: bool, rng: np.random.Generator
) -> list[tuple[IndexArray, IndexArray]]:
    """Return the training and validation row indices of up to `_MAX_FOLD_COUNT` folds."""
    # The splitter uses the table to keep duplicate rows in one fold. A sparse matrix is not searched for duplicates.
    table = infer_table(X) if isinstance(X, np.ndarray) else Table({}, len(y), Schema({}, has_names=False))
    folds = attributes.build_splitter(table, y, is_single_label).assign_folds(rng)
    validation_masks = folds.get_validation_masks()[:_MAX_FOLD_COUNT]
    if not validation_masks:
        raise CuveeError(
            f"There are too few rows to cross-validate: X has {len(y)}. Add rows, or pass X_val and y_val."
        )
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in validation_masks]


def _build_search_ranges(solver: str) -> dict[str, SearchRange]:
    """Return the range of each search dimension that applies to `solver`."""
    ranges = {
        "width": SearchRange(16.0, 256.0, is_logarithmic=True),
        "depth": SearchRange(1, 3),
        "alpha": SearchRange(1e-6, 10.0, is_logarithmic=True),
    }
    if solver == "lbfgs":
        return ranges
    if solver == "adam":
        ranges["learning_rate_init"] = SearchRange(1e-4, 3e-2, is_logarithmic=True)
    else:
        ranges["learning_rate_init"] = SearchRange(3e-4, 0.3, is_logarithmic=True)
    # Negative values are clipped to 0, so that many trials have no dropout.
    ranges["dropout"] = SearchRange(-0.3, 0.4)
    return ranges


def _decode_search_point(point: Mapping[str, Any]) -> Settings:
    """Convert `point` to estimator parameters, which are rounded and clipped at 0."""
    width = _WIDTH_MULTIPLE * round(point["width"] / _WIDTH_MULTIPLE)
    hyperparameters: Settings = {"hidden_layer_sizes": (width,) * point["depth"]}
    for name, value in point.items():
        if name not in _SHAPE_DIMENSIONS:
            hyperparameters[name] = float(f"{max(value, 0):.{_SIGNIFICANT_DIGIT_COUNT}g}")
    return hyperparameters


def _run_trial(spec: TrialSpec, cross_validation: _CrossValidation, runner: Runner) -> TrialResult | None:
    """Cross-validate `spec`, which may be pruned after the first fold. Return None if time runs out."""
    start_time = read_clock()

    def build_result(state: str, first_loss: float | None = None, loss: float | None = None) -> TrialResult:
        return TrialResult(Trial(spec.hyperparameters, state, first_loss, loss, read_clock() - start_time))

    seed = int(np.random.default_rng(spec.seed).integers(_SEED_LIMIT))
    parameters = spec.hyperparameters | {"random_state": seed, "callback": partial(_should_stop, runner, None)}
    losses = []
    for train_indices, validation_indices in cross_validation.splits:
        estimator = clone(cross_validation.estimator).set_params(**parameters)
        try:
            estimator.fit(*cross_validation.take(train_indices))
        except DivergenceError:
            return build_result("diverged")
        if not runner.get_remaining_seconds():
            return None
        validation_data = cross_validation.validation_data or cross_validation.take(validation_indices)
        losses.append(estimator.compute_loss(*validation_data))
        if not losses[0] <= spec.pruning_threshold:  # also true for NaN
            return build_result("dropped", first_loss=losses[0])
    return build_result("complete", first_loss=losses[0], loss=float(np.mean(losses)))


def _should_stop(runner: Runner, user_callback: Any, estimator: Any) -> bool:
    """Return whether to stop fitting `estimator`: on cancellation, at the time limit, or if `user_callback` does."""
    if runner.should_stop():
        return True
    return user_callback is not None and bool(user_callback(estimator))
