"""Statistics of a file's first rows, which indicate whether a row holds data or column names.

A typed value is a number, date, duration or boolean, and any other non-missing value is text. A typed column holds
mainly typed values, so text in a typed column is evidence of a header.
"""

import functools
import math
import re
from collections import Counter
from itertools import islice, pairwise, zip_longest

from cuvee.data import date_parsing, number_parsing
from cuvee.data.io.body import Row
from cuvee.data.missing_values import is_missing_marker

_MAX_PROFILED_ROW_COUNT = 30
_MAX_PROFILED_VALUE_COUNT = 7
"""The number of values that decide whether a column is typed."""
_MIN_TYPED_FRACTION = 0.6
_MIN_POPULATED_FRACTION = 0.55
_MIN_SUBHEADER_TEXT_FRACTION = 0.7
_MAX_OUTLIER_PROBABILITY = 0.01
_MAX_COMPARED_COLUMN_COUNT = 100
_RECURRENCE_ODDS = 8
"""How much likelier a value is than a column name to recur in its column."""
_NAME_SHAPES = ("lowercase name", "name")
_UNUSUAL_NAME_PROBABILITY = 0.1
"""The probability that a column name has a particular shape outside `_NAME_SHAPES`."""
_MAX_SHAPE_LENGTH = 200
"""Only this many characters of a value decide its shape."""
_MAX_INTEGER_NAME_LENGTH = 8
_MIN_YEAR_NAME = 1801
_SENTENCE = re.compile(r"(\S+\s+){3}\S|\s.*[.!]$|[\u3000-\u9fff]{10}")
_CODE = re.compile(r"\d.*\d|\w@\w|://|\w\.[a-z]{3}$")


def is_typed_value(value: str) -> bool:
    """Return whether `value` is a number, date, duration or boolean. A unit counts only after a space."""
    if number_parsing.PLAIN_NUMBER_PATTERN.fullmatch(value):
        return True
    if not date_parsing.DIGIT_PATTERN.search(value):
        return value.lower() in ("true", "false")
    number = number_parsing.parse_number(value)
    if number and (not number.unit or " " in value):
        return True
    return bool(date_parsing.parse_date(value)) or date_parsing.parse_duration(value) is not None


