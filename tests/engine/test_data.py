"""`ArrayDataset`: selecting rows, and rejecting arrays that the kernels would misread."""

import numpy as np
import pytest

from cuvee.engine.data import ArrayDataset, SparseRows
from cuvee.engine.network import Architecture, Network
from cuvee.engine.predictor import Predictor
from cuvee.engine.workspace import Loss
from tests.support.problems import ENSEMBLE_MEMBER_OPTIONS, make_problem

DENSE = np.zeros((5, 3), np.float32)
EMPTY_SPARSE_ROWS = SparseRows(np.zeros(6, np.int64), np.zeros(0, np.int32))


@pytest.mark.parametrize("problem_seed", [0, 1], ids=["implicit_values", "explicit_values"])
def test_take_is_equivalent_to_indexing_rows(problem_seed):
    architecture = Architecture((9,), 2, dense_count=4, sparse_count=6, **ENSEMBLE_MEMBER_OPTIONS)
    network, data, _ = make_problem(architecture, Loss(), row_count=30, seed=problem_seed)
    row_indices = np.array([7, 0, 29, 7, 12])
    predictor = Predictor(network)
    actual = predictor(data.take(row_indices))
    expected = predictor(data, row_indices)
    np.testing.assert_array_equal(actual.scores, expected.scores)
    assert actual.loss == expected.loss


@pytest.mark.parametrize(
    ("data", "error_type", "message"),
    [
        (ArrayDataset(DENSE[:, :2]), ValueError, r"= \(2, 0, False\); the network expects \(3, 0, False\)"),
        (ArrayDataset(DENSE, bin_positions=DENSE), ValueError, r"= \(3, 3, False\)"),
        (ArrayDataset(DENSE, sparse=EMPTY_SPARSE_ROWS), ValueError, r"= \(3, 0, True\)"),
        (ArrayDataset(np.asfortranarray(DENSE)), ValueError, r"dense has strides \(4, 20\)"),
        (ArrayDataset(DENSE, targets=np.zeros((5, 1))), TypeError, "targets has dtype float64; expected float32"),
    ],
)
def test_incompatible_arrays_are_rejected(data, error_type, message):
    predictor = Predictor(Network(Architecture((4,), 1, dense_count=3)))
    with pytest.raises(error_type, match=message):
        predictor(data)
