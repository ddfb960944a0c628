"""The two representations of a column in memory: numbers and dictionary-encoded strings.

Only a column that came from polars calls polars, so the others are safe to use in a forked process.
"""

import datetime
import functools
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.data.number_parsing import BOOLEAN_UNIT, DURATION_UNIT, PLAIN_NUMBER_PATTERN
from cuvee.utils.arrays import BoolArray, Float64Array, IndexArray

_ISO_TIMESTAMP_PATTERN = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,9})?)?$"
_ISO_DATE_FORMAT = "%Y-%m-%d"
_ISO_DATE_LENGTH = len("2024-01-31")
_ISO_FORMATS_BY_SEPARATOR = {" ": "%Y-%m-%d %H:%M:%S%.f", "T": "%Y-%m-%dT%H:%M:%S%.f"}
_MAX_SAMPLE_SIZE = 200
_MAX_SUBSAMPLE_SIZE = 40
# Within both limits, one call to polars costs more than a whole pass over the column in Python.
_MAX_SHORT_ROW_COUNT = 5000
_MAX_SHORT_CATEGORY_COUNT = 500


@dataclass(frozen=True)
class NumericColumn:
    """A column of numbers, booleans, durations in seconds, or dates in seconds since 1970.

    Dates with a `time_zone` are stored in UTC.
    """

    data: Any
    """The caller's array or polars series. It is not copied, so that a large table is never in memory twice."""
    is_date: bool = False
    unit: str = ""
    time_zone: str | None = None

    @property
    def values(self) -> NDArray[Any]:
        """The values as float32 or float64, of shape (row_count,). Missing values are NaN."""
        return _to_float_array(self.data)

    def sample_values(self, count: int) -> NDArray[Any]:
        """Return at most `count` values from evenly spaced rows."""
        return _to_float_array(self.data[:: len(self.data) // count + 1])

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Any) -> "NumericColumn":
        return NumericColumn(self.data[rows], self.is_date, self.unit, self.time_zone)

    def to_string_column(self) -> "StringColumn":
        """Format each value as the number, boolean, duration or date that it represents."""
        unique_values, codes = np.unique(self.values, return_inverse=True)
        return StringColumn([self._format_value(value) for value in unique_values], codes)

    def _format_value(self, value: Any) -> str:
        if not math.isfinite(value):
            return format_category(value)
        if self.is_date:
            timestamp = np.datetime64(round(value * 1e6), "us")
            return str(timestamp).removesuffix(".000000").removesuffix("T00:00:00")
        if self.unit == DURATION_UNIT:
            return str(datetime.timedelta(seconds=float(value)))
        return format_category(bool(value) if self.unit == BOOLEAN_UNIT else value)


def _to_float_array(data: Any) -> NDArray[Any]:
    """Convert an array or polars series to float64, unless it is float32 or float64 in native byte order."""
    array: NDArray[Any] = data if isinstance(data, np.ndarray) else data.to_numpy()
    return array if array.dtype.char in "fd" and array.dtype.isnative else array.astype(np.float64)


class SparseColumn(NumericColumn):
    """A whole sparse matrix as one column. `data` is a SciPy CSR array of float64."""

    @property
    def values(self) -> NDArray[Any]:
        """A hash of each row, of shape (row_count,): its sum under pseudorandom column weights from 1 to 2."""
        weighted_matrix = self.data.copy()
        weights = np.sin(weighted_matrix.indices + 1.0) * 1e4 % 1 + 1
        weighted_matrix.data = np.nan_to_num(weighted_matrix.data) * weights
        return np.asarray(weighted_matrix.sum(axis=1))

    def __len__(self) -> int:
        return int(self.data.shape[0])

    def __getitem__(self, rows: Any) -> "NumericColumn":
        return SparseColumn(self.data[rows])


class StringColumn:
    """A column of strings, in which row `i` is `categories[codes[i]]`.

    The categories are unique, and a missing value is the category "". `has_categorical_dtype` is true if the source
    has a categorical dtype, in which case the strings are not to be parsed as numbers or dates.
    """

    series: Any = None
    """The same values as a polars series, if the column came from one."""

    def __init__(self, categories: Sequence[str], codes: NDArray[Any], has_categorical_dtype: bool = False) -> None:
        self.categories = categories
        self.codes = codes
        self.has_categorical_dtype = has_categorical_dtype

    @staticmethod
    def from_codes(texts: Sequence[str], codes: NDArray[Any], has_categorical_dtype: bool = False) -> "StringColumn":
        """Build the column in which row `i` is `texts[codes[i]]`. `texts` may contain duplicates."""
        categories, category_indices = factorize(texts)
        category_codes = codes if len(categories) == len(texts) else category_indices[codes]
        return StringColumn(categories, category_codes, has_categorical_dtype)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "StringColumn":
        return StringColumn(self.categories, self.codes[rows], self.has_categorical_dtype)

    def to_string_column(self) -> "StringColumn":
        return self

    def to_nullable_series(self) -> Any:
        """Return `series` with null in place of each empty string."""
        return self.series.replace("", None) if (self.series == "").any() else self.series

    def count_categories(self) -> NDArray[np.int64]:
        """Return the row count of each category, of shape (category_count,)."""
        return np.bincount(self.codes, minlength=len(self.categories))

    def take_rows(self, rows: IndexArray) -> "StringColumn":
        """Return the rows at the indices `rows`, without the categories that do not occur in them."""
        used_codes, codes = np.unique(self.codes[rows], return_inverse=True)
        return StringColumn([self.categories[code] for code in used_codes.tolist()], codes)

    def sample_values(self) -> list[str]:
        """Return at most `_MAX_SAMPLE_SIZE` non-missing values from evenly spaced rows."""
        return self._sample

    @functools.cached_property
    def _sample(self) -> list[str]:
        codes = self.codes[self.codes != self.categories.index("")] if "" in self.categories else self.codes
        sample_codes = codes[:: len(codes) // _MAX_SAMPLE_SIZE + 1]
        return list(map(self.categories.__getitem__, sample_codes.tolist()))

    @functools.cached_property
    def sample_value_counts(self) -> list[tuple[str, int]]:
        """Each stripped value of a subsample of `sample_values()` with its count, most frequent first."""
        subsample = self._sample[:: len(self._sample) // _MAX_SUBSAMPLE_SIZE + 1]
        return Counter(map(str.strip, subsample)).most_common()

    def match_pattern(self, pattern: str) -> BoolArray:
        """Return a mask of the rows that contain a match for the regular expression `pattern`."""
        search = re.compile(pattern).search
        return np.array([search(category) is not None for category in self.categories], bool).take(self.codes)

    def match_strings(self, pattern: str) -> BoolArray:
        """Return `match_pattern(pattern)`, restricted to the rows that were not numbers in the source."""
        return self.match_pattern(pattern)

    def parse_floats(self) -> Float64Array:
        """Parse the rows that are plain numbers, such as `-1.5e3`. All other rows are NaN."""
        texts = map(str.strip, self.categories)
        numbers = [float(text) if PLAIN_NUMBER_PATTERN.fullmatch(text) else np.nan for text in texts]
        return np.array(numbers).take(self.codes)

    def parse_iso_timestamps(self) -> Float64Array:
        """Parse the rows that are ISO 8601 dates with no time zone, in seconds since 1970. All other rows are NaN."""
        match = re.compile(_ISO_TIMESTAMP_PATTERN).fullmatch
        try:
            timestamps = np.array([category if match(category) else "NaT" for category in self.categories], "M8[us]")
        except ValueError:  # an invalid date, such as 30 February
            return np.full(len(self), np.nan)
        return to_seconds(timestamps).take(self.codes)


class MixedColumn(StringColumn):
    """A column of Python objects of several types, formatted as strings.

    `is_number` is a mask of the rows that were numbers, whose format is no evidence of the column's decimal mark.
    """

    def __init__(self, column: StringColumn, is_number: BoolArray) -> None:
        super().__init__(column.categories, column.codes)
        self.is_number = is_number

    def __getitem__(self, rows: Any) -> "MixedColumn":
        return MixedColumn(super().__getitem__(rows), self.is_number[rows])

    def match_strings(self, pattern: str) -> BoolArray:
        return self.match_pattern(pattern) & ~self.is_number


class PolarsStringColumn(StringColumn):
    """A large polars series of strings. polars searches and parses it, so `categories` and `codes` are lazy."""

    def __init__(self, series: Any, has_categorical_dtype: bool = False) -> None:
        self.series = series
        self.has_categorical_dtype = has_categorical_dtype

    @functools.cached_property
    def categories(self) -> Sequence[str]:  # type: ignore[override]
        return list(self._unique_values.to_list())

    @functools.cached_property
    def codes(self) -> NDArray[Any]:  # type: ignore[override]
        import polars as pl

        return np.asarray(self.series.fill_null("").cast(pl.Enum(self._unique_values)).to_physical().to_numpy())

    @functools.cached_property
    def _unique_values(self) -> Any:
        values = self.series.unique(maintain_order=True)
        return values.fill_null("").unique(maintain_order=True) if values.null_count() else values

    def __len__(self) -> int:
        return len(self.series)

    def take_rows(self, rows: IndexArray) -> StringColumn:
        if len(rows) == self.series.null_count():  # a fast path for when `rows` are exactly the null rows
            codes = np.zeros(len(rows), np.int32)
            if len(rows) == 0:
                return StringColumn([], codes)
            if self.series.gather(rows).count() == 0:
                return StringColumn([""], codes)
        return self if len(rows) == len(self) else build_string_column(self.series.gather(rows))

    @functools.cached_property
    def _sample(self) -> list[str]:
        non_null_series = self.series.drop_nulls() if self.series.null_count() else self.series
        sample = non_null_series.gather_every(len(non_null_series) // _MAX_SAMPLE_SIZE + 1).to_list()
        return list(filter(None, sample)) or super()._sample

    def match_pattern(self, pattern: str) -> BoolArray:
        return np.asarray(self.series.str.contains(pattern).fill_null(False).to_numpy())

    def parse_floats(self) -> Float64Array:
        import polars as pl

        is_padded = any(value != value.strip() for value in self._sample)
        series = self.series.str.strip_chars() if is_padded else self.series
        return np.asarray(series.cast(pl.Float64, strict=False).to_numpy(writable=True))

    def parse_iso_timestamps(self) -> Float64Array:
        first_value = self._sample[0] if self._sample else ""
        time_separator = first_value[_ISO_DATE_LENGTH : _ISO_DATE_LENGTH + 1]
        iso_format = _ISO_FORMATS_BY_SEPARATOR.get(time_separator, _ISO_DATE_FORMAT)
        seconds = to_seconds(self.series.str.to_datetime(iso_format, time_unit="us", strict=False).to_numpy())
        return np.where(self.match_pattern(_ISO_TIMESTAMP_PATTERN), seconds, np.nan)


class _ShortStringColumn(StringColumn):
    """A short polars series of strings, which is processed in Python. `codes` is lazy."""

    def __init__(self, series: Any, has_categorical_dtype: bool) -> None:
        self.series = series
        self.has_categorical_dtype = has_categorical_dtype
        self._values = [value or "" for value in series.to_list()] if series.null_count() else series.to_list()
        self.categories = list(dict.fromkeys(self._values))

    @functools.cached_property
    def codes(self) -> NDArray[Any]:  # type: ignore[override]
        _, codes = factorize(self._values)
        return codes

    def __len__(self) -> int:
        return len(self._values)

    def to_nullable_series(self) -> Any:
        return super().to_nullable_series() if "" in self.categories else self.series

    @functools.cached_property
    def _sample(self) -> list[str]:
        non_missing_values = list(filter(None, self._values)) if "" in self.categories else self._values
        return non_missing_values[:: len(non_missing_values) // _MAX_SAMPLE_SIZE + 1]


Column: TypeAlias = NumericColumn | StringColumn


def build_string_column(series: Any, has_categorical_dtype: bool = False) -> StringColumn:
    """Wrap a polars `series` of strings in the `StringColumn` subclass that is fastest for its size."""
    if len(series) <= _MAX_SHORT_ROW_COUNT:
        column = _ShortStringColumn(series, has_categorical_dtype)
        if len(column.categories) <= _MAX_SHORT_CATEGORY_COUNT:
            return column
    return PolarsStringColumn(series, has_categorical_dtype)


def to_seconds(values: NDArray[Any]) -> Float64Array:
    """Convert timedelta64 `values` to seconds, or datetime64 `values` to seconds since 1970."""
    durations = values.astype("M8[us]") - np.datetime64(0, "us") if values.dtype.kind == "M" else values
    return np.asarray(durations / np.timedelta64(1, "s"))


def factorize(values: Sequence[Any]) -> tuple[list[Any], NDArray[np.int32]]:
    """Return the unique `values` in order of first appearance, and the index of each value among them."""
    code_by_value: dict[Any, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(code_by_value.__getitem__, values), np.int32, len(values))
    return list(code_by_value), codes


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, an empty string, or unequal to itself, as NaN, NaT and pandas' NA are."""
    if isinstance(value, str):
        return not value
    if value is None:
        return True
    is_equal = value == value  # NA == NA is NA, which has no boolean value
    return not isinstance(is_equal, bool | np.bool_) or not is_equal


def format_category(value: Any) -> str:
    """Format a `value` of any type as a category name. A missing value is "".

    3 and 3.0 have the same name, because one missing value turns a column of integers into floats.
    """
    if isinstance(value, str):
        return str(value)
    if is_missing(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value.astype(f"{value.dtype.kind}8[us]").item())
    return str(getattr(value, "start_time", value))  # a pandas period is represented by its start
