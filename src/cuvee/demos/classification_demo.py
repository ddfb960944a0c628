"""The textbook classification network."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cuvee.datasets.wine import load_wine_quality
from cuvee.demos.networks import GRADES, build_textbook_classifier, build_wine_report, fit_all_epochs
from cuvee.estimators.mlp_classifier import MLPClassifier
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Report, Section


def run_demo(seed: int, print_line: Callable[[str], None], print_batches: bool = False) -> tuple[Any, Report]:
    """Train the network, printing its progress, and return it and its report."""
    X, y = load_wine_quality(return_X_y=True, as_frame=True)
    shuffled_indices = np.random.default_rng(seed).permutation(len(y))
    train_indices, validation_indices, test_indices = np.split(shuffled_indices, [3600, 4500])

    def print_epoch(model: MLPClassifier) -> None:
        batch_count = len(model.batch_loss_curve_) // model.n_iter_
        batches = zip(model.batch_loss_curve_[-batch_count:], model.batch_accuracy_curve_[-batch_count:], strict=True)
        for number, (loss, accuracy) in enumerate(batches, start=1):
            print_line(f"  Batch {number:3}  loss {loss:.4f}  accuracy {accuracy:.1%}")
        print_line(
            f"Epoch {model.n_iter_:2}  loss {model.loss_:.4f}  accuracy {model.accuracy_curve_[-1]:.1%}"
            f"  validation loss {model.validation_loss_curve_[-1]:.4f}"
            f"  accuracy {model.validation_accuracy_curve_[-1]:.1%}"
        )

    # The same seed gives the same initial weights, and a step this small rounds to zero in float32.
    untrained_model = build_textbook_classifier(seed).set_params(learning_rate_init=1e-30)
    untrained_model.partial_fit(X[train_indices[:25]], y[train_indices[:25]])
    model = build_textbook_classifier(seed).set_params(callback=print_epoch, record_batches=print_batches)
    fit_all_epochs(model, X[train_indices], y[train_indices], X_val=X[validation_indices], y_val=y[validation_indices])

    example_index = int(test_indices[0])
    probabilities_by_stage = {
        "Before training": untrained_model.predict_proba(X[[example_index]])[0],
        "After training": model.predict_proba(X[[example_index]])[0],
    }
    paragraphs = [
        _describe_prediction(stage, probabilities, y[example_index])
        for stage, probabilities in probabilities_by_stage.items()
    ]
    print_line("\n".join(["", "One test wine", *paragraphs, ""]))

    grade_counts = np.bincount(y, minlength=len(GRADES))
    plot_grades = partial(plots.plot_grouped_bars, GRADES.tolist())
    section = Section("One test wine", paragraphs)
    section.add_plot(
        "example", "Its probabilities", "", partial(plot_grades, probabilities_by_stage, "Grade", "Probability")
    )
    section.add_plot("grades", "All the wines' grades", "", partial(plot_grades, {"": grade_counts}, "Grade", "Wines"))
    return model, build_wine_report("The textbook classification network", model, X, y, test_indices, section)


def _describe_prediction(stage: str, probabilities: Any, true_grade: int) -> str:
    loss = -np.log(probabilities[true_grade])
    formatted = " ".join(f"{probability:.3f}" for probability in probabilities)
    return (
        f"{stage}: predicted grade {probabilities.argmax()}, true grade {true_grade}, loss {loss:.3f}."
        f" Probabilities of 0 to 10: {formatted}"
    )
