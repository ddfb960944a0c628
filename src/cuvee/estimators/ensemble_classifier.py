"""The ensemble estimator for class labels."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from cuvee.data.column import is_missing
from cuvee.errors import CuveeError
from cuvee.estimators.ensemble_base import BaseEnsembleEstimator
from cuvee.estimators.labeled_data import LabeledData
from cuvee.estimators.parameters import CLASS_WEIGHT_CONSTRAINT, store_parameters
from cuvee.model.decision import resolve_positive_index
from cuvee.model.saved_model import PredictionConfig
from cuvee.model.targets import ClassificationTarget
from cuvee.training.data import TrainingData
from cuvee.training.targets import EncodedTargets, encode_classification_targets
from cuvee.utils.arrays import Float64Array, IndexArray

_WEIGHT_EPSILON = 1e-300  # keeps a ratio of total weights positive and finite


class CuveeClassifier(ClassifierMixin, BaseEnsembleEstimator):  # type: ignore[misc]
    """Classification with a weighted ensemble of small neural networks, gradient-boosted trees and ridge models.

    The target may be binary, multiclass, ordinal or multi-label. It accepts a raw table of numbers, categories, text
    and dates with missing values, and needs no preprocessing or tuning. The user guide calls this ensemble a blend.

    Parameters
    ----------
    effort : {"fast", "default", "best"}, default="default"
        The trade-off between training time and accuracy. It sets the number and the size of the members.
    time_limit : float, default=None
        The approximate limit on the training time in seconds, excluding the first compilation. To meet it, the
        ensemble trains fewer members, and then trains each for fewer steps.
    n_jobs : int, default=-1
        The number of threads for training and prediction. -1 means all cores, and None means 1. It does not affect
        the fitted model unless `time_limit` is reached.
    random_state : int or RandomState instance, default=None
        The source of all randomness. Pass an integer for reproducible results.
    progress : bool, default=None
        Whether to display a progress bar. By default, one appears during a long fit in a terminal or notebook.
    categorical : str or array-like, default=None
        The columns to treat as categorical whatever their values, as names, indices or a boolean mask.
    text : str or array-like, default=None
        The columns to treat as free text, specified like `categorical`. Further text columns are detected
        automatically.
    numeric : str or array-like, default=None
        The columns to treat as numeric even if they resemble row numbers, codes or dates, specified like
        `categorical`.
    learners : str or list of {"network", "ridge", "trees"}, default=None
        The types of member that the ensemble may contain. By default all three or, if `members` is set, only networks.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        Monotonic constraints on numeric or date columns: 1 for increasing, -1 for decreasing and 0 for none. A dict
        maps column names to these values. They constrain the probability of the positive class, or of each label of a
        multi-label target, and are not supported for more than two classes.
    class_weight : "balanced" or dict, default=None
        The weight of each class, which multiplies `sample_weight`. "balanced" gives every class the same total weight.
        Probabilities are calibrated under these weights.
    ordinal : bool or list, default=False
        The classes in ascending order, if the target is ordinal. True uses the order of the categorical dtype of `y`,
        or else the sorted order.
    positive : class label, default=None
        The positive class of a binary target. By default it is the label that means 1, true or yes, or else the
        minority class.
    threshold : float, default=None
        The minimum probability at which `predict` returns the positive class, or each label of a multi-label target.
        By default `predict` returns the most probable class.
    costs : dict, default=None
        The costs of a "false_positive" and a "false_negative" for a binary target. They set the threshold that
        minimizes the expected cost, so they cannot be combined with `threshold`.
    members : int, default=None
        The number of networks. This parameter and the next six override the hyperparameters that are otherwise derived
        from `effort` and the data.
    width : int or list of int, default=None
        The number of units in every hidden layer of a network, or one number for each layer.
    depth : int, default=None
        The number of hidden layers of a network.
    epochs : float, default=None
        The length of the networks' learning rate schedule, in epochs. Fold models may stop early.
    learning_rate : float, default=None
        The networks' learning rate.
    batch_size : int, default=None
        The number of rows in each of the networks' minibatches.
    dropout : float, default=None
        The fraction of hidden units that are zeroed for each training row, in [0, 1).
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        The precision of the hidden layers' matrix products during training. "auto" selects the faster one on this
        processor. Weights, sums and predictions are always float32.
    recipes : list of dict, default=None
        The hyperparameters of each candidate, in the format that `cuvee.tune` sets. The key "learner" defaults to
        "network". The key "share" is the candidate's weight in the ensemble, and must be in all entries or none.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, or the column indices of a multi-label target.
    positive_ : class label or None
        The positive class, or None unless the target is binary.
    threshold_ : float or None
        The decision threshold, or None if neither `threshold` nor `costs` was set.
    n_features_in_ : int
        The number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if the training data had column names.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the mean absolute contribution to the predictions.
    ignored_columns_ : list of str
        The columns that the model does not use: identifiers, constant columns, and text unrelated to the target.
    history_ : TrainingHistory
        The learning curves `epochs`, `loss`, `accuracy`, `validation_loss` and `validation_accuracy`, and the selected
        epoch, `chosen_epoch`. Without networks there is only a validation loss, and each tree counts as an epoch.
    trials_ : list of Trial
        The trials that `cuvee.tune` ran, each with `settings`, `state`, `first_loss`, `loss`, `seconds` and `share`.
        It is empty after `fit`.

    See Also
    --------
    CuveeRegressor : The same ensemble for regression.
    MLPClassifier : A single network with scikit-learn's parameters.
    tune : Search for better hyperparameters.

    Examples
    --------
    >>> import cuvee
    >>> X, y = cuvee.datasets.load_wine_quality(return_X_y=True)
    >>> model = cuvee.CuveeClassifier("fast", random_state=0).fit(X, y >= 7)
    >>> model.predict_proba(X[:5]).shape
    (5, 2)
    """

    _CONSTRAINTS: ClassVar[dict[str, Any]] = BaseEnsembleEstimator._CONSTRAINTS | {
        "class_weight": CLASS_WEIGHT_CONSTRAINT,
        "ordinal": ["boolean", "array-like"],
        "positive": "no_validation",
        "threshold": "no_validation",
        "costs": "no_validation",
    }

    def __init__(
        self,
        effort: str = "default",
        *,
        time_limit: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        progress: bool | None = None,
        categorical: Any = None,
        text: Any = None,
        numeric: Any = None,
        learners: Any = None,
        monotonic_cst: Any = None,
        class_weight: Any = None,
        ordinal: Any = False,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        members: int | None = None,
        width: Any = None,
        depth: int | None = None,
        epochs: float | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        dropout: float | None = None,
        precision: str = "auto",
        recipes: Any = None,
    ) -> None:
        store_parameters(self, locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        """The sorted class labels, or the column indices of a multi-label target."""
        return self._get_target_spec().labels

    @property
    def positive_(self) -> Any:
        """The positive class, or None unless the target is binary."""
        if not self._get_target_spec().is_binary:
            return None
        return self.classes_[self.prediction_config_.effective_positive_index]

    @property
    def threshold_(self) -> float | None:
        """The decision threshold, or None if neither `threshold` nor `costs` was set."""
        return self.prediction_config_.threshold

    def predict_proba(self, X: Any) -> Float64Array:
        """Predict calibrated class probabilities for each row of `X`.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The input rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The probability of each class or label, in the order of `classes_`.
        """
        return self._predict(X)

    def predict_log_proba(self, X: Any) -> Float64Array:
        """Predict the natural logarithm of the class probabilities for each row of `X`.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The input rows.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The logarithm of `predict_proba(X)`, clipped so that it is finite.
        """
        return np.log(np.maximum(self.predict_proba(X), np.finfo(np.float64).tiny))

    def predict(self, X: Any) -> Any:
        """Predict the class of each row of `X`: by `threshold_` if there is one, or else the most probable class.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The input rows.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_labels)
            The class labels or, for a multi-label target, 0 or 1 for each label.
        """
        return self._predict_labels(X, self._get_target_spec())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy of `predict(X)`.

        Labels that scikit-learn's metrics reject, such as pandas intervals, are matched as `cuvee.evaluate` does.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The input rows.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        accuracy : float
            The weighted fraction of the rows that are predicted correctly. In a multi-label row, every label must be.
        """
        target_spec = self._get_target_spec()
        if target_spec.labels.dtype.kind != "O":
            return float(super().score(X, y, sample_weight))
        index_target_spec = replace(target_spec, labels=np.arange(len(target_spec.labels)))
        predicted_indices = self._predict_labels(X, index_target_spec)
        true_indices = target_spec.parse_y_true(y)[0]
        return float(accuracy_score(true_indices, predicted_indices, sample_weight=sample_weight))

    def _predict_labels(self, X: Any, target_spec: ClassificationTarget) -> Any:
        """Apply the decision rule to the probabilities for `X`, and return the labels of `target_spec`."""
        config = self.prediction_config_
        return target_spec.predict_labels(self.predict_proba(X), config.threshold, config.effective_positive_index)

    def _get_target_spec(self) -> ClassificationTarget:
        target_spec = self._get_ensemble().target_spec
        assert isinstance(target_spec, ClassificationTarget)
        return target_spec

    def _build_prediction_config(self, training_data: TrainingData) -> PredictionConfig:
        """Resolve `positive`, `threshold` and `costs` against the classes of `training_data`."""
        target_spec = training_data.targets.target_spec
        labels: list[Any] = []
        class_totals = np.zeros(0)
        if target_spec.is_binary:
            labels = target_spec.prediction_labels
            class_totals = _sum_weights_by_class(training_data, training_data.compute_baseline_weights())
        positive_index = resolve_positive_index(self.positive, labels, class_totals.tolist(), "positive")

        # Class weights multiply the predicted odds, so a threshold that is derived from `costs` must compensate.
        odds_factor = 1.0
        if positive_index is not None and training_data.class_weight_factors is not None and class_totals.all():
            weighted_totals = _sum_weights_by_class(training_data, training_data.weights)
            class_factors = (weighted_totals + _WEIGHT_EPSILON) / (class_totals + _WEIGHT_EPSILON)
            odds_factor = float(class_factors[positive_index] / class_factors[1 - positive_index])
        config = PredictionConfig(positive_index=positive_index, odds_factor=odds_factor)
        return config.with_decision_rule(target_spec, self.threshold, self.costs)

    def _validate_target(self, y: Any, argument_name: str) -> Any:
        """Check that `y` holds class labels, and convert an object array to the native dtype of its labels."""
        labels = set(y.ravel().tolist())
        if any(is_missing(label) or label in (np.inf, -np.inf) for label in labels):
            raise CuveeError(
                f"{argument_name} contains NaN, infinity or an empty label. Drop the rows that lack a target."
            )
        if y.dtype.kind == "c" or any(isinstance(label, float) and not label.is_integer() for label in labels):
            # scikit-learn's estimator checks match "Unknown label type" and "continuous".
            raise CuveeError(
                f"Unknown label type: {argument_name} is continuous."
                " Use CuveeRegressor, or convert the labels to strings."
            )
        if y.ndim == 2 and not labels <= {0, 1}:
            raise CuveeError(
                f"With several columns, {argument_name} must hold only 0 and 1. Fit one model for each column instead."
            )
        if y.dtype.kind != "O":
            return y
        string_count = sum(isinstance(label, str) for label in labels)
        if 0 < string_count < len(labels):
            raise CuveeError(f"{argument_name} mixes text with other values. Convert every label to a string.")
        return y.astype(np.array(list(labels)).dtype)

    def _encode_targets(self, data: LabeledData, row_indices: IndexArray | slice) -> EncodedTargets:
        if np.ndim(self.ordinal):
            class_order = self.ordinal
        elif self.ordinal and data.class_order:
            class_order = data.class_order
        else:
            class_order = bool(self.ordinal)  # True selects the sorted order
        # The classes come from every row, including those of zero weight.
        targets = encode_classification_targets(data.y, data.target_names, class_order)
        return replace(targets, values=targets.values[row_indices])


def _sum_weights_by_class(training_data: TrainingData, weights: Any) -> Any:
    """Return the sum of `weights` for each class of a binary target, or the row counts if `weights` is None."""
    return np.bincount(training_data.targets.compute_strata(), weights, minlength=2)
