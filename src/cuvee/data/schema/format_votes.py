"""The evidence in a column for one of two formats: a decimal mark, or an order of day and month."""

from collections import Counter
from dataclasses import dataclass, field

_MAX_OUTLIER_FRACTION = 0.1  # of the rows, which may be mistyped


@dataclass
class FormatVotes:
    """The counts of the values that are valid in only one format, and of those that are valid in both."""

    row_counts: Counter[str] = field(default_factory=Counter)
    """By format, the number of rows that are valid only in that format."""
    distinct_counts: Counter[str] = field(default_factory=Counter)
    """By format, the number of distinct values in those rows."""
    ambiguous_row_count: int = 0
    conventional_format: str | None = None
    """The format that the ambiguous values have by convention, such as day-first for dotted dates."""

    def add_vote(self, value_format: str, row_count: int = 1, distinct_count: int = 1) -> None:
        """Record `row_count` rows, with `distinct_count` distinct values, that are valid only in `value_format`."""
        if row_count:
            self.row_counts[value_format] += row_count
            self.distinct_counts[value_format] += distinct_count

    def update(self, chunk_votes: "FormatVotes") -> None:
        """Add the votes of one more chunk of the same column."""
        self.row_counts.update(chunk_votes.row_counts)
        self.distinct_counts.update(chunk_votes.distinct_counts)
        self.ambiguous_row_count += chunk_votes.ambiguous_row_count
        self.conventional_format = self.conventional_format or chunk_votes.conventional_format

    @property
    def probable_format(self) -> str | None:
        """The format of the majority of the voting rows, or else the conventional one."""
        for value_format, row_count in self.row_counts.items():
            if 2 * row_count > self.row_counts.total():
                return value_format
        return self.conventional_format

    @property
    def consistent_format(self) -> str | None:
        """The format of the whole column, if the evidence is more than a few mistyped values would give."""
        for value_format, row_count in self.row_counts.items():
            is_uncontested = self.row_counts.total() - row_count <= _MAX_OUTLIER_FRACTION * row_count
            is_frequent = row_count > _MAX_OUTLIER_FRACTION * (row_count + self.ambiguous_row_count)
            is_repeated = self.distinct_counts[value_format] > 1 or not self.ambiguous_row_count
            if is_uncontested and is_frequent and is_repeated:
                return value_format
        return None
