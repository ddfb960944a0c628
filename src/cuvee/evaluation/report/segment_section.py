"""The report's section and warnings on segments. `segments` is the list of that name in metrics.json."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from cuvee.evaluation.formatting import format_inline_title, format_value, format_with_interval
from cuvee.evaluation.report.document import Section, TextTable
from cuvee.evaluation.scoring import Metric

_MAX_NAMED_SEGMENT_COUNT = 3


def format_segment_warnings(segments: list[dict[str, Any]], metric: Metric, overall_score: float) -> list[str]:
    """Return one warning for each column that has segments significantly worse than `overall_score`."""
    worse_segments = [entry for entry in segments if entry["is_worse"]]
    warnings = []
    for column_name, entries in groupby(worse_segments, itemgetter("column")):
        worst_first = sorted(entries, key=itemgetter("value"), reverse=not metric.greater_is_better)
        segment_list = ", ".join(
            f"{entry['segment']!r} ({format_value(entry['value'], metric.is_fraction)})"
            for entry in worst_first[:_MAX_NAMED_SEGMENT_COUNT]
        )
        if len(worst_first) > _MAX_NAMED_SEGMENT_COUNT:
            segment_list += f", and for {len(worst_first) - _MAX_NAMED_SEGMENT_COUNT} more"
        warnings.append(
            f"The {format_inline_title(metric.title)}, {format_value(overall_score, metric.is_fraction)} overall,"
            f" is clearly worse where {column_name} is {segment_list}."
        )
    return warnings


def build_segment_section(segments: list[dict[str, Any]], metric: Metric) -> Section:
    """Return a section with a table of scores for each segment column."""
    introduction = "A segment may simply be harder to predict, which the constant's score on it shows."
    section = Section("Segments", [introduction])
    header = ["", "Rows", f"{metric.title} (95% interval)", "Constant"]
    for column_name, entries in groupby(segments, itemgetter("column")):
        table_rows = [
            [
                f"{entry['segment']} (clearly worse)" if entry["is_worse"] else entry["segment"],
                f"{entry['rows']:,}",
                format_with_interval(entry, metric.is_fraction),
                format_value(entry["constant"], metric.is_fraction),
            ]
            for entry in entries
        ]
        section.tables.append(TextTable(f"By {column_name}", [header, *table_rows]))
    return section
