"""Inference of the task from the target columns, and conversion of the targets for that task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cuvee.data.schema.schema import Table
from cuvee.errors import CuveeError
from cuvee.model.decision import find_label_index
from cuvee.utils.limits import MAX_OUTPUT_COUNT, check_output_count
from cuvee.utils.option_names import format_option
from cuvee.workflow.class_codes import find_code_ordering
from cuvee.workflow.count_targets import is_count_target
from cuvee.workflow.fit_options import FitOptions

MAX_ORDINAL_CLASS_COUNT = 12
REQUESTED_TASK_REASON = "as you asked"
_MAX_UNIQUE_FRACTION = 0.9  # a target with more distinct values per row is an identifier
_BINARY_VALUES = {"yes": 1, "no": 0, "y": 1, "n": 0, "true": 1, "false": 0, "1": 1, "0": 0}


@dataclass(frozen=True)
class Task:
    """The type of prediction problem."""

    name: str
    """One of "regression", "classification", "ordinal" and "multilabel"."""
    reason: str
    may_be_ordinal: bool = False
    is_count: bool = False

    @property
    def is_single_label(self) -> bool:
        return self.name in ("classification", "ordinal")


def infer_task(targets: pl.DataFrame, features: Table, options: FitOptions) -> Task:
    """Return the task that `options` request, or else infer it. `targets` must have no missing values."""
    for column in targets:
        if column.dtype.is_temporal() or column.dtype.is_nested():
            raise CuveeError(
                f"The target {column.name!r} holds {column.dtype.base_type()} values."
                " Predict a number or a class instead."
            )
    task = _select_task(targets, features, options)
    if task.name == "regression":
        _check_numeric_targets(targets)
    else:
        _check_class_targets(targets, task.name, is_requested=bool(options.task))
    return task


def _select_task(targets: pl.DataFrame, features: Table, options: FitOptions) -> Task:
    column = targets[:, 0]
    unique_count = column.n_unique()
    requested_task = options.resolve_requested_task()
    is_one_integer_column = targets.width == 1 and column.dtype.is_integer()

    if is_one_integer_column and not requested_task and MAX_ORDINAL_CLASS_COUNT < unique_count <= MAX_OUTPUT_COUNT:
        ordering = find_code_ordering(column.name, column.to_numpy(), features)
        if ordering is not None:
            reason = f"the target has {unique_count} integer class codes"
            return Task("classification", reason, may_be_ordinal=ordering == "ordered")
    may_be_count = (
        is_one_integer_column and options.task in (None, "regression") and not options.has_task_specific_option
    )
    if may_be_count and is_count_target(column.name, column.to_numpy()):
        return Task("regression", "the target is a count, so the loss is Poisson's", is_count=True)
    if requested_task:
        return Task(requested_task, REQUESTED_TASK_REASON)

    if targets.width > 1:
        if all(_to_indicators(target) is not None for target in targets):
            return Task("multilabel", "every target is a yes or a no")
        return Task("regression", "there are several numeric targets")
    if column.dtype == pl.Enum and unique_count > 2:
        return Task("classification", "the target is ordered categories", may_be_ordinal=True)
    if column.dtype == pl.Boolean:
        return Task("classification", "the target is true or false")
    if not column.dtype.is_numeric():
        return Task("classification", "the target is text")
    if unique_count == 2:
        return Task("classification", "the target has two values")
    if column.dtype.is_integer() and 2 < unique_count <= MAX_ORDINAL_CLASS_COUNT:
        return Task("classification", f"the target has {unique_count} distinct whole numbers", may_be_ordinal=True)
    return Task("regression", "the target is a number")


def _check_numeric_targets(targets: pl.DataFrame) -> None:
    for column in targets:
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            raise CuveeError(
                f"Regression needs numbers, but {column.name!r} holds text such as {column[0]!r}."
                " Predict it on its own, as classes."
            )


def _check_class_targets(targets: pl.DataFrame, task_name: str, is_requested: bool) -> None:
    if (task_name == "multilabel") != (targets.width > 1):
        expected = "one target" if targets.width > 1 else "several targets"
        raise CuveeError(f"{format_option('task', task_name)} takes {expected}.")
    column = targets[:, 0]
    unique_count = column.n_unique()
    if unique_count < 2 and targets.width == 1:
        raise CuveeError(f"Every row's {column.name!r} is {column[0]!r}, so there is nothing to tell apart.")
    if unique_count > max(MAX_ORDINAL_CLASS_COUNT, _MAX_UNIQUE_FRACTION * len(column)) and not is_requested:
        raise CuveeError(
            f"The target {column.name!r} has {unique_count:,} different values in {len(column):,} rows, too many for"
            " classes. Is it an identifier?"
        )
    check_output_count(unique_count, "classes")


def _to_indicators(column: pl.Series) -> pl.Series | None:
    """Convert yes and no in any spelling to 1 and 0, or return None if `column` has another value."""
    words = column.cast(pl.String).str.to_lowercase()
    indicators = words.replace_strict(_BINARY_VALUES, default=None, return_dtype=pl.Int64)
    return None if indicators.has_nulls() else indicators


def is_binary_flag(column: pl.Series) -> bool:
    """Return whether every non-missing value of `column` is 0 or 1, or yes or no."""
    return _to_indicators(column.drop_nulls()) is not None


def convert_targets(targets: pl.DataFrame, task: str) -> Any:
    """Return `y` for the estimator of `task`: a Series for one target, and otherwise a DataFrame."""
    if task == "multilabel":
        for column in targets:
            if _to_indicators(column) is None:
                raise CuveeError(
                    f"A multi-label target must hold 0 and 1, or yes and no, which {column.name!r} does not."
                )
        return pl.DataFrame([_to_indicators(column) for column in targets])
    if task == "regression":
        return targets if targets.width > 1 else targets[:, 0]
    column = targets[:, 0]
    if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Enum, pl.String):
        return column
    return column.cast(pl.String).str.replace(r"^(-?\d+)\.0$", "${1}")


def get_non_missing_mask(targets: pl.DataFrame) -> Any:
    """Return a mask of the rows in which every target is present."""
    return np.all([column.is_not_null().to_numpy() for column in targets], axis=0)


def resolve_class_order(
    targets: pl.DataFrame, order: str | Sequence[Any] | None, labels_by_code: Mapping[str, str]
) -> list[Any]:
    """Return the classes from lowest to highest: as listed in `order`, or else by the target's own sort order."""
    column = targets[:, 0]
    if order is not None:
        labels = convert_targets(targets, "ordinal").unique().sort().to_list()
        names = order.split(",") if isinstance(order, str) else order
        return [labels[find_label_index(name, labels, format_option("order"), labels_by_code)] for name in names]
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Enum)):
        raise CuveeError(
            f"The classes of {column.name!r} are text. List them from lowest to highest with {format_option('order')},"
            f" such as {format_option('order', 'low,mid,high')}."
        )
    return list(convert_targets(targets.unique().sort(column.name), "ordinal"))
