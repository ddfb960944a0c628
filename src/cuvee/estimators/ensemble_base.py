"""The base class of `CuveeRegressor` and `CuveeClassifier`: input encoding and fitting."""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import column_or_1d

from cuvee.data.conversion import get_category_order
from cuvee.data.schema.identifiers import drop_identifier_columns
from cuvee.data.schema.number.missing_codes import describe_missing_codes
from cuvee.data.schema.schema import Table
from cuvee.engine.precompile import finish_precompilation, start_precompilation
from cuvee.engine.simd.bfloat16 import PRECISIONS
from cuvee.errors import CuveeError, warn
from cuvee.estimators.ensemble_fitted import FittedEnsemble
from cuvee.estimators.ensemble_inputs import (
    check_table_not_empty,
    find_time_column,
    get_series_name,
    parse_feature_table,
    to_target_array,
)
from cuvee.estimators.ensemble_options import build_ensemble_config
from cuvee.estimators.labeled_data import LabeledData, RowAttributes, find_weighted_rows, resolve_row_attributes
from cuvee.estimators.monotonic_constraints import parse_monotonic_constraints
from cuvee.estimators.parameters import (
    FRACTION,
    POSITIVE_INTEGER,
    POSITIVE_REAL,
    FitArguments,
    draw_seed,
    get_target_names,
    to_dense,
)
from cuvee.estimators.row_weights import compute_row_weights
from cuvee.estimators.sklearn_private import StrOptions
from cuvee.model.saved_model import PredictionConfig
from cuvee.training.candidates import CandidateSet
from cuvee.training.data import TrainingData, ValidationData
from cuvee.training.learners.registry import EFFORTS
from cuvee.training.pipeline import fit_ensemble
from cuvee.training.runner import Runner, open_runner
from cuvee.training.targets import EncodedTargets
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.progress import ProgressBar
from cuvee.utils.threads import resolve_thread_count


