"""The columns that a model takes, and tables that are coerced to them."""

import difflib
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from cuvee.data.column import Column
from cuvee.data.io.options import normalize_name
from cuvee.data.schema.base import ColumnType, IgnoredColumn
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.sparse import SPARSE_REMAINDER_NAME, SparseType, select_matrix_columns, to_csr_matrix
from cuvee.data.table import RawTable, to_raw_table
from cuvee.errors import CuveeError, MessageCallback, warn
from cuvee.utils.arrays import IndexArray
from cuvee.utils.invariants import check_invariant, check_range

_MAX_LISTED_NAME_COUNT = 10


@dataclass(frozen=True)
class Schema:
    """The names and the types of the columns of a training table."""

    columns: dict[str, ColumnType | IgnoredColumn]
    """Every column of the training table, in order."""
    has_names: bool
    missing_markers: tuple[str, ...] = ()
    """The user's additional markers for a missing value."""
    sparse_column_count: int = 0
    """The width of a sparse training matrix of which `columns` lists only some columns, and otherwise 0."""

    @property
    def column_count(self) -> int:
        """The number of columns in the training table."""
        return self.sparse_column_count or len(self.columns)

    @functools.cached_property
    def column_names(self) -> list[str]:
        return list(self.columns)

    @functools.cached_property
    def column_types(self) -> dict[str, ColumnType]:
        """The type of each column in use, by name."""
        return {name: entry for name, entry in self.columns.items() if not isinstance(entry, IgnoredColumn)}

    @functools.cached_property
    def column_indices(self) -> dict[str, Any]:
        """The index in the training table of each column in use. The remainder of a sparse matrix has None."""
        if self.sparse_column_count:  # the names are x0, x1 and so on
            return {name: None if name == SPARSE_REMAINDER_NAME else int(name[1:]) for name in self.column_types}
        return {name: index for index, name in enumerate(self.column_names) if name in self.column_types}

    @property
    def ignored_names(self) -> list[str]:
        return [name for name in self.columns if name not in self.column_types]

    def replace_columns(self, columns: Mapping[str, ColumnType | IgnoredColumn]) -> "Schema":
        """Return a schema in which `columns` replace the entries of the same names."""
        return replace(self, columns={**self.columns, **columns})

    def describe_ignored_columns(self) -> list[str]:
        """Return one sentence for each reason that columns are ignored."""
        names_by_reason: dict[str, list[str]] = {}
        for name, entry in self.columns.items():
            if isinstance(entry, IgnoredColumn):
                names_by_reason.setdefault(entry.reason, []).append(name)
        return [f"Ignored {_format_names(names)}: {reason}." for reason, names in names_by_reason.items()]

    def coerce_table(self, X: Any, on_warning: MessageCallback = warn) -> "Table":
        """Select the columns in use from `X`, and coerce each to its representation in training."""
        if isinstance(X, Table):
            return X if X.schema is self else X.with_schema(self)
        raw_table = to_raw_table(X, self.column_types)
        context = ParseContext(
            raw_table.source_info, on_warning, model_missing_markers=self.missing_markers, caller_option_names=()
        )
        columns = coerce_columns(self.column_types, self.select_columns(raw_table), context)
        return Table(columns, raw_table.row_count, self)

    def extract_single_row(self, X: Any) -> list[Any] | None:
        """Return the raw values of the columns in use if `X` is a single row, and otherwise None.

        A single row is a dict that has all those columns, or a list or an array with one row. This is a fast path.
        """
        if not self.column_types or self.sparse_column_count:
            return None
        row: Any
        if type(X) is dict:
            row = X
        elif type(X) is list and len(X) == 1:
            row = X[0]
        elif type(X) is np.ndarray and X.shape == (1, self.column_count) and X.dtype.char in "dO":  # float64 or object
            row = X[0].tolist()
        else:
            return None
        if type(row) is dict and self.has_names and row.keys() >= self.column_types.keys():
            return list(map(row.__getitem__, self.column_types))
        if type(row) is list and len(row) == self.column_count:
            return list(map(row.__getitem__, self.column_indices.values()))
        return None

    def select_columns(self, raw_table: RawTable) -> dict[str, Column]:
        """Return the uncoerced columns in use: by name if both tables have names, and otherwise by index."""
        if self.sparse_column_count or raw_table.sparse_matrix is not None:
            matrix = to_csr_matrix(raw_table)
            self._check_column_count(matrix.shape[1])
            return select_matrix_columns(matrix, self.column_indices)
        return {name: raw_table.get_column(index) for name, index in self._match_columns(raw_table).items()}

    def _match_columns(self, raw_table: RawTable) -> dict[str, int]:
        """Return the index in `raw_table` of each column in use. Raise CuveeError if one cannot be matched."""
        if raw_table.column_names == self.column_names:
            return self.column_indices
        training_labels = _get_labels(self.column_names, self.has_names)
        input_labels = _get_labels(raw_table.column_names, raw_table.has_column_names)
        label_by_name = {
            name: label
            for name, label in zip(self.column_names, training_labels, strict=True)
            if name in self.column_types
        }
        index_by_label = find_column_indices(list(label_by_name.values()), input_labels)
        missing_names = [name for name, label in label_by_name.items() if label not in index_by_label]
        # pandas' default labels 0, 1, 2 can match columns that are named by numbers. An array's indices cannot.
        has_labels = raw_table.has_column_names or (self.has_names and raw_table.source_info.format == "pandas")
        if has_labels and not missing_names:
            return {name: index_by_label[label] for name, label in label_by_name.items()}
        if self.has_names and raw_table.has_column_names:
            unknown_names = set(raw_table.column_names) - set(self.column_names)
            close_names = difflib.get_close_matches(missing_names[0], unknown_names, n=1)
            hint = f" Is {close_names[0]!r} meant to be {missing_names[0]!r}?" if close_names else ""
            raise CuveeError(f"The model needs columns that are missing here: {_format_names(missing_names)}.{hint}")
        self._check_column_count(len(input_labels))
        return self.column_indices

    def _check_column_count(self, column_count: int) -> None:
        if column_count != self.column_count:
            # scikit-learn's estimator checks match this wording.
            raise CuveeError(
                f"X has {column_count} features, but Cuvee is expecting {self.column_count} features as input."
            )

    def validate(self) -> None:
        """Raise ValueError if a loaded schema has an invalid column type or column index."""
        for name, column_type in self.column_types.items():
            if not column_type.is_valid():  # not check_invariant, which would format every type's long repr
                raise ValueError(f"schema column {name!a} has invalid fields: {column_type!a:.200}")
            is_remainder = self.sparse_column_count > 0 and name == SPARSE_REMAINDER_NAME
            check_invariant(
                isinstance(column_type, SparseType) == is_remainder,
                f"schema column {name!a} has type {column_type.name!r};"
                " expected 'sparse' for the remainder of a sparse matrix and for no other column",
            )
            if isinstance(column_type, SparseType):
                check_range("the sparse column_indices", column_type.column_indices, 0, self.column_count - 1)
        indices = [index for index in self.column_indices.values() if index is not None]
        check_invariant(
            all(previous < index for previous, index in pairwise([-1, *indices, self.column_count])),
            f"schema.column_indices is {indices!a:.200}; expected ascending values from 0 to {self.column_count - 1}",
        )


