"""Training the single MLP of `MLPRegressor` and `MLPClassifier`, by mini-batch epochs or by L-BFGS."""
