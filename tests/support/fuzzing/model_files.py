"""The valid model files that the loader's fuzzer mutates."""

import functools
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse

import cuvee
from cuvee.features.transformers.arithmetic import ArithmeticFeature
from cuvee.features.transformers.category_interaction import CategoryInteraction
from cuvee.features.transformers.whitened_pca import WhitenedPCA
from tests.support.samples import SHOPS, TARGETS

_SAVED_DIRECTORY = Path(__file__).parents[2] / "saved"
_RELEASED_MODEL_PATHS = [_SAVED_DIRECTORY / f"format-1-{name}.cuvee" for name in ("regression", "plain")]


def fit_model_with_engineered_features():
    """Return an ensemble of a GBDT and ridge models, with an engineered feature of each type."""
    limits = np.array([[5.0, 15], [1, 1], [9, 29]])
    weights = np.array([[0.3, 0.1]])
    features = [
        ArithmeticFeature("area", "/", "staff"),
        CategoryInteraction("kind", "zip"),
        WhitenedPCA(["area", "staff"], limits, weights),
    ]
    recipes = [
        {"learner": "trees", "trees": 9, "depth": 2, "fold_models": 1, "share": 1},
        {"learner": "ridge", "units": 3, "share": 1},
    ]
    model = cuvee.CuveeRegressor(recipes=recipes, random_state=0)
    proposals = [[(features, np.inf)]]
    with mock.patch("cuvee.training.feature_selection.propose_engineered_features", return_value=proposals):
        return model.fit(SHOPS, TARGETS["sales"])


def _fit_models():
    numeric_table = SHOPS.select("area", "staff").fill_null(0)
    sparse_matrix = sparse.random_array((200, 300), density=0.02, random_state=0)
    parameters = {"effort": "fast", "width": (8, 4), "members": 2, "random_state": 0}
    mlp_regressor = cuvee.MLPRegressor(hidden_layer_sizes=(), max_iter=3, random_state=0)
    mlp_classifier = cuvee.MLPClassifier((9, 5), max_iter=3, early_stopping=True, random_state=0)
    return [
        cuvee.tune(cuvee.CuveeRegressor(**parameters), SHOPS, TARGETS["sales"], 2),
        cuvee.CuveeRegressor(**parameters, loss="poisson").fit(SHOPS, TARGETS["sales", "grade"]),
        cuvee.CuveeClassifier(**parameters, ordinal=["low", "mid", "high"]).fit(SHOPS, TARGETS["level"]),
        cuvee.CuveeClassifier(**parameters).fit(SHOPS, TARGETS["is_busy", "is_large"]),
        fit_model_with_engineered_features(),
        cuvee.CuveeRegressor(**parameters, text=["kind", "zip"]).fit(SHOPS["kind", "zip"], TARGETS["sales"]),
        cuvee.CuveeRegressor(**parameters).fit(sparse_matrix, sparse_matrix @ np.arange(300.0)),
        mlp_regressor.fit(numeric_table, TARGETS["sales"]),
        mlp_classifier.fit(numeric_table, TARGETS["is_busy"]),
    ]


@functools.cache
def build_model_files():
    """Return the bytes of a file for each type of model, and of the files that a released version wrote."""
    model_files = []
    with tempfile.TemporaryDirectory() as directory:
        for index, model in enumerate(_fit_models()):
            path = Path(directory, str(index))
            model.save(path)
            model_files.append(path.read_bytes())
    return model_files + [path.read_bytes() for path in _RELEASED_MODEL_PATHS]
