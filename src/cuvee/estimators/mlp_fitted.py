"""The fitted state of an MLP estimator: its attributes, prediction, saving and restoring."""

import operator
import pickle
from abc import abstractmethod
from typing import Any

import msgspec
import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Schema
from cuvee.estimators.base import BaseCuveeEstimator
from cuvee.estimators.parameters import to_float32
from cuvee.features.fingerprints import RowFingerprints
from cuvee.model.metadata import TrainingHistory, TrainingMetadata
from cuvee.model.mlp import MLPModel, to_engine_data
from cuvee.model.saved_model import SavedModel
from cuvee.model.targets import ClassificationTarget, TargetSpec
from cuvee.training.mlp.epoch_loop import MLPTrainingState
from cuvee.utils.arrays import Float32Array, Float64Array
from cuvee.utils.forking import check_source_usable
from cuvee.version import __version__

FLOAT_DTYPES = (np.float64, np.float32)
CURVE_ATTRIBUTES = (
    "loss_curve_",
    "accuracy_curve_",
    "validation_loss_curve_",
    "validation_accuracy_curve_",
    "batch_loss_curve_",
    "batch_accuracy_curve_",
)
# The fitted attributes that a model file stores by name, with the types that loading validates.
_TYPE_BY_SAVED_ATTRIBUTE: dict[str, Any] = {
    **dict.fromkeys(CURVE_ATTRIBUTES, list[float]),
    "validation_scores_": list[float] | None,
    "best_validation_score_": float | None,
    "best_loss_": float | None,
    "loss_": float | None,
    "n_iter_": int,
    "n_epochs_": int,
    "t_": int,
}
# The key of `_training_state` in a pickled state. Existing pickles depend on it.
_TRAINING_STATE_KEY = "_memory"


