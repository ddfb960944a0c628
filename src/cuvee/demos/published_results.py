"""The blend under the protocol of Cortez et al. (2009), and the effect of duplicate wines on such a score."""

from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cuvee.estimators.ensemble_regressor import CuveeRegressor
from cuvee.evaluation.report.document import Section, TextTable
from cuvee.utils.arrays import IndexArray

ERROR_TOLERANCES = (0.25, 0.5, 1.0)
PUBLISHED_SCORES = {  # table 2, white wine: the mean absolute error, then the fraction within each tolerance
    "Paper: linear": [0.59, 0.256, 0.517, 0.843],
    "Paper: neural network": [0.58, 0.265, 0.526, 0.847],
    "Paper: SVM": [0.45, 0.503, 0.646, 0.868],
}


def compare_with_published_results(
    X: Any, y: Any, groups: IndexArray, grouped_folds: IndexArray, seed: int
) -> tuple[dict[str, Any], Section]:
    """Return the metrics and a report section. `grouped_folds` has shape (repeats, rows)."""
    random_folds = np.random.default_rng(seed).permuted(grouped_folds, axis=1)
    # A row has a duplicate in training if its group has rows in more than its own fold.
    group_sizes = np.bincount(groups)[groups]
    group_fold_codes = groups * (random_folds.max() + 1) + random_folds
    has_duplicate = np.array([group_sizes > np.bincount(codes)[codes] for codes in group_fold_codes])
    models = {
        "Blend": CuveeRegressor(random_state=seed, progress=False),
        "Nearest neighbour": make_pipeline(StandardScaler(), KNeighborsRegressor(1)),
    }
    scores = dict(PUBLISHED_SCORES)
    for name, model in models.items():
        random_fold_errors = _compute_absolute_errors(model, X, y, random_folds)
        errors_by_subset = {  # these are keys of metrics.json
            "random folds": random_fold_errors,
            "of those, rows with a twin": random_fold_errors[has_duplicate],
            "of those, rows without": random_fold_errors[~has_duplicate],
            "twin-free folds": _compute_absolute_errors(model, X, y, grouped_folds),
        }
        for subset, errors in errors_by_subset.items():
            fractions = [float((errors <= tolerance).mean()) for tolerance in ERROR_TOLERANCES]
            scores[f"{name}: {subset}"] = [float(errors.mean()), *fractions]

    table = TextTable("", [["", "MAE", *(f"Within {tolerance}" for tolerance in ERROR_TOLERANCES)]])
    for name, (mae, *fractions) in scores.items():
        table.rows.append([name.replace("twin", "duplicate"), f"{mae:.3f}", *map("{:.1%}".format, fractions)])
    description = (
        f"Cortez et al. used random 5-fold cross-validation, in which {has_duplicate.mean():.0%} of test rows have a"
        " duplicate in training."
    )
    metric_names = ["mae", *(f"within_{tolerance}" for tolerance in ERROR_TOLERANCES)]
    metrics = {
        "share_with_twin": float(has_duplicate.mean()),
        "scores": {name: dict(zip(metric_names, values, strict=True)) for name, values in scores.items()},
    }
    return metrics, Section("Beside the published results", [description], [table])


def _compute_absolute_errors(model: Any, X: Any, y: Any, folds: IndexArray) -> Any:
    """Return the out-of-fold absolute errors, which like `folds` have shape (repeats, rows)."""
    return np.abs([cross_val_predict(model, X, y, cv=PredefinedSplit(repeat_folds)) - y for repeat_folds in folds])
