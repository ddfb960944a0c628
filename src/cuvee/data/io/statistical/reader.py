"""Reading of an SPSS, Stata or SAS file as a table, with pyreadstat."""

import re
from typing import Any, NamedTuple

import polars as pl

from cuvee.data.column import format_category
from cuvee.data.io.body import TableBody
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.sources import FileContents, get_byte_count, open_binary
from cuvee.data.io.statistical.dates import convert_temporal_column, find_temporal_format
from cuvee.data.io.statistical.value_labels import ValueLabels, replace_codes
from cuvee.errors import CuveeError, MissingExtraError
from cuvee.utils.limits import check_column_count, check_compression_ratio
from cuvee.utils.option_names import format_option

PYREADSTAT_READERS = {"SPSS": "read_sav", "Stata": "read_dta", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}
_ZERO_PADDED_FORMAT = re.compile(r"(?:[NZ]|%0)(?P<width>\d{1,2})(?:\.0?f?)?")
"""SPSS's `N8`, SAS's `Z8.` and Stata's `%08.0f`."""
_BYTES_PER_VALUE = 8
_MAX_LISTED_LABEL_COUNT = 3


class StatisticalTable(NamedTuple):
    """A statistical file's table, with the representations that its metadata adds."""

    body: TableBody
    formatted_dataframe: pl.DataFrame | None
    """The values as the file displays them, if `ReadOptions.is_verbatim` is set."""
    label_codes: dict[str, pl.Series]
    """The numeric codes of each column that is read as its labels."""


def read_statistical_table(contents: FileContents, file_format: str, options: ReadOptions) -> StatisticalTable:
    """Read `contents`, and apply its display formats and value labels. `file_format` is in `PYREADSTAT_READERS`."""
    stored_dataframe, metadata = _read_stored_values(contents, file_format, options.encoding)
    columns = []
    formatted_columns = []
    label_codes = {}
    warnings: list[str] = []
    for stored_column in stored_dataframe:
        name = stored_column.name
        labels = ValueLabels(stored_column, metadata.variable_value_labels.get(name, {}))
        values = stored_column
        if options.missing:
            values = stored_column.set(labels.find_missing_rows(stored_column, options), None)

        if _is_read_as_labels(values, labels, options):
            known_categories = getattr(options.known_column_types.get(name), "categories", ())
            column = replace_codes(values, labels.map_codes_to_categories(values, known_categories))
            formatted_column = replace_codes(stored_column, labels.map_codes_to_categories(stored_column, ()))
            if values.dtype.is_numeric():
                label_codes[name] = _narrow_to_integers(values)
        else:
            display_format = metadata.original_variable_types.get(name) or ""
            column = _apply_temporal_format(values, file_format, display_format, options)
            warnings += _describe_unused_labels(values, labels, options)
            warnings += _describe_invalid_dates(values, column, display_format)
            if column.dtype.is_temporal():
                formatted_column = column
            else:
                is_single_precision = metadata.readstat_variable_types.get(name) == "float"
                formatted_column = _format_numbers(stored_column, display_format, is_single_precision)
        columns.append(column)
        formatted_columns.append(formatted_column)
    return StatisticalTable(
        body=TableBody.from_dataframe(pl.DataFrame(columns), warnings=warnings),
        formatted_dataframe=pl.DataFrame(formatted_columns) if options.is_verbatim else None,
        label_codes=label_codes,
    )


def _read_stored_values(contents: FileContents, file_format: str, encoding: str | None) -> tuple[pl.DataFrame, Any]:
    """Return the stored values and pyreadstat's metadata. User-defined and tagged missing values are null."""
    try:
        import pyreadstat
    except ImportError:
        raise MissingExtraError(f"The file is from {file_format}. {MissingExtraError.from_extra('stats')}") from None

    def read_file(is_metadata_only: bool) -> Any:
        with open_binary(contents) as file:
            return getattr(pyreadstat, PYREADSTAT_READERS[file_format])(
                file,
                metadataonly=is_metadata_only,
                encoding=encoding,
                disable_datetime_conversion=True,
                output_format="polars",
            )

    try:
        _, header = read_file(is_metadata_only=True)
        check_column_count(header.number_columns)
        value_count = (header.number_rows or 0) * header.number_columns
        check_compression_ratio(get_byte_count(contents), _BYTES_PER_VALUE * value_count)
        dataframe, metadata = read_file(is_metadata_only=False)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise CuveeError(
            f"Cannot read the {file_format} file ({error})."
            f" Save it again, or specify its encoding with the {format_option('encoding')} option."
        ) from None
    return dataframe.cast({pl.Null: pl.Float64}), metadata


def _is_read_as_labels(column: pl.Series, labels: ValueLabels, options: ReadOptions) -> bool:
    """Return whether `column` is read as its labels, not its codes. For a model, the fitted column type decides."""
    if not labels.labels or column.name in options.numeric:
        return False
    if (fitted_type := options.known_column_types.get(column.name)) is not None:
        return fitted_type.name not in ("number", "date")
    return labels.is_categorical(column)


def _describe_unused_labels(column: pl.Series, labels: ValueLabels, options: ReadOptions) -> list[str]:
    """Return a warning if `column`, which is read as numbers, has codes with labels. They may denote missing values."""
    if column.name in options.numeric:
        return []
    descriptions = labels.describe_codes(column)
    if not descriptions:
        return []
    return [
        f"Column {column.name!r} is read as numbers, although {' and '.join(descriptions[-_MAX_LISTED_LABEL_COUNT:])}."
        f" If a code denotes a missing value, pass it to the {format_option('missing')} option."
    ]


def _apply_temporal_format(column: pl.Series, file_format: str, display_format: str, options: ReadOptions) -> pl.Series:
    """Convert a numeric `column` with a date or time `display_format`, unless `options` require plain numbers."""
    temporal_format = find_temporal_format(file_format, display_format)
    if temporal_format is None or not column.dtype.is_numeric() or options.requires_plain_numbers(column.name):
        return column
    fitted_type = options.known_column_types.get(column.name)
    return convert_temporal_column(column, temporal_format, None if fitted_type is None else fitted_type.name)


def _describe_invalid_dates(values: pl.Series, converted_values: pl.Series, display_format: str) -> list[str]:
    """Return a warning if any non-null element of `values` is null in `converted_values`."""
    if converted_values.null_count() == values.null_count():
        return []
    invalid_values = values.filter(converted_values.is_null()).drop_nulls()
    return [
        f"Column {values.name!r}: {len(invalid_values):,} of its values, such as {format_category(invalid_values[0])},"
        f" are out of range for the format {display_format} and are taken as missing."
        f" To read the column as numbers, pass its name to the {format_option('numeric')} option."
    ]


def _format_numbers(column: pl.Series, display_format: str, is_single_precision: bool) -> pl.Series:
    """Convert `column` so that it is written without a spurious fraction and with its format's leading zeros."""
    column = _narrow_to_integers(column)
    padding_match = _ZERO_PADDED_FORMAT.fullmatch(display_format)
    if column.dtype.is_integer() and padding_match:
        return column.cast(pl.String).str.zfill(int(padding_match["width"]))
    return column.cast(pl.Float32) if is_single_precision and column.dtype.is_float() else column


def _narrow_to_integers(column: pl.Series) -> pl.Series:
    """Cast a float `column` to Int64 if that changes no value."""
    if not column.dtype.is_float():
        return column
    integers = column.cast(pl.Int64, strict=False)
    return integers if integers.eq_missing(column).all() else column
