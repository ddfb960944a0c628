"""Heuristics that distinguish text from categories and from identifiers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cuvee.data.column import StringColumn
from cuvee.data.schema.column_names import has_identifier_name
from cuvee.data.schema.text.normalization import normalize_text
from cuvee.utils.arrays import IndexArray

MAX_LOW_CARDINALITY = 24
"""A column with more categories also gets a target encoding, and may be text."""
SERIAL_NUMBER_MASK = "_"
"""No normalized text contains this character."""

_SAMPLE_SIZE = 300  # distinct values
_MIN_SINGLE_TOKEN_FRACTION = 0.9
_MAX_TEMPLATE_FRACTION = 0.95  # of the distinct values, which differ only in a number
_MIN_MEAN_TEXT_LENGTH = 5  # characters
_MAX_DISTINCT_WORD_FRACTION = 0.85  # with more, the values have too few words in common
_MIN_FREQUENT_ROW_COUNT = 10  # a category with fewer rows is rare
_MIN_RARE_ROW_FRACTION = 0.1
_MAX_CODE_STEM_COUNT = 8  # with so few distinct values once digits are removed, the values are codes
_MIN_DISTINCT_SERIAL_FRACTION = 0.9
_DIGIT_RUN_PATTERN = re.compile("[0-9]+")
_LETTER_DIGIT_BOUNDARY_PATTERN = re.compile("[0-9](?=[a-z])|[a-z](?=[0-9])")


def count_non_missing_rows(column: StringColumn) -> IndexArray:
    """Return the row count of each category of `column`, with 0 for the missing category."""
    return _zero_missing_counts(column.categories, column.count_categories())


def _zero_missing_counts(texts: Sequence[str], row_counts: IndexArray) -> IndexArray:
    """Return `row_counts` with 0 wherever `texts` is empty."""
    return np.where(np.fromiter(map(bool, texts), bool), row_counts, 0)


def is_mostly_unique(row_counts: IndexArray) -> bool:
    """Return whether over half of the rows have a unique value, given the `row_counts` of the distinct values."""
    return bool(np.count_nonzero(row_counts == 1) > row_counts.sum() / 2)


def are_single_tokens(texts: Sequence[str]) -> bool:
    """Return whether nearly all `texts` have no space, like codes. Only ASCII counts, since Chinese has no spaces."""
    token_count = sum(1 for text in texts if " " not in text and text.isascii())
    return token_count > _MIN_SINGLE_TOKEN_FRACTION * len(texts)


def is_text_column(name: str, column: StringColumn) -> bool:
    """Return whether the parts of a value could carry information that the whole value, as a category, could not."""
    row_counts = count_non_missing_rows(column)
    category_indices = np.flatnonzero(row_counts)
    is_unique = is_mostly_unique(row_counts)
    if len(category_indices) <= MAX_LOW_CARDINALITY and not is_unique:
        return False
    sample_indices = category_indices[:: len(category_indices) // _SAMPLE_SIZE + 1]
    raw_texts = [column.categories[index] for index in sample_indices.tolist()]
    texts = [normalize_text(text, "letters").strip() for text in raw_texts]
    if _have_one_template(texts):
        return False
    if are_single_tokens(raw_texts) and (has_identifier_name(name) or _resemble_hashes(texts)):
        return False
    if is_unique:
        return True
    if np.mean(list(map(len, texts))) < _MIN_MEAN_TEXT_LENGTH:  # in a grade such as BB+, the sign matters
        return False
    words = " ".join(texts).split()
    if len(set(words)) < _MAX_DISTINCT_WORD_FRACTION * len(words):
        return True
    rare_row_count = row_counts[row_counts < _MIN_FREQUENT_ROW_COUNT].sum()
    stems = {_DIGIT_RUN_PATTERN.sub("", text) for text in texts}
    return bool(rare_row_count > _MIN_RARE_ROW_FRACTION * row_counts.sum() and len(stems) > _MAX_CODE_STEM_COUNT)


def _have_one_template(texts: list[str]) -> bool:
    """Return whether nearly all `texts` differ only in one number, as "shop 12" and "shop 13" do."""
    template_counts = Counter(template for _, template in map(_extract_serial_number, texts))
    return max(template_counts.values()) > _MAX_TEMPLATE_FRACTION * len(texts)


def _resemble_hashes(texts: list[str]) -> bool:
    """Return whether `texts` alternate between letters and digits often. Hashes and UUIDs do every third character."""
    joined_text = " ".join(texts)
    boundary_count = len(_LETTER_DIGIT_BOUNDARY_PATTERN.findall(joined_text))
    return boundary_count > max(0.2 * len(joined_text), 2.5 * len(texts))


def _extract_serial_number(text: str) -> tuple[str, str]:
    """Return the last of the longest digit runs in `text`, and `text` with SERIAL_NUMBER_MASK instead of that run."""
    digits = max(reversed(_DIGIT_RUN_PATTERN.findall(text)), key=len, default="")
    if not digits:
        return "", text
    return digits, SERIAL_NUMBER_MASK.join(text.rsplit(digits, 1))


def mask_serial_numbers(texts: Sequence[str], row_counts: IndexArray) -> Sequence[str]:
    """Mask one number in each of the normalized `texts`, if those numbers are nearly unique to their rows.

    The leading digits of such a number would reveal the row order.
    """
    if not is_mostly_unique(_zero_missing_counts(texts, row_counts)):
        return texts
    for end in (_SAMPLE_SIZE, None):  # a prefix first, for an early exit
        serial_numbers, masked_texts = zip(*map(_extract_serial_number, texts[:end]), strict=True)
        if len(set(serial_numbers)) < _MIN_DISTINCT_SERIAL_FRACTION * len(serial_numbers):
            return texts
    return masked_texts
