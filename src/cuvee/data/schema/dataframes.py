"""`cuvee.read_table`, which reads a file into a dataframe whose dtypes follow the inferred column types."""

import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from cuvee.data.column import StringColumn
from cuvee.data.conversion import has_supported_dtype
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.reader import ReadResult, read_file
from cuvee.data.io.sources import Source
from cuvee.data.number_parsing import disambiguate_decimal
from cuvee.data.schema.base import ColumnType
from cuvee.data.schema.context import FORMAT_OPTION_NAMES
from cuvee.data.schema.inference import COLUMN_TYPES, DATAFRAME_COLUMN_TYPES, infer_table, is_inferred_categorical
from cuvee.data.schema.schema import Table
from cuvee.data.schema.word_indicators import NumbersWithWords
from cuvee.errors import MessageCallback, warn

_MISSING_REASON_PATTERN = re.compile(r"unknown|refused|declined|withheld|don.?t know|not? .+|tb[acd]")
_TYPED_FORMATS = ("Parquet", "Feather")  # their string and integer columns retain their dtypes


def read_table(
    source: Source,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    missing: str | float | Sequence[str | float] = (),
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    date_order: str | None = None,
) -> pl.DataFrame:
    """Read delimited text, Excel, Parquet, Feather, JSON, ARFF, SPSS, Stata or SAS, and infer each column's dtype.

    Skipped lines and unparsable values are reported as a `TableWarning`. The options resolve what is ambiguous.

    Parameters
    ----------
    source : path, directory of Parquet files, binary file, or "-" for standard input
    separator : one character, "tab" or "space"
    decimal : "." or ","
    encoding : any of Python's codecs
    sheet : a sheet's name, or its number from 1
    header : the header's line number, from 1, or 0 if there is none
    missing : more values that mean missing
    categorical : columns to keep as text
    numeric : columns to read as numbers, even if they resemble codes or dates
    date_order : "dmy" or "mdy"
    """
    categorical_names = _to_string_list(categorical)
    options = ReadOptions(
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header=header,
        missing=_to_string_list(missing),
        categorical=categorical_names,
        date_order=date_order,
        numeric=_to_string_list(numeric),
    )
    read_result = read_file(source, options)
    is_typed = read_result.format_info["format"] in _TYPED_FORMATS
    if is_typed:
        dtypes = read_result.dataframe.schema
        string_names = [name for name, dtype in dtypes.items() if dtype == pl.String and name not in options.numeric]
        options = replace(options, categorical={*categorical_names, *string_names})
    table = infer_file_table(read_result, options, warn, DATAFRAME_COLUMN_TYPES)
    dataframe = _restore_words(build_dataframe(read_result, table), read_result, table)
    if is_typed:
        dataframe = _restore_integers(dataframe, read_result, categorical_names)
    return _cast_codes_to_categorical(dataframe, categorical_names)


def _to_string_list(values: str | float | Sequence[str | float]) -> list[str]:
    """Return an option that takes one value or several as a list of strings."""
    if isinstance(values, str | int | float):
        return [str(values)]
    return [str(value) for value in values]


def _restore_words(dataframe: pl.DataFrame, read_result: ReadResult, table: Table) -> pl.DataFrame:
    """Convert to text each column that has words such as "free", unless they only explain why a value is missing."""
    for name, column in table.columns.items():
        words = table.schema.column_types[name].words
        if not isinstance(column, NumbersWithWords) or all(map(_MISSING_REASON_PATTERN.fullmatch, words)):
            continue
        formatted_values = dataframe[name].cast(pl.String)
        if dataframe[name].dtype.is_float():
            formatted_values = formatted_values.map_elements(disambiguate_decimal, pl.String)
        source_values = read_result.dataframe[name].cast(pl.String).str.strip_chars()
        word_mask = pl.Series(column.word_indices >= 0)
        dataframe = dataframe.with_columns(source_values.zip_with(word_mask, formatted_values))
    return dataframe


def _restore_integers(
    dataframe: pl.DataFrame, read_result: ReadResult, categorical_names: Collection[str]
) -> pl.DataFrame:
    """Restore the file's integer columns that inference made dates or codes, except for `categorical_names`."""
    return dataframe.with_columns(
        series
        for series in read_result.dataframe
        if series.dtype.is_integer()
        and series.name not in categorical_names
        and not dataframe[series.name].dtype.is_numeric()
    )


def _cast_codes_to_categorical(dataframe: pl.DataFrame, categorical_names: Collection[str]) -> pl.DataFrame:
    """Cast the declared columns, such as codes like 10001, that a fit would otherwise parse as numbers or dates."""
    code_columns = [
        dataframe[name].cast(pl.Categorical)
        for name in set(categorical_names)
        if not is_inferred_categorical(dataframe[name])
    ]
    return dataframe.with_columns(code_columns) if code_columns else dataframe


def infer_file_table(
    read_result: ReadResult,
    options: ReadOptions,
    on_warning: MessageCallback,
    candidate_types: Sequence[type[ColumnType]] = COLUMN_TYPES,
) -> Table:
    """Report the reader's warnings and run `infer_table`, omitting columns of unsupported dtypes such as lists."""
    for message in read_result.warnings:
        on_warning(message)
    unsupported_names = {
        series.name for series in read_result.dataframe.get_columns() if not has_supported_dtype(series)
    }
    return infer_table(
        read_result.raw_table.drop_columns(unsupported_names),
        options=options,
        on_warning=on_warning,
        candidate_types=candidate_types,
        caller_option_names=FORMAT_OPTION_NAMES,
    )


def build_dataframe(read_result: ReadResult, table: Table) -> pl.DataFrame:
    """Return the file's dataframe with every column converted to its type in `table`."""
    source_columns = read_result.dataframe.get_columns()
    converted_columns = [convert_series(source, table) for source in source_columns]
    is_unchanged = all(map(operator.is_, converted_columns, source_columns))
    return read_result.dataframe if is_unchanged else pl.DataFrame(converted_columns)


def convert_series(source: pl.Series, table: Table) -> pl.Series:
    """Convert the file's column `source` to its type in `table`. Return `source` itself if nothing changes."""
    column_type = table.schema.column_types.get(source.name)
    if column_type is None:
        return source
    if isinstance(source.dtype, pl.Categorical | pl.Enum):
        return _nullify_missing_categories(source, table)
    series: pl.Series = column_type.to_series(table.columns[source.name], source)
    return source if series is source else series.alias(source.name)


def _nullify_missing_categories(source: pl.Series, table: Table) -> pl.Series:
    """Set the values that are missing in `table` to null, and keep the categorical dtype of `source`."""
    column = table.columns[source.name]
    if not isinstance(column, StringColumn) or "" not in column.categories:
        return source
    present_mask = pl.Series(column.codes != column.categories.index(""))
    return source.zip_with(present_mask, source.clear(len(source)))
