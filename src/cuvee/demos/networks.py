"""The two textbook networks for the white wines' unscaled measurements."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from cuvee.datasets.wine import CITATION
from cuvee.estimators.mlp_classifier import MLPClassifier
from cuvee.estimators.mlp_regressor import MLPRegressor
from cuvee.evaluation.model_evaluation import evaluate_test_data
from cuvee.evaluation.report.document import Report, Section
from cuvee.evaluation.row_metadata import RowMetadata
from cuvee.evaluation.test_data import TestData
from cuvee.model.saved_model import SavedModel

GRADES = np.arange(11)
_FIXED_EPOCH_PARAMETERS: dict[str, Any] = {"max_iter": 50, "n_iter_no_change": np.inf, "alpha": 0.0}


def build_textbook_regressor(seed: int) -> MLPRegressor:
    """Return the 11-50-1 network, trained by SGD on single rows. The loss is halved, so the rate is twice 5e-5."""
    return MLPRegressor(
        hidden_layer_sizes=(50,),
        init="he",
        solver="sgd",
        momentum=0.0,
        batch_size=1,
        shuffle=False,
        learning_rate_init=1e-4,
        random_state=seed,
        **_FIXED_EPOCH_PARAMETERS,
    )


def build_textbook_classifier(seed: int) -> MLPClassifier:
    """Return the 11-15-15-15-11 network, trained by Adam, with an output for each grade from 0 to 10."""
    return MLPClassifier(
        hidden_layer_sizes=(15, 15, 15),
        activation="leaky_relu",
        leak=0.0,
        init="unit_max",
        classes=GRADES,
        batch_size=25,
        learning_rate_init=0.01,
        random_state=seed,
        **_FIXED_EPOCH_PARAMETERS,
    )


def fit_all_epochs(model: Any, X: Any, y: Any, **options: Any) -> Any:
    """Fit `model` without a convergence warning, since the textbook networks run a fixed number of epochs."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X, y, **options)


def build_test_split(model: Any, dataframe: Any, y: Any, test_indices: Any) -> tuple[SavedModel, TestData]:
    """Return the fitted `model` and the rows `test_indices` of `dataframe`, as `evaluate_test_data` takes them."""
    saved = model.to_saved_model()
    table = saved.model.schema.coerce_table(dataframe[test_indices])
    row_metadata = RowMetadata(np.arange(1, len(dataframe) + 1))
    return saved, TestData(table, y[test_indices], None, test_indices + 1, row_metadata)


def build_wine_report(
    title: str,
    model: Any,
    dataframe: Any,
    y: Any,
    test_indices: Any,
    demo_section: Section,
    split_description: str = "a random share of the white wines",
) -> Report:
    """Return the standard report, with `demo_section` after the overview and the data's citation at the end."""
    report = evaluate_test_data([build_test_split(model, dataframe, y, test_indices)], split_description)
    report.title = title
    report.sections.insert(1, demo_section)
    report.sections.append(Section("Credit", [CITATION]))
    return report
