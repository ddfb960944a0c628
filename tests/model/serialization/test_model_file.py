"""Saving, loading and pickling a model in the current format."""

import pickle
import pickletools
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import cuvee
from cuvee.model.serialization.container import ContainerContents, pack_container
from cuvee.model.serialization.migrations import FORMAT_VERSION
from tests.support.fuzzing import fuzz_loader
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import SHOPS, TARGETS
from tests.support.saved_models import collect_predictions


class Case(NamedTuple):
    estimator: Any
    X: Any
    y: Any


REPOSITORY_ROOT = Path(__file__).parents[3]
NUMERIC_SHOPS = SHOPS.select("area", "staff").fill_null(0)
CASES = {
    "regression": Case(make_regressor(effort="fast", width=(8, 4)), SHOPS, TARGETS["sales"]),
    "two targets": Case(make_regressor(effort="fast", loss="poisson"), SHOPS, TARGETS["sales", "grade"]),
    "ordinal": Case(
        make_classifier(effort="fast", ordinal=["low", "mid", "high"], class_weight={"low": 2}), SHOPS, TARGETS["level"]
    ),
    "binary": Case(make_classifier(np.random.RandomState(0), effort="fast"), SHOPS, TARGETS["is_busy"]),
    "multilabel": Case(make_classifier(None, effort="fast"), NUMERIC_SHOPS.to_numpy(), TARGETS["is_busy", "is_large"]),
    "mlp regressor": Case(
        cuvee.MLPRegressor(hidden_layer_sizes=(), max_iter=5, n_iter_no_change=np.inf, random_state=0),
        NUMERIC_SHOPS,
        TARGETS["sales"],
    ),
    "mlp classifier": Case(
        cuvee.MLPClassifier((9, 5), "tanh", max_iter=5, early_stopping=True, random_state=0),
        NUMERIC_SHOPS.to_numpy(),
        TARGETS["grade"],
    ),
}
PRINT_PREDICTIONS_SCRIPT = """
import pickle
import sys

import cuvee
from tests.support.saved_models import collect_predictions

print([collect_predictions(cuvee.load(path), X) for path, X in pickle.load(sys.stdin.buffer)])
"""
LABEL_STRATEGIES = [st.text('aé\n"', min_size=1), st.integers(-(2**63), 2**63 - 1), st.booleans()]
INVALID_UNICODE_LABEL = "caf\udce9"


class ClassifierSubclass(cuvee.CuveeClassifier):
    pass


@pytest.fixture(scope="module")
def models():
    return {name: clone(case.estimator).fit(case.X, case.y) for name, case in CASES.items()}


@pytest.fixture(scope="module")
def model_directory(models, tmp_path_factory):
    """A directory with the file of each of `models`, under its name."""
    directory = tmp_path_factory.mktemp("models")
    for name, model in models.items():
        model.save(directory / name)
    return directory


def repeat_to_length(values, length):
    return (values * length)[:length]


def test_new_process_gives_bit_identical_predictions(models, model_directory):
    inputs = [(model_directory / name, case.X) for name, case in CASES.items()]

    result = subprocess.run(
        [sys.executable, "-c", PRINT_PREDICTIONS_SCRIPT],
        input=pickle.dumps(inputs),
        cwd=REPOSITORY_ROOT,
        capture_output=True,
        check=True,
    )

    expected = [collect_predictions(models[name], case.X) for name, case in CASES.items()]
    assert result.stdout.decode().strip() == str(expected)


@pytest.mark.parametrize("name", CASES)
def test_parameters_and_fitted_attributes_are_restored(models, model_directory, name, tmp_path):
    model = models[name]
    expected_parameters = model.get_params()
    if isinstance(model.random_state, np.random.RandomState):
        expected_parameters["random_state"] = None  # a generator is not stored

    loaded = cuvee.load(model_directory / name)

    assert type(loaded) is type(model)
    assert loaded.get_params() == expected_parameters
    assert {attribute for attribute in vars(model) if attribute.endswith("_")} <= set(vars(loaded))

    loaded.save(tmp_path / "resaved")
    report = cuvee.evaluate(cuvee.load(tmp_path / "resaved"), CASES[name].X, CASES[name].y)
    assert report.metrics["data"]["has_seen_these_rows"]


def test_loaded_mlp_continues_training(model_directory):
    model = cuvee.load(model_directory / "mlp regressor")
    initial_score = model.score(NUMERIC_SHOPS, TARGETS["sales"])

    model.partial_fit(NUMERIC_SHOPS, TARGETS["sales"])

    assert model.n_epochs_ == 6
    assert model.score(NUMERIC_SHOPS, TARGETS["sales"]) > initial_score


