"""Detection of the header, and of the first data row, among a file's first rows.

See `row_sample` for the terms typed value, text and typed column.
"""

import re
from dataclasses import dataclass

from cuvee.data.io.body import Row
from cuvee.data.io.layout.names import build_column_names, count_distinct_names, merge_header_rows
from cuvee.data.io.layout.row_sample import RowSample, is_typed_value
from cuvee.data.io.options import ReadOptions, normalize_name
from cuvee.errors import CuveeError
from cuvee.utils.limits import check_column_count
from cuvee.utils.option_names import format_option

SAMPLE_ROW_COUNT = 200
"""The maximum number of rows from which the layout is inferred."""
MAX_COMMENT_HEADER_LINE_COUNT = 2
"""This many comment lines at the end of a preamble are candidates for the header."""

_COMMENT = re.compile(r"(#|%|//|!)(\s|\1|$)")
_STOP_WORDS = frozenset(("the", "of", "and", "by", "from", "for", "in", "at", "on", "were", "was", "are", "is"))
_POSITIONAL_NAME = re.compile(r"column_\d+")
_MIN_DATA_ODDS = 2
"""Above these odds of data to names, the first row is data."""
_MIN_DATA_ODDS_IF_HEADERLESS = 0.05
"""The same threshold for a model that was trained on a file with no header."""
_MAX_SUBHEADER_ROW_COUNT = 12
_MAX_GROUP_ROW_COUNT = 2
"""The maximum number of rows above the header that contribute to the column names."""
_MAX_SUMMARY_ROW_COUNT = 6
"""The maximum number of data rows in a summary table, with its separate header, above the main table."""
_HEADERLESS_DATA_ROW_COUNT = 5
"""The search for a header ends if this many data rows precede any candidate."""
_KNOWN_NAME_SEARCH_ROW_COUNT = 40
"""The search for a model's column names extends this many rows from the last header candidate."""
_PAST_END_LINE_NUMBER = 1 << 62


@dataclass(frozen=True)
class TableLayout:
    """The position of a table in its file, and the names of its columns."""

    header: Row | None
    column_names: list[str]
    """The header's fields, combined with the adjacent rows if those distinguish more columns."""
    first_data_line: int
    """The 1-based line on which the data starts."""
    skipped_rows: list[Row]
    """The rows above the data that contribute no names, such as titles and units."""
    is_typed_column: list[bool]
    """For each column, whether it appears to hold numbers or dates."""
    modal_width: int
    """The number of fields in a typical row."""

    @property
    def header_line(self) -> int | None:
        return None if self.header is None else self.header.line_number

    @property
    def width(self) -> int:
        return max(self.modal_width, len(self.column_names))


def is_preamble(line_number: int, text: str, header_line: int | None) -> bool:
    """Return whether a leading line is above the user's `header_line` or, without one, is a comment or blank."""
    if header_line:
        return line_number < header_line
    return _COMMENT.match(text) is not None or text.isspace()


def infer_layout(rows: list[Row], options: ReadOptions, is_space_separated: bool = False) -> TableLayout:
    """Infer the layout of a table from its first non-blank `rows`.

    `options.header` takes precedence, then the names in `options.known_column_types`, then the heuristics.
    """
    header_index = _find_row_index(rows, options.header) if options.header else None
    if not rows:
        raise CuveeError("The file is empty.")
    check_column_count(max(len(row.values) for row in rows))

    sample = RowSample(rows, is_space_separated)
    known_names = set(map(normalize_name, options.known_column_types))
    first_table_index = next((index for index in range(len(rows)) if _is_table_row(sample, index)), 0)
    if options.header is None:
        header_index = _find_header(sample, first_table_index, known_names)
    if header_index is None:
        return _build_headerless_layout(sample, first_table_index)
    return _build_header_layout(sample, header_index, options, known_names)


def _find_row_index(rows: list[Row], header_line: int) -> int:
    """Return the index of the row that starts on the user's `header_line`."""
    for index, row in enumerate(rows):
        if row.line_number == header_line:
            return index
    raise CuveeError(f"{format_option('header')}: line {header_line} is blank, or past the end of the table.")


def _build_headerless_layout(sample: RowSample, first_table_index: int) -> TableLayout:
    """Build a layout whose data starts at `first_table_index`, or at an earlier sparse row with a typed value."""
    sparse_data_indices = (
        index
        for index in range(first_table_index)
        if any(map(is_typed_value, sample.get_values(index))) and not _is_annotation(sample, index)
    )
    data_index = next(sparse_data_indices, first_table_index)
    return TableLayout(
        header=None,
        column_names=[],
        first_data_line=sample.rows[data_index].line_number,
        skipped_rows=sample.rows[:data_index],
        is_typed_column=sample.is_typed_column,
        modal_width=sample.modal_width,
    )


