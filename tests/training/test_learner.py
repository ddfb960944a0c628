"""A minimal third-party learner, which the pipeline and tuning use only through `Learner` and `Member`."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import cuvee
from cuvee.model.members.base import Member
from cuvee.training.learner import FoldModels, Learner, SearchRange
from cuvee.training.learners import registry
from cuvee.training.learners.mlp.learner import MLPLearner
from tests.support.models import make_regressor


def compute_step_indices(data, step_count):
    """Return which of `step_count` equal intervals of (-1, 1) holds each row's first input."""
    return ((data.dense[:, 0] + 1) / 2 * step_count).astype(int).clip(0, step_count - 1)


@dataclass(frozen=True)
class StepMember(Member):
    """A step function of the first input."""

    means: np.ndarray

    def predict_scores(self, data):
        return self.means[None, compute_step_indices(data, len(self.means))].astype(np.float32)

    def validate(self, encoder, output_count):
        assert output_count == 1

    def to_onnx(self, inputs):
        raise NotImplementedError


@dataclass(frozen=True)
class StepLearner(Learner):
    name = "steps"
    step_count: int = 40

    @classmethod
    def build_default_candidates(cls, effort, overrides, targets):
        return [cls()]

    def get_settings(self):
        return {"step_count": self.step_count}

    def replace_settings(self, settings):
        return replace(self, **settings)

    def get_search_space(self):
        return {"step_count": SearchRange(30, 90)}

    def train_member(self, data):
        step_indices = compute_step_indices(data, self.step_count)
        target_sums = np.bincount(step_indices, data.targets[:, 0], self.step_count)
        row_counts = np.bincount(step_indices, minlength=self.step_count)
        return StepMember(target_sums / row_counts.clip(1))

    def cross_fit(self, dataset, splits, rng, runner):
        members = []
        scores = []
        for split in splits:
            member = self.train_member(dataset.data.take(split.get_training_indices(len(dataset.data))))
            members.append(member)
            scores.append(member.predict_scores(split.data.take(split.validation_indices)))
        return FoldModels(members, scores)

    def build_refit_tasks(self, dataset, fold_models, size_factor, rng, runner):
        return [lambda dataset, runner: self.train_member(dataset.data)]


@pytest.fixture(autouse=True)
def register_step_learner(monkeypatch):
    monkeypatch.setattr(registry, "LEARNERS", [MLPLearner, StepLearner])


def compute_square_wave(X):
    return np.sign(np.sin(9 * X[:, 0]))


def get_step_weight(model):
    weighted_members = zip(model.ensemble_.members, model.ensemble_.combiner.weights, strict=True)
    return sum(weight for member, weight in weighted_members if isinstance(member, StepMember))


def test_custom_learner_gets_a_high_weight_where_it_is_accurate(seed, rng):
    X_train, X_test = rng.uniform(-1, 1, (2, 600, 3))
    model = make_regressor(seed, effort="fast", epochs=1).fit(X_train, compute_square_wave(X_train))
    assert get_step_weight(model) > 0.7
    assert model.score(X_test, compute_square_wave(X_test)) > 0.75


def test_custom_learner_gets_a_low_weight_where_it_is_inaccurate(seed, rng):
    X = rng.uniform(-1, 1, (600, 3))
    model = make_regressor(seed, effort="fast").fit(X, X[:, 1] * X[:, 2])
    assert get_step_weight(model) < 0.05


def test_custom_learner_is_tuned(seed, rng):
    X_train, X_test = rng.uniform(-1, 1, (2, 600, 3))
    estimator = make_regressor(seed, effort="fast", epochs=1)
    model = cuvee.tune(estimator, X_train, compute_square_wave(X_train), trials=12)
    step_counts = {trial.settings["step_count"] for trial in model.trials_ if trial.settings.get("learner") == "steps"}
    assert len(step_counts) > 3
    assert model.recipes[0]["learner"] == "steps"
    assert model.score(X_test, compute_square_wave(X_test)) > 0.75
