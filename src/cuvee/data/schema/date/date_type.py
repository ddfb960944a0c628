"""The column type of dates, with or without a time of day and a time zone."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cuvee.data import date_parsing
from cuvee.data.column import Column, NumericColumn, StringColumn
from cuvee.data.schema.base import ColumnType
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.date import calendar_features, compact_dates, time_zones
from cuvee.data.schema.date.two_digit_years import infer_max_two_digit_year
from cuvee.data.schema.format_votes import FormatVotes
from cuvee.data.schema.scan import ColumnScan, StringScan, is_sample_parsable
from cuvee.data.schema.word_indicators import attach_word_indices, select_indicator_words
from cuvee.errors import CuveeError
from cuvee.utils.arrays import Float64Array

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

# With fewer distinct values, numbers could resemble compact dates by chance.
_MIN_DISTINCT_COMPACT_DATE_COUNT = 3
_MIN_DISTINCT_YEAR_MONTH_COUNT = 5
_YEAR_DIGIT_COUNT = 4


@dataclass(frozen=True)
class DateType(ColumnType):
    """A column of dates. A coerced value is in seconds since 1970: in UTC if `zone` is set, and otherwise local."""

    name: ClassVar[str] = "date"
    all_feature_names: ClassVar[tuple[str, ...]] = calendar_features.DATE_FEATURE_NAMES

    date_order: str | None = None
    """Either "dmy" or "mdy", or None if training did not determine it."""
    zone: str | None = None
    digit_count: int = 0
    """The digit count of training's values if they were compact dates such as 20240131, and otherwise 0."""
    missing_words: tuple[str, ...] = ()
    """The words that recurred in training, which are parsed as missing without a warning."""
    max_two_digit_year: int = date_parsing.DEFAULT_MAX_YEAR
    """The latest year that a two-digit year represents."""
    is_dotted: bool = False
    """Whether `date_order` was learned from dotted dates, such as 03.25.2024."""
    words: tuple[str, ...] = ()

    @classmethod
    def infer(cls, name: str, column: Column, context: ParseContext) -> tuple[Self, ColumnScan] | None:
        if isinstance(column, NumericColumn) and column.is_date:
            zone = column.time_zone
            if zone and time_zones.find_time_zone(zone) is None:
                zone = "UTC"
            return cls(zone=zone), ColumnScan(column)
        digit_count = compact_dates.detect_compact_digit_count(column)
        if not digit_count and not _may_hold_date_strings(column, context):
            return None
        scan = _scan_strings(column.to_string_column(), context.missing_markers)
        if not digit_count:  # among formatted dates, a bare 2024 is a typo
            scan.mark_unparsable(lambda date: date.digit_count == _YEAR_DIGIT_COUNT)
        if not scan.has_tolerable_errors():
            return None
        if digit_count and not _has_enough_compact_dates(scan, digit_count):
            return None
        column_type = cls(
            digit_count=digit_count,
            missing_words=scan.find_recurring_words(),
            max_two_digit_year=_choose_max_two_digit_year(name, scan),
            is_dotted=_has_only_dotted_dates(scan),
            words=select_indicator_words(scan),
        )
        return column_type, scan

    def scan(self, column: Column, context: ParseContext) -> ColumnScan:
        if isinstance(column, NumericColumn) and column.is_date:
            return ColumnScan(column)
        scan = _scan_strings(column.to_string_column(), context.missing_markers)
        scan.mark_words_missing(self.missing_words)
        # Dotted dates are day-first by convention, unless training had dotted dates too.
        is_newly_dotted = not self.is_dotted and _has_only_dotted_dates(scan)
        scan.training_format = "dmy" if is_newly_dotted else self.date_order
        return scan

    def coerce(self, name: str, scan: ColumnScan, context: ParseContext) -> Column:
        if not isinstance(scan, StringScan):
            return self._coerce_timestamps(name, scan.column, context)
        local_seconds = self._parse_local_times(name, scan, context)
        column = self._apply_time_zone(name, local_seconds, _get_utc_offsets(scan), context)
        return attach_word_indices(column, scan, self.words)

    def _parse_local_times(self, name: str, scan: StringScan, context: ParseContext) -> Float64Array:
        """Return shape (rows,): each row's seconds since 1970 as written, ignoring any UTC offset."""
        _check_not_plain_numbers(name, scan)
        date_order = context.resolve_date_order(name, scan)
        if not context.is_training:  # a date that is valid in only one order is parsed in it
            scan.parsed_values = [None if date is None else date.infer_order() for date in scan.parsed_values]
        datetimes = [
            None if date is None else date.to_datetime(date_order, self.max_two_digit_year)
            for date in scan.parsed_values
        ]
        local_seconds = scan.fill_fallback_values(
            [None if value is None else (value - time_zones.EPOCH).total_seconds() for value in datetimes]
        )
        context.check_unparsable_values(name, self.name, scan, self.words)
        return local_seconds

    def _apply_time_zone(
        self, name: str, local_seconds: Float64Array, offsets: Float64Array | None, context: ParseContext
    ) -> NumericColumn:
        """Convert parsed times to the column's representation. A time with no offset is local to the column's zone.

        `offsets` is the result of `_get_utc_offsets`. In training, the zone is inferred from it.
        """
        zone = self.zone
        if offsets is None:
            seconds = time_zones.to_utc(local_seconds, zone) if zone else local_seconds
            return NumericColumn(seconds, is_date=True, time_zone=zone)
        offset_mask = ~np.isnan(offsets)
        if context.is_training:
            zone = time_zones.infer_time_zone((local_seconds - offsets)[offset_mask], offsets[offset_mask])
        if zone is None:
            _warn_of_ignored_offsets(name, offsets[offset_mask], context)
            return NumericColumn(local_seconds, is_date=True)
        local_seconds[~offset_mask] = time_zones.to_utc(local_seconds[~offset_mask], zone)
        return NumericColumn(local_seconds - np.nan_to_num(offsets), is_date=True, time_zone=zone)

    def _coerce_timestamps(self, name: str, column: Column, context: ParseContext) -> NumericColumn:
        """Convert a `column` that has a date dtype, with or without a time zone, to the column's representation."""
        assert isinstance(column, NumericColumn)
        if self.zone and not column.time_zone:
            return NumericColumn(time_zones.to_utc(column.values, self.zone), is_date=True, time_zone=self.zone)
        if column.time_zone and not self.zone:
            offsets = time_zones.compute_utc_offsets(column.values, column.time_zone)
            _warn_of_ignored_offsets(name, offsets, context)
            return NumericColumn(column.values + offsets, is_date=True)
        return replace(column, time_zone=self.zone)

    def finalize_inference(self, name: str, column: Column, context: ParseContext) -> Self:
        assert isinstance(column, NumericColumn)
        return replace(self, date_order=context.resolved_formats.get(name), zone=column.time_zone)

    def to_series(self, column: Column, source: Any) -> Any:
        """Return a Datetime series, or a Date series if there is no zone and every time is midnight."""
        import polars as pl

        assert isinstance(column, NumericColumn)
        if source.dtype.is_temporal():
            return source
        microseconds = pl.Series(np.round(column.values * 1e6), nan_to_null=True).cast(pl.Int64)
        datetimes = microseconds.cast(pl.Datetime("us"))
        if self.zone:
            return datetimes.dt.replace_time_zone("UTC")
        has_time_of_day = (column.values % calendar_features.SECONDS_PER_DAY > 0).any()
        return datetimes if has_time_of_day else datetimes.dt.date()

    def select_feature_names(self, column: Column, cyclical_only: bool) -> list[str]:
        assert isinstance(column, NumericColumn)
        return calendar_features.select_date_features(column.values, cyclical_only)

    def compute_feature(self, values: Any, feature_name: str) -> Any:
        return calendar_features.compute_date_feature(values, feature_name)

    def is_valid(self) -> bool:
        return (
            (self.zone is None or time_zones.find_time_zone(self.zone) is not None)
            and 100 <= self.max_two_digit_year <= datetime.MAXYEAR
            and self.date_order in (None, "dmy", "mdy")
            and self.digit_count in (0, *compact_dates.COMPACT_DIGIT_COUNTS)
        )

    def build_onnx_coercion(self, values: "OnnxTensor", missing_markers: Sequence[str]) -> "OnnxTensor":
        """Accept seconds since 1970, and also compact dates if training had them."""
        if not self.digit_count:
            return values
        return compact_dates.build_onnx_compact_date_parsing(values, self.digit_count)

    def build_onnx_feature(self, values: "OnnxTensor", feature_name: str) -> "OnnxTensor":
        return calendar_features.build_onnx_date_feature(values, feature_name)


