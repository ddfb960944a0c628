"""Refitting and rebinning an ensemble's networks."""

import numpy as np
import pytest

from cuvee.features.binning import coarsen_encoder
from cuvee.model.members.mlp import MLPMember
from cuvee.training.learners.mlp.hyperparameters import MLPHyperparameters
from cuvee.training.learners.mlp.initializer import NetworkInitializer
from cuvee.training.learners.mlp.learner import MLPLearner
from tests.support.models import make_regressor
from tests.support.samples import SHOPS, TARGETS


def test_early_stopped_networks_predict_the_target_total(seed, rng):
    fit_count = 30
    relative_errors = []
    for fit_index in range(fit_count):
        X = rng.normal(size=(4000, 1))
        y = rng.poisson(0.15 * np.exp(0.6 * X[:, 0]))
        model = make_regressor(seed * fit_count + fit_index, loss="poisson", learners=["network"], n_jobs=1).fit(X, y)
        relative_errors.append(model.predict(X).sum() / y.sum() - 1)
    assert np.sqrt(np.mean(np.square(relative_errors))) < 0.022  # 0.03 without a minimum step count for refits


@pytest.fixture(scope="module")
def fine_dataset():
    """The encoded dataset that a fit passes to a network with 70 bins."""
    datasets = []
    cross_fit = MLPLearner.cross_fit

    def record_dataset(learner, dataset, *arguments, **keywords):
        datasets.append(dataset)
        return cross_fit(learner, dataset, *arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MLPLearner, "cross_fit", record_dataset)
        make_regressor(effort="fast", recipes=[{"bins": 70}], epochs=1).fit(SHOPS, TARGETS["sales"])
    return datasets[0]


@pytest.mark.parametrize("bin_count", [2, 5, 17])
def test_rebinned_member_computes_the_same_function(fine_dataset, bin_count):
    coarse_dataset = fine_dataset.coarsen_bins(bin_count)
    assert coarse_dataset.encoder.bin_counts.max() < 1.5 * bin_count < fine_dataset.encoder.bin_counts.max()
    twice_coarsened = coarsen_encoder(coarsen_encoder(fine_dataset.encoder, 2 * bin_count), bin_count)
    np.testing.assert_array_equal(twice_coarsened.bin_edges, coarse_dataset.encoder.bin_edges)

    rng = np.random.default_rng(0)
    network = NetworkInitializer(coarse_dataset, MLPHyperparameters()).create_network(rng)
    network["rises"][...] = rng.normal(size=network["rises"].shape)
    member = MLPMember(network)
    rebinned_member = MLPLearner(MLPHyperparameters(bins=bin_count), {}).rebin_member(member, fine_dataset)
    expected = member.predict_scores(coarse_dataset.data)
    assert rebinned_member.predict_scores(fine_dataset.data) == pytest.approx(expected, abs=2e-3)