class BaseEnsembleEstimator(FittedEnsemble):
    """An estimator that fits an `Ensemble`. Subclasses validate and encode the target."""

    _CONSTRAINTS: ClassVar[dict[str, Any]] = {
        "effort": [StrOptions(set(EFFORTS))],
        "time_limit": [POSITIVE_REAL, None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "progress": ["boolean", None],
        "categorical": [str, "array-like", None],
        "text": [str, "array-like", None],
        "numeric": [str, "array-like", None],
        "learners": [str, "array-like", None],
        "monotonic_cst": [dict, "array-like", None],
        "members": [POSITIVE_INTEGER, None],
        "width": [POSITIVE_INTEGER, "array-like", None],
        "depth": [POSITIVE_INTEGER, None],
        "epochs": [POSITIVE_REAL, None],
        "learning_rate": [POSITIVE_REAL, None],
        "batch_size": [POSITIVE_INTEGER, None],
        "dropout": [FRACTION, None],
        "precision": [StrOptions({"auto", *PRECISIONS})],
        "recipes": [list, tuple, None],
    }

    @abstractmethod
    def _validate_target(self, y: Any, argument_name: str) -> Any:
        """Check the values of `y`, an array of one or two dimensions, and return it in the dtype to train on."""

    @abstractmethod
    def _encode_targets(self, data: LabeledData, row_indices: IndexArray | slice) -> EncodedTargets:
        """Encode the targets at `row_indices`, which are the rows of nonzero weight."""

    def _build_prediction_config(self, training_data: TrainingData) -> PredictionConfig:
        """Return the task's decision rule. A regressor has none."""
        return PredictionConfig()

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        executor: Executor | None = None,
    ) -> Self:
        """Fit the ensemble.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The features: numbers, booleans, text, categories and dates. Any value may be missing.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target. Several columns are several regression targets, or a multi-label target of 0s and 1s.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Rows of weight 0 are excluded from training and validation.
        groups : array-like of shape (n_samples,), default=None
            Group labels, such as patient identifiers. All rows of a group are assigned to the same fold.
        time : array-like of shape (n_samples,), default=None
            Each row's date or number. The epoch count, the calibration and the prediction intervals are then
            determined on the latest rows.
        X_val : {array-like, dataframe, sparse matrix} of shape (n_validation_samples, n_features), default=None
            Validation rows to use instead of folds of `X`. It cannot be combined with `groups` or `time`.
        y_val : array-like of shape (n_validation_samples,) or (n_validation_samples, n_targets), default=None
            The target of `X_val`.
        executor : concurrent.futures.Executor, default=None
            The executor that trains the members, such as Dask's `client.get_executor()`. It does not affect the
            fitted model. By default, members train on `n_jobs` local threads.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        arguments = FitArguments(X, y, sample_weight, groups=groups, time=time, X_val=X_val, y_val=y_val)
        with self._start_fit(executor) as runner:
            self._fit_configured_candidates(self._build_training_data(arguments), runner)
        self._warn_about_training_data(y)
        return self

    def fit_labeled_data(self, data: LabeledData, executor: Executor | None = None) -> Self:
        """Fit rows that are already parsed, as `cuvee fit` does. The caller issues any warnings about `data`."""
        with self._start_fit(executor) as runner:
            return self._fit_configured_candidates(self.encode_labeled_data(data), runner)

    def fit_candidate_set(
        self,
        training_data: TrainingData,
        build_candidate_set: Callable[[EncodedTargets], CandidateSet],
        seed: int,
        runner: Runner,
    ) -> Self:
        """Fit the candidates that `build_candidate_set` returns. Tuning calls this to supply further candidates."""
        prediction_config = self._build_prediction_config(training_data)
        constraints = parse_monotonic_constraints(
            self.monotonic_cst,
            training_data.table.schema,
            training_data.targets.target_spec,
            prediction_config.effective_positive_index,
        )
        constrained_data = replace(training_data, monotonic_constraints=constraints)
        ensemble, training_metadata = fit_ensemble(constrained_data, build_candidate_set, seed, runner)
        self._set_fitted_attributes(ensemble, training_metadata)
        self.prediction_config_ = replace(
            prediction_config, group_column=training_data.group_column, time_column=training_data.time_column
        )
        return self

    def build_labeled_data(self, table: Table, y: Any, attributes: RowAttributes | None = None) -> LabeledData:
        """Validate `y` as this estimator's target for the rows of `table`, and return both with `attributes`."""
        values, target_names = self._parse_target(y, table, "y")
        return LabeledData(
            table=table,
            y=values,
            target_names=target_names,
            attributes=attributes or RowAttributes(),
            class_order=get_category_order(y),
        )

    def encode_labeled_data(self, data: LabeledData) -> TrainingData:
        """Apply the class weights to `data`, drop the rows of zero weight, and encode the targets."""
        all_weights = self._compute_row_weights(data)
        row_indices = find_weighted_rows(all_weights)
        attributes = data.attributes.take(row_indices)
        weights = None if all_weights is None else all_weights[row_indices]
        class_weight_factors = None
        if weights is not None and self._get_class_weight() is not None:
            class_weight_factors = weights if attributes.weights is None else weights / attributes.weights
        return TrainingData(
            table=data.table[row_indices],
            targets=self._encode_targets(data, row_indices),
            weights=weights,
            groups=attributes.groups,
            times=attributes.times,
            class_weight_factors=class_weight_factors,
        )

    def _start_fit(self, executor: Executor | None) -> AbstractContextManager[Runner]:
        """Validate the parameters, compile the kernels, and return a context that starts the time limit."""
        self.validate_parameters()
        start_precompilation(self.n_jobs)
        finish_precompilation()
        return open_runner(resolve_thread_count(self.n_jobs), self.time_limit, ProgressBar(self.progress), executor)

    def _fit_configured_candidates(self, training_data: TrainingData, runner: Runner) -> Self:
        """Fit the candidates that the estimator's parameters specify."""
        config = build_ensemble_config(self)
        return self.fit_candidate_set(training_data, config.build_candidate_set, draw_seed(self.random_state), runner)

    def _build_training_data(self, arguments: FitArguments) -> TrainingData:
        """Parse and encode the arguments of `fit`."""
        table = parse_feature_table(arguments.X, categorical=self.categorical, text=self.text, numeric=self.numeric)
        data = self.build_labeled_data(table, arguments.y)
        attributes = resolve_row_attributes(len(table), arguments.sample_weight, arguments.groups, arguments.time)
        data = replace(data, attributes=attributes)
        weighted_row_indices = find_weighted_rows(self._compute_row_weights(data))
        data = replace(data, table=drop_identifier_columns(table, weighted_row_indices, attributes.times))
        validation_data = None if arguments.X_val is None else self._build_validation_data(arguments, data)
        training_data = self.encode_labeled_data(data)
        return replace(
            training_data,
            validation=validation_data,
            group_column=get_series_name(arguments.groups),
            time_column=find_time_column(training_data, arguments.time),
        )

    def _build_validation_data(self, arguments: FitArguments, data: LabeledData) -> ValidationData:
        """Parse `X_val` with the schema of the training rows, `data`, and apply the class weights to `y_val`."""
        table = data.table.schema.coerce_table(arguments.X_val)
        y_val, _ = self._parse_target(arguments.y_val, table, "y_val")
        weights = compute_row_weights(None, len(table), self._get_class_weight(), y=y_val, classes=data.y)
        return ValidationData(table, y_val, weights)

    def _parse_target(self, y: Any, table: Table, argument_name: str) -> tuple[Any, list[str]]:
        """Return `y` as a validated array with one row for each row of `table`, and the names of its columns."""
        check_table_not_empty(table)
        if y is None:
            # scikit-learn's estimator checks match this wording.
            raise CuveeError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        values = to_target_array(y, len(table), argument_name)
        target_names = get_target_names(y, values.size // len(values))
        if values.ndim == 2 and values.shape[1] == 1:
            values = column_or_1d(values, warn=not self.__sklearn_tags__().target_tags.multi_output)
        return self._validate_target(values, argument_name), target_names

    def _get_class_weight(self) -> Any:
        """Return the `class_weight` parameter, or None for a regressor."""
        return getattr(self, "class_weight", None)

    def _compute_row_weights(self, data: LabeledData) -> Float64Array | None:
        """Return each row's sample weight times its class weight, or None if there are neither."""
        return compute_row_weights(data.attributes.weights, len(data.y), self._get_class_weight(), y=data.y)

    def _warn_about_training_data(self, y: Any) -> None:
        """Warn about ignored columns, missing-value codes in `y`, and a repeated identifier."""
        for message in self.ensemble_.schema.describe_ignored_columns():
            warn(message)
        target_spec = self.ensemble_.target_spec
        if not target_spec.is_classification:
            values = self._validate_target(np.asarray(to_dense(y)), "y")
            for message in describe_missing_codes(values, target_spec.names):
                warn(message)
        if (column_name := self.training_metadata_.repeated_identifier_column) is not None:
            warn(
                f"Column {column_name!r} repeats, and its rows share a target, so the model can look the target up."
                " To predict for new values of it, pass it as groups and drop it from X."
            )
