"""The base class of `MLPRegressor` and `MLPClassifier`: fitting, warm starts and the per-epoch attributes."""

import math
from abc import abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import ACTIVATIONS
from cuvee.engine.predictor import Predictor
from cuvee.engine.simd.bfloat16 import PRECISIONS
from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError
from cuvee.estimators.mlp_fitted import CURVE_ATTRIBUTES, FLOAT_DTYPES, FittedMLP
from cuvee.estimators.mlp_options import (
    build_training_config,
    check_parameter_compatibility,
    get_hidden_layer_sizes,
    uses_early_stopping,
)
from cuvee.estimators.parameters import (
    FRACTION,
    NON_NEGATIVE_REAL,
    FitArguments,
    get_target_names,
    to_dense,
    to_float32,
)
from cuvee.estimators.row_weights import compute_row_weights
from cuvee.estimators.sklearn_private import MLP_CONSTRAINTS, StrOptions
from cuvee.features.fingerprints import build_matrix_fingerprints
from cuvee.model.links import LINK_BY_LOSS
from cuvee.model.metadata import Trial
from cuvee.model.mlp import to_engine_data
from cuvee.training.mlp.epoch_loop import EpochMetrics, MLPTrainingState
from cuvee.training.mlp.initialization import INITIALIZATION_SCHEMES, initialize_layers
from cuvee.training.mlp.solvers import fit_mlp, set_constant_outputs
from cuvee.utils.arrays import Float32Array
from cuvee.utils.forking import check_source_usable


