"""Type inference for the columns of a training table."""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from cuvee.data.column import Column, NumericColumn, SparseColumn, StringColumn
from cuvee.data.conversion import to_column
from cuvee.data.io.options import DEFAULT_READ_OPTIONS, ReadOptions, check_columns_exist
from cuvee.data.schema.base import ColumnType, IgnoredColumn
from cuvee.data.schema.category import CategoryType
from cuvee.data.schema.context import MAX_EXAMPLE_COUNT, MAX_EXAMPLE_LENGTH, ParseContext
from cuvee.data.schema.date.date_type import DateType
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.scan import ColumnScan
from cuvee.data.schema.schema import Schema, Table, find_column_indices
from cuvee.data.schema.sparse import SparseType, extract_dense_columns
from cuvee.data.schema.text.text_type import TextType
from cuvee.data.table import RawTable, SourceInfo, to_raw_table
from cuvee.errors import CuveeError, MessageCallback, warn

COLUMN_TYPES: tuple[type[ColumnType], ...] = (DateType, NumberType, TextType, CategoryType)
"""In order of precedence: a column has the first type that accepts it."""
DATAFRAME_COLUMN_TYPES = tuple(column_type for column_type in COLUMN_TYPES if column_type is not TextType)
"""The types that determine a column's dtype in a dataframe, where text and categories are both strings."""


def infer_table(
    X: Any,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    on_warning: MessageCallback = warn,
    candidate_types: Sequence[type[ColumnType]] = COLUMN_TYPES,
    caller_option_names: Collection[str] = ("categorical",),
) -> Table:
    """Infer the type of every column of `X`, which is a table from any source, and coerce the column to it.

    `caller_option_names` are the options that an error may recommend. The default is right for an estimator's `fit`.
    """
    raw_table, sparse_column_count = extract_dense_columns(to_raw_table(X))
    for name in set(options.numeric).intersection([*options.categorical, *options.text]):
        raise CuveeError(f"Column {name!r} is declared both numeric and categorical or text. Give it one type.")
    context = ParseContext(
        raw_table.source_info, on_warning, options, is_training=True, caller_option_names=caller_option_names
    )
    column_types: dict[str, ColumnType] = {}
    scans: dict[str, ColumnScan] = {}
    for index, name in enumerate(raw_table.column_names):
        column_types[name], scans[name] = _infer_column_type(
            name, raw_table.get_column(index), context, candidate_types, is_categorical=name in options.categorical
        )
    context.record_format_votes(scans)
    columns = {name: column_type.coerce(name, scans[name], context) for name, column_type in column_types.items()}
    final_types: dict[str, ColumnType | IgnoredColumn] = {
        name: column_type.finalize_inference(name, columns[name], context) for name, column_type in column_types.items()
    }
    schema = Schema(
        columns=final_types,
        has_names=raw_table.has_column_names,
        missing_markers=tuple(options.missing),
        sparse_column_count=sparse_column_count,
    )
    return Table(columns, raw_table.row_count, schema)


def _infer_column_type(
    name: str,
    column: Column,
    context: ParseContext,
    candidate_types: Sequence[type[ColumnType]],
    is_categorical: bool = False,
) -> tuple[ColumnType, ColumnScan]:
    """Return the declared type of `column`, or else the first of `candidate_types` that accepts it, and its scan."""
    if isinstance(column, SparseColumn):
        candidate_types = (SparseType,)
    elif name in context.text_column_names:
        candidate_types = (TextType,)
    elif name in context.numeric_column_names:
        return _infer_declared_number_type(name, column, context)
    elif is_categorical or (isinstance(column, StringColumn) and column.has_categorical_dtype):
        candidate_types = (CategoryType,)
    results = (column_type.infer(name, column, context) for column_type in candidate_types)
    return next(filter(None, results))


def _infer_declared_number_type(name: str, column: Column, context: ParseContext) -> tuple[ColumnType, ColumnScan]:
    """Return the type and the scan of a column that is declared numeric. Raise CuveeError if it is not numbers."""
    if (result := NumberType.infer(name, column, context)) is not None:
        return result
    value_counts = column.to_string_column().sample_value_counts[:MAX_EXAMPLE_COUNT]
    quoted_values = ", ".join(repr(text[:MAX_EXAMPLE_LENGTH]) for text, _ in value_counts)
    raise CuveeError(f"Column {name!r} is declared numeric, but has values such as {quoted_values}.")


def infer_column(values: Any, name: str) -> Column:
    """Infer the type of one series, array or list of `values`, and return it coerced. Messages call it `name`."""
    column = to_column(values, name)
    raw_table = RawTable(
        column_names=[name],
        has_column_names=True,
        row_count=len(column),
        native_columns=[column],
        column_converter=to_column,
    )
    return infer_table(raw_table, candidate_types=DATAFRAME_COLUMN_TYPES, caller_option_names=()).columns[name]


def parse_numeric_targets(y: Any) -> Any:
    """Return the array `y` as float64, parsing text as in any column, or None if some target is not numeric."""
    if y.dtype.kind in "biuf":
        return y.astype(np.float64)
    columns = [infer_column(values, "y") for values in y.reshape(len(y), -1).T]
    if any(isinstance(column, NumericColumn) and column.is_date for column in columns):
        return None
    targets = [column.values if isinstance(column, NumericColumn) else column.parse_floats() for column in columns]
    if np.isnan(targets).all(axis=1).any():
        return None
    return np.transpose(targets).reshape(y.shape).astype(np.float64)


def is_inferred_categorical(series: Any) -> bool:
    """Return whether `series` is inferred to be categorical without being declared so."""
    context = ParseContext(SourceInfo(), on_warning=lambda _: None, is_training=True)
    column_type, _ = _infer_column_type("", to_column(series, ""), context, DATAFRAME_COLUMN_TYPES)
    return isinstance(column_type, CategoryType)


def resolve_declared_names(selector: Any, raw_table: RawTable, option: str) -> Collection[str]:
    """Return the names of the columns that `selector`, the value of an `option` such as `categorical`, selects.

    `selector` is None, a name, a collection of names or indices, or a boolean mask.
    """
    if selector is None:
        return set()
    keys: list[Any] = [selector] if isinstance(selector, str) else list(selector)
    if not keys:
        return set()
    if raw_table.sparse_matrix is not None:
        raise CuveeError(f"{option} does not apply to a sparse matrix, whose columns are all numbers.")
    column_names = raw_table.column_names
    if all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != len(column_names):
            raise CuveeError(f"{option} has {len(keys)} booleans, but X has {len(column_names)} columns.")
        return {name for name, is_selected in zip(column_names, keys, strict=True) if is_selected}
    index_by_name = find_column_indices([str(key) for key in keys], column_names)
    selected_names = set()
    for key in keys:
        is_valid_index = isinstance(key, Integral) and 0 <= int(key) < len(column_names)
        if str(key) not in index_by_name and not is_valid_index:
            check_columns_exist([str(key)], column_names, option)
        selected_names.add(column_names[index_by_name.get(str(key), key)])
    return selected_names
