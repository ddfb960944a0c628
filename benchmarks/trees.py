"""Compare Cuvee's boosted trees with LightGBM's, on the same folds and the same encoded columns, on one thread.

    python benchmarks/trees.py DIRECTORY

DIRECTORY is the same as for tabarena.py, whose second fold is used. LightGBM has a learning rate of 0.05, about
sqrt(row count) / 3 leaves, half of the columns per tree, native categorical features, and early stopping on each fold.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
from harness import compute_geometric_mean
from protocol import Table, load_tables
from tabarena import compute_arena_error, split_openml_fold

import cuvee
from cuvee.engine.data import ArrayDataset
from cuvee.estimators.parameters import FitArguments
from cuvee.training.cross_fit import cross_fit
from cuvee.training.data import EncodedDataset
from cuvee.training.learners.gbdt.learner import GBDTLearner
from cuvee.training.preprocessing import Preprocessor
from cuvee.training.runner import Runner

ScoreFunction = Callable[[ArrayDataset], list[np.ndarray]]
"""Returns every fold model's scores, of shape (output_count, row_count)."""

FOLD_INDEX = 1
EMBEDDING_BIN_COUNT = 2  # trees do not use the embedding bins
LIGHTGBM_OBJECTIVES = {"identity": "regression", "logistic": "binary", "softmax": "multiclass"}


def fit_cuvee(dataset: EncodedDataset, learner: GBDTLearner) -> ScoreFunction:
    result = cross_fit(learner, np.random.default_rng(0), dataset, Runner())
    return lambda data: [member.predict_scores(data) for member in result.fold_models.members]


def fit_lightgbm(dataset: EncodedDataset, learner: GBDTLearner) -> ScoreFunction:
    """Fit LightGBM on the folds that `learner` uses."""

    def build_matrix(data: ArrayDataset) -> np.ndarray:
        """Return the dense inputs, followed by one column of category codes per categorical feature."""
        if data.sparse is None:
            return data.dense
        category_codes = data.sparse.column_indices.reshape(len(data), -1) - dataset.encoder.category_offsets[:-1]
        return np.hstack([data.dense, category_codes], dtype=np.float32)

    X = build_matrix(dataset.data)
    y = dataset.data.targets[:, 0]
    parameters = {
        "objective": LIGHTGBM_OBJECTIVES[dataset.targets.target_spec.link],
        "num_class": dataset.targets.output_count,
        "learning_rate": 0.05,
        "num_leaves": int(len(y) ** 0.5 / 3),
        "feature_fraction": 0.5,
        "num_threads": 1,
        "verbose": -1,
    }
    categorical_indices = list(range(dataset.encoder.dense_input_count, X.shape[1]))
    full_set = lightgbm.Dataset(X, y, categorical_feature=categorical_indices, params=parameters)
    boosters = []
    for fold in dataset.splits[: learner.hyperparameters.fold_models]:
        booster = lightgbm.train(
            parameters,
            train_set=full_set.subset(fold.get_training_indices(len(y))),
            num_boost_round=1000,
            valid_sets=[full_set.subset(fold.validation_indices)],
            callbacks=[lightgbm.early_stopping(40, verbose=False)],
        )
        boosters.append(booster)

    def predict_scores(data: ArrayDataset) -> list[np.ndarray]:
        matrix = build_matrix(data)
        return [booster.predict(matrix, raw_score=True).reshape(len(data), -1).T for booster in boosters]

    return predict_scores


def compare_on_table(table: Table) -> dict[str, float]:
    """Return Cuvee's test error divided by LightGBM's, and its speedup in training."""
    training_indices, test_indices = split_openml_fold(table, FOLD_INDEX)
    estimator = cuvee.CuveeRegressor() if table.task == "regression" else cuvee.CuveeClassifier()
    arguments = FitArguments(table.X.iloc[training_indices], table.y[training_indices])
    training_data = estimator._build_training_data(arguments)
    dataset = Preprocessor(training_data, EMBEDDING_BIN_COUNT, np.random.default_rng(0), Runner()).encode_dataset()
    test_data = dataset.encoder.transform(dataset.encoder.schema.coerce_table(table.X.iloc[test_indices]))
    target_spec = training_data.targets.target_spec
    learner = GBDTLearner.build_default_candidates("default", {}, training_data.targets)[0]

    def measure_fit(fit_models: Callable[[EncodedDataset, GBDTLearner], ScoreFunction]) -> tuple[float, float]:
        """Return the test error of the fold models' mean prediction, and the training time in seconds."""
        start_time = time.perf_counter()
        predict_scores = fit_models(dataset, learner)
        seconds = time.perf_counter() - start_time
        predictions = np.mean([target_spec.decode_scores(scores) for scores in predict_scores(test_data)], axis=0).T
        model = SimpleNamespace(
            classes_=getattr(target_spec, "labels", None),
            predict=lambda _: predictions,
            predict_proba=lambda _: predictions,
        )
        return compute_arena_error(model, table, test_indices), seconds

    cuvee_error, cuvee_seconds = measure_fit(fit_cuvee)
    lightgbm_error, lightgbm_seconds = measure_fit(fit_lightgbm)
    return {"error over LightGBM's": cuvee_error / lightgbm_error, "times as fast": lightgbm_seconds / cuvee_seconds}


def main() -> None:
    cuvee.CuveeRegressor("fast").fit(np.eye(9), np.arange(9))  # loads the kernels
    results = pd.DataFrame({table.name: compare_on_table(table) for table in load_tables(Path(sys.argv[1]))}).T
    summary = pd.DataFrame({"mean": compute_geometric_mean(results), "median": results.median()}).T
    print(pd.concat([results, summary]).round(3).to_string())


if __name__ == "__main__":
    main()