class RowSample:
    """The first non-blank rows of a file. The `index` parameter of each method is an index into `rows`.

    Attributes
    ----------
    is_space_separated : whether the separator is a run of spaces
    width : the largest number of fields in a row
    modal_width : the most frequent number of fields in a row, weighted toward wide rows
    is_typed_column : for each of the `width` columns, whether it holds mainly typed values
    get_values : returns the stripped fields of the row at an index, padded to `width`; cached
    """

    def __init__(self, rows: list[Row], is_space_separated: bool) -> None:
        self.rows = rows
        self.is_space_separated = is_space_separated
        width_counts = Counter(len(row.values) for row in reversed(rows))  # Reversed, so that later rows win a tie.
        self.width = max(width_counts)
        self.modal_width = max(width_counts, key=lambda width: (width_counts[width] - 1) * width)
        self.get_values = functools.cache(self._strip_and_pad_row)

        data_rows, self._min_data_value_count = _select_data_rows(rows, self.modal_width)
        self.is_typed_column = [False] * self.width
        self._populated_column_indices: list[int] = []
        for column_index, fields in enumerate(zip_longest(*data_rows, fillvalue="")):
            non_missing_values = (value for value in map(str.strip, fields) if not is_missing_marker(value))
            values = list(islice(non_missing_values, _MAX_PROFILED_VALUE_COUNT))
            self.is_typed_column[column_index] = _are_mostly_typed(values)
            if values and 3 * fields.count("") < 2 * len(fields):
                self._populated_column_indices.append(column_index)

    def _strip_and_pad_row(self, index: int) -> list[str]:
        fields = self.rows[index].values
        padding = [""] * (self.width - len(fields))
        return [*map(str.strip, fields), *padding]

    def is_mostly_populated(self, index: int) -> bool:
        """Return whether the row has a value in the majority of the columns that the data rows populate."""
        values = self.get_values(index)
        populated_values = list(filter(None, map(values.__getitem__, self._populated_column_indices)))
        return len(populated_values) > _MIN_POPULATED_FRACTION * len(self._populated_column_indices)

    def has_data_row_density(self, index: int) -> bool:
        """Return whether the row has as many non-empty fields as the lower quartile of the data rows."""
        return self.width - self.get_values(index).count("") >= self._min_data_value_count

    def is_after_blank_line(self, index: int) -> bool:
        """Return whether a blank line separates the row from the previous one, which may span several lines."""
        if index == 0:
            return False
        previous_row = self.rows[index - 1]
        previous_last_line = previous_row.line_number + "".join(previous_row.values).count("\n")
        return self.rows[index].line_number > previous_last_line + 1

    def _get_typed_column_values(self, index: int) -> list[str]:
        """Return the row's non-missing values in the typed columns."""
        pairs = zip(self.get_values(index), self.is_typed_column, strict=True)
        return [value for value, is_typed in pairs if is_typed and not is_missing_marker(value)]

    def has_text_in_typed_columns(self, index: int) -> bool:
        """Return whether over half of the row's values in typed columns are text."""
        values = self._get_typed_column_values(index)
        return 2 * _count_text_values(values) > len(values)

    def is_subheader(self, index: int, header_index: int, is_strict: bool) -> bool:
        """Return whether a row below the header holds units, descriptions or a survey's answer types.

        If `is_strict`, one text value in a typed column is not enough evidence.
        """
        values = self.get_values(index)
        if not "".join(values).strip("-:="):  # A horizontal rule, or a row of units in which no column has one.
            return True
        typed_column_values = self._get_typed_column_values(index)
        text_count = _count_text_values(typed_column_values)
        if text_count and self.has_only_recurring_text(index):
            return False

        header_values = self.get_values(header_index)
        non_empty_values = list(filter(None, values))
        if text_count == len(typed_column_values) and len(non_empty_values) > 1:
            has_repeats = len(set(non_empty_values)) < len(non_empty_values)
            has_header_gaps = "" in header_values[1 : self.modal_width]
            if (text_count or has_repeats or has_header_gaps) and self._is_outlier(index, header_index):
                return True

        has_single_value = len(non_empty_values) == 1
        has_row_label = bool(values[0]) and not is_typed_value(values[0])
        if has_single_value and has_row_label and index > 1 and not header_values[0]:  # The name of a pandas index.
            return True
        if not text_count or self._shares_text_with_data(index):
            return False
        if index > header_index + 1 and self.is_typed_column[0] and has_row_label:  # A further row of metadata.
            return True
        if is_strict and text_count == 1:  # Likelier a sparse record, or one with a typo.
            return typed_column_values[0][0] in "([" or (has_single_value and not values[0])
        if text_count <= _MIN_SUBHEADER_TEXT_FRACTION * len(typed_column_values):
            return False
        return text_count > 1 or has_single_value or not self.has_recurring_values(index)

    def _shares_text_with_data(self, index: int) -> bool:
        """Return whether text in the row's typed columns, such as `unknown`, is beside typed values in a later row."""
        values = self.get_values(index)
        column_indices = [column for column, value in enumerate(values) if self.is_typed_column[column] and value]
        text_values = {values[column] for column in column_indices if not is_typed_value(values[column])}
        later_rows = map(self.get_values, range(index + 1, len(self.rows)))
        return any(
            any(row[column] in text_values for column in column_indices)
            and any(is_typed_value(row[column]) for column in column_indices)
            for row in later_rows
        )

    def _count_later_values(self, index: int, column_index: int) -> Counter[str]:
        """Count the values of one column in the rows below the row, excluding copies of that row."""
        row_fields = self.rows[index].values
        return Counter(
            fields[column_index].strip()
            for _, fields in self.rows[index:]
            if len(fields) > column_index and fields != row_fields
        )

    def _count_copies(self, index: int) -> int:
        row_fields = self.rows[index].values
        return sum(row.values == row_fields for row in self.rows)

    def _is_outlier(self, index: int, header_index: int) -> bool:
        """Return whether none of the row's values recurs below it, although that is improbable for a data row."""
        probabilities = []
        for column_index, value in enumerate(self.get_values(index)):
            counts = self._count_later_values(index, column_index)
            if counts[value]:
                # A checkbox column has one distinct value, which repeats its label, so that recurrence is ignored.
                if value and len(counts.keys() - {""}) > 1:
                    return False
            elif value and not self.is_typed_column[column_index]:
                probabilities.append(_estimate_unseen_probability(counts))
            else:
                probabilities.append(1 / (counts.total() + 2))
        is_improbable = math.prod(probabilities) < _MAX_OUTLIER_PROBABILITY
        return is_improbable and self._count_copies(index) <= self._count_copies(header_index)

    def has_recurring_values(self, index: int) -> bool:
        """Return whether over half of the row's values in text columns recur there, as data does and names do not."""
        values = self.get_values(index)
        column_indices = [column for column, value in enumerate(values) if value and not self.is_typed_column[column]]
        recurring_count = sum(values[column] in self._count_later_values(index, column) for column in column_indices)
        return recurring_count > len(column_indices) / 2

    def has_only_recurring_text(self, index: int) -> bool:
        """Return whether each of the row's text values in a typed column, such as `unknown`, recurs there twice."""
        return all(
            self._count_later_values(index, column_index)[value] > 1
            for column_index, value in enumerate(self.get_values(index))
            if self.is_typed_column[column_index] and not is_missing_marker(value) and not is_typed_value(value)
        )

    def compute_data_odds(self, index: int) -> float:
        """Return the likelihood ratio of data to column names for the row's text columns, from the rows below it."""
        log_odds = 0.0
        for column_index, value in enumerate(self.get_values(index)[:_MAX_COMPARED_COLUMN_COUNT]):
            if not value or self.is_typed_column[column_index]:
                continue
            counts = self._count_later_values(index, column_index)
            if counts[value]:
                log_odds += math.log(_RECURRENCE_ODDS)
                continue
            shape = _classify_shape(value)
            shape_count = sum(count for later_value, count in counts.items() if _classify_shape(later_value) == shape)
            data_probability = _estimate_unseen_probability(counts) * (shape_count + 0.5) / (counts.total() + 1)
            name_probability = 1 if shape in _NAME_SHAPES else _UNUSUAL_NAME_PROBABILITY
            log_odds += math.log(data_probability / name_probability)
        return math.exp(log_odds)

    def has_consecutive_integers(self, index: int) -> bool:
        """Return whether the row has names such as 0, 1, 2 or 2019, 2020, 2021, and the next three rows do not."""
        min_length = max(sum(self.is_typed_column) - 1, 2)
        integers = self._parse_integers(index)
        if not _is_consecutive(integers, min_length):
            return False
        next_indices = range(index + 1, min(index + 4, len(self.rows)))
        if any(_is_consecutive(self._parse_integers(next_index), min_length) for next_index in next_indices):
            return False
        return len(integers) > 3 or integers[0] == 0 or integers[0] >= _MIN_YEAR_NAME

    def _parse_integers(self, index: int) -> list[int]:
        values = self.get_values(index)
        return [int(value) for value in values if value.isdecimal() and len(value) <= _MAX_INTEGER_NAME_LENGTH]


