"""The fitted state of an ensemble estimator: its attributes, prediction, explanation, saving and restoring."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from cuvee.errors import warn
from cuvee.estimators.base import BaseCuveeEstimator
from cuvee.estimators.explanation import Explanation, build_explanation, compute_feature_importances
from cuvee.features.out_of_distribution import OutOfDistributionCounter
from cuvee.model.ensemble import Ensemble
from cuvee.model.metadata import TrainingMetadata
from cuvee.model.saved_model import SavedModel
from cuvee.utils.arrays import Float64Array


class FittedEnsemble(BaseCuveeEstimator):
    """An estimator that exposes a fitted `Ensemble` through scikit-learn's attributes."""

    _SERIALIZED_ATTRIBUTES = ("ensemble_", "training_metadata_", "history_", "trials_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def explain(self, X: Any) -> Explanation:
        """Estimate the Shapley value of each column for each row's prediction.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        explanation : Explanation
            Its `values`, `base_values`, `data` and `feature_names` are the arguments of `shap.Explanation`. `values`
            has shape (n_samples, n_features), and is in units of the target or of the positive class's probability.
            Several targets, or more than two classes, add a last axis to `values` and `base_values`.
        """
        ensemble = self._get_ensemble()
        table = ensemble.schema.coerce_table(X)
        return build_explanation(ensemble, table, self.prediction_config_.effective_positive_index)

    @property
    def feature_importances_(self) -> Float64Array:
        """Each column's fraction of the mean absolute contribution, of shape (n_features,).

        The contributions are those of `explain`, on synthetic rows drawn from the columns' training distributions.
        """
        return compute_feature_importances(self._get_ensemble())

    def _predict(self, X: Any, coverage: float | None = None) -> Float64Array:
        """Return predictions of shape (rows, outputs) or, given `coverage`, intervals of shape (rows, targets, 2).

        Warn about values in `X` that are out of the training distribution.
        """
        ensemble = self._get_ensemble()
        if coverage is None:
            single_row_prediction = ensemble.predict_single_row(X)
            if single_row_prediction is not None:
                return single_row_prediction
        table = ensemble.schema.coerce_table(X)
        counter = OutOfDistributionCounter()
        if coverage is None:
            result = ensemble.predict(table, self.n_jobs, counter)
        else:
            _, result = ensemble.predict_with_intervals(table, coverage, self.n_jobs, counter)
        for message in counter.format_warnings():
            warn(message)
        return result

    def _get_ensemble(self) -> Ensemble:
        """Return the fitted ensemble, or raise `NotFittedError`."""
        # `check_is_fitted` is skipped for a fitted estimator, to keep single-row prediction fast.
        if not hasattr(self, "ensemble_"):
            check_is_fitted(self)
        return self.ensemble_

    def _set_fitted_attributes(self, ensemble: Ensemble, training_metadata: TrainingMetadata) -> None:
        """Store `ensemble` and `training_metadata`, and the public attributes that are derived from them."""
        self.ensemble_ = ensemble
        self.training_metadata_ = training_metadata
        self.history_ = training_metadata.history
        self.trials_ = training_metadata.trials
        self.n_features_in_ = ensemble.schema.column_count
        self.ignored_columns_ = ensemble.schema.ignored_names
        self.__dict__.pop("feature_names_in_", None)
        if ensemble.schema.has_names:
            self.feature_names_in_ = np.array(ensemble.schema.column_names, object)

    def _get_fitted_state(self) -> tuple[Ensemble, TrainingMetadata, dict[str, Any]]:
        return self._get_ensemble(), self.training_metadata_, {}

    def _restore_fitted_state(self, saved_model: SavedModel) -> None:
        assert isinstance(saved_model.model, Ensemble)
        self._set_fitted_attributes(saved_model.model, saved_model.training_metadata)