def _may_hold_date_strings(column: Column, context: ParseContext) -> bool:
    if not isinstance(column, StringColumn):
        return False
    return is_sample_parsable(column, date_parsing.parse_date, context.missing_markers)


def _parse_any_date(text: str) -> date_parsing.ParsedDate | None:
    return date_parsing.parse_date(text) or date_parsing.parse_compact_date(text)


def _scan_strings(column: StringColumn, missing_markers: Sequence[str]) -> StringScan:
    """Parse `column` as dates, and count its votes for the date order."""
    scan = StringScan.from_column(
        format_option="date_order",
        column=column,
        values=column.parse_iso_timestamps(),
        parse_value=_parse_any_date,
        missing_markers=missing_markers,
    )
    dates = [date for date, _ in scan.get_parsed_counts()]
    votes = FormatVotes(conventional_format=date_parsing.find_conventional_order(dates))
    for text, date, row_count in zip(
        scan.fallback_column.categories, scan.parsed_values, scan.category_row_counts, strict=True
    ):
        if date is None or date.order is not None:
            continue
        if inferred_order := date.infer_order().order:
            votes.add_vote(inferred_order, row_count)
        elif date.first_field != date.second_field:
            votes.ambiguous_row_count += row_count
            scan.ambiguous_value = scan.ambiguous_value or text.strip()
    scan.votes = votes
    return scan


