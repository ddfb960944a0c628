"""Writing a table, chunk by chunk, in the format that the file's extension names."""

import gzip
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import polars as pl

from cuvee.data.io.excel.cells import NUMBER_FORMATS, to_excel_cells
from cuvee.data.pandas_extensions import format_extension_values, get_extension_type
from cuvee.errors import CuveeError
from cuvee.utils.files import expand_user_path, open_atomic
from cuvee.utils.ownership import OutputOwner

OUTPUT_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")

_FORMULA_PATTERN = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER_PATTERN = r"^\s*[-+]\s*([$€£¥]?[\d.,' ]*([eE][-+]?\d+)?\s*[%$€£¥]?)\s*$"
"""A signed number or a lone dash, which starts like a formula but is safe in a spreadsheet."""
_PLAIN_NUMBER_PATTERN = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?$"
_GZIP_COMPRESSION_LEVEL = 6
_TEMPORARY_ROW_GROUP_VALUE_COUNT = 1 << 19
_OUTPUT_ROW_GROUP_VALUE_COUNT = 1 << 21
_MAX_EXCEL_ROW_COUNT = 1_048_575
"""Excludes the header row."""
_MAX_EXCEL_COLUMN_COUNT = 16_384
_MAX_EXCEL_CELL_LENGTH = 32_767


class OutputChunk(NamedTuple):
    """Consecutive rows of a table to write."""

    dataframe: pl.DataFrame
    numeric_mask: Sequence[bool] = ()
    """For each leading column that was read from text and has no type yet, whether it is known to be numeric."""
    is_from_workbook: bool = False
    """If true, an integer is stored as a float only because its column has fractions too."""


def infer_output_format(path: Path) -> str:
    """Return the element of `OUTPUT_EXTENSIONS` that `path` ends with, ignoring case."""
    for extension in OUTPUT_EXTENSIONS:
        if path.name.lower().endswith(extension):
            return extension
    raise CuveeError(
        f"Cannot infer a format from the name {path.name!r}. End it with one of {', '.join(OUTPUT_EXTENSIONS)}."
    )


def write_table(chunks: Iterable[OutputChunk], path: Path, owner: OutputOwner | None = None) -> int:
    """Write `chunks`, which have the same columns, to `path` atomically, and return the number of rows.

    Only a workbook needs all the chunks in memory at once.
    """
    extension = infer_output_format(path)
    output_path = expand_user_path(path)
    row_count = 0

    def count_rows(chunk: OutputChunk) -> OutputChunk:
        nonlocal row_count
        row_count += len(chunk.dataframe)
        return chunk

    counted_chunks = map(count_rows, chunks)
    with open_atomic(output_path, owner) as file:
        if extension == ".parquet":
            _write_parquet(counted_chunks, file, output_path.parent)
        elif extension == ".xlsx":
            _write_workbook(counted_chunks, file)
        else:
            _write_delimited(counted_chunks, file, extension)
    return row_count


def _write_delimited(chunks: Iterable[OutputChunk], file: BinaryIO, extension: str) -> None:
    """Write CSV or TSV, compressed if `extension` ends with .gz."""
    separator = "\t" if extension.startswith(".tsv") else ","
    is_compressed = extension.endswith(".gz")
    with gzip.GzipFile("", "wb", _GZIP_COMPRESSION_LEVEL, file) if is_compressed else nullcontext(file) as stream:
        stream.writelines(encode_delimited(chunks, separator))


