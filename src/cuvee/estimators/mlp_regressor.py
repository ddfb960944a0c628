"""A single multi-layer perceptron for regression."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError
from cuvee.estimators.mlp_base import BaseMLP
from cuvee.estimators.mlp_options import check_partial_fit_available
from cuvee.estimators.parameters import FitArguments, squeeze_target_axis, store_parameters, to_float32
from cuvee.estimators.regression_loss import MLP_LOSS_CONSTRAINTS, build_regression_loss, check_target_domain
from cuvee.model.targets import RegressionTarget
from cuvee.training.mlp.initialization import Initializer
from cuvee.utils.arrays import Float32Array, Float64Array


class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    """A multi-layer perceptron regressor that is a faster replacement for `sklearn.neural_network.MLPRegressor`.

    It has that class's parameters, defaults and attributes, and some additions. It computes in float32.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "absolute_error", "huber", "quantile"}, default="squared_error"
        The loss to minimize. scikit-learn lacks the last three.
    hidden_layer_sizes : int or array-like of shape (n_hidden_layers,), default=(100,)
        The number of units in each hidden layer.
    activation : {"identity", "logistic", "tanh", "relu", "leaky_relu", "hard_swish"}, default="relu"
        The activation function of the hidden layers. scikit-learn lacks the last two.
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
        The optimizer. "lbfgs" uses the full batch, and does not support `partial_fit` or early stopping.
    alpha : float, default=0.0001
        The strength of the L2 penalty on the weights.
    batch_size : int or "auto", default="auto"
        The number of rows in a minibatch. "auto" means min(200, n_samples).
    learning_rate : {"constant", "invscaling", "adaptive", "cosine"}, default="constant"
        The learning rate schedule. "invscaling" divides the initial rate by `(t_ + 1) ** power_t`, and "adaptive"
        divides the rate by 5 whenever training stops improving; both apply only to SGD. "cosine", which scikit-learn
        lacks, decays to zero at `max_iter` and applies to SGD and Adam.
    learning_rate_init : float, default=0.001
        The initial learning rate of SGD and Adam.
    power_t : float, default=0.5
        The exponent of `learning_rate="invscaling"`.
    max_iter : int, default=200
        The maximum number of epochs, or of L-BFGS iterations.
    shuffle : bool, default=True
        Whether to shuffle the rows before each epoch.
    random_state : int or RandomState instance, default=None
        The source of the initial weights, the validation split, the row order and the dropout masks. Pass an integer
        for reproducible results.
    tol : float, default=1e-4
        The minimum change in the loss or validation score that counts as an improvement. For L-BFGS, the tolerance on
        the gradient.
    verbose : bool, default=False
        Whether to print each epoch's loss and validation score.
    warm_start : bool, default=False
        Whether `fit` continues from the current weights instead of initializing them.
    momentum : float, default=0.9
        The momentum of SGD, from 0 to 1.
    nesterovs_momentum : bool, default=True
        Whether SGD uses Nesterov's momentum.
    early_stopping : bool, default=False
        Whether to stop when the validation score stops improving, and restore the weights of the best epoch.
    validation_fraction : float, default=0.1
        The fraction of the rows that early stopping validates on, unless `fit` receives `X_val`.
    beta_1 : float, default=0.9
        The decay rate of Adam's first moment estimate.
    beta_2 : float, default=0.999
        The decay rate of Adam's second moment estimate.
    epsilon : float, default=1e-8
        The constant in Adam's denominator, for numerical stability.
    n_iter_no_change : int, default=10
        The maximum number of consecutive epochs without an improvement of `tol`.
    max_fun : int, default=15000
        The maximum number of loss evaluations of L-BFGS.
    leak : float, default=0.01
        The slope of `activation="leaky_relu"` for negative inputs. This and all later parameters are additions to
        scikit-learn's.
    dropout : float, default=0.0
        The fraction of hidden units that are zeroed for each training row, in [0, 1).
    weight_decay : float, default=0.0
        Decoupled weight decay: each step multiplies the weights by 1 - weight_decay * the current learning rate.
    init : {"glorot", "he", "unit_max"} or callable, default="glorot"
        The weight initialization. "glorot" is scikit-learn's. "he" draws from N(0, 2 / fan_in). "unit_max" divides
        normal draws by 1.01 times their maximum magnitude. A callable maps `(fan_in, fan_out, random_state)` to a
        layer's weights and biases.
    precision : {"float32", "bfloat16"}, default="float32"
        The precision of the hidden layers' matrix products in SGD and Adam. Weights, sums and predictions are always
        float32.
    n_jobs : int, default=None
        The maximum number of threads that process one batch. None means 1, and -1 means all cores. A small network
        always uses one. The thread count affects rounding.
    progress : bool, default=False
        Whether to display a progress bar.
    callback : callable, default=None
        A function that is called with the estimator after each epoch. Training stops if it returns a true value.
    record_batches : bool, default=False
        Whether to record `batch_loss_curve_`.
    huber_delta : float, default=1.0
        The absolute error, in the target's units, at which `loss="huber"` changes from quadratic to linear.
    quantile : float, default=0.5
        The quantile that `loss="quantile"` predicts, in (0, 1).

    Attributes
    ----------
    coefs_ : list of ndarray of shape (fan_in, fan_out)
        The float32 weight matrix of each layer.
    intercepts_ : list of ndarray of shape (fan_out,)
        The float32 bias vector of each layer.
    n_features_in_ : int
        The number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if the training data had column names.
    n_layers_ : int
        The number of layers, including the input and output layers.
    n_outputs_ : int
        The number of output units.
    out_activation_ : str
        The name of the output layer's activation function.
    n_iter_ : int
        The number of epochs in the last call to `fit` or `partial_fit`.
    n_epochs_ : int
        The number of epochs in all calls since the weights were initialized.
    t_ : int
        The number of training rows that the solver has processed.
    loss_ : float
        The final training loss, including the L2 penalty.
    best_loss_ : float or None
        The minimum training loss, or None with early stopping.
    best_validation_score_ : float or None
        The maximum validation score, or None without early stopping.
    validation_scores_ : list of float or None
        The R² score on the validation rows after each epoch, or None without validation rows.
    loss_curve_, validation_loss_curve_ : list of float
        The training loss and the validation loss of each epoch.
    batch_loss_curve_ : list of float
        The loss of each batch, if `record_batches` is True.
    trials_ : list of Trial
        The trials that `cuvee.tune` ran, each with `settings`, `state`, `first_loss`, `loss`, `seconds` and `share`.
        It is empty after `fit`.

    See Also
    --------
    MLPClassifier : The same network for classification.
    CuveeRegressor : An ensemble that accepts raw tables and needs no tuning.

    Examples
    --------
    >>> import cuvee
    >>> X, y = cuvee.datasets.load_wine_quality(return_X_y=True)
    >>> X = (X - X.mean(axis=0)) / X.std(axis=0)
    >>> model = cuvee.MLPRegressor(early_stopping=True, random_state=0).fit(X, y)
    >>> model.predict(X[:5]).shape
    (5,)
    """

    _CONSTRAINTS: ClassVar[dict[str, Any]] = BaseMLP._CONSTRAINTS | MLP_LOSS_CONSTRAINTS

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        leak: float = 0.01,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        init: str | Initializer = "glorot",
        precision: str = "float32",
        n_jobs: int | None = None,
        progress: bool = False,
        callback: Callable[[Any], object] | None = None,
        record_batches: bool = False,
        huber_delta: float = 1.0,
        quantile: float = 0.5,
    ) -> None:
        store_parameters(self, locals())

    @available_if(check_partial_fit_available)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on `X` and `y`, continuing from the current weights. This requires SGD or Adam.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The target values.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self : object
            The updated estimator.
        """
        return self._fit(FitArguments(X, y, sample_weight), is_partial_fit=True)

    def predict(self, X: Any) -> Float64Array:
        """Predict the target of each row of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input rows.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions. They are float32 if `X` is, and otherwise float64.
        """
        return squeeze_target_axis(self._predict_outputs(X))

    def _build_target_spec(self) -> RegressionTarget:
        return RegressionTarget.create_unscaled(self._target_names, self.out_activation_)

    def _build_loss(self) -> Loss:
        return build_regression_loss(self.loss, self.huber_delta, self.quantile)

    def _configure_outputs(self, y: Any, is_first_fit: bool, is_partial_fit: bool) -> None:
        if is_first_fit:
            self.n_outputs_ = y.size // len(y)

    def _encode_targets(self, y: Any) -> Float32Array:
        """Validate `y`, and return it as float32 with shape (rows, outputs)."""
        targets = y.reshape(len(y), -1)
        if targets.dtype.kind not in "biuf":
            targets = check_array(targets, dtype=np.float64, input_name="y")
        if targets.shape[1] != self.n_outputs_:
            raise CuveeError(f"y has {targets.shape[1]} columns, but the network has {self.n_outputs_} outputs.")
        check_target_domain(targets, self.loss)
        return to_float32(targets, "y")
