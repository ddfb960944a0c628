"""Confidence intervals from the block bootstrap."""

import numpy as np
import pytest

import cuvee
from cuvee.evaluation.bootstrap import BlockBootstrap, compute_confidence_interval
from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.scoring import Metric
from tests.support.evaluation_data import TEST, TEST_ROW_COUNT, TRAIN, make_prices
from tests.support.models import make_regressor


@pytest.mark.parametrize("repeat_count", [1, 5])
def test_duplicate_rows_do_not_narrow_the_interval(repeat_count):
    row_hashes = np.arange(400, dtype=np.uint64).repeat(repeat_count)
    y_true = np.arange(400).repeat(repeat_count) % 2
    probabilities = np.tile([0.6, 0.4], (len(y_true), 1))
    rows = PredictionRows(
        y_true=y_true,
        y_pred=probabilities,
        constant_baseline=probabilities,
        linear_baselines=probabilities,
        intervals=None,
        weights=np.ones(len(y_true)),
        row_numbers=None,
        is_in_training=None,
        row_hashes=row_hashes,
    )
    accuracy = Metric("", "", lambda labels, y_pred: y_pred.argmax(axis=1) == labels)

    estimate = BlockBootstrap(rows).estimate_metric(accuracy, rows, probabilities)

    # 0.5 ± 1.96 * sqrt(0.25 / 400)
    assert compute_confidence_interval(estimate) == pytest.approx([0.451, 0.549], abs=0.008)


@pytest.mark.parametrize("parameter", ["groups", "time"])
def test_groups_and_time_define_the_bootstrap_blocks(parameter, seed, rng):
    X, prices, _ = make_prices(seed)
    model = make_regressor(seed, effort="fast", loss="poisson").fit(X[TRAIN], prices[TRAIN])
    block_indices = np.arange(TEST_ROW_COUNT) // 100
    y = model.predict(X[TEST]) + 1000 * rng.exponential(size=10)[block_indices]

    def evaluate_blocks(blocks, sample_weight=None):
        return cuvee.evaluate(model, X[TEST], y, sample_weight, **{parameter: blocks})

    def get_interval_width(report):
        return np.ptp(report.metrics["comparison"]["model"]["rmse"]["interval"])

    independent_width = get_interval_width(cuvee.evaluate(model, X[TEST], y))
    assert get_interval_width(evaluate_blocks(block_indices)) > 5 * independent_width
    # The blocks are formed from the rows with a nonzero weight.
    assert "too few" not in evaluate_blocks(np.arange(TEST_ROW_COUNT), sample_weight=block_indices == 9).verdict
    assert "too few" in evaluate_blocks(block_indices // 4).verdict
