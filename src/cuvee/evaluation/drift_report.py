"""`cuvee.drift`, which compares a table's distribution with that of a model's training data."""

import datetime
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cuvee.data.schema.schema import Table
from cuvee.errors import CuveeError
from cuvee.evaluation.drift_statistics import DriftTest, build_column_drift_tests, build_numeric_drift_test
from cuvee.evaluation.formatting import format_list, format_target_names
from cuvee.evaluation.meta_estimators import unwrap_estimator
from cuvee.evaluation.report.document import Report
from cuvee.evaluation.report.drift_section import MAX_LISTED_COLUMN_COUNT, build_drift_section
from cuvee.model.ensemble import Ensemble
from cuvee.model.prediction import get_ensemble
from cuvee.model.saved_model import SavedModel
from cuvee.utils.ownership import Command
from cuvee.version import __version__

_SIGNIFICANCE_LEVEL = 0.01  # family-wise, over all tests of the columns
_MIN_SERIOUS_IMPORTANCE = 0.02  # total of the drifted columns; at most half the mean importance of a column
_MIN_PREDICTION_EFFECT_SIZE = 0.25
_MAX_PREDICTED_ROW_COUNT = 20_000
_MIN_CONCLUSIVE_ROW_COUNT = 50


@dataclass(repr=False)
class DriftReport(Report):
    """The result of `cuvee.drift`. It has every attribute and method of `Report`.

    Attributes
    ----------
    drifted : list of str
        The columns whose distribution has changed, in order of decreasing importance.
    is_serious : bool
        Whether the model relies on those columns.
    """

    command: Command = "drift"
    drifted: list[str] = field(default_factory=list)
    is_serious: bool = False


def drift(model: Any, X: Any) -> DriftReport:
    """Test whether the columns of `X` are distributed as they were in the training data of `model`.

    The comparison uses summary statistics that the model stores, so it needs neither training rows nor a target.

    Parameters
    ----------
    model : CuveeRegressor or CuveeClassifier
        A fitted estimator. It may be inside any scikit-learn wrapper that `evaluate` accepts.
    X : dataframe or array-like of shape (n_samples, n_features)
        The rows to compare, with the columns that the model was fitted on.

    Returns
    -------
    report : DriftReport
        `report.drifted` lists the columns that have changed, and `report.is_serious` is whether the model relies
        on them. `report.save("drift.html")` writes the page, which a notebook displays directly.

    Raises
    ------
    CuveeError
        If `model` stores no summary statistics, as an MLP does not, or if `X` has no rows.
    """
    unwrapped = unwrap_estimator(model, X, [])
    saved_model = unwrapped.saved_model
    return build_drift_report(saved_model, saved_model.model.schema.coerce_table(unwrapped.X))


