"""The scores of the textbook networks, as medians over five seeds."""

import numpy as np

from cuvee.demos import classification_demo, regression_demo


def collect_test_scores(demo, *metric_names):
    """Run `demo` at five seeds, and return one list of test scores per metric."""
    reports = [demo.run_demo(seed, lambda message: None)[1] for seed in range(5)]
    return [[report.metrics["test"][name] for report in reports] for name in metric_names]


def test_regression_network_reaches_the_expected_error():
    squared_errors, correlations = collect_test_scores(regression_demo, "mse", "correlation")
    assert len(set(squared_errors)) > 1
    assert 0.55 <= np.median(squared_errors) <= 0.78
    assert np.median(correlations) >= 0.35


def test_classification_network_reaches_the_expected_accuracy():
    (accuracies,) = collect_test_scores(classification_demo, "accuracy")
    assert len(set(accuracies)) > 1
    assert 0.46 <= np.median(accuracies) <= 0.56
