"""The accuracy cost of correct monotonic constraints, and the Tweedie loss, against default LightGBM and CatBoost.

python benchmarks/business.py DIRECTORY...
"""

import warnings
from pathlib import Path

import numpy as np
from harness import build_argument_parser, get_estimator_class
from peers import make_peer
from protocol import Table, load_tables
from sklearn.metrics import mean_tweedie_deviance

import cuvee

SEED_COUNT = 5  # the error varies between seeds by as much as a constraint costs
CONSTRAINTS_BY_TABLE = {
    "lending_club": {"annual_inc": -1, "int_rate": 1, "inq_last_6mths": 1},  # on the probability of "bad"
    "motor_claim_amount": {"bm": 1},
    "ikea_prices": {"width": 1, "height": 1, "depth": 1},
    "concrete": {"cement": 1, "age": 1},
    "california_housing": {"median_income": 1},
}
SYNTHETIC_FUNCTIONS = {
    "a product": lambda x: x[:, 0] * x[:, 5] + x[:, 1:5].mean(axis=1),
    "maxima and minima": lambda x: x[:, :3].max(axis=1) + x[:, 3:5].min(axis=1),
}
SYNTHETIC_CONSTRAINTS = [1, 1, 1, 1, 1, 0, 0, 0]
TWEEDIE_POWER = 1.5


def measure_constraints(table: Table) -> None:
    """Print the error with the constraints of `table`, relative to Cuvee's without them and LightGBM's with them."""
    constraints = CONSTRAINTS_BY_TABLE[table.name]
    estimator_class = get_estimator_class(table.task)
    peer_sign = 1 if table.is_regression else -1  # LightGBM's constraints are on the probability of "good"
    peer_constraints = [peer_sign * constraints.get(name, 0) for name in table.X]
    errors = []
    for training_indices, test_indices in table.generate_splits():
        X, y = table.take_rows(training_indices)
        peer = make_peer("lightgbm", table.task, table.X)
        peer[-1].set_params(monotone_constraints=peer_constraints)
        for seed in range(SEED_COUNT):
            unconstrained = estimator_class(random_state=seed)
            constrained = estimator_class(random_state=seed, monotonic_cst=constraints)
            models = [unconstrained, constrained, peer]
            errors.append([table.compute_error(model.fit(X, y), test_indices) for model in models])
    unconstrained_error, constrained_error, peer_error = np.mean(errors, axis=0)
    print(
        f"{table.name}: constrained, {constrained_error / unconstrained_error:.3f} of the free error"
        f" and {constrained_error / peer_error:.3f} of LightGBM's"
    )


def measure_synthetic_constraints(row_count: int = 5000, noise_deviation: float = 0.05) -> None:
    """Print the cost of constraints on interactions with little noise, where it is highest."""
    for name, function in SYNTHETIC_FUNCTIONS.items():
        errors = []
        for seed in range(SEED_COUNT):
            rng = np.random.default_rng(seed)
            X = rng.random((2 * row_count, len(SYNTHETIC_CONSTRAINTS)))
            y = function(X) + rng.normal(0, noise_deviation, len(X))
            X_train, X_test = np.split(X, 2)
            y_train, y_test = np.split(y, 2)
            unconstrained = cuvee.CuveeRegressor(random_state=seed)
            constrained = cuvee.CuveeRegressor(random_state=seed, monotonic_cst=SYNTHETIC_CONSTRAINTS)
            models = [unconstrained, constrained]
            errors.append([np.std(model.fit(X_train, y_train).predict(X_test) - y_test) for model in models])
        unconstrained_error, constrained_error = np.mean(errors, axis=0)
        print(f"{name}: constrained, {constrained_error / unconstrained_error:.3f} of the free error")


def measure_tweedie_deviance(table: Table) -> None:
    """Print each library's test deviance on the first split of `table`, when it trains with the Tweedie loss."""
    models = {name: make_peer(name, table.task, table.X) for name in ("lightgbm", "catboost")}
    models["lightgbm"][-1].set_params(objective="tweedie")
    models["catboost"][-1].set_params(loss_function=f"Tweedie:variance_power={TWEEDIE_POWER}")
    models["cuvee"] = cuvee.CuveeRegressor(loss="tweedie", random_state=0)
    training_indices, test_indices = next(table.generate_splits())
    X_test, y_true = table.take_rows(test_indices)
    for name, model in models.items():
        predict_options = {"prediction_type": "Exponent"} if name == "catboost" else {}
        y_pred = model.fit(*table.take_rows(training_indices)).predict(X_test, **predict_options)
        deviance = mean_tweedie_deviance(y_true, y_pred, power=TWEEDIE_POWER)
        print(f"{table.name}: Tweedie deviance of {name}, {deviance:.2f}")


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directories", nargs="*", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", cuvee.TableWarning)
    for directory in options.directories:
        for table in load_tables(directory, list(CONSTRAINTS_BY_TABLE)):
            measure_constraints(table)
            if table.name == "motor_claim_amount":
                measure_tweedie_deviance(table)
    measure_synthetic_constraints()


if __name__ == "__main__":
    main()
