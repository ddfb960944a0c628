"""The entry points for reading a table, whole or in chunks. They detect the format and dispatch to its reader."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from cuvee.data.column import NumericColumn, format_category
from cuvee.data.conversion import from_polars, get_category_order
from cuvee.data.io.arff.reader import read_arff_table
from cuvee.data.io.body import TableBody
from cuvee.data.io.columnar.reader import read_columnar_chunks
from cuvee.data.io.decoding import detect_encoding, open_text
from cuvee.data.io.delimited.reader import read_delimited_chunks
from cuvee.data.io.excel.reader import read_workbook
from cuvee.data.io.format_detection import detect_binary_format, detect_text_format
from cuvee.data.io.json.reader import read_json_table
from cuvee.data.io.options import ReadOptions, check_columns_exist
from cuvee.data.io.sources import FileContents, Source, check_line_lengths, is_directory, open_decompressed, read_prefix
from cuvee.data.io.statistical.reader import PYREADSTAT_READERS, read_statistical_table
from cuvee.data.table import RawTable, SourceInfo, to_raw_table
from cuvee.errors import CuveeError
from cuvee.utils.forking import check_polars_usable
from cuvee.utils.limits import MAX_OUTPUT_COUNT
from cuvee.utils.option_names import format_option

FormatInfo: TypeAlias = dict[str, Any]

CHUNK_BYTE_COUNT = 1 << 23
"""The approximate size of a chunk of text, when a file is read in chunks."""
_BINARY_DETECTION_BYTE_COUNT = 1000
_TEXT_DETECTION_CHARACTER_COUNT = 1 << 16
_FORMATS_BY_OPTION = {
    "separator": {"text"},
    "encoding": {"text", "JSON", "ARFF", *PYREADSTAT_READERS},
    "sheet": {"Excel"},
    "header": {"text", "Excel"},
}
"""The formats to which each format-specific option applies."""


@dataclass(frozen=True)
class ReadResult:
    """A table or one chunk of it, before its column types are inferred."""

    raw_table: RawTable
    dataframe: pl.DataFrame
    """The same rows as `raw_table`. With `ReadOptions.is_verbatim`, the values are exactly as the file has them."""
    warnings: list[str]
    format_info: FormatInfo
    """The name of the format, and details such as the encoding, the separator and the header's line."""
    label_codes: Mapping[str, pl.Series] = field(default_factory=dict)
    """The numeric codes of each column that is read as its value labels."""
    weight_column: str | None = None
    """The column that the file itself declares as row weights."""

    def with_label_codes(self, names: Collection[str]) -> "ReadResult":
        """Return a result in which the labeled columns `names` hold their numeric codes."""
        if not names:
            return self
        dataframe = self.dataframe.with_columns(self.label_codes[name] for name in names)
        return replace(
            self,
            raw_table=replace(self.raw_table, native_columns=dataframe.get_columns()),
            dataframe=dataframe,
            label_codes={name: codes for name, codes in self.label_codes.items() if name not in names},
        )


def read_source(table: Any, options: ReadOptions, required_columns: Collection[str]) -> ReadResult:
    """Read `table`, which is a path, a binary file or a table in memory.

    For an in-memory table that is not a polars DataFrame, the result's `dataframe` has only the `required_columns`.
    """
    if isinstance(table, str | os.PathLike) or hasattr(table, "read"):
        return read_file(table, options, required_columns)
    check_polars_usable()
    raw_table = to_raw_table(table)
    if raw_table.sparse_matrix is not None:
        raise CuveeError("A sparse matrix has no named target. Give it to CuveeRegressor or CuveeClassifier.")
    _check_declared_columns(options, raw_table.column_names)
    if isinstance(table, pl.DataFrame):
        dataframe = table
    else:
        indices = [index for index, name in enumerate(raw_table.column_names) if name in required_columns]
        dataframe = pl.DataFrame([_convert_to_series(raw_table, index) for index in indices])
    return ReadResult(raw_table, dataframe, warnings=[], format_info={"format": "memory"})


def _convert_to_series(raw_table: RawTable, column_index: int) -> pl.Series:
    """Convert one column of `raw_table` to polars. An ordered categorical column becomes an Enum."""
    name = raw_table.column_names[column_index]
    column = raw_table.get_column(column_index)
    if isinstance(column, NumericColumn):
        return pl.Series(name, column.values, nan_to_null=True)
    category_order = get_category_order(raw_table.native_columns[column_index])
    dtype = pl.Enum(map(format_category, category_order)) if category_order else pl.String
    categories = pl.Series(name, [category or None for category in column.categories], dtype)
    return categories.gather(column.codes.astype("i8"))


def read_file(source: Source, options: ReadOptions, targets: Collection[str] = ()) -> ReadResult:
    """Read a whole file.

    If `targets` names one column that may hold classes such as 1.1 and 1.10, it keeps its text in `dataframe`.
    """
    with open_decompressed(source) as contents:
        (result,) = _read_chunks(contents, options)
        if result.format_info["format"] != "text" or len(targets) != 1:
            return result
        (target,) = targets
        if target not in result.dataframe or not _may_hold_decimal_classes(result.dataframe[target]):
            return result
        (text_result,) = _read_chunks(contents, replace(options, categorical=[target]))
    # Rows are matched by line number, because whether a row is a note can depend on how its fields are parsed.
    target_text = pl.Series(result.raw_table.source_info.line_numbers).replace_strict(
        text_result.raw_table.source_info.line_numbers, text_result.dataframe[target], default=None
    )
    return replace(result, dataframe=result.dataframe.with_columns(target_text.alias(target)))


