"""Hyperparameter search with Optuna. Trials run on local threads or on any `concurrent.futures.Executor`."""
