"""Prediction: independence of the batch, and numerical stability."""

import numpy as np
import pytest

from cuvee.engine.network import Architecture
from cuvee.engine.predictor import Predictor
from cuvee.engine.workspace import Loss
from tests.support.problems import assert_close, make_problem
from tests.support.reference import backpropagate

pytestmark = pytest.mark.usefixtures("guard_zones")


@pytest.mark.parametrize("output_count", [1, 3])
def test_single_row_scores_equal_batch_scores(output_count):
    network, data, _ = make_problem(Architecture((37, 70), output_count, dense_count=11), Loss(), row_count=120)
    predictor = Predictor(network)
    single_row_scores = np.hstack([predictor(data, np.array([row])).scores for row in range(len(data))])
    np.testing.assert_array_equal(single_row_scores, predictor(data).scores)


@pytest.mark.parametrize("loss", [Loss("softmax"), Loss("sigmoid")], ids=str)
def test_loss_of_extreme_scores_matches_reference(loss):
    network, data, row_indices = make_problem(Architecture((5,), 3, dense_count=4), loss, row_count=20)
    network["head_weights"][...] *= 1e4
    expected = backpropagate(network.architecture, network.to_dict(), loss, data, row_indices)
    assert_close(Predictor(network, loss)(data).loss, expected.loss / data.weights.sum())
