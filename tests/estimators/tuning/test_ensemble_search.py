"""Tuning an ensemble."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

import cuvee
from cuvee.estimators.tuning.tune import refit_tuned_model
from cuvee.training.learners.mlp.learner import MLPLearner
from cuvee.utils.clock import use_clock
from tests.support.clock import TickingClock
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import ROW_COUNT, SHOPS, TARGETS, make_shops
from tests.support.training_problems import make_interaction_problem

X, Y = make_interaction_problem(seed=0)
SALES = TARGETS["sales"]


def test_tuning_improves_an_underfitted_model():
    """The seed is fixed: at some others, 20 trials gain less than 20% or retain the untuned candidates."""
    X, y = make_interaction_problem(seed=0, row_count=3000)
    X_train, X_test = np.split(X, [600])
    y_train, y_test = np.split(y, [600])
    estimator = make_regressor(effort="fast")
    untuned = clone(estimator).fit(X_train, y_train)
    tuned = cuvee.tune(estimator, X_train, y_train, trials=20)
    assert 1 - tuned.score(X_test, y_test) < 0.8 * (1 - untuned.score(X_test, y_test))
    assert {trial.state for trial in tuned.trials_} == {"complete", "dropped"}

    refitted = clone(tuned).fit(X_train, y_train)
    assert refitted.ensemble_.combiner.weights == pytest.approx(tuned.ensemble_.combiner.weights)


def test_insignificant_gain_retains_the_untuned_candidates(seed, rng):
    X = rng.uniform(-2, 2, (900, 4))
    y = X[:, 0] + rng.normal(0, 2, 900)
    untuned = make_regressor(seed, effort="fast").fit(X, y)
    tuned = cuvee.tune(make_regressor(seed, effort="fast"), X, y, trials=12)
    assert sum(trial.share for trial in tuned.trials_[:3]) == pytest.approx(1)
    assert len(tuned.ensemble_.members) <= 1.5 * len(untuned.ensemble_.members)


def test_untuned_candidates_are_the_first_trials(tuned_model):
    learner_names = [trial.settings.get("learner") for trial in tuned_model.trials_]
    assert len(learner_names) == 14
    assert learner_names[:3] == ["trees", None, "ridge"]
    assert set(learner_names[3:]) == {"trees", None, "ridge"}

    network_trial = tuned_model.trials_[1]
    assert network_trial.state == "complete"
    assert network_trial.settings["width"] == 32
    assert network_trial.settings["depth"] == 3


def test_trial_weights_and_member_weights_sum_to_one(tuned_model):
    assert sum(trial.share for trial in tuned_model.trials_) == pytest.approx(1)
    assert tuned_model.ensemble_.combiner.weights.sum() == pytest.approx(1)


def test_tuned_model_is_saved_and_reported_with_its_trials(tuned_model, tmp_path):
    tuned_model.save(tmp_path / "model.cuvee")
    loaded = cuvee.load(tmp_path / "model.cuvee")
    np.testing.assert_array_equal(loaded.predict_interval(SHOPS), tuned_model.predict_interval(SHOPS))
    assert loaded.trials_ == tuned_model.trials_
    assert loaded.recipes == tuned_model.recipes

    report = cuvee.evaluate(loaded, SHOPS, SALES)
    assert len(report.metrics["trials"]) == 14
    assert "Of 14 trials" in report.to_html()


def test_refitted_clone_has_the_tuned_learner_weights(tuned_model):
    refitted = clone(tuned_model).fit(SHOPS, SALES)
    assert refitted.ensemble_.get_learner_weights() == pytest.approx(tuned_model.ensemble_.get_learner_weights())


def test_recipes_with_different_bin_counts_export_to_onnx(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    recipes = [{"bins": 5, "width": 16, "share": 1}, {"bins": 40, "depth": 2, "share": 3}]
    model = make_regressor(effort="fast", recipes=recipes).fit(X, Y)
    model.to_onnx(tmp_path / "model.onnx")
    (onnx_predictions,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X})
    assert onnx_predictions == pytest.approx(model.predict(X), abs=1e-4)


@pytest.mark.parametrize(
    ("make_model", "parameters", "target", "fit_option"),
    [
        (make_regressor, {"loss": "poisson"}, "grade", "groups"),
        (make_regressor, {"loss": "quantile", "quantile": 0.8}, ("sales", "grade"), "time"),
        (make_classifier, {"ordinal": True}, "grade", "sample_weight"),
        (make_classifier, {}, ("is_busy", "is_large"), "none"),
        (make_classifier, {}, "is_busy", "validation"),
    ],
)
def test_every_task_and_fit_option_can_be_tuned(make_model, parameters, target, fit_option, seed):
    X, targets = make_shops(seed)
    y = targets[target]
    fit_arguments = {
        "none": {},
        "groups": {"groups": np.arange(ROW_COUNT) // 7},
        "time": {"time": X["since"]},
        "sample_weight": {"sample_weight": np.arange(ROW_COUNT) % 3},
        "validation": {"X_val": X[:99], "y_val": y[:99]},
    }[fit_option]
    estimator = make_model(seed, effort="fast", **parameters)
    tuned = cuvee.tune(estimator, X, y, trials=4, **fit_arguments)
    assert tuned.score(X, y) > 0.3
    assert not hasattr(estimator, "ensemble_")


def test_explicit_hyperparameters_apply_to_every_trial():
    estimator = make_regressor(effort="fast", width=[9, 5], learning_rate=0.07, learners="network")
    tuned = cuvee.tune(estimator, X, Y, trials=5)
    assert {member.network.architecture.hidden_layer_sizes for member in tuned.ensemble_.members} == {(9, 5)}
    assert {trial.settings["learning_rate"] for trial in tuned.trials_} == {0.07}


def test_search_continues_after_a_diverged_trial(monkeypatch):
    decode_search_point = MLPLearner.decode_search_point

    def decode_with_diverging_rate(learner, point):
        return decode_search_point(learner, point) | {"learning_rate": 1e6}

    monkeypatch.setattr(MLPLearner, "decode_search_point", decode_with_diverging_rate)
    tuned = cuvee.tune(make_regressor(effort="fast", learners="network"), X, Y, trials=3)
    assert [trial.state for trial in tuned.trials_] == ["complete", "diverged", "diverged"]
    assert [trial.share for trial in tuned.trials_] == [1, 0, 0]


def test_refit_under_a_time_limit_retains_only_the_highest_weighted_trial(tuned_model):
    weights = [0.3, 0.7] + [0] * 12
    slow_model = copy.copy(tuned_model)
    slow_model.trials_ = [
        replace(trial, seconds=1000.0, share=weight) for trial, weight in zip(tuned_model.trials_, weights, strict=True)
    ]
    data = slow_model.build_labeled_data(slow_model.ensemble_.schema.coerce_table(SHOPS), SALES)
    unlimited = refit_tuned_model(slow_model, data, None, None)
    assert len(unlimited.recipes) == 2

    with use_clock(TickingClock(tick_seconds=0.001)):
        limited = refit_tuned_model(slow_model, data, 60, None)
    assert limited.recipes == [tuned_model.trials_[1].settings | {"share": 1}]
    assert [trial.share for trial in limited.trials_] == [0, 1] + [0] * 12