class FittedMLP(BaseCuveeEstimator):
    """An estimator that exposes a fitted `MLPModel` through scikit-learn's attributes.

    Existing pickles contain `_target_names` and `_fitted_activation`, so those attributes cannot be renamed.
    """

    _SERIALIZED_ATTRIBUTES = ("coefs_", "intercepts_", "trials_", "_fingerprints")
    coefs_: list[Float32Array]
    intercepts_: list[Float32Array]
    n_features_in_: int
    n_outputs_: int
    loss_curve_: list[float]
    _fingerprints: RowFingerprints | None = None
    _fitted_activation: tuple[str, float]
    """`activation` and `leak` at the time of fitting, so that a later `set_params` does not change predictions."""

    @abstractmethod
    def _build_target_spec(self) -> TargetSpec:
        """Describe the target from the fitted attributes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the training state separately, with Cuvee's version, because only that version can restore it."""
        state = super().__getstate__()
        state.pop("_model", None)
        if "_training_state" in state:
            state[_TRAINING_STATE_KEY] = (__version__, pickle.dumps(state.pop("_training_state")))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled state, but discard a training state that a different version of Cuvee wrote."""
        attributes = dict(state)
        pickled_training_state = attributes.pop(_TRAINING_STATE_KEY, None)
        super().__setstate__(attributes)
        if isinstance(pickled_training_state, tuple):
            version, training_state_bytes = pickled_training_state
            if version == __version__:
                self._training_state = pickle.loads(training_state_bytes)

    def _predict_outputs(self, X: Any) -> Float64Array:
        """Return predictions or probabilities of shape (rows, outputs), as float32 if `X` is float32."""
        check_is_fitted(self)
        check_source_usable(X)
        X = validate_data(self, X, accept_sparse="csr", dtype=FLOAT_DTYPES, reset=False)
        outputs = self._get_model().predict_encoded(to_engine_data(to_float32(X, "X")))
        converted: Float64Array = outputs.astype(X.dtype, copy=False)
        return converted

    def _get_model(self) -> MLPModel:
        """Return the model of which `coefs_` and `intercepts_` are views. Rebuild it if a user has replaced any."""
        model: MLPModel | None = getattr(self, "_model", None)
        activation, leak = getattr(self, "_fitted_activation", (self.activation, self.leak))
        if (
            model is None
            or (model.activation, model.leak, model.target_spec.link) != (activation, leak, self.out_activation_)
            or len(model.weights) != len(self.coefs_)
            or not all(map(operator.is_, model.weights + model.biases, [*self.coefs_, *self.intercepts_]))
        ):
            model = MLPModel(self.coefs_, self.intercepts_, activation, leak, self._build_target_spec())
            self._set_model(model)
        return model

    def _set_model(self, model: MLPModel) -> None:
        """Store `model`, and make `coefs_` and `intercepts_` views of its parameters."""
        self._model = model
        self.coefs_ = list(model.weights)
        self.intercepts_ = list(model.biases)

    def _get_fitted_state(self) -> tuple[MLPModel, TrainingMetadata, dict[str, Any]]:
        check_is_fitted(self)
        model = self._get_model()
        schema = None
        if (feature_names := getattr(self, "feature_names_in_", None)) is not None:
            schema = Schema(dict.fromkeys(feature_names.tolist(), NumberType()), has_names=True)
        target_spec = self._build_target_spec()
        named_model = MLPModel(model.weights, model.biases, model.activation, model.leak, target_spec, schema)
        training_metadata = TrainingMetadata(self._build_history(), self._fingerprints, getattr(self, "trials_", []))
        attributes = {name: getattr(self, name) for name in _TYPE_BY_SAVED_ATTRIBUTE if hasattr(self, name)}
        return named_model, training_metadata, attributes

    def _build_history(self) -> TrainingHistory:
        """Collect the per-epoch curves. The selected epoch is the best with early stopping, and otherwise the last."""
        loss_curve = getattr(self, "loss_curve_", [])
        epoch_count = len(loss_curve)
        selected_epoch = epoch_count
        scores = getattr(self, "validation_scores_", None)
        if scores and getattr(self, "best_validation_score_", None) is not None:
            # After a warm start, the scores may cover only the latest epochs.
            unscored_epoch_count = epoch_count - len(scores)
            best_score_index = int(np.argmax(np.nan_to_num(scores, nan=-np.inf)))
            selected_epoch = unscored_epoch_count + best_score_index + 1
        return TrainingHistory(
            epochs=np.arange(1.0, epoch_count + 1).tolist(),
            loss=loss_curve,
            accuracy=getattr(self, "accuracy_curve_", []),
            validation_loss=getattr(self, "validation_loss_curve_", []),
            validation_accuracy=getattr(self, "validation_accuracy_curve_", []),
            chosen_epoch=float(selected_epoch),
        )

    def _restore_fitted_state(self, saved_model: SavedModel) -> None:
        model = saved_model.model
        assert isinstance(model, MLPModel)
        target_spec = model.target_spec
        self._set_model(model)
        for name in saved_model.attributes.keys() & _TYPE_BY_SAVED_ATTRIBUTE:
            setattr(self, name, msgspec.convert(saved_model.attributes[name], _TYPE_BY_SAVED_ATTRIBUTE[name]))
        self.n_features_in_ = len(model.weights[0])
        self.n_outputs_ = target_spec.output_count
        self.n_layers_ = len(model.weights) + 1
        self.out_activation_ = target_spec.link
        self.trials_ = saved_model.training_metadata.trials
        if model.schema.has_names:
            self.feature_names_in_ = np.array(model.schema.column_names, object)
        if isinstance(target_spec, ClassificationTarget):
            self.classes_ = target_spec.labels
        self._target_names = target_spec.names
        self._fitted_activation = (model.activation, model.leak)
        self._fingerprints = saved_model.training_metadata.fingerprints
        rng = check_random_state(self.random_state)
        self._training_state = MLPTrainingState(rng, seen_row_count=getattr(self, "t_", 0))
