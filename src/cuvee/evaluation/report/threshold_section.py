"""The report's section on decision thresholds."""

from functools import partial
from typing import Any

from cuvee.evaluation.formatting import format_percent, format_value
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Section


def build_threshold_section(decisions: dict[str, Any], label: Any) -> Section:
    """Display `decisions` of metrics.json, for the positive class `label`."""
    introduction = (
        f"A row is flagged as {label!r} when its probability reaches the threshold, now"
        f" {format_value(decisions['threshold'], is_fraction=True)}."
        f" Precision is the share of the flagged rows that are {label!r}, and recall the share of those found."
    )
    section = Section("Decisions", [introduction])
    header = ["Threshold", "Rows flagged", "Precision", "Recall"]
    if decisions["costs"]:
        section.paragraphs.append(_describe_costs(decisions["costs"], decisions["base_rate"]))
        header.append("Cost")
    table_rows = [_format_threshold_row(entry, decisions["threshold"]) for entry in decisions["thresholds"]]
    section.add_table(header, table_rows)

    fractions = decisions["shares"]
    x_label = "Rows taken, from the likeliest"
    gains = {"": [0, *decisions["gains"]]}
    draw = partial(plots.plot_lines, [0, *fractions], gains, x_label, "Found", show_diagonal=True, percent_axes="xy")
    section.add_plot("gains", "Gains", f"The share of {label!r} found. Chance gives the dotted line.", draw)
    lift = {"": decisions["lift"]}
    draw = partial(plots.plot_lines, fractions, lift, x_label, "Times the base rate", percent_axes="x")
    section.add_plot("lift", "Lift", f"How much commoner {label!r} is among the rows taken.", draw)
    return section


def _describe_costs(costs: dict[str, float], base_rate: float) -> str:
    false_positive_cost = costs["false_positive"]
    false_negative_cost = costs["false_negative"]
    return (
        f"A false alarm costs {false_positive_cost:g} and a miss {false_negative_cost:g}."
        f" Flagging no row would cost {format_value(false_negative_cost * base_rate)} a row,"
        f" and flagging all would cost {format_value(false_positive_cost * (1 - base_rate))}."
        " The table's costs are for each row too."
    )


def _format_threshold_row(entry: dict[str, Any], current_threshold: float) -> list[str]:
    threshold_text = format_value(entry["threshold"], is_fraction=True)
    if entry["threshold"] == current_threshold:
        threshold_text += " (now)"
    table_row = [
        threshold_text,
        f"{entry['rows_flagged']:,} ({format_percent(entry['share_flagged'])})",
        format_value(entry["precision"], is_fraction=True),
        format_value(entry["recall"], is_fraction=True),
    ]
    if "cost" in entry:
        table_row.append(format_value(entry["cost"]))
    return table_row