def _select_data_rows(rows: list[Row], modal_width: int) -> tuple[list[list[str]], int]:
    """Return the fields of some `rows` that are probably data, and the lower quartile of non-empty fields per row.

    Notes are narrow or sparse, and headers come first, so this samples the later half of the full-width rows.
    """
    wide_rows = [row.values for row in rows if len(row.values) >= modal_width]
    start_index = max(len(wide_rows) // 2, min(len(wide_rows) - 1, 3))
    later_rows = wide_rows[start_index:]
    sampled_rows = later_rows[:: len(later_rows) // _MAX_PROFILED_ROW_COUNT + 1]

    value_counts = [len(fields) - fields.count("") for fields in sampled_rows]
    sorted_counts = sorted(value_counts)
    lower_quartile = sorted_counts[len(sorted_counts) // 4]
    upper_quartile = sorted_counts[3 * len(sorted_counts) // 4]
    data_rows = [fields for fields, count in zip(sampled_rows, value_counts, strict=True) if 2 * count > upper_quartile]
    return data_rows, lower_quartile


def _are_mostly_typed(values: list[str]) -> bool:
    if "".join(values).replace(".", "").isdecimal():  # A fast path for unsigned numbers.
        return True
    return sum(map(is_typed_value, values)) > _MIN_TYPED_FRACTION * len(values)


def _count_text_values(values: list[str]) -> int:
    return len(values) - sum(map(is_typed_value, values))


def _is_consecutive(integers: list[int], min_length: int) -> bool:
    return len(integers) >= min_length and all(right == left + 1 for left, right in pairwise(integers))


def _classify_shape(value: str) -> str:
    """Return "question", "sentence", one of `_NAME_SHAPES`, or the pattern of a code, such as "a-0" for `AB-123`."""
    prefix = value[:_MAX_SHAPE_LENGTH]
    if prefix.endswith("?"):
        return "question"
    if _SENTENCE.search(prefix):
        return "sentence"
    if _CODE.search(prefix):
        return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", prefix))
    return "lowercase name" if prefix.islower() else "name"


def _estimate_unseen_probability(counts: Counter[str]) -> float:
    """Return the smoothed Good-Turing estimate of the probability that the next value is not in `counts`."""
    singleton_count = sum(count == 1 for count in counts.values())
    return (singleton_count + 1) / (counts.total() + 2)
