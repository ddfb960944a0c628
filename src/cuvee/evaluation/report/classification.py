"""The report's section on a classifier's scores."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from cuvee.evaluation.formatting import format_value, truncate_label
from cuvee.evaluation.metrics import (
    compute_calibration_curve,
    compute_classification_metrics,
    compute_multilabel_metrics,
)
from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Section, TextTable
from cuvee.utils.arrays import Float64Array

_PERCENTAGE_SCORE_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "within_one": "Within one grade",
    "exact_match": "Rows with every label right",
}
_DECIMAL_SCORE_TITLES = {
    "log_loss": "Log loss",
    "mae": "Mean absolute error",
    "quadratic_kappa": "Quadratic kappa",
    "roc_auc": "Area under the ROC curve",
    "average_precision": "Average precision",
}
_MAX_DISPLAYED_CLASS_COUNT = 30


def score_classification(
    rows: PredictionRows, labels: list[Any], task: str, positive_index: int | None, threshold: float | None
) -> tuple[dict[str, Any], Section]:
    """Return `test` of metrics.json, and the section that displays it."""
    if task == "multilabel":
        scores = compute_multilabel_metrics(rows.y_true, rows.y_pred, rows.weights, labels, threshold)
    else:
        is_ordinal = task == "ordinal"
        scores = compute_classification_metrics(
            rows.y_true, rows.y_pred, rows.weights, labels, is_ordinal, positive_index, threshold
        )
    probabilities, indicators, event_name = _select_calibration_events(rows, labels, positive_index)
    event_weights = rows.weights.repeat(len(probabilities) // len(rows))
    curve = compute_calibration_curve(probabilities, indicators, event_weights)
    scores["calibration"] = curve

    class_indices = find_most_frequent_classes(scores)
    section = _build_score_section(scores, class_indices)
    if task == "multilabel":
        accuracies = scores["accuracy_at_threshold"]
        table_row = ["Labels right", *(format_value(accuracy, is_fraction=True) for accuracy in accuracies.values())]
        section.add_table(["Threshold", *accuracies], [table_row])
    else:
        _add_confusion_matrix(section, scores, [labels[index] for index in class_indices])
    caption = f"The probability given to {event_name}. Honest ones lie on the dotted line."
    section.add_plot("calibration", "Calibration", caption, partial(_plot_calibration_curve, curve))
    if "roc_auc" in scores:
        caption = f"Finding {event_name}, at every threshold."
        draw = partial(_plot_roc_curve, indicators, probabilities, rows.weights)
        section.add_plot("roc", "ROC curve", f"{caption} Guessing gives the dotted line.", draw)
        draw = partial(_plot_precision_recall_curve, indicators, probabilities, rows.weights)
        section.add_plot("precision_recall", "Precision against recall", caption, draw)
    return scores, section


def _select_calibration_events(
    rows: PredictionRows, labels: list[Any], positive_index: int | None
) -> tuple[Float64Array, Any, str]:
    """Return the probabilities of binary events, whether each event occurred, and the events' name in a caption."""
    if rows.y_true.ndim > 1:
        return rows.y_pred.ravel(), rows.y_true.ravel(), "each label"
    if positive_index is not None:
        return rows.y_pred[:, positive_index], rows.y_true == positive_index, repr(labels[positive_index])
    return rows.y_pred.max(axis=1), rows.y_pred.argmax(axis=1) == rows.y_true, "the predicted class"


def _build_score_section(scores: dict[str, Any], class_indices: list[int]) -> Section:
    """Return a section with a table of the overall scores, and one of the classes `class_indices`."""
    introduction = (
        "Precision is how often a predicted class is right, recall is how much of a class is found, and F1"
        " combines them. Log loss scores the probabilities: lower is better."
    )
    section = Section("Scores", [introduction])
    score_rows = [
        [title, format_value(scores[key], is_fraction=key in _PERCENTAGE_SCORE_TITLES)]
        for key, title in (_PERCENTAGE_SCORE_TITLES | _DECIMAL_SCORE_TITLES).items()
        if key in scores
    ]
    section.add_table(["Measure", "Value"], score_rows)
    class_rows = []
    for index in class_indices:
        entry = scores["classes"][index]
        percentages = [format_value(entry[key], is_fraction=True) for key in ("precision", "recall", "f1")]
        class_rows.append([str(entry["label"]), *percentages, f"{entry['support']:,}"])
    section.add_table(["Class", "Precision", "Recall", "F1", "Rows"], class_rows)
    class_count = len(scores["labels"])
    if len(class_indices) < class_count:
        section.paragraphs.append(
            f"Only the {len(class_indices)} commonest of {class_count:,} classes are shown. metrics.json has them all."
        )
    return section


def _add_confusion_matrix(section: Section, scores: dict[str, Any], labels: list[Any]) -> None:
    """Plot the confusion matrix of `labels`, and add it as a table if the plots have no room for numbers."""
    indices = [scores["confusion_labels"].index(label) for label in labels]
    counts = np.array(scores["confusion_matrix"])[np.ix_(indices, indices)]
    draw = partial(plots.plot_confusion_matrix, counts, labels, normalize=False)
    section.add_plot("confusion_counts", "Confusion matrix", "Rows of each true class, by what was predicted.", draw)
    draw = partial(plots.plot_confusion_matrix, counts, labels, normalize=True)
    section.add_plot("confusion_shares", "Confusion matrix in shares", "Each true class adds up to 100%.", draw)
    if len(labels) > plots.MAX_ANNOTATED_CLASS_COUNT:
        section.tables.append(build_confusion_table(counts, labels))


def find_most_frequent_classes(scores: dict[str, Any]) -> list[int]:
    """Return the sorted indices of the classes with the highest support, as many as a page displays."""
    ranked_indices = np.argsort([-entry["support"] for entry in scores["classes"]], kind="stable")
    return sorted(ranked_indices[:_MAX_DISPLAYED_CLASS_COUNT].tolist())


def build_confusion_table(counts: Any, labels: list[Any]) -> TextTable:
    """Return `counts`, of shape (true classes, predicted classes), as a table."""
    names = [truncate_label(label, 14) for label in labels]
    table_rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
    return TextTable("Confusion matrix (rows are the truth)", [["", *names], *table_rows])


def _plot_calibration_curve(curve: dict[str, Any]) -> Figure:
    series = {"": curve["observed"]}
    return plots.plot_lines(
        curve["predicted"], series, "Predicted probability", "Came true", show_diagonal=True, percent_axes="xy"
    )


def _plot_roc_curve(is_positive: Any, probabilities: Float64Array, weights: Float64Array) -> Figure:
    false_positive_rates, recalls, _ = roc_curve(is_positive, probabilities, sample_weight=weights)
    return plots.plot_lines(
        false_positive_rates, {"": recalls}, "False positive rate", "Recall", show_diagonal=True, percent_axes="xy"
    )


def _plot_precision_recall_curve(is_positive: Any, probabilities: Float64Array, weights: Float64Array) -> Figure:
    precisions, recalls, _ = precision_recall_curve(
        is_positive, probabilities, sample_weight=weights, drop_intermediate=True
    )
    # The last point, with recall 0 and precision 1, corresponds to no threshold.
    return plots.plot_lines(recalls[:-1], {"": precisions[:-1]}, "Recall", "Precision", percent_axes="xy")
