"""The value labels of an SPSS or Stata column. A value's code, and not its label, identifies and orders it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from cuvee.data.column import format_category
from cuvee.data.io.options import ReadOptions, normalize_name
from cuvee.data.number_parsing import PLAIN_NUMBER_PATTERN, parse_numeric_values

_NUMBER_AND_SUFFIX = re.compile(rf"(?P<number>{PLAIN_NUMBER_PATTERN.pattern})(?P<suffix>.*)", re.DOTALL)


class ValueLabels:
    """The label of each code of one column."""

    def __init__(self, column: pl.Series, labels: Mapping[Any, str]) -> None:
        # A numeric column's string keys are the labels of Stata's tagged missing values, which are read as null.
        is_text = column.dtype == pl.String
        self.labels = {
            code: normalize_name(label) or format_category(code)
            for code, label in labels.items()
            if isinstance(code, str) == is_text
        }

    def find_missing_rows(self, column: pl.Series, options: ReadOptions) -> pl.Series:
        """Return a mask of the rows of `column` whose code or label is in `options.missing`."""
        missing_codes = [code for code, label in self.labels.items() if label in options.missing]
        if column.dtype == pl.String:
            return column.is_in([*missing_codes, *options.missing])
        missing_numbers = parse_numeric_values(options.missing, options.decimal or ".")
        return column.cast(pl.Float64).is_in([*map(float, missing_codes), *missing_numbers])

    def is_categorical(self, column: pl.Series) -> bool:
        """Return whether `column` has labels and is text, or has a label for every code and is not a quantity.

        It is a quantity if more than one label, and more than half of them, restate their code with the same suffix.
        """
        if not self.labels:
            return False
        if column.dtype == pl.String:
            return True
        codes = _list_codes(column)
        if not codes or not self.labels.keys() >= set(codes):
            return False
        suffix_counts = Counter(suffix for suffix in map(self._find_suffix, codes) if suffix is not None)
        return max(suffix_counts.values(), default=0) <= max(len(codes) / 2, 1)

    def _find_suffix(self, code: Any) -> str | None:
        """Return what follows `code` in a label such as `12` or `12 years`, or None if the label starts otherwise."""
        match = _NUMBER_AND_SUFFIX.fullmatch(self.labels[code])
        return match["suffix"] if match and float(match["number"]) == code else None

    def describe_codes(self, column: pl.Series) -> list[str]:
        """Describe each code of a numeric `column` that has a label other than the code itself, in ascending order."""
        if not self.labels:
            return []
        return [
            f"{format_category(code)} is {self.labels[code]!r}"
            for code in _list_codes(column)
            if code in self.labels and self._find_suffix(code) != ""
        ]

    def map_codes_to_categories(self, column: pl.Series, known_categories: Collection[str]) -> dict[Any, str]:
        """Map each code of `column`, in ascending order, to a category name that is independent of the other rows.

        A label that several codes have is followed by the code. `known_categories` are those of a model, which may
        have been trained on the bare codes or on such a repeated label.
        """
        known_names = set(known_categories)
        known_code_count = len(known_names & set(map(format_category, self.labels)))
        has_known_codes = known_code_count > min(len(known_names), len(self.labels)) / 2
        if has_known_codes and known_names.isdisjoint(self.labels.values()):
            return {code: format_category(code) for code in _list_codes(column)}

        label_counts = Counter(self.labels.values())
        category_names = {}
        for code in _list_codes(column):
            if code in self.labels:
                name = self.labels[code]
                is_ambiguous = label_counts[name] > 1 and name not in known_names
            else:
                name = format_category(code)
                is_ambiguous = name in label_counts
            category_names[code] = f"{name} ({format_category(code)})" if is_ambiguous else name
        return category_names


def _list_codes(column: pl.Series) -> list[Any]:
    """Return the unique non-null values of `column` in ascending order."""
    return column.drop_nulls().unique().sort().to_list()


def replace_codes(column: pl.Series, category_names: Mapping[Any, str]) -> pl.Series:
    """Convert the codes in `column` to an Enum whose categories are the values of `category_names`, in their order."""
    dtype = pl.Enum(list(dict.fromkeys(category_names.values())))
    if not category_names:
        return pl.Series(column.name, [None] * len(column), dtype)
    names = column.replace_strict(list(category_names), list(category_names.values()), return_dtype=pl.String)
    return names.cast(dtype)
