"""Reading of Weka's ARFF. SciPy's reader supports neither strings nor sparse rows, which are common on OpenML."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from cuvee.data.io.arff.dates import convert_to_iso, translate_date_pattern
from cuvee.data.io.body import TableBody
from cuvee.data.io.layout.names import build_column_names
from cuvee.data.io.options import ReadOptions
from cuvee.errors import CuveeError
from cuvee.utils.limits import check_column_count, check_compression_ratio

_TokenizedLines: TypeAlias = Iterator[tuple[int, list[str]]]
"""The number and the tokens of each line that has any."""

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}]|[^\s,{}%]+""")
"""A quoted string, a comment, a brace or an unquoted word."""
_ESCAPE_SEQUENCE = re.compile(r"\\(.)")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}
_MISSING_TOKEN = "?"
_WEIGHT_COLUMN = "instance_weight"
_MAX_INDEX_DIGIT_COUNT = 8
# Estimates that limit how far sparse rows may expand.
_FILE_BYTES_PER_TOKEN = 2
_MEMORY_BYTES_PER_VALUE = 24


class _Attribute(NamedTuple):
    """The declaration of one column."""

    name: str
    dtype: type[pl.DataType]
    default_token: str
    """The value where a sparse row omits the attribute: 0, the first category, or missing."""
    date_pattern: str | None = None


class _DataSection(NamedTuple):
    """The lines after `@data`. Each field has one element for each row."""

    rows: list[list[str]]
    """One token for each attribute, also where the row is sparse."""
    line_numbers: list[int]
    weight_tokens: list[str | None]


class ArffTable(NamedTuple):
    """An ARFF file's table, with the representations that its metadata adds."""

    body: TableBody
    verbatim_dataframe: pl.DataFrame | None
    """The values with their dates as written, if `ReadOptions.is_verbatim` is set."""
    weight_column: str | None
    """The name of the added column of instance weights, if any row has a weight."""


def read_arff_table(file: IO[str], options: ReadOptions) -> ArffTable:
    """Read the dense or sparse rows of `file`, and apply its date patterns and instance weights."""
    lines = _tokenize_lines(file)
    attributes = _parse_header(lines)
    check_column_count(len(attributes))
    data = _parse_data_section(lines, attributes)

    names = build_column_names([attribute.name for attribute in attributes], 0)
    token_columns = zip(*data.rows, strict=True)  # empty if there are no rows
    verbatim_dataframe = pl.DataFrame(
        [
            _parse_column(name, attribute, tokens, data.line_numbers)
            for name, attribute, tokens in zip(names, attributes, token_columns, strict=False)
        ]
    )
    warnings = []
    weight_column = None
    if any(data.weight_tokens):
        weight_column = build_column_names([*names, _WEIGHT_COLUMN], 0)[-1]
        weights = _parse_weights(weight_column, data.weight_tokens, data.line_numbers)
        verbatim_dataframe = verbatim_dataframe.with_columns(weights)
        warnings.append(f"The rows' instance weights are read as the column {weight_column!r}.")

    dataframe, date_warnings = _apply_date_patterns(verbatim_dataframe, attributes, options)
    return ArffTable(
        body=TableBody(dataframe, np.array(data.line_numbers), warnings + date_warnings),
        verbatim_dataframe=verbatim_dataframe if options.is_verbatim else None,
        weight_column=weight_column,
    )


def _tokenize_lines(file: IO[str]) -> _TokenizedLines:
    """Yield the number and the tokens of each line of `file`, without comments and empty lines."""
    for line_number, line in enumerate(file, start=1):
        tokens = _TOKEN.findall(line.removeprefix("\ufeff"))
        if tokens and tokens[-1][0] == "%":
            tokens.pop()
        if tokens:
            yield line_number, tokens


def _parse_header(lines: _TokenizedLines) -> list[_Attribute]:
    """Consume `lines` up to and including `@data`, and return the attributes that they declare."""
    attributes: list[_Attribute] = []
    for line_number, (first_token, *arguments) in lines:
        keyword = first_token.lower()
        if keyword == "@data":
            return attributes
        if keyword == "@relation":
            continue
        if keyword != "@attribute" or len(arguments) < 2:
            raise CuveeError(f"Line {line_number} is not an ARFF attribute; expected @attribute, a name and a type.")
        attributes.append(_parse_attribute(arguments, line_number))
    raise CuveeError("The ARFF file has no @data line.")


def _parse_attribute(tokens: list[str], line_number: int) -> _Attribute:
    """Parse the `tokens` after `@attribute`: a name, a type, and any categories or date pattern."""
    name_token, type_token, *parameters = tokens
    name = _unquote(name_token)
    type_name = type_token.lower()
    if type_name == "{" and parameters:
        return _Attribute(name, pl.Categorical, default_token=parameters[0])
    if type_name == "date" and parameters:
        return _Attribute(name, pl.String, default_token=_MISSING_TOKEN, date_pattern=_unquote(parameters[0]))
    if type_name in ("string", "date"):
        return _Attribute(name, pl.String, default_token=_MISSING_TOKEN)
    if type_name in ("numeric", "real", "integer"):
        return _Attribute(name, pl.Float64, default_token="0")
    raise CuveeError(
        f"Line {line_number} has the unsupported ARFF type {type_token[:40]!r};"
        " expected numeric, real, integer, string, date or a list of categories."
    )


