"""Conversion of a series, an array or a list to a `Column`."""

import datetime
import numbers
from contextlib import suppress
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import (
    Column,
    MixedColumn,
    NumericColumn,
    StringColumn,
    build_string_column,
    factorize,
    format_category,
    is_missing,
    to_seconds,
)
from cuvee.data.number_parsing import BOOLEAN_UNIT, DURATION_UNIT, LONG_INTEGER_THRESHOLD
from cuvee.data.pandas_extensions import compute_period_starts, format_extension_values, get_extension_type
from cuvee.errors import CuveeError
from cuvee.utils.arrays import BoolArray
from cuvee.utils.forking import is_polars_usable

_MAX_EAGER_ROW_COUNT = 100_000
"""A longer polars series is converted to NumPy on each use, so that its values are not stored twice."""
_MIN_VECTORIZED_LENGTH = 20
"""For a shorter array, a pass in Python is faster than NumPy's `min` and `max`."""
_NANOSECONDS_PER_SECOND = 1e9
_NUMPY_TYPES: dict[str, Any] = {"b": np.bool_, "i": np.int64, "u": np.uint64}
"""The NumPy type for each `dtype.kind` of pandas' nullable booleans and integers."""


def to_column(values: Any, name: str) -> Column:
    """Convert one-dimensional `values` from any supported library. `name` is used in error messages.

    Integers that are too long for a float are converted to strings, which keeps them exact.
    """
    if isinstance(values, NumericColumn | StringColumn):
        return values
    native_values = values
    if not isinstance(values, np.ndarray):
        native_values = _wrap_in_series(nw.to_native(values, pass_through=True))
        if nw.dependencies.is_pandas_series(native_values):
            return from_pandas(native_values, name)
        if nw.dependencies.is_polars_series(native_values):
            return from_polars(native_values, name)
        series = nw.from_native(native_values, allow_series=True, pass_through=True)
        if isinstance(series, nw.Series):
            if is_polars_usable():
                return from_polars(series.to_polars(), name)
            return _from_list(series.to_list(), name, is_categorical=series.dtype in (nw.Categorical, nw.Enum))
    array = np.asanyarray(native_values, object if isinstance(native_values, list | tuple) else None)
    if array.ndim != 1:
        raise CuveeError(
            f"{name} must be one value for each row, such as a column of the table, not {native_values!r:.60}."
        )
    return from_numpy(array, name)


def _wrap_in_series(values: Any) -> Any:
    """Wrap a bare pandas or Arrow array in a series, which preserves its dtype. Return other `values` unchanged."""
    pandas = nw.dependencies.get_pandas()
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        return pandas.Series(values)
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow and isinstance(values, pyarrow.Array):
        return pyarrow.chunked_array([values])
    return values


def from_numpy(array: NDArray[Any], name: str) -> Column:
    """Convert an `array` of shape (row_count,). The masked elements of a masked array are missing."""
    if isinstance(array, np.ma.MaskedArray):
        return mask_values(from_numpy(np.asarray(array.data), name), np.ma.getmaskarray(array))
    type_code = array.dtype.kind
    if type_code == "c":
        raise CuveeError(f"Complex data not supported: column {name!r} has dtype {array.dtype}.")
    if type_code == "f" or (type_code in "iu" and not _has_long_integers(array)):
        return NumericColumn(array)
    if type_code == "b":
        return NumericColumn(array, unit=BOOLEAN_UNIT)
    if type_code == "M":
        return NumericColumn(to_seconds(array), is_date=True)
    if type_code == "m":
        return NumericColumn(to_seconds(array), unit=DURATION_UNIT)
    return from_objects(array.tolist(), name)


def _has_long_integers(array: NDArray[Any]) -> bool:
    """Return whether an integer `array` has a magnitude of `LONG_INTEGER_THRESHOLD` or more."""
    if array.itemsize < 8 or len(array) == 0:
        return False
    candidates = array.tolist() if len(array) < _MIN_VECTORIZED_LENGTH else (int(array.min()), int(array.max()))
    return bool(max(map(abs, candidates)) >= LONG_INTEGER_THRESHOLD)


