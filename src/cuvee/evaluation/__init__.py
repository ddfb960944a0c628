"""Evaluation of fitted models: metrics, baselines, feature importance, drift tests and the HTML report."""