def _has_enough_compact_dates(scan: StringScan, digit_count: int) -> bool:
    is_year_month = digit_count == compact_dates.YEAR_MONTH_DIGIT_COUNT
    min_distinct_count = _MIN_DISTINCT_YEAR_MONTH_COUNT if is_year_month else _MIN_DISTINCT_COMPACT_DATE_COUNT
    return len(scan.get_parsed_counts()) >= min_distinct_count


def _choose_max_two_digit_year(name: str, scan: StringScan) -> int:
    """Return the value of `max_two_digit_year` for a training column."""
    two_digit_years = {date.year for date, _ in scan.get_parsed_counts() if not date.has_century}
    if not two_digit_years:
        return date_parsing.DEFAULT_MAX_YEAR
    return infer_max_two_digit_year(two_digit_years, name, datetime.date.today().year)


def _has_only_dotted_dates(scan: StringScan) -> bool:
    """Return whether some dates start with a day or a month number, and all such dates are dotted."""
    return {date.is_dotted for date, _ in scan.get_parsed_counts() if date.order is None} == {True}


def _check_not_plain_numbers(name: str, scan: StringScan) -> None:
    """Raise CuveeError if the column has no date and only plain numbers, such as a spreadsheet's serial dates."""
    if scan.count_parsed_rows():
        return
    unparsable_counts = scan.count_unparsable_values()
    if unparsable_counts and all(map(_is_plain_number, unparsable_counts)):
        raise CuveeError(
            f"Column {name!r} held dates in training, but holds plain numbers here,"
            f" such as {next(iter(unparsable_counts))}. Convert them to dates."
        )


def _is_plain_number(text: str) -> bool:
    return text.strip().lstrip("-").replace(".", "", 1).isdecimal()


def _get_utc_offsets(scan: StringScan) -> Float64Array | None:
    """Return shape (rows,): each row's offset from UTC in seconds, or NaN. Return None if no row has an offset."""
    category_offsets = np.array([None if date is None else date.utc_offset for date in scan.parsed_values], np.float64)
    if np.isnan(category_offsets).all():
        return None
    offsets = np.full(len(scan.column), np.nan)
    offsets[scan.fallback_row_indices] = category_offsets[scan.fallback_column.codes]
    return offsets


def _warn_of_ignored_offsets(name: str, offsets: Float64Array, context: ParseContext) -> None:
    if offsets.any():
        context.on_warning(
            f"Column {name!r} had no time zone in training, so its times are read as local times,"
            " and their UTC offsets are ignored."
        )
