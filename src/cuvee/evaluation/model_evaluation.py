"""`cuvee.evaluate`, and the steps that it has in common with `cuvee.fit` and the command line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuvee.data.column import Column, is_missing
from cuvee.data.conversion import to_column
from cuvee.data.schema.inference import infer_column
from cuvee.data.table import RawTable, to_raw_table
from cuvee.errors import CuveeError, warn
from cuvee.estimators.parameters import get_target_names
from cuvee.evaluation.diagnostics import UnseenIdentifiers, find_unseen_identifiers
from cuvee.evaluation.meta_estimators import unwrap_estimator
from cuvee.evaluation.metric_registry import resolve_metric_key
from cuvee.evaluation.predictions import TestPredictions, check_target_count, predict_test_set
from cuvee.evaluation.report.builder import build_report
from cuvee.evaluation.report.document import Report
from cuvee.evaluation.row_metadata import find_metadata_column_indices
from cuvee.evaluation.test_data import RoleColumns, TestData, build_test_data, find_labeled_rows, select_role_columns
from cuvee.model.saved_model import PredictionConfig, SavedModel
from cuvee.utils.forking import check_source_usable


@dataclass(frozen=True)
class EvaluationOverrides:
    """The options of `evaluate` that override the model's settings."""

    metric: str | None = None
    threshold: float | None = None
    costs: Any = None

    def apply_to(self, saved_model: SavedModel) -> SavedModel:
        """Return `saved_model` with these options, or raise CuveeError if one does not apply to its target."""
        target_spec = saved_model.model.target_spec
        config = saved_model.prediction_config.with_decision_rule(target_spec, self.threshold, self.costs)
        config = replace(config, metric=self.metric or config.metric)
        updated_model = replace(saved_model, prediction_config=config)
        resolve_metric_key(updated_model)  # validates the metric
        return updated_model


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    metric: str | None = None,
    by: Any = None,
    threshold: float | None = None,
    costs: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Report:
    """Score a fitted Cuvee estimator on test rows, and compare it with simple baselines.

    Parameters
    ----------
    model : estimator
        A fitted Cuvee estimator. It may be inside a pipeline, a hyperparameter search, or a scikit-learn wrapper
        that transforms its target, calibrates it or sets its threshold. It is not modified.
    X : dataframe or array-like of shape (n_samples, n_features)
        The test rows, which should not have been used in training.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The true targets. Rows that lack a target are left out, with a warning.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row. By default, the column of `X` that was the weight in training, if there is one.
    metric : str, optional
        The metric of the comparison with the baselines. For a regressor: "rmse", "mae", "rmsle", "mape",
        "poisson_deviance", "gamma_deviance", "tweedie_deviance" or "pinball_loss". For a classifier: "log_loss" or,
        with two classes, "auc" or "average_precision". By default, the model's metric or the one matching its loss.
    by : str, list of str or array-like of shape (n_samples,), optional
        Names of columns of `X`, or a value for each row. The segment of rows with each value is scored too.
    threshold : float, optional
        The probability from which a binary classifier predicts the positive class, or a multilabel classifier a
        label. It overrides the model's threshold in this report.
    costs : dict, optional
        The costs of a binary classifier's errors, as in `{"false_positive": 1, "false_negative": 10}`, which set
        the threshold of lowest expected cost. They override the model's costs in this report.
    groups : str or array-like of shape (n_samples,), optional
        The name of a column of `X`, or each row's group. A group's rows are resampled together, which widens the
        confidence intervals. By default, the column of `X` that was the group in training, if there is one.
    time : str or array-like of shape (n_samples,), optional
        The name of a column of `X`, or each row's time. Rows are resampled by period, and a regressor is compared
        with naive forecasts too. By default, the column of `X` that was the time in training, if there is one.

    Returns
    -------
    report : Report
        It has `metrics`, `figures` and `summary`. `report.save("report.html")` writes the page, which a notebook
        displays directly.

    Raises
    ------
    CuveeError
        If `model` contains no Cuvee estimator, `X` and `y` differ in length, or an option does not apply to the
        target.
    """
    y_array = np.asanyarray(y)
    if y_array.dtype.kind == "U":  # NumPy converts a NaN among strings to "nan"
        y_array = np.asanyarray(y, object)
    if y_array.ndim not in (1, 2) or not y_array.size:
        raise CuveeError(f"y must hold a target for each row, but it has shape {y_array.shape}.")
    unwrapped = unwrap_estimator(model, X, get_target_names(y, y_array.size // len(y_array)))
    saved_model = EvaluationOverrides(metric, threshold, costs).apply_to(unwrapped.saved_model)
    table = saved_model.model.schema.coerce_table(unwrapped.X)
    check_target_count(len(table), len(y_array))

    is_transformed = unwrapped.X is not X
    if is_transformed and not hasattr(X, "columns"):  # a pipeline's input may be a list of strings
        raw_table = RawTable([], False, len(table), [], to_column)
    else:
        raw_table = to_raw_table(X)
    # The model's schema resolves what a few rows may leave ambiguous, such as the order of day and month.
    parsed_columns = {} if is_transformed else table.columns
    roles = _read_role_columns(
        raw_table, parsed_columns, saved_model.prediction_config, by=by, groups=groups, time=time
    )

    labeled_indices = find_labeled_rows(_compute_labeled_mask(y_array), saved_model.model.target_spec.names, warn)
    labeled_y = np.asarray(y_array)[labeled_indices]
    data = build_test_data(table, labeled_indices, labeled_y, roles, raw_table, sample_weight)
    if unwrapped.probabilities is not None:
        data = replace(data, probabilities=unwrapped.probabilities[labeled_indices])
    return evaluate_test_data([(saved_model, data)], "those given", unwrapped.n_jobs)


def evaluate_test_data(
    splits: Sequence[tuple[SavedModel, TestData]],
    description: str,
    n_jobs: int | None = -1,
    *,
    is_refitted: bool = False,
    find_unseen: Callable[[TestPredictions], UnseenIdentifiers | None] = find_unseen_identifiers,
) -> Report:
    """Predict each of `splits` with its model, and return one report on all their rows.

    The splits come from one table, and `description` states which of its rows they are. `find_unseen` returns the
    predictions for identifiers that were not in training, by default from the rows of the last split.
    """
    test_sets = [predict_test_set(saved_model, data, n_jobs) for saved_model, data in splits]
    _, last_data = splits[-1]
    return build_report(test_sets, description, is_refitted, find_unseen(test_sets[-1]), last_data.row_metadata)


def _read_role_columns(
    raw_table: RawTable, parsed_columns: Mapping[str, Column], config: PredictionConfig, by: Any, groups: Any, time: Any
) -> RoleColumns:
    """Resolve `by`, `groups` and `time`, each of which names columns of `raw_table` or has a value for each row."""
    segment_names = []
    if isinstance(by, str):
        segment_names = [by]
    elif isinstance(by, list | tuple) and (len(by) != raw_table.row_count or set(by) <= set(raw_table.column_names)):
        segment_names = [str(name) for name in by]
    required_names = list(segment_names)
    if isinstance(groups, str):
        config = replace(config, group_column=groups)
        required_names.append(groups)
    if isinstance(time, str):
        config = replace(config, time_column=time)
        required_names.append(time)
    columns = {
        name: parsed_columns[name] if name in parsed_columns else infer_column(raw_table.get_column(index), name)
        for name, index in find_metadata_column_indices(raw_table, config, required_names, "evaluate").items()
    }
    roles = select_role_columns(columns, config, segment_names)
    is_by_empty = by is None or (isinstance(by, list | tuple) and not by)
    if not is_by_empty and not segment_names:
        roles = replace(roles, segments={str(getattr(by, "name", None) or "segment"): infer_column(by, "by")})
    if not isinstance(groups, str | None):
        roles = replace(roles, groups=infer_column(groups, "groups"))
    if not isinstance(time, str | None):
        roles = replace(roles, time=infer_column(time, "time"))
    return roles


def _compute_labeled_mask(y: Any) -> Any:
    """Return a mask of the rows of the array `y` in which no target is missing or masked."""
    check_source_usable(y)
    values = np.asarray(y).reshape(len(y), -1)
    missing_mask = np.vectorize(is_missing, [bool])(values) if values.dtype.kind in "OU" else values != values
    return ~(missing_mask | np.ma.getmaskarray(y).reshape(values.shape)).any(axis=1)