@dataclass(frozen=True)
class Table:
    """The columns that a schema uses, coerced to their types."""

    columns: dict[str, Column]
    row_count: int
    schema: Schema

    def __len__(self) -> int:
        return self.row_count

    def __getitem__(self, rows: slice | IndexArray) -> "Table":
        row_count = len(range(self.row_count)[rows]) if isinstance(rows, slice) else len(rows)
        return Table({name: column[rows] for name, column in self.columns.items()}, row_count, self.schema)

    def with_column(self, name: str, column: Column) -> "Table":
        """Return a table in which `column` has the name `name`. The schema is unchanged."""
        return replace(self, columns=self.columns | {name: column})

    def with_schema(self, schema: Schema) -> "Table":
        """Return a table of the columns that `schema` uses, which must be a subset of this table's."""
        return Table({name: self.columns[name] for name in schema.column_types}, self.row_count, schema)


def coerce_columns(
    column_types: Mapping[str, ColumnType], columns: Mapping[str, Column], context: ParseContext
) -> dict[str, Column]:
    """Coerce `columns` to `column_types`. All are scanned first, so that ambiguous formats are resolved jointly."""
    scans = {name: column_type.scan(columns[name], context) for name, column_type in column_types.items()}
    context.record_format_votes(scans)
    return {name: column_type.coerce(name, scans[name], context) for name, column_type in column_types.items()}


def find_column_indices(requested_names: list[str], column_names: list[str]) -> dict[str, int]:
    """Return the index in `column_names` of each of `requested_names` that is present.

    A name matches exactly, or else in the form that a different reader, such as pandas, gives the same header.
    """
    index_by_name = {name: index for index, name in enumerate(column_names)}
    matches = {name: index_by_name[name] for name in requested_names if name in index_by_name}
    if len(matches) == len(requested_names):
        return matches
    matched_indices = set(matches.values())
    # Reversed, so that the first column with a canonical name takes precedence.
    unmatched_index_by_name = {
        _canonicalize_name(name): index
        for name, index in reversed(index_by_name.items())
        if index not in matched_indices
    }
    for name in requested_names:
        if name not in matches:
            index = unmatched_index_by_name.pop(_canonicalize_name(name), None)
            if index is not None:
                matches[name] = index
    return matches


def _canonicalize_name(name: str) -> str:
    """Return `name` as Cuvee's reader gives it. pandas keeps padding, and renames empty and repeated names its way."""
    if unnamed_match := re.fullmatch(r"Unnamed: (\d{1,6})|", name):
        return f"column_{int(unnamed_match[1] or 0) + 1}"
    return re.sub(r"(?<=\D)\.([1-9])$", lambda suffix: f"_{int(suffix[1]) + 1}", normalize_name(name))


def _get_labels(column_names: list[str], has_names: bool) -> list[str]:
    """Return `column_names`, or the column indices as strings if the names are only generated ones."""
    return column_names if has_names else [str(index) for index in range(len(column_names))]


def _format_names(names: list[str]) -> str:
    """Return the first of `names`, quoted, and a count of those omitted."""
    text = ", ".join(map(repr, names[:_MAX_LISTED_NAME_COUNT]))
    omitted_count = len(names) - _MAX_LISTED_NAME_COUNT
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