def _parse_data_section(lines: _TokenizedLines, attributes: list[_Attribute]) -> _DataSection:
    """Consume the remaining `lines`. Separate each row's trailing weight, such as `{5}`, and expand sparse rows."""
    rows: list[list[str]] = []
    line_numbers = []
    weight_tokens = []
    byte_count = 0
    for line_number, tokens in lines:
        byte_count += _FILE_BYTES_PER_TOKEN * len(tokens)
        check_compression_ratio(byte_count, _MEMORY_BYTES_PER_VALUE * len(rows) * len(attributes))
        has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
        weight_tokens.append(tokens[-2] if has_weight else None)
        if has_weight:
            del tokens[-3:]
        row = _expand_sparse_row(tokens, attributes, line_number) if tokens[0] == "{" else tokens
        if len(row) != len(attributes):
            raise CuveeError(f"Line {line_number} has {len(row)} values, but there are {len(attributes)} attributes.")
        rows.append(row)
        line_numbers.append(line_number)
    return _DataSection(rows, line_numbers, weight_tokens)


def _expand_sparse_row(tokens: list[str], attributes: list[_Attribute], line_number: int) -> list[str]:
    """Convert the `tokens` of `{index value, index value, ...}` to one token for each of the `attributes`."""
    row = [attribute.default_token for attribute in attributes]
    index_tokens = tokens[1:-1:2]
    has_valid_indices = all(
        token.isdecimal() and len(token) <= _MAX_INDEX_DIGIT_COUNT and int(token) < len(row) for token in index_tokens
    )
    if tokens[-1] != "}" or len(tokens) % 2 != 0 or not has_valid_indices:
        raise CuveeError(
            f"Line {line_number} is not a sparse ARFF row; expected pairs of an index below {len(row)} and a value,"
            " such as {0 1.5, 3 oak}."
        )
    for index_token, value_token in zip(index_tokens, tokens[2::2], strict=True):
        row[int(index_token)] = value_token
    return row


def _unquote(token: str) -> str:
    """Remove the quotes of a quoted `token` and decode its escape sequences. Return an unquoted one unchanged."""
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return _ESCAPE_SEQUENCE.sub(lambda match: _ESCAPED_CHARACTERS.get(match[1], match[1]), token[1:-1])


def _parse_column(name: str, attribute: _Attribute, tokens: tuple[str, ...], line_numbers: list[int]) -> pl.Series:
    """Convert one column's `tokens` to `attribute.dtype`. Raise CuveeError if a numeric column has a non-number."""
    text_by_token = {token: None if token == _MISSING_TOKEN else _unquote(token) for token in set(tokens)}
    texts = pl.Series(name, list(map(text_by_token.__getitem__, tokens)), pl.String)
    column = texts.cast(attribute.dtype, strict=False)
    if column.null_count() > texts.null_count():
        row_index = (column.is_null() & texts.is_not_null()).arg_max() or 0
        raise CuveeError(
            f"Line {line_numbers[row_index]} has {texts[row_index][:40]!r} for the numeric attribute {name!r}."
        )
    return column


def _parse_weights(name: str, tokens: list[str | None], line_numbers: list[int]) -> pl.Series:
    """Parse each row's instance weight, which defaults to 1."""
    weights = pl.Series(name, tokens, pl.String).fill_null("1").cast(pl.Float64, strict=False)
    is_valid = (weights.is_finite() & (weights >= 0)).fill_null(False)
    if not is_valid.all():
        row_index = is_valid.arg_min() or 0
        raise CuveeError(
            f"Line {line_numbers[row_index]} has the instance weight {tokens[row_index]!r:.40}; expected a number >= 0."
        )
    return weights


def _apply_date_patterns(
    dataframe: pl.DataFrame, attributes: list[_Attribute], options: ReadOptions
) -> tuple[pl.DataFrame, list[str]]:
    """Return `dataframe` with its date attributes in ISO 8601, and a warning for each unsupported pattern."""
    warnings = []
    for column, attribute in zip(dataframe.get_columns(), attributes, strict=False):
        if attribute.date_pattern is None or not _is_date_conversion_allowed(column.name, options):
            continue
        if strptime_format := translate_date_pattern(attribute.date_pattern):
            dataframe = dataframe.with_columns(convert_to_iso(column, strptime_format))
        else:
            warnings.append(
                f"Column {column.name!r} declares the unsupported date pattern {attribute.date_pattern!r},"
                " so its type is inferred from its values."
            )
    return dataframe, warnings


def _is_date_conversion_allowed(name: str, options: ReadOptions) -> bool:
    """Return False if an option or a model requires the column `name` as it is written."""
    if options.requires_plain_numbers(name) or name in options.categorical or name in options.text:
        return False
    fitted_type = options.known_column_types.get(name)
    return fitted_type is None or fitted_type.name in ("date", "number")  # a time of day is fitted as a number
