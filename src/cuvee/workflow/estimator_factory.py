"""Building the estimator for a task from the options of `cuvee fit`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from cuvee.errors import CuveeError
from cuvee.estimators.ensemble_classifier import CuveeClassifier
from cuvee.estimators.ensemble_regressor import CuveeRegressor
from cuvee.model.decision import COST_NAMES, find_label_index, parse_costs, resolve_positive_index
from cuvee.utils.arrays import Float64Array
from cuvee.utils.option_names import format_option
from cuvee.workflow.fit_options import FitOptions
from cuvee.workflow.task import Task, resolve_class_order

_REGRESSION_PARAMETERS = {"loss", "quantile", "huber_delta", "tweedie_power"}


def resolve_positive_label(
    requested: Any, y: Any, labels: list[Any], weights: Float64Array | None, labels_by_code: Mapping[str, str]
) -> Any:
    """Return the positive class of all the rows, which every split's model then shares, or None unless binary."""
    class_totals = []
    if len(labels) == 2:
        class_totals = np.bincount((y == labels[1]).to_numpy(), weights, minlength=2).tolist()
    index = resolve_positive_index(requested, labels, class_totals, format_option("positive"), labels_by_code)
    return None if index is None else labels[index]


def build_estimator(
    task: Task,
    targets: pl.DataFrame,
    labels: list[Any],
    options: FitOptions,
    positive_label: Any,
    labels_by_code: Mapping[str, str],
) -> Any:
    """Return an unfitted estimator, or raise CuveeError if an option does not apply to `task`."""
    _check_task_options(task, options)
    parameters = {"random_state": options.seed, **options.estimator_parameters}
    directions = dict.fromkeys(options.increasing, 1) | dict.fromkeys(options.decreasing, -1)
    if directions:
        parameters["monotonic_cst"] = {**parameters.get("monotonic_cst", {}), **directions}
    if task.name == "regression":
        if task.is_count:
            parameters["loss"] = "poisson"
        return CuveeRegressor(**parameters)

    costs = dict(zip(COST_NAMES, parse_costs(options.costs), strict=True)) if options.costs else options.costs
    ordinal = resolve_class_order(targets, options.order, labels_by_code) if task.name == "ordinal" else False
    return CuveeClassifier(
        class_weight=_resolve_class_weight(options.class_weight, labels, labels_by_code),
        ordinal=ordinal,
        positive=positive_label,
        threshold=options.threshold,
        costs=costs,
        **parameters,
    )


def _check_task_options(task: Task, options: FitOptions) -> None:
    if options.order is not None and task.name != "ordinal":
        raise CuveeError(f"{format_option('order')} applies only to {format_option('task', 'ordinal')}.")
    if options.class_weight is not None and not task.is_single_label:
        raise CuveeError(
            f"{format_option('class_weight')} applies to one column of classes, but the task is {task.name}."
        )
    if task.name == "regression":
        if options.threshold is not None or options.costs is not None:
            raise CuveeError(
                f"{format_option('threshold')} and {format_option('costs')} apply to classes,"
                " but the task is regression."
            )
    elif names := options.estimator_parameters.keys() & _REGRESSION_PARAMETERS:
        raise CuveeError(f"{format_option(min(names))} applies only to regression, but the task is {task.name}.")


def _resolve_class_weight(requested: Any, labels: list[Any], labels_by_code: Mapping[str, str]) -> Any:
    """Return a weight for every class, since the estimator accepts a class that a fold lacks only then."""
    if requested in (None, "balanced"):
        return requested
    option = format_option("class_weight")
    weights_by_name = requested
    if not isinstance(requested, dict):
        pairs = [part.rpartition("=") for part in str(requested).split(",")]
        try:
            weights_by_name = {name: float(weight) for name, _, weight in pairs}
        except ValueError:
            raise CuveeError(f"{option} must be 'balanced' or a list such as yes=5,no=1, not {requested!r}.") from None
    weights = dict.fromkeys(labels, 1.0)
    for name, weight in weights_by_name.items():
        weights[labels[find_label_index(name, labels, option, labels_by_code)]] = weight
    return weights
