"""Recurring words in a column of numbers or dates, such as "free" and "unlimited". Each gets an indicator feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cuvee.data.column import Column, NumericColumn
from cuvee.data.schema.base import MIN_SUPPORT_ROW_COUNT
from cuvee.data.schema.onnx_patterns import make_pattern, pad_pattern
from cuvee.data.schema.scan import StringScan, normalize_word
from cuvee.utils.arrays import Float64Array

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor


@dataclass(frozen=True)
class NumbersWithWords(NumericColumn):
    """A column whose value is NaN in the rows that hold a word."""

    word_indices: Any = None
    """Shape (rows,): the index of each row's word in the column type's `words`, or -1."""

    def __getitem__(self, rows: Any) -> "NumbersWithWords":
        return NumbersWithWords(self.data[rows], self.is_date, self.unit, self.time_zone, self.word_indices[rows])


def select_indicator_words(scan: StringScan) -> tuple[str, ...]:
    """Return the recurring words of a training column that its missing indicator alone cannot distinguish."""
    row_counts = scan.count_words()
    words = tuple(word for word in scan.find_recurring_words() if row_counts[word] >= MIN_SUPPORT_ROW_COUNT)
    remaining_missing_count = len(scan.column) - scan.count_parsed_rows() - sum(row_counts[word] for word in words)
    if len(words) > 1 or remaining_missing_count >= MIN_SUPPORT_ROW_COUNT:
        return words
    return ()


def attach_word_indices(column: NumericColumn, scan: StringScan, words: Sequence[str]) -> NumericColumn:
    """Return `column` with the index in `words` of the word in each row of `scan`, or -1."""
    if not words:
        return column
    index_by_word = {word: index for index, word in enumerate(words)}
    indices_by_category = np.array(
        [index_by_word.get(normalize_word(text), -1) for text in scan.fallback_column.categories], np.int8
    )
    word_indices = np.full(len(column), -1, np.int8)
    word_indices[scan.fallback_row_indices] = indices_by_category[scan.fallback_column.codes]
    return NumbersWithWords(column.data, column.is_date, column.unit, column.time_zone, word_indices)


def compute_word_indicator(column: Column, word_index: int) -> Float64Array:
    """Return shape (rows,): 1 where the row has the word at `word_index`, and 0 elsewhere."""
    if not isinstance(column, NumbersWithWords):
        return np.zeros(len(column))
    return np.asarray(column.word_indices == word_index, np.float64)


def build_onnx_word_indicator(strings: "OnnxTensor", word: str) -> "OnnxTensor":
    """Build the ONNX equivalent of `compute_word_indicator`, on `strings` of shape (rows, 1)."""
    return strings.match_pattern(pad_pattern(make_pattern([word], ignore_case=True))).to_float64()
