"""The textbook regression network."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cuvee.datasets.wine import load_wine_quality
from cuvee.demos.networks import build_textbook_regressor, build_wine_report, fit_all_epochs
from cuvee.estimators.mlp_regressor import MLPRegressor
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Report, Section


def run_demo(seed: int, print_line: Callable[[str], None]) -> tuple[Any, Report]:
    """Train the network, printing its progress, and return it and its report."""
    X, y = load_wine_quality(return_X_y=True, as_frame=True)
    train_indices, test_indices = np.split(np.random.default_rng(seed).permutation(len(y)), [3000])
    train_errors: list[float] = []
    test_errors: list[float] = []

    def record_epoch(model: MLPRegressor) -> None:
        for errors, indices in ((train_errors, train_indices), (test_errors, test_indices)):
            errors.append(float(np.mean((model.predict(X[indices]) - y[indices].to_numpy()) ** 2)))
        print_line(f"Epoch {model.n_iter_:2}  training MSE {train_errors[-1]:.4f}  test MSE {test_errors[-1]:.4f}")

    model = build_textbook_regressor(seed).set_params(callback=record_epoch)
    fit_all_epochs(model, X[train_indices], y[train_indices])
    best_error = min(test_errors)
    best_epoch = np.argmin(test_errors) + 1
    summary = f"The final test MSE is {test_errors[-1]:.3f}. The best was {best_error:.3f}, at epoch {best_epoch}."
    print_line(f"\n{summary}\n")

    train_predictions = model.predict(X[train_indices])
    plot_fit = partial(plots.plot_scatter, y[train_indices].to_numpy(), train_predictions, "True", "Predicted", 1)
    curves = {"Training": train_errors, "Test": test_errors}
    plot_curves = partial(plots.plot_lines, np.arange(1, model.n_iter_ + 1), curves, "Epoch", "Mean squared error")
    section = Section("The textbook's own plots", [summary])
    section.add_plot("training_rows", "Predicted against true, on the training rows", "", plot_fit)
    section.add_plot("whole_set_curves", "Loss on the whole training and test sets", "", plot_curves)
    report = build_wine_report("The textbook regression network", model, X, y, test_indices, section)
    report.metrics["test"]["best_mse"] = best_error
    report.metrics["training"] |= {"mse": train_errors, "test_mse": test_errors}
    return model, report