def _build_header_layout(
    sample: RowSample, header_index: int, options: ReadOptions, known_names: set[str]
) -> TableLayout:
    """Build a layout whose data starts below the row at `header_index` and any subheader rows."""
    rows = sample.rows
    is_strict = options.is_verbatim or bool(options.header)
    max_data_index = min(header_index + 1 + _MAX_SUBHEADER_ROW_COUNT, len(rows) - 1)
    data_index = header_index + 1
    while data_index < max_data_index and sample.is_subheader(data_index, header_index, is_strict):
        data_index += 1

    # A header that the user specifies is never combined with other rows.
    adjacent_indices = [] if options.header else _list_adjacent_rows(sample, header_index, data_index)
    column_names, name_row_indices = _merge_names(sample, header_index, adjacent_indices, known_names)
    return TableLayout(
        header=rows[header_index],
        column_names=column_names,
        first_data_line=rows[data_index].line_number if data_index < len(rows) else _PAST_END_LINE_NUMBER,
        skipped_rows=[row for index, row in enumerate(rows[:data_index]) if index not in name_row_indices],
        is_typed_column=sample.is_typed_column,
        modal_width=sample.modal_width,
    )


def _find_header(sample: RowSample, first_table_index: int, known_names: set[str]) -> int | None:
    """Return the index of the header row, or None if the table has no header."""
    candidate_indices = _find_header_candidates(sample)
    if known_names:
        end_index = max(candidate_indices, default=first_table_index) + _KNOWN_NAME_SEARCH_ROW_COUNT
        candidate_indices = _find_rows_with_names(sample, known_names, end_index) or candidate_indices
    if candidate_indices:
        return max(candidate_indices, key=lambda index: _score_header(sample, index))

    if any(sample.is_typed_column):
        return None if _is_data_row(sample, first_table_index) else first_table_index
    return _find_text_table_header(sample, first_table_index, known_names)


def _is_data_row(sample: RowSample, index: int) -> bool:
    """Return whether the first row of a table with typed columns and no header candidate is data."""
    if sample.has_consecutive_integers(index):
        return sample.compute_data_odds(index) > _MIN_DATA_ODDS
    return sample.has_only_recurring_text(index) or sample.has_recurring_values(index)


def _find_rows_with_names(sample: RowSample, names: set[str], end_index: int) -> list[int]:
    """Return the indices, before `end_index`, of the rows that contain over half of `names`."""
    return [
        index
        for index in range(min(len(sample.rows), end_index))
        if 2 * len(names.intersection(map(normalize_name, sample.get_values(index)))) > len(names)
    ]


def _find_text_table_header(sample: RowSample, first_table_index: int, known_names: set[str]) -> int | None:
    """Return the index of the header row of a table with no typed column, or None if it has no header."""
    if sample.has_consecutive_integers(first_table_index):
        return first_table_index
    is_trained_headerless = bool(known_names) and all(map(_POSITIONAL_NAME.fullmatch, known_names))
    min_data_odds = _MIN_DATA_ODDS_IF_HEADERLESS if is_trained_headerless else _MIN_DATA_ODDS
    if sample.compute_data_odds(first_table_index) > min_data_odds:
        return None
    second_index = first_table_index + 1
    may_be_title = second_index + 1 < len(sample.rows) and _is_prose(sample, first_table_index)
    if may_be_title and not sample.has_recurring_values(second_index):
        return second_index
    return first_table_index


def _find_header_candidates(sample: RowSample) -> list[int]:
    """Return the indices of the rows above the data that have text in the typed columns.

    The header of a small summary table is discarded if a blank line and a longer table with other names follow it.
    """
    candidate_indices: list[int] = []
    data_indices: list[int] = []
    for index in range(len(sample.rows)):
        is_headerless = not candidate_indices and len(data_indices) >= _HEADERLESS_DATA_ROW_COUNT
        if is_headerless or len(data_indices) > _MAX_SUMMARY_ROW_COUNT:
            break
        has_header_and_data = bool(candidate_indices and data_indices)
        if has_header_and_data and not any(map(sample.is_after_blank_line, range(data_indices[-1] + 1, index + 1))):
            data_indices.append(index)
            continue
        if not _is_table_row(sample, index):
            continue
        if not _is_header_candidate(sample, index, is_first_row=not (candidate_indices or data_indices)):
            if sample.has_data_row_density(index):
                data_indices.append(index)
            continue
        if has_header_and_data:
            is_repeated_header = sample.get_values(index) in map(sample.get_values, candidate_indices)
            starts_longer_table = len(sample.rows) - index > 3 * len(data_indices)
            if is_repeated_header or not starts_longer_table:
                break
            candidate_indices.clear()
        candidate_indices.append(index)
        data_indices.clear()
    return candidate_indices


