"""The scikit-learn estimators. They validate and convert their inputs, and delegate to `training` and `model`."""
