"""The study of class imbalance."""

import numpy as np

from cuvee.demos.imbalance_demo import oversample_rows, run_demo


def test_class_weights_trade_accuracy_for_balanced_accuracy():
    repeat_count = 1
    _, report = run_demo(0, lambda message: None, repeat_count)

    unweighted = report.metrics["study"]["Scaled inputs"]
    weighted = report.metrics["study"]["+ class weights"]
    assert weighted["balanced_accuracy"]["value"] > unweighted["balanced_accuracy"]["value"]
    assert weighted["accuracy"]["interval"][1] < unweighted["accuracy"]["interval"][0]
    protocol_scores = report.metrics["published_protocol"]["scores"]
    assert protocol_scores["Nearest neighbour: of those, rows with a twin"]["mae"] == 0


def test_oversampling_repeats_only_the_selected_rows():
    y = np.array([0, 0, 0, 1, 1, 2])
    assert sorted(oversample_rows(np.arange(4), y, np.random.default_rng(0))) == [0, 1, 2, 3, 3, 3]
