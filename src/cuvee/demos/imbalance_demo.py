"""A comparison of strategies for the rare wine grades, by repeated, grouped cross-validation."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cuvee.data.schema.inference import infer_table
from cuvee.datasets.wine import CITATION, load_wine_quality
from cuvee.demos import published_results
from cuvee.demos.networks import build_test_split, build_textbook_classifier, fit_all_epochs
from cuvee.estimators.ensemble_classifier import CuveeClassifier
from cuvee.evaluation.model_evaluation import evaluate_test_data
from cuvee.evaluation.report import plots
from cuvee.evaluation.report.document import Report, Section, TextTable
from cuvee.training.duplicates import find_duplicates
from cuvee.training.folds import assign_stratified_group_folds
from cuvee.utils.arrays import IndexArray
from cuvee.utils.progress import ProgressBar

REPEAT_COUNT = 3
FOLD_COUNT = 5
_RESAMPLE_COUNT = 1000
# The title and the number format of each metric.
_METRICS = {
    "accuracy": ("Accuracy", "{:.1%}"),
    "balanced_accuracy": ("Balanced accuracy", "{:.1%}"),
    "mae": ("Mean absolute error", "{:.3f}"),
}


class ImbalanceStrategy(NamedTuple):
    """An unfitted model, and whether its training rows are oversampled."""

    model: Any
    use_oversampling: bool = False


def build_strategies(seed: int) -> dict[str, ImbalanceStrategy]:
    """Return the strategies by name. A name that starts with "+" is one change to the network with scaled inputs."""

    def build_scaled_network(**changes: Any) -> Any:
        return make_pipeline(StandardScaler(), build_textbook_classifier(seed).set_params(**changes))

    build_blend = partial(CuveeClassifier, random_state=seed, progress=False)
    return {
        "Textbook": ImbalanceStrategy(build_textbook_classifier(seed)),
        "Scaled inputs": ImbalanceStrategy(build_scaled_network()),
        "+ L2 of 0.03": ImbalanceStrategy(build_scaled_network(alpha=0.03)),
        "+ dropout of 0.1": ImbalanceStrategy(build_scaled_network(dropout=0.1)),
        "+ oversampling": ImbalanceStrategy(build_scaled_network(), use_oversampling=True),
        "+ class weights": ImbalanceStrategy(build_scaled_network(class_weight="balanced")),
        "+ one layer of 15": ImbalanceStrategy(build_scaled_network(hidden_layer_sizes=(15,))),
        "+ six layers of 15": ImbalanceStrategy(build_scaled_network(hidden_layer_sizes=(15,) * 6)),
        "+ three layers of 64": ImbalanceStrategy(build_scaled_network(hidden_layer_sizes=(64,) * 3)),
        "Blend": ImbalanceStrategy(build_blend()),
        "Blend, ordinal head": ImbalanceStrategy(build_blend(ordinal=True)),
        "Blend, ordinal, class weights": ImbalanceStrategy(build_blend(ordinal=True, class_weight="balanced")),
    }


def oversample_rows(row_indices: IndexArray, y: Any, rng: np.random.Generator) -> IndexArray:
    """Return `row_indices`, followed by random repeats that make all grades equally frequent."""
    indices_by_grade = [row_indices[y[row_indices] == grade] for grade in np.unique(y[row_indices])]
    max_count = max(map(len, indices_by_grade))
    repeats = [rng.choice(indices, max_count - len(indices)) for indices in indices_by_grade]
    return np.concatenate([row_indices, *repeats])


def compute_bootstrap_metrics(y: Any, predictions: Any, groups: IndexArray) -> dict[str, dict[str, Any]]:
    """Return each metric of `predictions`, of shape (repeats, rows), with a 95% interval from resampling `groups`."""
    accuracies = (predictions == y).mean(axis=0)
    errors = np.abs(predictions - y).mean(axis=0)
    group_weights = np.random.default_rng(0).poisson(1, (_RESAMPLE_COUNT + 1, groups.max() + 1)).astype(np.float32)
    weights = group_weights[:, groups]
    weights[0] = 1  # the first sample is the data itself
    grade_indicators = y[:, None] == np.unique(y)
    grade_totals = weights @ grade_indicators
    recalls = weights @ (grade_indicators * accuracies[:, None]) / np.maximum(grade_totals, 1)
    samples_by_metric = {
        "accuracy": weights @ accuracies / grade_totals.sum(axis=1),
        "balanced_accuracy": np.ma.masked_where(grade_totals == 0, recalls).mean(axis=1).data,
        "mae": weights @ errors / grade_totals.sum(axis=1),
    }
    return {
        name: {"value": float(samples[0]), "interval": np.quantile(samples[1:], [0.025, 0.975]).tolist()}
        for name, samples in samples_by_metric.items()
    }


def _cross_validate_strategies(
    strategies: dict[str, ImbalanceStrategy], X: Any, y: Any, folds: IndexArray, rng: np.random.Generator
) -> dict[str, IndexArray]:
    """Return each strategy's out-of-fold predictions, which like `folds` have shape (repeats, rows)."""
    predictions_by_strategy = {}
    fit_count = len(strategies) * len(folds) * FOLD_COUNT
    with ProgressBar(None, "Cross-validating") as progress_bar:
        for name, strategy in strategies.items():
            predictions = np.empty_like(folds)
            for repeat, fold in np.ndindex(len(folds), FOLD_COUNT):
                is_test = folds[repeat] == fold
                train_indices = np.flatnonzero(~is_test)
                if strategy.use_oversampling:
                    train_indices = oversample_rows(train_indices, y, rng)
                model = clone(strategy.model)
                seeds = {key: rng.integers(2**31) for key in model.get_params() if key.endswith("random_state")}
                fit_all_epochs(model.set_params(**seeds), X[train_indices], y[train_indices])
                predictions[repeat, is_test] = model.predict(X[is_test])
                progress_bar.advance(1 / fit_count)
            predictions_by_strategy[name] = predictions
    return predictions_by_strategy