def _may_hold_decimal_classes(column: pl.Series) -> bool:
    """Return whether `column` was parsed as floats, has fractions, and has few enough distinct values to be classes."""
    if column.dtype != pl.Float64 or (column == column.floor()).all():
        return False
    return column.n_unique() <= min(MAX_OUTPUT_COUNT, len(column) / 2)


@contextmanager
def open_chunked_reader(source: Source, options: ReadOptions) -> Iterator[Callable[[], Iterator[ReadResult]]]:
    """Yield a function that iterates over the chunks of `source`, from the start on each call.

    Memory use does not grow with the length of delimited text or Parquet.
    """
    with open_decompressed(source) as contents:
        yield partial(_read_chunks, contents, options, CHUNK_BYTE_COUNT)


def _read_chunks(
    contents: FileContents, options: ReadOptions, chunk_byte_count: int | None = None
) -> Iterator[ReadResult]:
    """Yield chunks of about `chunk_byte_count` bytes, or one chunk if that is None or the format cannot be streamed."""
    check_polars_usable()
    binary_format: str | None = "Parquet"
    if not is_directory(contents):
        binary_format = detect_binary_format(read_prefix(contents, _BINARY_DETECTION_BYTE_COUNT))
    if binary_format is None:
        chunks = _read_text_chunks(contents, options, chunk_byte_count)
    else:
        chunks = _read_binary_chunks(contents, binary_format, options, chunk_byte_count)

    has_rows = False
    for chunk in chunks:
        has_rows = True
        yield chunk
    if not has_rows:
        raise CuveeError(
            f"The file has no rows of data. If its only row is not a header, give {format_option('header', 0)}."
        )


def _read_binary_chunks(
    contents: FileContents, format_name: str, options: ReadOptions, chunk_byte_count: int | None
) -> Iterator[ReadResult]:
    """Read a workbook, a statistical file or a columnar file. Only the last is split into chunks."""
    _check_options_apply(options, format_name)
    format_info = {"format": format_name}
    if format_name == "Excel":
        body, verbatim_dataframe = read_workbook(contents, options)
        return _build_results([body], format_info, options, verbatim_dataframe)
    if format_name in PYREADSTAT_READERS:
        table = read_statistical_table(contents, format_name, options)
        results = _build_results([table.body], format_info, options, table.formatted_dataframe)
        return (replace(result, label_codes=table.label_codes) for result in results)
    columnar_byte_count = None if chunk_byte_count is None else chunk_byte_count // 2
    return _build_results(read_columnar_chunks(contents, format_name, columnar_byte_count), format_info, options)


def _read_text_chunks(
    contents: FileContents, options: ReadOptions, chunk_byte_count: int | None
) -> Iterator[ReadResult]:
    """Read delimited text, JSON or ARFF. Only the first is split into chunks."""
    encoding_warnings: list[str] = []
    if options.encoding:
        encoding = options.encoding
    else:
        encoding, encoding_warnings = detect_encoding(contents)

    with open_text(contents, encoding) as file:
        if options.separator:
            format_name = "text"
        else:
            format_name = detect_text_format(file.read(_TEXT_DETECTION_CHARACTER_COUNT).removeprefix("\ufeff"))
        _check_options_apply(options, format_name)
        file.seek(0)

        bodies: Iterable[TableBody]
        verbatim_dataframe = None
        weight_column = None
        if format_name == "text":
            check_line_lengths(contents)
            bodies = read_delimited_chunks(file, options, chunk_byte_count)
        elif format_name == "JSON":
            bodies = [read_json_table(file, options.known_column_types)]
        else:
            body, verbatim_dataframe, weight_column = read_arff_table(file, options)
            bodies = [body]

        format_info = {"format": format_name, "encoding": encoding}
        for result in _build_results(bodies, format_info, options, verbatim_dataframe):
            yield replace(result, warnings=encoding_warnings + result.warnings, weight_column=weight_column)
            encoding_warnings = []


def _build_results(
    bodies: Iterable[TableBody],
    format_info: FormatInfo,
    options: ReadOptions,
    verbatim_dataframe: pl.DataFrame | None = None,
) -> Iterator[ReadResult]:
    """Yield a result for each non-empty body. Its `dataframe` is `verbatim_dataframe`, unless that is None."""
    for body in bodies:
        dataframe = body.dataframe
        if dataframe.is_empty():
            continue
        _check_declared_columns(options, dataframe.columns)
        source_info = SourceInfo(
            format=format_info["format"],
            separator=body.format_info.get("separator"),
            line_numbers=body.line_numbers,
            unnamed_columns={name for name, (_, header_text) in body.source_columns.items() if header_text == ""},
            decimal=body.decimal,
        )
        raw_table = RawTable(
            column_names=dataframe.columns,
            has_column_names=True,
            row_count=len(dataframe),
            native_columns=dataframe.get_columns(),
            column_converter=from_polars,
            source_info=source_info,
        )
        yield ReadResult(
            raw_table=raw_table,
            dataframe=dataframe if verbatim_dataframe is None else verbatim_dataframe,
            warnings=body.warnings,
            format_info={**format_info, **body.format_info},
        )


def _check_options_apply(options: ReadOptions, format_name: str) -> None:
    """Check that `options` sets no option that belongs to another format."""
    for option_name, format_names in _FORMATS_BY_OPTION.items():
        value = getattr(options, option_name)
        if value is not None and format_name not in format_names:
            raise CuveeError(
                f"{format_option(option_name, value)} does not apply to this {format_name} file. Leave it out."
            )


def _check_declared_columns(options: ReadOptions, column_names: list[str]) -> None:
    """Check that each column whose type `options` declares is in `column_names`."""
    for option_name in ("categorical", "text", "numeric"):
        check_columns_exist(getattr(options, option_name), column_names, format_option(option_name))