def encode_delimited(chunks: Iterable[OutputChunk], separator: str = ",") -> Iterator[bytes]:
    """Yield the header and the rows as UTF-8, with an apostrophe before text that a spreadsheet would evaluate."""
    for chunk_index, chunk in enumerate(chunks):
        dataframe = chunk.dataframe
        if chunk.is_from_workbook:
            dataframe = dataframe.with_columns(pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0"))
        column_names = dataframe.columns
        dataframe = pl.DataFrame([_flatten_column(column) for column in dataframe])
        dataframe = dataframe.with_columns(_escape_formulas(dataframe[name]) for name in _find_text_columns(dataframe))
        if chunk_index == 0:
            header = _escape_formulas(pl.Series(column_names)).to_frame().transpose()
            yield _encode_rows(header, separator)
        yield _encode_rows(dataframe, separator)


def _encode_rows(dataframe: pl.DataFrame, separator: str) -> bytes:
    buffer = io.BytesIO()
    dataframe.write_csv(buffer, separator=separator, include_header=False)
    return buffer.getvalue()


def _flatten_column(column: pl.Series) -> pl.Series:
    """Convert `column` to strings if it is categorical or has a type that CSV cannot store."""
    if get_extension_type(column.dtype):
        return pl.Series(column.name, format_extension_values(column), pl.String)
    storage = column.ext.storage() if hasattr(column.dtype, "ext_name") else column
    if storage.dtype.is_nested() or storage.dtype in (pl.Binary, pl.Duration, pl.Object):
        strings = [None if value is None else str(value) for value in storage.to_list()]
        return pl.Series(storage.name, strings, pl.String)
    if storage.dtype in (pl.Categorical, pl.Enum):
        return storage.cast(pl.String)
    return storage


def _find_text_columns(dataframe: pl.DataFrame) -> list[str]:
    """Return the names of the string columns with a value that is not a finite number in plain notation."""
    strings = pl.col(pl.String)
    is_number = strings.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    numeric_flags = dataframe.select((is_number | strings.is_null()).all())
    return [flag.name for flag in numeric_flags if not flag.item()]


def _escape_formulas(column: pl.Series) -> pl.Series:
    """Prefix an apostrophe to each string in `column` that a spreadsheet would evaluate as a formula."""
    candidate_mask = column.str.contains(_FORMULA_PATTERN)
    if not candidate_mask.any():
        return column
    formula_mask = (candidate_mask & ~column.str.contains(_SIGNED_NUMBER_PATTERN)).fill_null(False)
    if not formula_mask.any():
        return column
    return ("'" + column).zip_with(formula_mask, column).alias(column.name)


class _DtypeTracker:
    """Infers, over all chunks, the dtypes in a typed output format of the columns that were read from text.

    A column becomes numeric only if its values would be formatted back to the same text, so codes such as 007 and
    250.10 stay strings. A column that is known to be numeric may lose a trailing zero.
    """

    def __init__(self) -> None:
        self._dtypes: dict[int, type[pl.DataType]] = {}

    def add_chunk(self, chunk: OutputChunk) -> None:
        """Widen the dtype of each untyped column, from Int64 to Float64 to String, to fit the values in `chunk`."""
        for index, (column, is_numeric) in enumerate(zip(chunk.dataframe, chunk.numeric_mask, strict=False)):
            if not column.count() or self._dtypes.get(index) is pl.String:
                continue
            if not column.str.contains(_PLAIN_NUMBER_PATTERN).all():
                self._dtypes[index] = pl.String
            elif not column.str.contains("[.eE]|^-0$").any():
                self._dtypes.setdefault(index, pl.Int64)
            elif is_numeric or _round_trips_as_floats(column):
                self._dtypes[index] = pl.Float64
            else:
                self._dtypes[index] = pl.String

    def build_casts(self) -> list[pl.Expr]:
        return [pl.nth(index).cast(dtype) for index, dtype in self._dtypes.items()]


def _round_trips_as_floats(column: pl.Series) -> bool:
    """Return whether each number in `column` is in its shortest form, with integers all as 250 or all as 250.0."""
    formatted = column.cast(pl.Float64).cast(pl.String)
    return (formatted == column).all() or (formatted.str.strip_suffix(".0") == column).all()


def _write_parquet(chunks: Iterable[OutputChunk], file: BinaryIO, output_directory: Path) -> None:
    """Write Parquet through temporary files in `output_directory`, because the last chunk can change the dtypes."""
    dtype_tracker = _DtypeTracker()
    chunk_paths = []
    with tempfile.TemporaryDirectory(prefix=".cuvee-", dir=output_directory) as temporary_directory:
        for chunk_index, chunk in enumerate(chunks):
            dtype_tracker.add_chunk(chunk)
            dataframe = pl.DataFrame(
                [_flatten_column(column) if column.dtype == pl.Object else column for column in chunk.dataframe]
            )
            column_count = dataframe.width
            chunk_path = Path(temporary_directory, str(chunk_index))
            with _convert_to_os_error(pl.exceptions.ComputeError):
                dataframe.write_parquet(
                    chunk_path,
                    compression="lz4",
                    statistics=False,
                    row_group_size=_TEMPORARY_ROW_GROUP_VALUE_COUNT // column_count + 1,
                )
            chunk_paths.append(chunk_path)

        table = pl.scan_parquet(chunk_paths, glob=False, hive_partitioning=False)
        table = table.with_columns(dtype_tracker.build_casts())
        with _convert_to_os_error(pl.exceptions.ComputeError):
            table.sink_parquet(file, row_group_size=_OUTPUT_ROW_GROUP_VALUE_COUNT // column_count + 1)


@contextmanager
def _convert_to_os_error(error_type: type[Exception]) -> Iterator[None]:
    """Raise OSError instead of `error_type`, with which a library reports a full disk."""
    try:
        yield
    except error_type as error:
        raise OSError(f"Cannot write the table: {error}") from None


def _write_workbook(chunks: Iterable[OutputChunk], file: BinaryIO) -> None:
    """Write an .xlsx workbook with one worksheet."""
    import xlsxwriter

    table = _collect_workbook_table(chunks)
    _check_excel_limits(table)
    buffer = io.BytesIO()
    with (
        tempfile.TemporaryDirectory(prefix="cuvee-") as directory,  # XlsxWriter deletes its files only on success.
        _convert_to_os_error(xlsxwriter.exceptions.FileCreateError),
        xlsxwriter.Workbook(buffer, {"constant_memory": True, "tmpdir": directory, "use_zip64": True}) as workbook,
    ):
        sheet = workbook.add_worksheet()
        formats = {cell_type: workbook.add_format({"num_format": code}) for cell_type, code in NUMBER_FORMATS.items()}
        sheet.add_write_handler(str, type(sheet).write_string)  # A string must never become a formula or a link.
        sheet.write_row(0, 0, table.columns)
        for row_index, row in enumerate(zip(*map(to_excel_cells, table), strict=True), start=1):
            for column_index, cell in enumerate(row):
                sheet.write(row_index, column_index, cell, formats.get(type(cell)))
    file.write(buffer.getbuffer())


def _collect_workbook_table(chunks: Iterable[OutputChunk]) -> pl.DataFrame:
    """Concatenate `chunks` with dtypes that a workbook can store. Stop as soon as Excel's row limit is exceeded."""
    dtype_tracker = _DtypeTracker()
    table = pl.DataFrame()
    for chunk in chunks:
        dtype_tracker.add_chunk(chunk)
        table = table.vstack(chunk.dataframe) if table.width else chunk.dataframe
        if table.height > _MAX_EXCEL_ROW_COUNT:
            break
    table = table.with_columns(dtype_tracker.build_casts())
    return pl.DataFrame(
        [column if column.dtype in (pl.Object, pl.Duration) else _flatten_column(column) for column in table]
    )


def _check_excel_limits(table: pl.DataFrame) -> None:
    """Check that `table` fits in a worksheet."""
    max_lengths = [cast(int, column.str.len_chars().max() or 0) for column in table if column.dtype == pl.String]
    for count, limit, description in (
        (table.height, _MAX_EXCEL_ROW_COUNT, "rows"),
        (table.width, _MAX_EXCEL_COLUMN_COUNT, "columns"),
        (max(max_lengths, default=0), _MAX_EXCEL_CELL_LENGTH, "characters in a cell"),
    ):
        if count > limit:
            raise CuveeError(
                f"The table has over {limit:,} {description}, which is more than Excel holds. Write CSV or Parquet."
            )
