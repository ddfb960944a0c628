"""One plain network for classification."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError
from cuvee.estimators.mlp_base import BaseMLP
from cuvee.estimators.parameters import CLASS_WEIGHT_CONSTRAINT, FRACTION, FitArguments, store_parameters
from cuvee.model.targets import ClassificationTarget
from cuvee.training.mlp.initialization import Initializer
from cuvee.utils.arrays import Float32Array, Float64Array


class MLPClassifier(ClassifierMixin, BaseMLP):  # type: ignore[misc]
    """A faster replacement for `sklearn.neural_network.MLPClassifier`.

    It takes that class's parameters and these. All but the last three are shared with `MLPRegressor`.

    Parameters
    ----------
    activation : str, default="relu"
        Also "leaky_relu" and "hard_swish".
    learning_rate : str, default="constant"
        Also "cosine", which falls to zero at `max_iter`, for SGD or Adam.
    leak : float, default=0.01
        The slope of "leaky_relu" below zero.
    dropout : float, default=0.0
        The share of hidden units zeroed for each training row.
    weight_decay : float, default=0.0
        Each step multiplies the weights by 1 - rate * weight_decay, apart from the gradient.
    init : {"glorot", "he", "unit_max"} or callable, default="glorot"
        A callable maps (fan_in, fan_out, random_state) to a layer's weights and biases.
    precision : {"float32", "bfloat16"}, default="float32"
        Of the hidden layers' products in training. Weights, sums and predictions are always float32.
    n_jobs : int, optional
        The most threads that may share a batch. Small networks use one regardless.
    progress : bool, default=False
        Show a progress bar.
    callback : callable, optional
        Called with the estimator after each epoch. A true result stops training.
    record_batches : bool, default=False
        Keep `batch_loss_curve_` and `batch_accuracy_curve_`.
    class_weight : "balanced" or dict, optional
    classes : array-like, optional
        Every class to give an output, whether or not y has it.
    label_smoothing : float, default=0.0
        The share of each target that is spread evenly over the classes.
    """

    _CONSTRAINTS: ClassVar[dict[str, Any]] = BaseMLP._CONSTRAINTS | {
        "class_weight": CLASS_WEIGHT_CONSTRAINT,
        "classes": ["array-like", None],
        "label_smoothing": [FRACTION],
    }

    def __init__(
        self,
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
        class_weight: Any = None,
        classes: Any = None,
        label_smoothing: float = 0.0,
    ) -> None:
        store_parameters(self, locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(BaseMLP._has_epochs)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch, on these rows. The first call needs `classes`, here or as a parameter."""
        if self.class_weight == "balanced":
            raise CuveeError('partial_fit sees too few rows for class_weight="balanced". Give the weights as a dict.')
        classes = self.classes if classes is None else classes
        if not (hasattr(self, "classes_") and hasattr(self, "coefs_")):
            if classes is None:
                raise CuveeError("classes must be passed on the first call to partial_fit.")
            self.classes_ = unique_labels(np.asarray(classes))
        elif classes is not None and not np.array_equal(unique_labels(np.asarray(classes)), self.classes_):
            raise CuveeError(f"classes={classes!r} is not the same as in the last call, {self.classes_!r}.")
        return self._fit(FitArguments(X, y, sample_weight), is_partial=True)

    def predict_proba(self, X: Any) -> Float64Array:
        """Probabilities with a column for each of `classes_`, or for each label."""
        return self._outputs(X)

    def predict_log_proba(self, X: Any) -> Float64Array:
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row or, with several labels, a 0 or 1 for each."""
        probabilities = self.predict_proba(X)
        return self._outcome().predict_labels(probabilities)

    def _is_multilabel(self) -> bool:
        return bool(self.out_activation_ == "logistic" and self.n_outputs_ > 1)

    def _outcome(self) -> ClassificationTarget:
        return ClassificationTarget(
            self._target_names, self.classes_, self._is_multilabel(), None, self.out_activation_
        )

    def _loss(self) -> Loss:
        return Loss("softmax" if self.out_activation_ == "softmax" else "sigmoid", self.label_smoothing)

    def _learn_target(self, y: Any, is_first: bool, is_partial: bool) -> None:
        if y.ndim == 2 and not np.isin(y, (0, 1)).all():
            raise CuveeError("A y of several columns must hold only 0 and 1. Multioutput classes are not supported.")
        present = unique_labels(y)
        if is_first:
            if y.ndim == 2 and self.classes is not None:
                raise CuveeError("classes does not apply to multi-label targets, whose columns are the labels.")
            if y.ndim == 2 or not is_partial:
                self.classes_ = present if self.classes is None else unique_labels(np.asarray(self.classes))
            is_binary = y.ndim == 1 and len(self.classes_) <= 2
            self.n_outputs_ = 1 if is_binary else len(self.classes_)
            self.out_activation_ = "logistic" if is_binary or y.ndim == 2 else "softmax"
        elif not is_partial and self.classes is None and not np.array_equal(present, self.classes_):
            raise CuveeError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit."
                f" Previously got {self.classes_}, `y` has {present}"
            )

    def _encode(self, y: Any) -> Float32Array:
        if y.shape[1:] != ((self.n_outputs_,) if self._is_multilabel() else ()):
            raise CuveeError(f"y has shape {y.shape}, which does not match the target that the network has.")
        if y.ndim == 2:
            return np.array(y, np.float32)
        if not (is_known := np.isin(y, self.classes_)).all():
            raise CuveeError(f"y has the classes {np.unique(y[~is_known])}, which are not among {self.classes_}.")
        return np.array(np.searchsorted(self.classes_, y), np.float32).reshape(-1, 1)
