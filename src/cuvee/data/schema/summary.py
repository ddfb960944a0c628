"""The summary of a table that `cuvee inspect` prints."""

from typing import Any

import polars as pl

from cuvee.data.io.options import ReadOptions
from cuvee.data.io.reader import ReadResult
from cuvee.data.schema.context import MAX_EXAMPLE_COUNT
from cuvee.data.schema.dataframes import build_dataframe, infer_file_table
from cuvee.data.schema.text.text_type import TextType

_SAMPLE_ROW_COUNT = 1000


def summarize_table(read_result: ReadResult, options: ReadOptions) -> dict[str, Any]:
    """Return the file's format, row counts, columns and warnings, as a dict that JSON can serialize."""
    warnings: list[str] = []
    table = infer_file_table(read_result, options, warnings.append)
    dataframe = build_dataframe(read_result, table)
    column_types = table.schema.column_types
    column_summaries = [
        {
            "name": series.name,
            "type": "text" if isinstance(column_types.get(series.name), TextType) else _get_type_name(series.dtype),
            "missing_share": series.null_count() / len(series),
            "distinct": series.drop_nulls().n_unique(),
            "examples": _format_sample_values(series),
        }
        for series in dataframe
    ]
    return {
        "form": read_result.format_info,
        "rows": len(dataframe),
        "repeated_rows": len(dataframe) - dataframe.hash_rows().n_unique(),
        "columns": column_summaries,
        "notices": warnings,
    }


def _format_sample_values(series: pl.Series) -> list[str]:
    """Return the first few distinct, non-missing values of `series` as strings."""
    values = series.drop_nulls().head(_SAMPLE_ROW_COUNT).unique(maintain_order=True).head(MAX_EXAMPLE_COUNT)
    if values.dtype in (pl.Date, pl.Datetime):  # polars supports years that Python's datetime does not
        return [text.removesuffix(".000000") for text in values.cast(pl.String)]
    return [str(value) for value in values.to_list()]


def _get_type_name(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "category"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return str(dtype.base_type()).lower()