def _is_header_candidate(sample: RowSample, index: int, is_first_row: bool) -> bool:
    """Return whether the row at `index` has text in the typed columns, and values that do not recur below it.

    The values of the first row may recur if they are distinct, as `smoker` does in a column of that name.
    """
    if is_first_row and sample.has_only_recurring_text(index):
        return False
    if not sample.has_text_in_typed_columns(index):
        return False
    values = list(filter(None, sample.get_values(index)))
    may_recur = is_first_row and count_distinct_names(values) == len(values)
    return may_recur or not sample.has_recurring_values(index)


def _score_header(sample: RowSample, index: int) -> tuple[int, ...]:
    """Return a sort key that is greatest for the likeliest header.

    Rows of group names have few distinct values, units are in brackets, and titles precede a blank line.
    """
    values = sample.get_values(index)
    distinct_name_count = count_distinct_names(values[: sample.modal_width])
    has_modal_width = len(sample.rows[index].values) == sample.modal_width
    unbracketed_count = sum(value[0] not in "([" for value in values if value)
    section_starts = (
        start for start in range(1, index + 1) if sample.is_after_blank_line(start) or _is_annotation(sample, start - 1)
    )
    section_start = max(section_starts, default=0)
    return distinct_name_count, has_modal_width, not _is_prose(sample, index), unbracketed_count, section_start


def _is_table_row(sample: RowSample, index: int) -> bool:
    return sample.is_mostly_populated(index) and not _is_annotation(sample, index)


def _is_annotation(sample: RowSample, index: int) -> bool:
    """Return whether the row at `index` is a sentence whose number of fields does not fit the table."""
    fields = _remove_comment_marker(sample.rows[index].values, sample.modal_width)
    extra_field_count = len(fields) - sample.modal_width
    if extra_field_count > 0 and sample.is_space_separated:
        return True
    return extra_field_count not in (0, -1) and _is_prose(sample, index)  # R writes a header that is one field short.


def _is_prose(sample: RowSample, index: int) -> bool:
    """Return whether the row at `index` is a comment, or a sentence that was split at its commas or spaces."""
    fields = sample.rows[index].values
    if _COMMENT.match(fields[0]):
        return True
    if sample.is_space_separated:
        return not _STOP_WORDS.isdisjoint(fields)
    if len(fields) < 2 or " " not in fields[0] or not fields[1].startswith(" "):
        return False
    is_data_padded = any(field.startswith(" ") for field in sample.rows[-1].values)
    return not is_data_padded


def _remove_comment_marker(fields: list[str], modal_width: int) -> list[str]:
    """Remove the extra leading field "#" with which NumPy starts a header."""
    return fields[1:] if fields[0] == "#" and len(fields) > modal_width else fields


def _list_adjacent_rows(sample: RowSample, header_index: int, data_index: int) -> list[int]:
    """Return the indices of the subheader rows, then of the possible rows of group names, nearest the header first."""
    indices = list(range(header_index + 1, data_index))
    for index in reversed(range(max(header_index - _MAX_GROUP_ROW_COUNT, 0), header_index)):
        if sample.is_after_blank_line(index + 1) or _is_prose(sample, index):
            break
        indices.append(index)
    return indices


def _merge_names(
    sample: RowSample, header_index: int, adjacent_indices: list[int], known_names: set[str]
) -> tuple[list[str], set[int]]:
    """Merge the header with the rows at `adjacent_indices`. Return the names and the indices of the rows used.

    The header is used alone if it matches more of a model's `known_names` that way.
    """
    field_count = len(sample.rows[header_index].values)
    header_names = _remove_comment_marker(sample.get_values(header_index)[:field_count], sample.modal_width)
    names = header_names + [""] * (sample.width - len(header_names))
    used_indices = {header_index}
    for index in adjacent_indices:
        merged_names = merge_header_rows(names, sample.get_values(index), is_above=index < header_index)
        if merged_names is not None:
            names = merged_names
            used_indices.add(index)

    def count_known_names(header: list[str]) -> int:
        return len(known_names.intersection(build_column_names(header, width=0)))

    if len(used_indices) == 1 or count_known_names(header_names) > count_known_names(names):
        return header_names, {header_index}
    return names[: max(len(header_names), sample.modal_width)], used_indices
