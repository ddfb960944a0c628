"""Conversion of a dataframe, an array, a dict or a list of records to a table of named columns."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import Column
from cuvee.data.conversion import from_numpy, from_objects, from_pandas, from_polars, to_column
from cuvee.errors import CuveeError
from cuvee.utils.forking import check_source_usable
from cuvee.utils.limits import check_column_count

_ColumnConverter: TypeAlias = Callable[[Any, str], Column]
"""A function that takes a native column and its name."""


@dataclass(frozen=True)
class SourceInfo:
    """Where a table came from, which resolves some ambiguities in its values and locates its rows in messages."""

    format: str = "memory"
    """One of "memory", "pandas" and "text", or the name of another file format."""
    separator: str | None = None
    line_numbers: Any = None
    """The line number of each row in its file, from 1."""
    unnamed_columns: Collection[str] = ()
    """The generated names of the columns whose field in the file's header is empty."""
    decimal: str = "."
    """The decimal mark of the columns that the reader of delimited text has already parsed as numbers."""

    @property
    def is_file(self) -> bool:
        return self.format not in ("memory", "pandas")

    @property
    def is_untyped(self) -> bool:
        """Whether every value is read as text, so that only a marker such as `NA` can denote a missing value."""
        return self.format in ("text", "Excel")

    def format_row_location(self, row: int) -> str:
        """Describe the position of the row with index `row` in the source, such as "on line 7"."""
        if self.is_untyped:
            return f"on line {self.line_numbers[row]}"
        row_number = row + 1 if self.line_numbers is None else self.line_numbers[row]
        return f"in row {row_number}"


@dataclass(frozen=True)
class RawTable:
    """The columns of a source in their native types. Each is converted to a `Column` only on request."""

    column_names: list[str]
    """x0, x1 and so on, if `has_column_names` is false."""
    has_column_names: bool
    row_count: int
    native_columns: Sequence[Any]
    column_converter: _ColumnConverter
    source_info: SourceInfo = SourceInfo()
    sparse_matrix: Any = None
    """The source as a CSR array, if it is sparse. Its columns are not listed, because there may be too many."""

    def get_column(self, index: int) -> Column:
        """Convert the column at `index`. The result is not cached."""
        return self.column_converter(self.native_columns[index], self.column_names[index])

    def drop_columns(self, names: Collection[str]) -> "RawTable":
        if not names:
            return self
        retained_indices = [index for index, name in enumerate(self.column_names) if name not in names]
        return replace(
            self,
            column_names=[self.column_names[index] for index in retained_indices],
            native_columns=[self.native_columns[index] for index in retained_indices],
        )


def to_raw_table(X: Any, required_columns: Collection[str] = ()) -> RawTable:
    """Wrap the columns of `X`, which is any supported table in memory.

    `required_columns` are the names that a model needs. They decide whether a dict is one row or a set of columns.
    """
    if isinstance(X, RawTable):
        return X
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _build_named_table(X.dtype.names, len(X), [X[name] for name in X.dtype.names], to_column)
    if hasattr(X, "tocsr"):
        return RawTable(
            column_names=[],
            has_column_names=False,
            row_count=X.shape[0],
            native_columns=[],
            column_converter=to_column,
            sparse_matrix=_to_canonical_csr(X),
        )
    if isinstance(X, Mapping):
        return _from_mapping(X, required_columns)
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _from_records(X)

    # pandas and polars bypass narwhals, whose overhead for one column exceeds the cost of predicting one row.
    X = nw.to_native(X, pass_through=True)
    if nw.dependencies.is_pandas_dataframe(X):
        return _from_pandas_dataframe(X)
    if nw.dependencies.is_polars_dataframe(X):
        return _build_named_table(X.columns, len(X), X.get_columns(), from_polars)
    check_source_usable(X)
    dataframe = nw.from_native(X, pass_through=True)
    if isinstance(dataframe, nw.LazyFrame):
        dataframe = dataframe.collect()
    if isinstance(dataframe, nw.DataFrame):
        return _build_named_table(dataframe.columns, len(dataframe), list(dataframe.iter_columns()), to_column)
    matrix = _to_matrix(X)
    return _build_unnamed_table(len(matrix), matrix.T, from_numpy)


