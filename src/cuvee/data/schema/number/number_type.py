"""The column type of numbers, which include booleans, times of day and durations."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cuvee.data import number_parsing
from cuvee.data.column import Column, NumericColumn, StringColumn
from cuvee.data.missing_values import DEFAULT_MISSING_MARKERS
from cuvee.data.number_parsing import BOOLEAN_UNIT, DURATION_UNIT, LONG_INTEGER_THRESHOLD, ParsedNumber
from cuvee.data.schema.base import ColumnType
from cuvee.data.schema.context import MAX_EXAMPLE_COUNT, ParseContext
from cuvee.data.schema.date.calendar_features import SECONDS_PER_DAY
from cuvee.data.schema.format_votes import FormatVotes
from cuvee.data.schema.number import decimal_marks, digit_codes, percentages, qualifiers, units
from cuvee.data.schema.scan import MAX_CATEGORICAL_DISTINCT_COUNT, ColumnScan, StringScan, is_sample_parsable
from cuvee.data.schema.word_indicators import attach_word_indices, select_indicator_words
from cuvee.errors import CuveeError

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_YES_NO_VALUES = {"yes": ParsedNumber(1), "no": ParsedNumber(0)}
_PLAIN_VALUE_TYPES = (float, int, np.float64, np.int64, type(None))
_FRACTION_SAMPLE_SIZE = 1000
_MAGNITUDE_SAMPLE_SIZE = 200
_PREFIX_ROW_COUNT = 100  # checked before the whole column, for an early exit
_INTEGER_CATEGORY_PATTERN = re.compile(r"-?[0-9]{1,15}")


@dataclass(frozen=True)
class NumberType(ColumnType):
    """A column of numbers. A coerced value is a float in `unit`, and NaN means missing."""

    name: ClassVar[str] = "number"
    all_feature_names: ClassVar[tuple[str, ...]] = ("value",)

    unit: str | None = ""
    """Empty for plain numbers, and None if the model has no record of it."""
    decimal_mark: str | None = None
    minority_units: tuple[str, ...] = ()
    """The units of a few training values, which were parsed as missing."""
    missing_words: tuple[str, ...] = ()
    """The words that recurred in training, which are parsed as missing without a warning."""
    typical_magnitude: float = 0.0
    """The approximate magnitude of the training values, which distinguishes percentages from fractions."""
    words: tuple[str, ...] = ()
    is_declared: bool = False
    may_be_identifier: bool = False
    """Whether the name and the values suggest an identifier, so that the column must prove to predict the target."""

    @property
    def passthrough_types(self) -> tuple[type, ...]:
        if self.unit == "%":
            return ()
        if self.unit in ("", BOOLEAN_UNIT):
            return (*_PLAIN_VALUE_TYPES, bool)
        return _PLAIN_VALUE_TYPES

    @classmethod
    def infer(cls, name: str, column: Column, context: ParseContext) -> tuple[Self, ColumnScan] | None:
        is_declared = name in context.numeric_column_names
        if isinstance(column, StringColumn):
            return cls._infer_from_strings(name, column, is_declared, context)
        if column.is_date:
            return None
        column_type = cls(unit=column.unit, is_declared=is_declared)
        return column_type, column_type.scan(column, context)

    @classmethod
    def _infer_from_strings(
        cls, name: str, column: StringColumn, is_declared: bool, context: ParseContext
    ) -> tuple[Self, ColumnScan] | None:
        """Run `infer` on strings. If `is_declared`, the heuristics that prefer categories do not apply."""
        if not is_declared and not is_sample_parsable(column, number_parsing.parse_quantity, context.missing_markers):
            return None
        scan = cls()._scan_strings(column, context)
        if not is_declared and qualifiers.are_qualifiers_categories(scan):
            scan.mark_unparsable(lambda number: number.qualifier)
        unit_counts = units.count_units(scan)
        if (unit := units.find_dominant_unit(unit_counts)) is None:
            if len(scan.get_parsed_counts()) > MAX_CATEGORICAL_DISTINCT_COUNT:
                context.on_warning(
                    f"Column {name!r} mixes {units.format_units(unit_counts)}, so it is not read as numbers."
                )
            return None
        minority_units = unit_counts.keys() - {unit, ""}
        scan.mark_unparsable(lambda number: number.unit in minority_units)
        if not _is_all_missing(scan, context) and not _is_numeric(scan, is_declared):
            return None
        column_type = cls(
            unit=unit,
            minority_units=tuple(sorted(minority_units)),
            missing_words=scan.find_recurring_words(),
            words=select_indicator_words(scan),
            is_declared=is_declared,
        )
        return column_type, scan

    def scan(self, column: Column, context: ParseContext) -> ColumnScan:
        if isinstance(column, StringColumn):
            return self._scan_strings(column, context)
        # The reader has parsed these numbers, so any fraction is evidence for the decimal mark that it used.
        if context.source_info.is_untyped and _has_fractions(column.sample_values(_FRACTION_SAMPLE_SIZE)):
            votes = FormatVotes()
            votes.add_vote(context.source_info.decimal)
            return ColumnScan(column, format_option="decimal", votes=votes, training_format=self.decimal_mark)
        return ColumnScan(column)

    def _scan_strings(self, column: StringColumn, context: ParseContext) -> StringScan:
        """Parse `column` as numbers, and count its votes for the decimal mark."""
        scan = StringScan.from_column(
            format_option="decimal",
            column=column,
            values=column.parse_floats(),
            parse_value=self._parse_value,
            missing_markers=context.missing_markers,
        )
        scan.mark_words_missing(self.missing_words)
        qualifiers.convert_flags_to_qualifiers(scan)
        scan.training_format = self.decimal_mark
        decimal_marks.count_decimal_votes(scan)
        return scan

    def _parse_value(self, text: str) -> ParsedNumber | None:
        """Parse `text` as a quantity, or as yes or no if the column is boolean."""
        number = number_parsing.parse_quantity(text)
        if number is None and self.unit == BOOLEAN_UNIT:
            return _YES_NO_VALUES.get(text.lower())
        return number

    def coerce(self, name: str, scan: ColumnScan, context: ParseContext) -> Column:
        if isinstance(scan, StringScan):
            column = self._coerce_strings(name, scan, context)
        else:
            column = self._coerce_numbers(name, scan.column, context)
        if context.numeric_missing_markers:
            column = _mask_missing_markers(column, context.numeric_missing_markers)
        if self.unit == "%" and column.unit != "%":
            percentages.check_plain_percentages(name, column, self.typical_magnitude, context)
        if not isinstance(scan, StringScan):
            return column
        if self.unit != "%":
            column = percentages.scale_percentages(
                name, column, scan, training_unit=self.unit, training_magnitude=self.typical_magnitude, context=context
            )
        return attach_word_indices(column, scan, self.words)

    def _coerce_strings(self, name: str, scan: StringScan, context: ParseContext) -> NumericColumn:
        """Convert scanned strings to floats. The result has `unit` only if some string had it."""
        unit_counts = units.count_units(scan)
        units.check_units(
            name,
            row_counts=unit_counts,
            training_unit=self.unit,
            minority_units=self.minority_units,
            on_warning=context.on_warning,
        )
        scan.mark_unparsable(lambda number: number.unit in self.minority_units)
        decimal_mark = context.resolve_decimal_mark(name, scan)
        if decimal_mark == "," and scan.ambiguous_value:
            decimal_marks.reparse_points_as_thousands(scan)
        values = scan.fill_fallback_values(
            [None if number is None else number.to_float(decimal_mark) for number in scan.parsed_values]
        )
        context.check_unparsable_values(name, self.name, scan, self.words)
        qualifiers.warn_of_qualifiers(name, scan, context)
        return NumericColumn(values, unit=self.unit if self.unit and unit_counts[self.unit] else "")

    def _coerce_numbers(self, name: str, column: Column, context: ParseContext) -> NumericColumn:
        """Check a `column` that already has a numeric dtype. In a file, an infinite value becomes missing."""
        assert isinstance(column, NumericColumn)
        if column.is_date:
            if not np.isnan(column.values).all():
                raise CuveeError(f"Column {name!r} held numbers in training, but holds dates here.")
            return NumericColumn(column.data)
        if column.unit and self.unit and column.unit != self.unit:
            raise units.make_unit_mismatch_error(name, self.unit, column.unit)
        if context.source_info.is_untyped:  # this records the mark for `finalize_inference`
            context.resolve_decimal_mark(name, ColumnScan(column, format_option="decimal"))
        if not context.source_info.is_file:
            return column
        values = column.values
        (infinite_indices,) = np.isinf(values).nonzero()
        if not len(infinite_indices):
            return column
        samples = [(index, str(values[index])) for index in infinite_indices[:MAX_EXAMPLE_COUNT].tolist()]
        context.warn_unparsable_values(name, self.name, samples, len(infinite_indices))
        return replace(column, data=np.where(np.isinf(values), np.nan, values))

    def finalize_inference(self, name: str, column: Column, context: ParseContext) -> Self:
        assert isinstance(column, NumericColumn)
        magnitude = units.compute_typical_magnitude(column.sample_values(_MAGNITUDE_SAMPLE_SIZE))
        return replace(self, decimal_mark=context.resolved_formats.get(name), typical_magnitude=magnitude)

    def to_series(self, column: Column, source: Any) -> Any:
        """Return a boolean, time, duration, float or integer series. Integers are Int64 however they were written."""
        import polars as pl

        assert isinstance(column, NumericColumn)
        values = column.values
        dtype = source.dtype
        present_mask = ~np.isnan(values)
        has_final_dtype = dtype.is_integer() or (dtype == pl.Float64 and _has_fractions(values[:_FRACTION_SAMPLE_SIZE]))
        if has_final_dtype and np.count_nonzero(present_mask) == source.count():
            return source
        series = pl.Series(values, nan_to_null=not present_mask.all())
        if self.unit == BOOLEAN_UNIT:
            return series.cast(pl.Boolean)
        if self.unit == DURATION_UNIT:
            microseconds = (series * 1e6).round().cast(pl.Int64, strict=False)
            is_time_of_day = dtype != pl.Duration and not ((values < 0) | (values >= SECONDS_PER_DAY)).any()
            return (microseconds * 1000).cast(pl.Time) if is_time_of_day else microseconds.cast(pl.Duration("us"))
        if not present_mask.any() or _has_fractions(values[:_PREFIX_ROW_COUNT]) or _has_fractions(values):
            return series
        if np.nanmax(np.abs(values)) < LONG_INTEGER_THRESHOLD:
            return series.cast(pl.Int64)
        if dtype.is_float() or (dtype == pl.String and not source.str.contains(digit_codes.LONG_INTEGER_PATTERN).any()):
            return series
        return source.zip_with(pl.Series(present_mask), source.clear(len(source)))  # a float would lose digits

    def select_feature_names(self, column: Column, cyclical_only: bool) -> list[str]:
        return ["value"]

    def is_valid(self) -> bool:
        return self.decimal_mark in (None, ".", ",") and math.isfinite(self.typical_magnitude)

    def accepts_categories(self, categories: list[str]) -> bool:
        """Return whether `categories` are integers. An integer column may also be encoded as categories."""
        return bool(categories) and all(map(_INTEGER_CATEGORY_PATTERN.fullmatch, categories))

    def build_onnx_coercion(self, values: "OnnxTensor", missing_markers: Sequence[str]) -> "OnnxTensor":
        for marker in number_parsing.parse_numeric_values(missing_markers):
            values = values.apply("Equal", marker).apply("Where", np.nan, values)
        return values

    def build_onnx_category_indices(
        self, values: "OnnxTensor", categories: list[str], missing_markers: Sequence[str]
    ) -> "OnnxTensor":
        limit = float(LONG_INTEGER_THRESHOLD)
        is_integer = values.apply("Equal", values.apply("Floor").clip(-limit, limit))
        integers = is_integer.apply("Where", values, 2 * limit).to_int64()  # no category is beyond the limit
        index_by_integer = {int(category): index for index, category in enumerate(categories)}
        return integers.encode_labels(index_by_integer, len(categories))


def _has_fractions(values: Any) -> bool:
    return bool(np.count_nonzero(values > np.floor(values)))


def _is_all_missing(scan: StringScan, context: ParseContext) -> bool:
    """Return whether every value is a default or a user's missing marker."""
    if scan.count_parsed_rows():
        return False
    missing_markers = {*DEFAULT_MISSING_MARKERS, *context.missing_markers}
    return missing_markers.issuperset(map(str.strip, scan.column.categories))


def _is_numeric(scan: StringScan, is_declared: bool) -> bool:
    """Return whether enough of a training column parses as numbers. If `is_declared`, a majority is enough."""
    if is_declared:
        return scan.count_parsed_rows() > scan.count_unparsable_values().total() or scan.has_tolerable_errors()
    return scan.has_tolerable_errors() and not digit_codes.are_digit_codes(scan)


def _mask_missing_markers(column: NumericColumn, missing_markers: Sequence[float]) -> NumericColumn:
    """Replace `missing_markers` with NaN. They are compared in the column's dtype, so that float32 values match."""
    values = column.values
    missing_mask = np.isin(values, values.dtype.type(missing_markers))
    return replace(column, data=np.where(missing_mask, np.nan, values))