def mask_values(column: Column, missing_mask: BoolArray) -> Column:
    """Return a copy of `column` in which the rows of `missing_mask` are missing."""
    if isinstance(column, NumericColumn):
        return NumericColumn(np.where(missing_mask, np.nan, column.values), column.is_date, column.unit)
    codes = np.where(missing_mask, len(column.categories), column.codes.astype(np.int64))
    return StringColumn.from_codes([*column.categories, ""], codes)


def from_objects(values: list[Any], name: str) -> Column:
    """Convert a list of Python objects. Raise TypeError if one is unhashable."""
    value_types = set(map(type, values))
    if value_types <= {float, int, type(None)}:
        with suppress(OverflowError):
            array = np.array(values, np.float64)
            if int not in value_types or not (np.abs(array) >= LONG_INTEGER_THRESHOLD).any():
                return NumericColumn(array)
    try:
        return _from_unique_values(*factorize(values))
    except TypeError as error:
        raise TypeError(f"In column {name!r}, each argument must be a string, a date or a number: {error}.") from None


def _from_unique_values(unique_values: list[Any], codes: NDArray[Any]) -> Column:
    """Build the column in which row `i` is `unique_values[codes[i]]`.

    Unless every value is a number or missing, the values become strings, to be parsed like those of a text file.
    """
    if not all(_is_float_convertible(value) or is_missing(value) for value in unique_values):
        column = StringColumn.from_codes([format_category(value) for value in unique_values], codes)
        is_number = np.array([not isinstance(value, str) and _is_float_convertible(value) for value in unique_values])
        return MixedColumn(column, is_number[codes]) if is_number.any() else column
    non_missing_values = [value for value in unique_values if not is_missing(value)]
    is_boolean = bool(non_missing_values) and all(isinstance(value, bool | np.bool_) for value in non_missing_values)
    floats = np.array([np.nan if is_missing(value) else float(value) for value in unique_values])
    return NumericColumn(floats[codes], unit=BOOLEAN_UNIT if is_boolean else "")


def _is_float_convertible(value: Any) -> bool:
    """Return whether `value` is a boolean or a real number, other than an integer or Decimal too long for a float."""
    if isinstance(value, float | np.bool_):
        return True
    if isinstance(value, str | np.timedelta64) or not isinstance(value, numbers.Real | Decimal):
        return False
    if not isinstance(value, numbers.Integral | Decimal) or is_missing(value):
        return True
    return -LONG_INTEGER_THRESHOLD < value < LONG_INTEGER_THRESHOLD  # type: ignore[operator]


