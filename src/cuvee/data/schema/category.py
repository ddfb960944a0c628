"""The categorical column type."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cuvee.data import date_parsing
from cuvee.data.column import Column, NumericColumn, PolarsStringColumn, StringColumn
from cuvee.data.missing_values import DEFAULT_MISSING_MARKERS
from cuvee.data.number_parsing import PLAIN_NUMBER_PATTERN
from cuvee.data.schema.base import ColumnType
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.onnx_patterns import make_number_pattern, make_pattern, pad_pattern
from cuvee.data.schema.scan import ColumnScan

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_INTEGRAL_FLOAT_PATTERN = re.compile(r"(-?[0-9]+)\.0")
_DECIMAL_COMMA_PATTERN = re.compile(r"(-?[0-9]+),([0-9]+)")
_UNNORMALIZED_PATTERN = r"^[\x00-\x20]|[\x00-\x20]$|[^\x00-\x7f]|\.0$"
"""Matches every string that `normalize_category` may change."""
_SEARCH_CARDINALITY_THRESHOLD = 100
"""With more distinct values in a sample, a polars search is faster than normalizing every category."""
_MAX_ONNX_PATTERN_CATEGORY_LENGTH = 1000  # characters; ONNX matches a longer category only exactly
_DIGIT_BY_BOOLEAN_WORD = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_PANDAS_MISSING_MARKERS = {*DEFAULT_MISSING_MARKERS, "None", "null"} - {"", "?", "\\N"}


@dataclass(frozen=True)
class CategoryType(ColumnType):
    """A column of categories. A coerced value is a string, and the empty string means missing."""

    name: ClassVar[str] = "category"

    categories: Sequence[str] = ()
    """The categories that the model knows, in descending order of frequency."""
    category_variants: Sequence[str] = field(default=(), compare=False)
    """The unnormalized forms that the categories had in training, such as with padding."""

    @property
    def has_onnx_string_input(self) -> bool:
        return True

    @property
    def passthrough_types(self) -> tuple[type, ...]:
        return (str, type(None))

    @classmethod
    def infer(cls, name: str, column: Column, context: ParseContext) -> tuple[Self, ColumnScan]:
        normalized_column, variants = normalize_category_column(column.to_string_column(), context)
        return cls(category_variants=variants), ColumnScan(normalized_column)

    def scan(self, column: Column, context: ParseContext) -> ColumnScan:
        return ColumnScan(column)

    def coerce(self, name: str, scan: ColumnScan, context: ParseContext) -> Column:
        column = scan.column.to_string_column()
        if context.is_training:
            return column
        is_numeric = isinstance(scan.column, NumericColumn) and not scan.column.is_date
        matches = [self.match_category(text, context.missing_markers, is_numeric) for text in column.categories]
        if is_numeric:
            self._warn_of_ambiguous_numbers(name, column, context)
        has_pandas_missing_values = context.source_info.format == "pandas" and "" in column.categories
        if has_pandas_missing_values and self._pandas_missing_category:
            category = self._pandas_missing_category
            context.on_warning(
                f"Column {name!r}: missing values are read as the category {category!r},"
                " which pandas converts to a missing value."
            )
            matches = [match if text else category for text, match in zip(column.categories, matches, strict=True)]
        return StringColumn.from_codes(matches, column.codes)

    def _warn_of_ambiguous_numbers(self, name: str, column: StringColumn, context: ParseContext) -> None:
        """Warn if a number in `column` equals several categories as a float, as 7 equals "007" and "7"."""
        for text in column.categories:
            if PLAIN_NUMBER_PATTERN.fullmatch(text) and self._category_by_float.get(float(text), "") is None:
                context.on_warning(
                    f"Column {name!r} holds numbers here, and {text} could be any of several categories."
                    " Read it as text."
                )
                return

    def match_category(self, value: str, missing_markers: Collection[str] = (), is_rounded: bool = False) -> str:
        """Return the known category that `value` represents, or else `value` normalized.

        The user's `missing_markers` are always missing, and the default markers are unless they are known categories.
        `is_rounded` means that `value` came from a float, which may have lost digits.
        """
        if value in self._category_set and value not in missing_markers:
            return value
        text = normalize_category(value)
        if text in missing_markers:
            return ""
        if (category := self._category_by_text.get(text)) is not None:
            return category
        if text in DEFAULT_MISSING_MARKERS:
            return ""
        key = _compute_canonical_key(text)
        category = self._category_by_canonical_key.get(key)
        if category is None and isinstance(key, Decimal) and (is_rounded or "e+" in text):
            category = self._category_by_float.get(float(key))
        return text if category is None else category

    @functools.cached_property
    def _category_set(self) -> frozenset[str]:
        return frozenset(self.categories)

    @functools.cached_property
    def _category_by_text(self) -> dict[Hashable, str | None]:
        return self._build_lookup(normalize_category) | {category: category for category in self.categories}

    @functools.cached_property
    def _category_by_canonical_key(self) -> dict[Hashable, str | None]:
        return self._build_lookup(_compute_canonical_key)

    @functools.cached_property
    def _category_by_float(self) -> dict[Hashable, str | None]:
        """The lookup for long integers that were rounded to a float."""
        return self._build_lookup(_compute_float_key)

    def _build_lookup(self, compute_key: Callable[[str], Hashable]) -> dict[Hashable, str | None]:
        """Map the key of each category to that category, or to None if several categories have the key."""
        keys = [compute_key(category) for category in self.categories]
        key_counts = Counter(keys)
        return {
            key: category if key_counts[key] == 1 else None for key, category in zip(keys, self.categories, strict=True)
        }

    @functools.cached_property
    def _pandas_missing_category(self) -> str | None:
        """A category such as NA or None that pandas reads as missing, provided that training had no missing value."""
        if "" in self._category_set:
            return None
        return next((category for category in self.categories if category in _PANDAS_MISSING_MARKERS), None)

    def with_categories(self, categories: list[str]) -> Self:
        category_set = set(categories)
        variants = sorted(variant for variant in self.category_variants if normalize_category(variant) in category_set)
        return replace(self, categories=categories, category_variants=variants)

    def to_series(self, column: Column, source: Any) -> Any:
        import polars as pl

        assert isinstance(column, StringColumn)
        if column.series is not None:
            return column.to_nullable_series()
        categories = pl.Series([category or None for category in column.categories], dtype=pl.String)
        return categories.gather(column.codes.astype(np.int64))

    def is_valid(self) -> bool:
        return len(self._category_set) == len(self.categories) > 0

    def accepts_categories(self, categories: list[str]) -> bool:
        return categories == self.categories

    def build_onnx_category_indices(
        self, values: "OnnxTensor", categories: list[str], missing_markers: Sequence[str]
    ) -> "OnnxTensor":
        """Build `match_category`: look a string up exactly, then with padding, then in any case or number format."""
        index_by_category = {category: index for index, category in enumerate(categories)}

        def find_index(text: str, default: int) -> int:
            return index_by_category.get(self.match_category(text, missing_markers), default)

        index_by_text = {text: find_index(text, -1) for text in (*categories, *self.category_variants)}
        indices = values.encode_labels({"": -1} | index_by_text, -1)
        # Patterns are far slower than a lookup, so they run only on the rows that it has not matched.
        unmatched_rows = indices.apply("Less", 0).apply("NonZero").apply("Gather", 0)
        unmatched_values = values.apply("Gather", unmatched_rows)
        fallback_indices: Any = len(categories)
        for pattern_by_text in filter(None, self._make_patterns(missing_markers)):
            category_indices = [find_index(text, len(categories)) for text in pattern_by_text]
            pattern_indices = unmatched_values.find_pattern(list(pattern_by_text.values()), pad_pattern)
            is_unmatched = pattern_indices.apply("Less", 0)
            matched_indices = pattern_indices.gather_from(category_indices)
            fallback_indices = is_unmatched.apply("Where", fallback_indices, matched_indices)
        return indices.apply("ScatterElements", unmatched_rows.apply("Unsqueeze", [1]), fallback_indices)

    def _make_patterns(self, missing_markers: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
        """Return patterns that ignore case and number format, then stricter ones that take precedence.

        Each dict maps a text to a pattern for the strings that match the same category as that text.
        """
        categories = [category for category in self.categories if len(category) <= _MAX_ONNX_PATTERN_CATEGORY_LENGTH]
        unambiguous_categories = [
            category
            for category in categories
            if category and self._category_by_canonical_key[_compute_canonical_key(category)] == category
        ]
        loose_patterns = {
            category: _make_loose_pattern(category)
            for category in unambiguous_categories
            if category not in missing_markers
        }
        exact_texts = set(categories).difference(unambiguous_categories).union(DEFAULT_MISSING_MARKERS, missing_markers)
        exact_patterns = {text: _make_exact_pattern(text) for text in sorted(set(map(normalize_category, exact_texts)))}
        return loose_patterns, exact_patterns


def normalize_category(value: str) -> str:
    """Return `value` stripped of whitespace and in Unicode form NFC, with "3.0" as "3"."""
    text = value if value.isascii() else unicodedata.normalize("NFC", value).replace("\xa0", " ")
    text = text.strip()
    if text.endswith(".0") and _INTEGRAL_FLOAT_PATTERN.fullmatch(text):
        return text.removesuffix(".0")
    return text


def normalize_category_column(column: StringColumn, context: ParseContext) -> tuple[StringColumn, Sequence[str]]:
    """Return `column` with its values normalized and its missing markers emptied, and the values that were rewritten.

    The default markers apply only to an untyped source, because a typed one has a missing value.
    """
    missing_markers = set(context.missing_markers)
    if context.source_info.is_untyped:
        missing_markers.update(filter(None, DEFAULT_MISSING_MARKERS))
    if isinstance(column, PolarsStringColumn) and len(set(column.sample_values())) > _SEARCH_CARDINALITY_THRESHOLD:
        marker_patterns = [f"^{_escape_for_polars(marker)}$" for marker in missing_markers]
        if not column.match_pattern("|".join([_UNNORMALIZED_PATTERN, *marker_patterns])).any():
            return column, ()
    texts = ["" if text in missing_markers else text for text in map(normalize_category, column.categories)]
    if texts == column.categories:
        return column, ()
    variants = [value for value, text in zip(column.categories, texts, strict=True) if text and value != text]
    return StringColumn.from_codes(texts, column.codes), variants


def _compute_canonical_key(value: str) -> Hashable:
    """Return a key for `value` that is unchanged when another program reads the value and writes it again.

    The key is a Decimal for a number or a boolean, a tuple for a date or a duration, and otherwise case-folded text.
    """
    text = unicodedata.normalize("NFKC", value).strip().casefold()
    text = _DIGIT_BY_BOOLEAN_WORD.get(text, text)
    if not text[:1].isdigit() and text[:1] not in "+-.":
        return text
    number_text = text.replace(",", ".") if _DECIMAL_COMMA_PATTERN.fullmatch(text) else text
    if PLAIN_NUMBER_PATTERN.fullmatch(number_text):
        return Decimal(number_text)
    date = date_parsing.parse_date(text)
    if date is not None and date.order:
        return date.to_datetime(date.order), date.utc_offset
    seconds = date_parsing.parse_duration(text)
    return text if seconds is None else (seconds,)


def _compute_float_key(category: str) -> Hashable:
    """Return `category` as a float if it is a number, and otherwise unchanged."""
    key = _compute_canonical_key(category)
    return float(key) if isinstance(key, Decimal) else category


def _make_exact_pattern(text: str) -> str:
    """Return a pattern for the unpadded strings that `normalize_category` converts to `text`."""
    float_text = f"{text}.0"
    return make_pattern([text, float_text] if _INTEGRAL_FLOAT_PATTERN.fullmatch(float_text) else [text])


def _make_loose_pattern(category: str) -> str:
    """Return a pattern for the strings that have the same canonical key as `category`."""
    key = _compute_canonical_key(category)
    if not isinstance(key, Decimal):
        return make_pattern([category, unicodedata.normalize("NFKC", category).casefold()], ignore_case=True)
    boolean_words = [word for word, digit in _DIGIT_BY_BOOLEAN_WORD.items() if Decimal(digit) == key]
    return f"{make_number_pattern(key)}|{make_pattern([category, *boolean_words], ignore_case=True)}"


def _escape_for_polars(text: str) -> str:
    """Escape every character of `text` for a polars regular expression."""
    return "".join(f"\\u{{{ord(character):x}}}" for character in text)
