"""Conversions of the arguments of an ensemble estimator's `fit` that do not depend on the task."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from cuvee.data.column import NumericColumn
from cuvee.data.io.options import ReadOptions
from cuvee.data.schema.inference import infer_table, resolve_declared_names
from cuvee.data.schema.schema import Table
from cuvee.data.table import to_raw_table
from cuvee.errors import CuveeError
from cuvee.estimators.parameters import to_dense
from cuvee.training.data import TrainingData
from cuvee.utils.forking import check_source_usable


def parse_feature_table(X: Any, *, categorical: Any, text: Any, numeric: Any) -> Table:
    """Parse `X`, inferring the type of each column that `categorical`, `text` and `numeric` do not declare."""
    raw_table = to_raw_table(X)
    options = ReadOptions(
        categorical=resolve_declared_names(categorical, raw_table, "categorical"),
        text=resolve_declared_names(text, raw_table, "text"),
        numeric=resolve_declared_names(numeric, raw_table, "numeric"),
    )
    return infer_table(raw_table, options)


def check_table_not_empty(table: Table) -> None:
    """Check that `table` has at least one column and one row."""
    if not table.schema.column_names:
        # scikit-learn's estimator checks match this wording.
        raise CuveeError(f"X has 0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required.")
    if not len(table):
        raise CuveeError("X has no rows.")


def to_target_array(y: Any, row_count: int, argument_name: str) -> Any:
    """Convert `y` to a dense NumPy array of shape (row_count,) or (row_count, targets)."""
    if isinstance(y, str):
        raise CuveeError(
            f"{argument_name} must be the target's values, not its name. Pass that column, and drop it from X."
        )
    if np.ma.is_masked(y):
        raise CuveeError(f"{argument_name} has masked values. Drop the rows that lack a target.")
    check_source_usable(y)
    wrapped = nw.from_native(y, allow_series=True, pass_through=True)
    values = np.asarray(wrapped.to_numpy() if isinstance(wrapped, nw.Series | nw.DataFrame) else to_dense(y))
    if values.ndim not in (1, 2) or len(values) != row_count or not values.size:
        raise CuveeError(
            f"X has {row_count} rows, but {argument_name} has shape {values.shape}: inconsistent numbers of samples."
        )
    return values


def get_series_name(series: Any) -> str | None:
    """Return the name of `series` if it has one that is a non-empty string."""
    name = getattr(series, "name", None)
    return name if isinstance(name, str) and name else None


def find_time_column(training_data: TrainingData, time: Any) -> str | None:
    """Return the name of the column in which a table to be evaluated may hold its times.

    That is the first feature column whose values equal the training times, or else the name of the `time` argument.
    """
    if training_data.times is not None:
        for name, column in training_data.table.columns.items():
            if type(column) is NumericColumn and np.array_equal(column.values, training_data.times):
                return name
    return get_series_name(time)