def _build_named_table(
    keys: Collection[Any],
    row_count: int,
    native_columns: list[Any],
    column_converter: _ColumnConverter,
    source_info: SourceInfo = SourceInfo(),
) -> RawTable:
    """Build a table whose column names are `keys` converted to strings, which must be unique."""
    check_column_count(len(keys))
    names = [str(key) for key in keys]
    if len(set(names)) < len(names):
        duplicate_name, _ = Counter(names).most_common(1)[0]
        raise CuveeError(f"Several columns are named {duplicate_name!r}. Give each column a unique name.")
    return RawTable(
        column_names=names,
        has_column_names=True,
        row_count=row_count,
        native_columns=native_columns,
        column_converter=column_converter,
        source_info=source_info,
    )


def _build_unnamed_table(
    row_count: int, native_columns: Any, column_converter: _ColumnConverter, source_info: SourceInfo = SourceInfo()
) -> RawTable:
    """Build a table with generated column names. `native_columns` is a list or a transposed matrix."""
    check_column_count(len(native_columns))
    return RawTable(
        column_names=[f"x{index}" for index in range(len(native_columns))],
        has_column_names=False,
        row_count=row_count,
        native_columns=native_columns,
        column_converter=column_converter,
        source_info=source_info,
    )


def _from_pandas_dataframe(dataframe: Any) -> RawTable:
    keys = dataframe.columns.tolist()
    columns = [series for _, series in dataframe.items()]
    if keys == list(range(len(keys))):  # pandas' default labels
        return _build_unnamed_table(len(dataframe), columns, from_pandas, SourceInfo("pandas"))
    return _build_named_table(keys, len(dataframe), columns, from_pandas, SourceInfo("pandas"))


def _from_records(records: Sequence[Any]) -> RawTable:
    """Build a table with one row for each dict of `records`. An absent key is a missing value."""
    if not all(isinstance(record, Mapping) for record in records):
        index = next(index for index, record in enumerate(records) if not isinstance(record, Mapping))
        raise CuveeError(
            f"X is a list of records, but X[{index}] has type {type(records[index]).__name__}; expected a dict."
        )
    keys = collect_record_keys(records)
    columns = [[record.get(key) for record in records] for key in keys]
    return _build_named_table(keys, len(records), columns, from_objects)


def collect_record_keys(records: Sequence[Any]) -> Collection[Any]:
    """Return the unique keys of `records`, starting with those of the longest record, which best shows their order."""
    longest_record = max(records, key=len, default=())
    return dict.fromkeys(chain(longest_record, chain.from_iterable(records)))


def _from_mapping(X: Mapping[Any, Any], required_columns: Collection[str]) -> RawTable:
    """Build a table from a dict of columns, in which a scalar is broadcast, or from a dict of one row's values."""
    # A single row may have a list under a key that the model does not use.
    required_values = [value for key, value in X.items() if str(key) in required_columns]
    lengths = {len(value) for value in required_values or X.values() if _is_column(value)}
    if not lengths:
        return _from_records([X])
    if len(lengths) > 1:
        raise CuveeError(f"X's columns have different lengths, from {min(lengths)} to {max(lengths)}.")
    row_count = lengths.pop()
    columns = [_broadcast_to_column(value, row_count) for value in X.values()]
    return _build_named_table(X, row_count, columns, to_column)


def _broadcast_to_column(value: Any, row_count: int) -> Any:
    """Return the values of a dict, a column unchanged, or a scalar repeated `row_count` times."""
    if isinstance(value, Mapping):
        return list(value.values())
    return value if _is_column(value) else [value] * row_count


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def _to_canonical_csr(X: Any) -> Any:
    """Copy the sparse matrix `X` to a CSR array of float64 with sorted, unique indices and no explicit zeros."""
    from scipy.sparse import csr_array

    if X.dtype.kind == "c":
        raise CuveeError(f"Complex data not supported: X has dtype {X.dtype}.")
    if X.ndim != 2:
        raise CuveeError(f"X is a sparse array of shape {X.shape}; expected two dimensions.")
    matrix = csr_array(X, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _to_matrix(X: Any) -> NDArray[Any]:
    """Convert `X` to an array of shape (row_count, column_count). A masked array keeps its mask."""
    if isinstance(X, str | os.PathLike):
        raise CuveeError("X must be a table, not a path. Read the file with cuvee.read_table first.")
    # For a list, NumPy would infer one dtype, which can turn numbers into strings or round long integers.
    dtype = object if isinstance(X, list | tuple) else None
    matrix = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X, dtype)
    if matrix.ndim != 2:
        raise CuveeError(
            f"X must be a table of rows and columns, but it has shape {matrix.shape}."
            " Reshape your data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return matrix
