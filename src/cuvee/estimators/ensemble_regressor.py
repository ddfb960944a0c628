"""The ensemble estimator for numeric targets."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from cuvee.data.schema.inference import parse_numeric_targets
from cuvee.errors import CuveeError
from cuvee.estimators.ensemble_base import BaseEnsembleEstimator
from cuvee.estimators.labeled_data import LabeledData
from cuvee.estimators.parameters import squeeze_target_axis, store_parameters
from cuvee.estimators.regression_loss import ENSEMBLE_LOSS_CONSTRAINTS, build_regression_loss, check_target_domain
from cuvee.training.targets import EncodedTargets, encode_regression_targets
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.limits import MAX_MAGNITUDE


class CuveeRegressor(RegressorMixin, BaseEnsembleEstimator):  # type: ignore[misc]
    """Regression with a weighted ensemble of small neural networks, gradient-boosted trees and ridge models.

    It accepts a raw table of numbers, categories, text and dates with missing values, and needs no preprocessing or
    tuning. The user guide calls this ensemble a blend.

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
        maps column names to these values.
    loss : str, default="squared_error"
        The loss to minimize: "squared_error", "absolute_error", "huber", "quantile", "poisson", "tweedie", "gamma" or
        "squared_log_error", which is the squared error of log(1 + y). Predictions are always in the target's units.
    huber_delta : float, default=1.0
        The absolute error, in the target's units, at which `loss="huber"` changes from quadratic to linear.
    quantile : float, default=0.5
        The quantile that `loss="quantile"` predicts, in (0, 1).
    tweedie_power : float, default=1.5
        The power of `loss="tweedie"`, from 1 (Poisson) to 2 (gamma).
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
    CuveeClassifier : The same ensemble for classification.
    MLPRegressor : A single network with scikit-learn's parameters.
    tune : Search for better hyperparameters.

    Examples
    --------
    >>> import cuvee
    >>> X, y = cuvee.datasets.load_wine_quality(return_X_y=True)
    >>> model = cuvee.CuveeRegressor("fast", random_state=0).fit(X, y)
    >>> model.predict_interval(X[:5], coverage=0.9).shape
    (5, 2)
    """

    _CONSTRAINTS: ClassVar[dict[str, Any]] = BaseEnsembleEstimator._CONSTRAINTS | ENSEMBLE_LOSS_CONSTRAINTS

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
        loss: str = "squared_error",
        huber_delta: float = 1.0,
        quantile: float = 0.5,
        tweedie_power: float = 1.5,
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
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any) -> Float64Array:
        """Predict the target of each row of `X`.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The input rows.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, in the target's units.
        """
        return squeeze_target_axis(self._predict(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Float64Array:
        """Compute a prediction interval for each row of `X`.

        The intervals are calibrated on out-of-fold errors, so they assume that `X` resembles the training data.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The input rows.
        coverage : float, default=0.9
            The expected fraction of the true values that lie in their intervals.

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and upper limit of each interval.
        """
        return squeeze_target_axis(self._predict(X, coverage))

    def _validate_target(self, y: Any, argument_name: str) -> Any:
        """Convert `y` to real numbers, and check that they are finite and in the domain of the loss."""
        if y.dtype.kind in "cmM":
            # scikit-learn's estimator checks match the first four words.
            raise CuveeError(
                f"Complex data not supported, nor dates: {argument_name} must hold real numbers, not {y.dtype}."
            )
        if (values := parse_numeric_targets(y)) is None:
            raise CuveeError(
                f"{argument_name} must hold numbers, not {y.flat[0]!s:.40}. For classes, use CuveeClassifier."
            )
        valid_mask = np.abs(values) <= MAX_MAGNITUDE  # False for NaN
        if invalid_count := np.count_nonzero(~valid_mask):
            raise CuveeError(
                f"{argument_name} contains NaN or infinity in {invalid_count} of its values."
                " Drop the rows that lack a target."
            )
        check_target_domain(values, self.loss, self.tweedie_power)
        return values

    def _encode_targets(self, data: LabeledData, row_indices: IndexArray | slice) -> EncodedTargets:
        loss = build_regression_loss(self.loss, self.huber_delta, self.quantile, self.tweedie_power)
        return encode_regression_targets(data.y[row_indices], data.target_names, loss)
