"""The columns that a transformer reads, behind one interface for a table, a single row and an ONNX graph."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from cuvee.data.column import Column, NumericColumn, StringColumn
from cuvee.data.schema.schema import Schema, Table
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.utils.arrays import Float64Array, IndexArray


class TransformerInputs(ABC):
    """Columns that have been coerced to `schema`, as arrays of shape (rows,) or ONNX tensors of shape (rows, 1)."""

    schema: Schema

    @abstractmethod
    def get_numbers(self, name: str) -> Any:
        """Return a numeric column, or a date column in seconds since 1970, with NaN for missing values."""

    @abstractmethod
    def get_category_codes(self, name: str) -> Any:
        """Return the int64 codes that the column's `CategoryEncoder` assigns."""

    @abstractmethod
    def get_column(self, name: str) -> Any:
        """Return a column of any type: a `Column` or, in ONNX, the graph's input."""


class TableInputs(TransformerInputs):
    """The columns of a table. Category codes that are not in `category_codes` are computed on first use."""

    def __init__(
        self,
        table: Table,
        category_encoders: Mapping[str, CategoryEncoder] | None = None,
        category_codes: Mapping[str, IndexArray] | None = None,
    ) -> None:
        self.schema = table.schema
        self._table = table
        self._category_encoders = category_encoders or {}
        self._category_codes = dict(category_codes or {})

    def get_numbers(self, name: str) -> Any:
        column = self._table.columns[name]
        assert isinstance(column, NumericColumn)
        return column.values

    def get_category_codes(self, name: str) -> IndexArray:
        if name not in self._category_codes:
            self._category_codes[name] = self._category_encoders[name].compute_codes(self._table.columns[name])
        return self._category_codes[name]

    def get_column(self, name: str) -> Column:
        return self._table.columns[name]


class RowInputs(TransformerInputs):
    """One row as Python scalars, which `transform_row` can read directly. The getters wrap them in arrays."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.values: dict[str, Any] = {}
        """Each column's number or string, or NaN if it is missing."""
        self.category_codes: dict[str, int] = {}

    def get_numbers(self, name: str) -> Float64Array:
        return np.array([self.values[name]], np.float64)

    def get_category_codes(self, name: str) -> IndexArray:
        return np.array([self.category_codes[name]], np.int64)

    def get_column(self, name: str) -> Column:
        column_type = self.schema.column_types[name]
        if column_type.all_feature_names:
            return NumericColumn(self.get_numbers(name), is_date=column_type.name == "date")
        value = self.values[name]
        category = value if isinstance(value, str) else ""
        return StringColumn.from_codes([category], np.zeros(1, np.int64))
