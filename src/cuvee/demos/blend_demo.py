"""The blend compared with both textbook networks, on one split that keeps duplicate wines together."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from cuvee.data.schema.inference import infer_table
from cuvee.datasets.wine import load_wine_quality
from cuvee.demos.networks import build_textbook_classifier, build_textbook_regressor, build_wine_report, fit_all_epochs
from cuvee.estimators.ensemble_classifier import CuveeClassifier
from cuvee.estimators.ensemble_regressor import CuveeRegressor
from cuvee.evaluation.metrics import compute_regression_metrics
from cuvee.evaluation.report.document import Report, Section, TextTable
from cuvee.training.duplicates import find_duplicates
from cuvee.training.folds import assign_stratified_group_folds


def run_demo(seed: int, print_line: Callable[[str], None]) -> tuple[Any, Report]:
    """Fit and time the four models, and return the blend regressor and its report."""
    dataframe, grades = load_wine_quality(return_X_y=True, as_frame=True)
    X = dataframe.to_numpy()
    y = grades.to_numpy()
    duplicate_groups = find_duplicates(infer_table(X)).group_codes
    folds = assign_stratified_group_folds(duplicate_groups, y, 5, np.random.default_rng(seed), is_classification=True)
    test_indices = np.flatnonzero(folds == 0)
    # The textbook regressor does not shuffle its rows.
    train_indices = np.random.default_rng(seed).permutation(np.flatnonzero(folds != 0))
    CuveeRegressor("fast").fit(X[:50], y[:50]).predict(X[:1])  # so that no model's time includes loading the kernels

    regressor = CuveeRegressor(random_state=seed)
    models: dict[str, Any] = {
        "Textbook regressor": build_textbook_regressor(seed),
        "Blend regressor": regressor,
        "Textbook classifier": build_textbook_classifier(seed),
        "Blend classifier": CuveeClassifier(ordinal=True, random_state=seed),
    }
    scores_by_model = {}
    table = TextTable("", [["", "MSE", "MAE", "Accuracy", "Seconds"]])
    for name, model in models.items():
        start = time.perf_counter()
        fit_all_epochs(model, dataframe[train_indices], grades[train_indices])
        seconds = time.perf_counter() - start
        predictions = model.predict(dataframe[test_indices])
        scores = compute_regression_metrics(y[test_indices], predictions)
        scores |= {"accuracy": float(np.mean(np.round(predictions) == y[test_indices])), "seconds": seconds}
        scores_by_model[name] = scores
        table.rows.append(
            [name, f"{scores['mse']:.3f}", f"{scores['mae']:.3f}", f"{scores['accuracy']:.1%}", f"{seconds:.2f}"]
        )

    description = (
        f"{len(train_indices):,} white wines train and {len(test_indices):,} test, with no wine in both."
        " A regressor's accuracy is that of its rounded grade."
    )
    print_line(f"{description}\n\n{table}\n\nThe blend regressor in detail:")
    report = build_wine_report(
        "The blend on white wine",
        regressor,
        dataframe,
        grades,
        test_indices,
        Section("Beside the textbook networks", [description], [table]),
        split_description="a fifth of the white wines, with repeated rows kept together",
    )
    report.metrics["models"] = scores_by_model
    return regressor, report