class BaseMLP(FittedMLP):
    """An estimator that fits one `MLPModel`. Subclasses encode the target and select the loss.

    A first fit is one that initializes the weights, as opposed to a warm start or a later `partial_fit`.
    """

    _CONSTRAINTS: ClassVar[dict[str, Any]] = MLP_CONSTRAINTS | {
        "activation": [StrOptions(set(ACTIVATIONS))],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive", "cosine"})],
        "leak": [FRACTION],
        "dropout": [FRACTION],
        "weight_decay": [NON_NEGATIVE_REAL],
        "init": [StrOptions(set(INITIALIZATION_SCHEMES)), callable],
        "precision": [StrOptions(set(PRECISIONS))],
        "n_jobs": [Integral, None],
        "progress": ["boolean"],
        "callback": [callable, None],
        "record_batches": ["boolean"],
    }

    @abstractmethod
    def _configure_outputs(self, y: Any, is_first_fit: bool, is_partial_fit: bool) -> None:
        """On a first fit, set `n_outputs_` and any attributes that `_encode_targets` needs. Otherwise, check `y`."""

    @abstractmethod
    def _encode_targets(self, y: Any) -> Float32Array:
        """Convert `y` to the engine's two-dimensional targets."""

    @abstractmethod
    def _build_loss(self) -> Loss:
        """Return the engine's loss for the current parameters and target."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Fit the network. With `warm_start=True`, continue from the current weights.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features, which must be finite numbers within the range of float32.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The target. Several columns are several regression targets, or a multi-label target of 0s and 1s.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.
        X_val : {array-like, sparse matrix} of shape (n_validation_samples, n_features), default=None
            Validation rows to score after each epoch. With `early_stopping`, they replace the random validation split.
        y_val : array-like of shape (n_validation_samples,) or (n_validation_samples, n_outputs), default=None
            The target of `X_val`.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        DivergenceError
            If the training loss diverges.
        """
        return self._fit(FitArguments(X, y, sample_weight, X_val=X_val, y_val=y_val), is_partial_fit=False)

    def validate_inputs(self, X: Any, y: Any, reset: bool = False) -> tuple[Any, Any]:
        """Return `X` as a float array or CSR matrix, and `y` as a dense array.

        If `reset` is True, record the number and names of the features. Otherwise, check `X` against them.
        """
        check_source_usable(X)
        check_source_usable(y)
        X, y = validate_data(self, X, y, accept_sparse="csr", multi_output=True, dtype=FLOAT_DTYPES, reset=reset)
        y = to_dense(y)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        return X, y

    def compute_loss(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the loss, without the L2 penalty, on `X` and `y` as `validate_inputs` returns them."""
        dataset = self._build_dataset(X, y, sample_weight)
        predictor = Predictor(self._get_model().get_network(dataset), self._build_loss())
        return predictor(dataset).loss

    def _fit(self, arguments: FitArguments, is_partial_fit: bool) -> Self:
        """Run `fit` or `partial_fit`."""
        self.validate_parameters()
        check_parameter_compatibility(self, is_partial_fit, has_validation_data=arguments.X_val is not None)
        is_first_fit = not hasattr(self, "coefs_") or not (self.warm_start or is_partial_fit)
        if is_first_fit:
            self.__dict__.pop("prediction_config_", None)
            self.trials_: list[Trial] = []
            # If this fit fails, the previous weights must not remain beside the new classes.
            self.__dict__.pop("coefs_", None)

        X, y = self.validate_inputs(arguments.X, arguments.y, reset=is_first_fit)
        self._target_names = get_target_names(arguments.y, y.size // len(y))
        self._configure_outputs(y, is_first_fit, is_partial_fit)
        if is_first_fit or not is_partial_fit:
            self._fingerprints = build_matrix_fingerprints(X)
        dataset = self._build_dataset(X, y, arguments.sample_weight)
        validation_dataset = None
        if arguments.X_val is not None:
            X_val, y_val = self.validate_inputs(arguments.X_val, arguments.y_val)
            validation_dataset = self._build_dataset(X_val, y_val, sample_weight=None, argument_name="X_val")

        self._prepare_training(is_first_fit)
        try:
            model = self._get_model()
            config = build_training_config(self, self._build_loss(), is_partial_fit)
            final_loss = fit_mlp(model, dataset, validation_dataset, config, self._training_state, self._on_epoch)
        except ValueError:
            if is_first_fit:
                del self.coefs_  # leaves the estimator unfitted
            raise
        if final_loss is not None:
            self.loss_ = final_loss
        if is_first_fit and not is_partial_fit:
            set_constant_outputs(self._get_model(), dataset)
        return self

    def _build_dataset(self, X: Any, y: Any, sample_weight: Any, argument_name: str = "X") -> ArrayDataset:
        """Convert validated rows to a weighted engine dataset. Error messages refer to `X` as `argument_name`."""
        targets = self._encode_targets(y)
        weights = compute_row_weights(
            sample_weight,
            len(y),
            class_weight=getattr(self, "class_weight", None),
            y=y,
            classes=getattr(self, "classes_", None),
        )
        features = to_float32(X, argument_name)
        return to_engine_data(features, targets, None if weights is None else to_float32(weights, "sample_weight"))

    def _prepare_training(self, is_first_fit: bool) -> None:
        """Initialize the weights and the training state, or check that training can continue from the current ones."""
        layer_sizes = [self.n_features_in_, *get_hidden_layer_sizes(self), self.n_outputs_]
        if is_first_fit or not hasattr(self, "_training_state"):
            self._reset_training_state()
        if is_first_fit:
            weights, biases = initialize_layers(self.init, layer_sizes, self.activation, self._training_state.rng)
            self.coefs_ = [matrix.astype(np.float32) for matrix in weights]
            self.intercepts_ = [vector.astype(np.float32) for vector in biases]
        else:
            fitted_sizes = [np.shape(matrix)[1] for matrix in self.coefs_]
            if fitted_sizes != layer_sizes[1:]:
                raise CuveeError(
                    f"The fitted layers have {fitted_sizes} units, so training cannot continue with {layer_sizes[1:]}."
                    " Restore hidden_layer_sizes, or call fit with warm_start=False."
                )
            if self.early_stopping and isinstance(self.random_state, Integral):
                self._reseed_validation_split(layer_sizes)
        self.n_iter_ = 0
        self.n_layers_ = len(layer_sizes)
        self.out_activation_ = LINK_BY_LOSS.get(self._build_loss().name, "identity")
        self._fitted_activation = (self.activation, self.leak)

    def _reset_training_state(self) -> None:
        """Create a new training state, and clear the curves and the best scores."""
        self._training_state = MLPTrainingState(check_random_state(self.random_state))
        has_accuracy = is_classifier(self)
        for name in CURVE_ATTRIBUTES:
            if has_accuracy or "accuracy" not in name:
                setattr(self, name, [])
        self.validation_scores_: list[float] | None = None
        self.best_loss_: float | None = None
        self.best_validation_score_: float | None = None

    def _reseed_validation_split(self, layer_sizes: list[int]) -> None:
        """Derive a warm start's validation split from the integer `random_state`, unless the stored one applies."""
        rng = check_random_state(self.random_state)
        if not self.shuffle:
            # This run must agree with scikit-learn's, whose warm starts all split with a freshly seeded generator.
            self._training_state.split_rng = rng
        elif self._training_state.split_rng is None:
            # A model file has no generator state, so repeat the draws that preceded the first fit's split.
            initialize_layers(self.init, layer_sizes, self.activation, rng)
            self._training_state.split_rng = rng

    def _on_epoch(self, metrics: EpochMetrics) -> bool:
        """Record and print one epoch's `metrics`, call `callback`, and return whether training should stop."""
        self._extend_curves(metrics)
        self.n_iter_ += 1
        self.n_epochs_ = len(self.loss_curve_)
        self.t_ = self._training_state.seen_row_count
        self.loss_ = metrics.loss
        if uses_early_stopping(self):
            self.best_loss_ = None
            self.best_validation_score_ = self._training_state.best_score
        else:
            self.best_loss_ = min(self._training_state.best_loss, metrics.loss)
            self.best_validation_score_ = None
        if self.verbose:
            print(f"Iteration {self.n_iter_}, loss = {self.loss_:.8f}")
            if metrics.validation_loss is not None:
                print(f"Validation score: {metrics.validation_score:f}")
        if self.callback is None or not math.isfinite(metrics.loss):
            return False
        return bool(self.callback(self))

    def _extend_curves(self, metrics: EpochMetrics) -> None:
        """Append one epoch's `metrics` to the curve attributes and to `validation_scores_`."""
        values_by_attribute = {"loss_curve_": [metrics.loss], "accuracy_curve_": [metrics.accuracy]}
        if self.record_batches:
            values_by_attribute["batch_loss_curve_"] = metrics.batch_losses.tolist()
            values_by_attribute["batch_accuracy_curve_"] = metrics.batch_accuracies.tolist()
        if metrics.validation_loss is not None:
            values_by_attribute["validation_loss_curve_"] = [metrics.validation_loss]
            values_by_attribute["validation_accuracy_curve_"] = [metrics.validation_score]
            self.validation_scores_ = self.validation_scores_ or []
            self.validation_scores_.append(metrics.validation_score)
        for name, values in values_by_attribute.items():
            if hasattr(self, name):  # a regressor has no accuracy curves
                getattr(self, name).extend(values)