def build_drift_report(saved_model: SavedModel, table: Table) -> DriftReport:
    """Test the columns of `table`, and the predictions for it, against the training statistics of `saved_model`."""
    ensemble = get_ensemble(saved_model.model)  # predictions of a transformed target are compared as transformed
    if ensemble is None or ensemble.encoder.feature_statistics is None or ensemble.reference_predictions is None:
        raise CuveeError(
            "Drift needs the summaries of the training data that a blend stores, and this model has none."
            " Fit a blend again."
        )
    if not len(table):
        raise CuveeError("The table has no rows to compare.")
    statistics = ensemble.encoder.feature_statistics
    importances = dict(zip(ensemble.schema.column_types, ensemble.explainer.feature_importances.tolist(), strict=True))
    ranked_names = sorted(importances, key=lambda name: -importances[name])

    tests_by_column: dict[str, list[DriftTest]] = {name: [] for name in ranked_names}
    for name, test in build_column_drift_tests(ensemble.encoder, statistics, table):
        tests_by_column[name].append(test)
    significant_tests = _select_significant_tests(tests_by_column)
    drifted = [name for name in ranked_names if significant_tests[name]]
    min_serious_importance = min(_MIN_SERIOUS_IMPORTANCE, 0.5 / max(len(ranked_names), 1))
    is_serious = sum(importances[name] for name in drifted) >= min_serious_importance
    display_order = drifted + [name for name in ranked_names if not significant_tests[name]]

    prediction_test = _build_prediction_drift_test(saved_model, ensemble, table, statistics.row_count)
    verdict = _format_verdict(drifted, is_serious, len(table))
    metrics = {
        "date": datetime.date.today().isoformat(),
        "version": __version__,
        "rows": len(table),
        "training_rows": statistics.row_count,
        "verdict": verdict,
        "drifted": drifted,
        "is_serious": is_serious,
        "columns": [
            {
                "column": name,
                "importance": importances[name],
                "has_drifted": name in drifted,
                "changes": {test.drift_type: test.description for test in significant_tests[name]},
                "sizes": {test.drift_type: test.effect_size for test in tests_by_column[name]},
            }
            for name in display_order
        ],
        "predictions": {
            "size": prediction_test.effect_size,
            "has_drifted": prediction_test.compute_p_value() < _SIGNIFICANCE_LEVEL,
        },
    }
    column_lines = [
        f"{name}: {' '.join(test.description for test in significant_tests[name])}"
        for name in drifted[:MAX_LISTED_COLUMN_COUNT]
    ]
    section = build_drift_section(metrics, prediction_test, {name: tests_by_column[name] for name in display_order})
    return DriftReport(
        title=f"Drift in the data for {format_target_names(ensemble.target_spec.names)}",
        metrics=metrics,
        summary="\n".join([verdict, *column_lines, prediction_test.description]),
        sections=[section],
        verdict=verdict,
        drifted=drifted,
        is_serious=is_serious,
    )


def _select_significant_tests(tests_by_column: dict[str, list[DriftTest]]) -> dict[str, list[DriftTest]]:
    """Return each column's tests that are significant after a Bonferroni correction for the total test count."""
    test_count = sum(len(tests) for tests in tests_by_column.values())
    max_p_value = _SIGNIFICANCE_LEVEL / max(test_count, 1)
    return {
        name: [test for test in tests if test.compute_p_value() < max_p_value]
        for name, tests in tests_by_column.items()
    }


def _build_prediction_drift_test(
    saved_model: SavedModel, ensemble: Ensemble, table: Table, training_row_count: int
) -> DriftTest:
    """Test the predictions of the first target, the positive class, or the class whose probability varies most."""
    assert ensemble.reference_predictions is not None
    target_spec = ensemble.target_spec
    output_index = 0
    subject = "The middle 80% of the predictions"
    if target_spec.is_classification:
        if target_spec.is_binary:
            output_index = saved_model.prediction_config.effective_positive_index
        else:
            output_index = int(ensemble.reference_predictions.std(axis=1).argmax())
        subject = f"The middle 80% of the probabilities of {target_spec.prediction_labels[output_index]!r}"
    quantiles = ensemble.reference_predictions[output_index]
    sample_indices = np.random.default_rng(0).permutation(len(table))[:_MAX_PREDICTED_ROW_COUNT]
    return build_numeric_drift_test(
        values=ensemble.predict(table[sample_indices], -1)[:, output_index],
        quantiles=quantiles,
        cumulative_fractions=(quantiles.searchsorted(quantiles, "right") - 0.5) / len(quantiles),
        reference_row_count=training_row_count,
        subject=subject,
        min_effect_size=_MIN_PREDICTION_EFFECT_SIZE,
    )


def _format_verdict(drifted: list[str], is_serious: bool, row_count: int) -> str:
    if not drifted:
        caveat = ", as far as so few rows can show" if row_count < _MIN_CONCLUSIVE_ROW_COUNT else ""
        return f"No column has drifted{caveat}."
    names = format_list(drifted, max_item_count=5)
    if is_serious:
        return f"Serious drift: the model relies on what has changed in {names}."
    return f"There is drift in {names}, on which the model hardly relies."
