"""The state that is common to the columns of one table during parsing."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from cuvee.data import number_parsing
from cuvee.data.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from cuvee.data.schema.format_votes import FormatVotes
from cuvee.data.schema.scan import ColumnScan, StringScan
from cuvee.data.table import SourceInfo
from cuvee.errors import CuveeError, MessageCallback
from cuvee.utils.option_names import format_option

FORMAT_OPTION_NAMES = ("decimal", "date_order")
"""The options that specify the format of ambiguous values. Commands, `read_table` and `cuvee.fit` have them."""
MAX_EXAMPLE_COUNT = 3  # values quoted in one message
MAX_EXAMPLE_LENGTH = 40  # characters
_FORMAT_DESCRIPTIONS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


class ParseContext:
    """The source of a table, the user's options, the warning callback and the evidence for each column's format.

    A format is a decimal mark or a date order. One context serves all the chunks of a file, so that they are parsed
    consistently.

    Parameters
    ----------
    source_info : the source of the table
    on_warning : receives each warning
    options : the user's options
    model_missing_markers : the markers that a fitted model stores, which apply in addition to `options.missing`
    is_training : whether the column types are being inferred
    caller_option_names : the options that the user's call accepts, and that an error may therefore recommend
    """

    def __init__(
        self,
        source_info: SourceInfo,
        on_warning: MessageCallback,
        options: ReadOptions = DEFAULT_READ_OPTIONS,
        model_missing_markers: Sequence[str] = (),
        is_training: bool = False,
        caller_option_names: Collection[str] = FORMAT_OPTION_NAMES,
    ) -> None:
        self.source_info = source_info
        self.on_warning = on_warning
        self.is_training = is_training
        self.text_column_names = options.text
        self.numeric_column_names = options.numeric
        self.missing_markers = [*model_missing_markers, *options.missing]
        self.numeric_missing_markers = number_parsing.parse_numeric_values(self.missing_markers, options.decimal or ".")
        self.scan_all_chunks: Callable[[], Iterator[Mapping[str, ColumnScan]]] | None = None
        """For a file that is read in chunks, a function that yields the scans of every chunk."""
        self.resolved_formats: dict[str, str | None] = {}
        """The format of each coerced column, by column name."""
        self._caller_option_names = caller_option_names
        self._explicit_formats: dict[str | None, str | None] = {
            "decimal": options.decimal,
            "date_order": options.date_order,
        }
        self._votes: dict[str | None, dict[str, FormatVotes]] = {option: {} for option in FORMAT_OPTION_NAMES}
        """By option name, then by column name."""
        self._training_formats: dict[str, str | None] = {}
        self._source_format_cache: dict[tuple[str | None, str | None, bool], set[str | None]] = {}
        """The formats that the columns vote for. Caching them keeps the time linear in the column count."""
        self._applied_formats: dict[str, str] = {}
        """The format in which the ambiguous values of an earlier chunk were parsed, by column name."""

    def record_format_votes(self, scans: Mapping[str, ColumnScan]) -> None:
        """Count the votes in the `scans` of one chunk. If a format stays undecided, count those of the whole file."""
        self._count_votes(scans)
        ambiguous_scans = {
            name: scan
            for name, scan in scans.items()
            if scan.ambiguous_value and not self._explicit_formats[scan.format_option]
        }
        if self.scan_all_chunks is None or self._are_formats_confirmed(ambiguous_scans):
            return
        self._votes = {option: {} for option in FORMAT_OPTION_NAMES}
        for chunk_scans in self.scan_all_chunks():
            self._count_votes(chunk_scans)
            if self._are_formats_confirmed(ambiguous_scans):
                return
        self.scan_all_chunks = None  # every vote is counted, so the file need not be scanned again

    def _count_votes(self, scans: Mapping[str, ColumnScan]) -> None:
        self._source_format_cache.clear()
        for name, scan in scans.items():
            if scan.votes is not None:
                self._votes[scan.format_option].setdefault(name, FormatVotes()).update(scan.votes)
                self._training_formats[name] = scan.training_format

    def _are_formats_confirmed(self, scans: Mapping[str, ColumnScan]) -> bool:
        """Return whether the votes so far give every column a format that does not contradict its training format."""
        for name, scan in scans.items():
            source_format = self._applied_formats.get(name) or self._find_source_format(name, scan, is_strict=True)
            if source_format is None or scan.training_format not in (None, source_format):
                return False
        return True

    def _find_source_format(self, name: str, scan: ColumnScan, is_strict: bool) -> str | None:
        """Return the format that column `name` votes for, or else the one on which the remaining columns agree.

        With `is_strict`, a column votes only for a format that it has consistently.
        """

        def get_format(votes: FormatVotes) -> str | None:
            return votes.consistent_format if is_strict else votes.probable_format

        votes_by_column = self._votes[scan.format_option]
        column_votes = votes_by_column.get(name, FormatVotes())
        if column_format := get_format(column_votes):
            return column_format
        if scan.training_format in column_votes.row_counts:
            return scan.training_format
        cache_key = (scan.format_option, scan.training_format, is_strict)
        if cache_key not in self._source_format_cache:
            # A column that was trained in a different format is no evidence for this one.
            self._source_format_cache[cache_key] = {
                get_format(votes)
                for voter_name, votes in votes_by_column.items()
                if scan.training_format is None or self._training_formats[voter_name] in (None, scan.training_format)
            } - {None}
        source_formats = self._source_format_cache[cache_key]
        return next(iter(source_formats)) if len(source_formats) == 1 else None

    def _resolve_format(self, name: str, scan: ColumnScan, default: str | None) -> str | None:
        """Return the format for the ambiguous values of column `name`, or None if nothing determines it.

        At prediction, `default` is the format in which one such value alone is parsed. The remaining rows override it
        only if the source is consistently in a different format.
        """
        if fixed_format := self._explicit_formats[scan.format_option] or self._applied_formats.get(name):
            return fixed_format
        is_strict = default is not None and not self.is_training
        value_format = self._find_source_format(name, scan, is_strict) or default
        if value_format is not None and scan.ambiguous_value:
            self._applied_formats[name] = value_format
            if is_strict:
                self._warn_of_conflict(name, scan, value_format)
        return value_format

    def _warn_of_conflict(self, name: str, scan: ColumnScan, value_format: str) -> None:
        """Warn if column `name` has evidence against `value_format`."""
        votes = self._votes[scan.format_option][name]
        suggested_formats = {*votes.row_counts, votes.probable_format or value_format}
        for conflicting_format in suggested_formats - {value_format}:
            self.on_warning(
                f"Column {name!r}: {scan.ambiguous_value} is read with {_FORMAT_DESCRIPTIONS[value_format]},"
                f" although other values suggest {_FORMAT_DESCRIPTIONS[conflicting_format]}."
            )

    def resolve_decimal_mark(self, name: str, scan: ColumnScan) -> str:
        """Return the decimal mark of column `name`. Raise CuveeError if it matters and nothing determines it."""
        resolved_mark = self._resolve_format(name, scan, self._choose_default_decimal_mark(scan))
        if resolved_mark is None and scan.ambiguous_value:
            raise CuveeError(
                f"In column {name!r}, {scan.ambiguous_value} could have a decimal mark or a thousands separator."
                f" {self._format_advice('decimal', (',', '.'), 'numbers')}"
            )
        decimal_mark = resolved_mark or "."
        self.resolved_formats[name] = decimal_mark
        return decimal_mark

    def _choose_default_decimal_mark(self, scan: ColumnScan) -> str | None:
        """Return the mark for `scan.ambiguous_value` if no vote decides it, or None if no default is safe."""
        value = scan.ambiguous_value
        if not value:
            return None
        if self.is_training and any(votes.row_counts for votes in self._votes["decimal"].values()):
            return None  # the table has evidence, so a default would only hide a conflict
        is_comma_separated = self.source_info.separator == ","
        if scan.training_format and ("," in value or not is_comma_separated):
            return scan.training_format
        if "." in value or is_comma_separated or not self.source_info.is_untyped:
            return "."
        return None

    def resolve_date_order(self, name: str, scan: ColumnScan) -> str:
        """Return the date order of column `name`. Raise CuveeError if it matters and nothing determines it."""
        date_order = self._resolve_format(name, scan, default=scan.training_format)
        self.resolved_formats[name] = date_order
        if date_order is None and scan.ambiguous_value:
            raise CuveeError(
                f"In column {name!r}, {scan.ambiguous_value} could have the day or the month first."
                f" {self._format_advice('date_order', ('dmy', 'mdy'), 'dates')}"
            )
        return date_order or "dmy"

    def _format_advice(self, option_name: str, choices: Sequence[str], plural_noun: str) -> str:
        """Return a sentence on how the caller can resolve an ambiguous format, using only options that it has."""
        # Every call that reads a file has the format options.
        if self.source_info.is_file or option_name in self._caller_option_names:
            alternatives = " or ".join(format_option(option_name, choice) for choice in choices)
            return f"Pass {alternatives} to specify which."
        if "categorical" in self._caller_option_names:
            return f"Convert the column to {plural_noun} first, or list it in categorical=."
        return f"Convert the column to {plural_noun} first."

    def check_unparsable_values(self, name: str, type_name: str, scan: StringScan, words: Sequence[str]) -> None:
        """Warn of the unparsable values of column `name`, or raise at prediction if they are the majority.

        `words` are the column's recurring words that have indicator features.
        """
        if words and self.is_training:
            scan.mark_words_missing(words)
            self.on_warning(
                f"Column {name!r}: {', '.join(map(repr, words))} cannot be read as a {type_name}."
                " A model learns from each as a category."
            )
        if not (unparsable_counts := scan.count_unparsable_values()):
            return
        min_tolerated_count = 1 if len(scan.column) > 1 else 0
        if not self.is_training and unparsable_counts.total() > max(scan.count_parsed_rows(), min_tolerated_count):
            example = next(iter(unparsable_counts)).strip()[:MAX_EXAMPLE_LENGTH]
            raise CuveeError(
                f"Column {name!r} held {type_name}s in training, but holds text here, such as {example!r}."
            )
        texts = scan.fallback_column.categories
        codes = scan.fallback_column.codes
        unparsable_mask = np.array([text in unparsable_counts for text in texts])
        indices = np.flatnonzero(unparsable_mask[codes])
        samples = [
            (int(scan.fallback_row_indices[index]), texts[codes[index]].strip())
            for index in indices[:MAX_EXAMPLE_COUNT]
        ]
        self.warn_unparsable_values(name, type_name, samples, len(indices))

    def warn_unparsable_values(self, name: str, type_name: str, samples: list[tuple[int, str]], count: int) -> None:
        """Warn of `count` unparsable values in column `name`, quoting `samples`: pairs of a row index and a value."""
        description = ", ".join(
            f"{value[:MAX_EXAMPLE_LENGTH]!r} {self.source_info.format_row_location(row_index)}"
            for row_index, value in samples
        )
        if count > len(samples):
            description += f" and {count - len(samples):,} more"
        self.on_warning(f"Column {name!r}: {description} cannot be read as a {type_name}, and is taken as missing.")