def from_pandas(series: Any, name: str) -> Column:
    """Convert a pandas `series` with a NumPy, nullable or Arrow dtype."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy(), name)
    if dtype.kind == "f":
        return NumericColumn(series.to_numpy(np.float64, na_value=np.nan))
    if dtype.kind in _NUMPY_TYPES:
        numpy_type = _NUMPY_TYPES[dtype.kind]
        column = from_numpy(series.to_numpy(numpy_type, na_value=numpy_type(0).item()), name)
        return mask_values(column, np.asarray(series.isna()))
    if dtype.kind in "Mm":
        time_zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
        if time_zone is None:
            return from_numpy(np.asarray(series.astype(f"{dtype.kind}8[us]")), name)
        # Timestamps in an unnamed time zone are converted as objects below, which preserves their UTC offsets.
        if time_zone_name := _get_time_zone_name(time_zone):
            utc_timestamps = series.array.astype("datetime64[us, UTC]").tz_convert(None)
            seconds = to_seconds(np.asarray(utc_timestamps.astype("M8[us]")))
            return NumericColumn(seconds, is_date=True, time_zone=time_zone_name)
    try:
        codes, unique_values = series.factorize(use_na_sentinel=False)
    except (TypeError, NotImplementedError):  # unhashable values, for which `from_objects` has a clearer message
        return from_objects(series.tolist(), name)
    codes = codes.astype(np.min_scalar_type(len(unique_values)))
    if dtype.name == "category" or dtype.name.startswith("dictionary"):
        categories = [format_category(value) for value in unique_values]
        return StringColumn.from_codes(categories, codes, has_categorical_dtype=True)
    return _from_unique_values(unique_values.tolist(), codes)


def _get_time_zone_name(time_zone: Any) -> str | None:
    """Return the name of an Arrow, zoneinfo or pytz `time_zone` or of `datetime.UTC`, or None if it has no name."""
    if isinstance(time_zone, str):
        return time_zone
    if time_zone is datetime.UTC:
        return "UTC"
    return getattr(time_zone, "key", None) or getattr(time_zone, "zone", None)


def has_supported_dtype(series: Any) -> bool:
    """Return whether the dtype of a polars `series` can be converted to numbers, dates or strings."""
    import polars as pl

    dtype = series.dtype
    return bool(
        dtype.is_numeric()
        or dtype.is_temporal()
        or dtype in (pl.String, pl.Boolean, pl.Null, pl.Categorical, pl.Enum, pl.Object)
        or get_extension_type(dtype)
    )


def from_polars(series: Any, name: str) -> Column:
    """Convert a polars `series`. In a forked process in which polars would deadlock, convert it through a list."""
    import polars as pl

    dtype = series.dtype
    if not is_polars_usable():
        return _from_list(series.to_list(), name, is_categorical=dtype in (pl.Categorical, pl.Enum))
    if dtype == pl.String:
        return build_string_column(series)
    if dtype.is_float() or (dtype.is_numeric() and not _has_long_values(series)) or dtype in (pl.Boolean, pl.Null):
        is_boolean = dtype == pl.Boolean
        if dtype not in (pl.Float64, pl.Int64, pl.Float32, pl.Int8, pl.Int16, pl.Int32):
            series = series.cast(pl.Float32 if is_boolean else pl.Float64)
        data = series if len(series) > _MAX_EAGER_ROW_COUNT else series.to_numpy()
        return NumericColumn(data, unit=BOOLEAN_UNIT if is_boolean else "")
    if dtype == pl.Time:
        return NumericColumn(series.to_physical().to_numpy() / _NANOSECONDS_PER_SECOND, unit=DURATION_UNIT)
    if dtype == pl.Duration:
        return NumericColumn(to_seconds(series.to_numpy()), unit=DURATION_UNIT)
    if dtype.is_temporal():
        return NumericColumn(to_seconds(series.to_numpy()), is_date=True, time_zone=getattr(dtype, "time_zone", None))
    if dtype == pl.Object:
        return from_objects(series.to_list(), name)
    extension_type = get_extension_type(dtype)
    if extension_type == "period":
        return from_numpy(compute_period_starts(series), name)
    if extension_type is not None:
        return from_objects(format_extension_values(series), name)
    if not has_supported_dtype(series):
        raise CuveeError(
            f"Column {name!r} has the unsupported type {dtype}. Drop it, or convert it to numbers, text or dates."
        )
    return build_string_column(series.cast(pl.String), has_categorical_dtype=dtype in (pl.Categorical, pl.Enum))


def _has_long_values(series: Any) -> bool:
    """Return whether a polars `series` of integers or decimals has a magnitude of `LONG_INTEGER_THRESHOLD` or more."""
    return bool(max(-(series.min() or 0), series.max() or 0) >= LONG_INTEGER_THRESHOLD)


def _from_list(values: list[Any], name: str, is_categorical: bool) -> Column:
    """Convert the `values` of a series without polars. `is_categorical` describes the dtype of that series."""
    if not is_categorical:
        return from_objects(values, name)
    texts = list(map(format_category, values))
    return StringColumn.from_codes(texts, np.arange(len(values)), has_categorical_dtype=True)


def get_category_order(y: Any) -> list[Any] | None:
    """Return the categories of `y` in ascending order, or None unless it has an ordered categorical dtype."""
    dtype: Any = getattr(y, "dtype", None)
    if getattr(dtype, "ordered", False):  # any pandas object, including those that narwhals does not accept
        return list(dtype.categories)
    series = nw.from_native(y, allow_series=True, pass_through=True)
    if isinstance(series, nw.DataFrame) and len(series.columns) == 1:
        series = series.get_column(series.columns[0])
    if isinstance(series, nw.Series) and nw.is_ordered_categorical(series):
        return list(series.cat.get_categories().to_list())
    return None