@pytest.mark.parametrize("name", CASES)
def test_pickle_restores_the_model_and_references_only_the_stable_constructor(models, name, monkeypatch):
    model = models[name]
    monkeypatch.setattr(model, "note", "user attribute", raising=False)

    content = pickle.dumps(model, protocol=2)

    global_names = {argument for opcode, argument, _ in pickletools.genops(content) if opcode.name == "GLOBAL"}
    cuvee_names = {global_name for global_name in global_names if global_name.startswith("cuvee")}
    assert cuvee_names == {"cuvee.pickles new_estimator"}
    restored = pickle.loads(content)
    assert collect_predictions(restored, CASES[name].X) == collect_predictions(model, CASES[name].X)
    assert restored.note == "user attribute"
    assert repr(restored.get_params().get("class_weight")) == repr(model.get_params().get("class_weight"))


def test_subclass_with_labels_that_a_model_file_cannot_store_is_pickled():
    X = np.arange(40.0)[:, None] / 2
    y = np.array(["a", INVALID_UNICODE_LABEL] * 20)
    model = ClassifierSubclass("fast", random_state=0).fit(X, y)

    restored = pickle.loads(pickle.dumps(model))

    assert type(restored) is ClassifierSubclass
    assert collect_predictions(restored, X) == collect_predictions(model, X)


def test_label_that_could_not_be_loaded_is_not_saved(tmp_path):
    model = make_classifier(effort="fast").fit(np.eye(4), ["a", INVALID_UNICODE_LABEL] * 2)

    with pytest.raises(cuvee.CuveeError, match="Unicode"):
        model.save(tmp_path / "model")

    assert list(tmp_path.iterdir()) == []


def test_no_identifier_or_training_row_is_stored(model_directory):
    content = (model_directory / "regression").read_bytes()

    assert b"shop 1" not in content
    for row in SHOPS.select("area", "staff").drop_nulls().rows():
        assert np.array(row, np.float32).tobytes() not in content
        assert np.array(row, np.float64).tobytes() not in content


@pytest.mark.parametrize(
    ("make_content", "message"),
    [
        pytest.param(lambda valid: valid[:-9], "cut short", id="truncated"),
        pytest.param(lambda valid: b"", "not a Cuvee model", id="empty"),
        pytest.param(lambda valid: b"a,b\n1,2\n" * 9, "not a Cuvee model", id="csv"),
        pytest.param(lambda valid: valid[:-1] + bytes([valid[-1] ^ 1]), "altered", id="flipped bit"),
        pytest.param(lambda valid: valid.replace(b"area", b"aria"), "altered", id="renamed column"),
        pytest.param(lambda valid: safetensors.numpy.save({"a": np.zeros(1)}), "not a Cuvee model", id="safetensors"),
        pytest.param(
            lambda valid: pack_container(ContainerContents(FORMAT_VERSION + 1, {}, {})), "Upgrade", id="newer"
        ),
    ],
)
def test_corrupt_or_foreign_file_is_rejected(model_directory, make_content, message, tmp_path):
    valid_content = (model_directory / "regression").read_bytes()
    (tmp_path / "invalid").write_bytes(make_content(valid_content))

    with pytest.raises(cuvee.CuveeError, match=message):
        cuvee.load(tmp_path / "invalid")


def test_fuzzed_file_is_rejected_or_safe_to_predict_with():
    accepted_count = sum(fuzz_loader(fuzz_seed) for fuzz_seed in range(300))

    assert 30 < accepted_count < 270, "the fuzzer must exercise both outcomes"


@settings(max_examples=15)
@given(
    column_names=st.lists(st.text(max_size=4), min_size=3, max_size=3, unique=True),
    categories=st.lists(st.text(max_size=4), min_size=1, max_size=30),
    numbers=st.lists(st.floats(-1e300, 1e300) | st.none(), min_size=1, max_size=30),
    labels=st.one_of(*(st.lists(strategy, min_size=1, max_size=4) for strategy in LABEL_STRATEGIES)),
    layer_widths=st.lists(st.integers(1, 20), min_size=1, max_size=3),
)
def test_any_model_round_trips(model_directory, column_names, categories, numbers, labels, layer_widths):
    columns = [repeat_to_length(values, 40) for values in (categories, numbers, [1.5, 2, 4])]
    X = pl.DataFrame(dict(zip(column_names, columns, strict=True)), strict=False)
    path = model_directory / "generated"

    for make_model, targets in [(make_classifier, labels), (make_regressor, [number or 0 for number in numbers])]:
        model = make_model(effort="fast", width=layer_widths, members=2, epochs=2)
        model.fit(X, repeat_to_length(targets, 40))
        model.save(path)
        loaded = cuvee.load(path)
        for actual, expected in zip(collect_predictions(loaded, X), collect_predictions(model, X), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