def _build_study_section(results: dict[str, dict[str, dict[str, Any]]], repeat_count: int) -> Section:
    """Tabulate and plot `results`, which holds `compute_bootstrap_metrics` for each strategy."""
    description = (
        f"{repeat_count} repeats of {FOLD_COUNT}-fold cross-validation with repeated wines kept together,"
        " and 95% intervals."
    )
    table = TextTable("", [["", *(title for title, _ in _METRICS.values())]])
    for name, scores in results.items():
        row = [name]
        for key, (_, number_format) in _METRICS.items():
            value, lower, upper = map(number_format.format, [scores[key]["value"], *scores[key]["interval"]])
            row.append(f"{value} ({lower} to {upper})")
        table.rows.append(row)
    section = Section("The study", [description], [table])
    for key, (title, _) in _METRICS.items():
        values = [scores[key]["value"] for scores in results.values()]
        section.add_plot(f"study_{key}", title, "", partial(plots.plot_horizontal_bars, list(results), values, title))
    return section


def run_demo(seed: int, print_line: Callable[[str], None], repeats: int = REPEAT_COUNT) -> tuple[Any, Report]:
    """Run the study, and return the ordinal blend, trained on all wines, and the report."""
    dataframe, grades = load_wine_quality(return_X_y=True, as_frame=True)
    X = dataframe.to_numpy()
    y = grades.to_numpy()
    rng = np.random.default_rng(seed)
    groups = find_duplicates(infer_table(X)).group_codes
    folds = np.array(
        [assign_stratified_group_folds(groups, y, FOLD_COUNT, rng, is_classification=True) for _ in range(repeats)]
    )
    strategies = build_strategies(seed)
    results = {
        name: compute_bootstrap_metrics(y, predictions, groups)
        for name, predictions in _cross_validate_strategies(strategies, X, y, folds, rng).items()
    }
    study_section = _build_study_section(results, repeats)
    published_metrics, published_section = published_results.compare_with_published_results(X, y, groups, folds, seed)
    summaries = [f"{section.paragraphs[0]}\n\n{section.tables[0]}" for section in (study_section, published_section)]
    print_line("\n\n".join([*summaries, "The ordinal blend in detail:"]))

    ordinal_model = strategies["Blend, ordinal head"].model
    test_splits = []
    for fold in range(FOLD_COUNT):
        is_test = folds[0] == fold
        fold_model = clone(ordinal_model).fit(dataframe.filter(~is_test), grades.filter(~is_test))
        test_splits.append(build_test_split(fold_model, dataframe, grades, np.flatnonzero(is_test)))
    split_description = f"{FOLD_COUNT}-fold cross-validation of the ordinal blend, with repeated rows kept together"
    report = evaluate_test_data(test_splits, split_description, is_refitted=True)
    report.title = "What helps with rare wine grades"
    report.sections[1:1] = [study_section, published_section]
    report.sections.append(Section("Credit", [CITATION]))
    report.metrics |= {"study": results, "published_protocol": published_metrics}
    return ordinal_model.fit(dataframe, grades), report
