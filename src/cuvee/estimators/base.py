"""The base class of all four estimators: parameter validation, saving, pickling and ONNX export."""

import functools
import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from numpy.random import RandomState
from sklearn.base import BaseEstimator

from cuvee.errors import CuveeError
from cuvee.estimators.sklearn_private import check_constraints
from cuvee.model.base import Model
from cuvee.model.metadata import TrainingMetadata
from cuvee.model.saved_model import ESTIMATOR_NAMES, PredictionConfig, SavedModel
from cuvee.model.serialization.model_file import deserialize_model, serialize_model
from cuvee.pickles import new_estimator
from cuvee.utils.files import write_files
from cuvee.utils.ownership import OutputOwner

# The key of the model file's bytes in a pickled state. Existing pickles depend on it.
_MODEL_FILE_KEY = "_model_file"
# A model file holds only data, so it omits parameters of these types.
_UNSERIALIZABLE_TYPES: Any = (Callable, RandomState)


@functools.cache
def get_default_parameters(estimator_class: type) -> dict[str, Any]:
    """Return the parameter defaults of the Cuvee estimator that `estimator_class` is or extends."""
    signature = inspect.signature(_find_public_class(estimator_class))
    return {name: parameter.default for name, parameter in signature.parameters.items()}


def _find_public_class(estimator_class: type) -> type:
    """Return the one of Cuvee's four estimator classes that `estimator_class` is or extends."""
    return next(base for base in reversed(estimator_class.__mro__) if base.__name__ in ESTIMATOR_NAMES)


def _has_object_labels(estimator: Any) -> bool:
    """Return whether `classes_` holds objects, such as pandas intervals, that a model file converts to strings."""
    labels = getattr(estimator, "classes_", None)
    if labels is None:
        return False
    return labels.dtype.kind == "O" and not all(isinstance(label, str) for label in labels)


class BaseCuveeEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """An estimator whose fitted state converts to and from a `SavedModel`."""

    _CONSTRAINTS: ClassVar[dict[str, Any]]
    """Each parameter's valid values, in the format of scikit-learn's `_parameter_constraints`."""
    _SERIALIZED_ATTRIBUTES: ClassVar[tuple[str, ...]]
    """The attributes that a pickle omits, because `_restore_fitted_state` rebuilds them from the model file."""

    @abstractmethod
    def _get_fitted_state(self) -> tuple[Model, TrainingMetadata, dict[str, Any]]:
        """Return the fitted model, its training metadata, and any further fitted attributes to save."""

    @abstractmethod
    def _restore_fitted_state(self, saved_model: SavedModel) -> None:
        """Set every fitted attribute except `prediction_config_` from `saved_model`."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Refer to Cuvee's classes by public name only, so that moving a module does not break pickles."""
        estimator_class = type(self)
        is_cuvee_class = estimator_class.__module__.startswith("cuvee.")
        class_reference = estimator_class.__name__ if is_cuvee_class else estimator_class
        return new_estimator, (class_reference,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        """Store a fitted model as the bytes of its model file, so that a pickle stays loadable as long as a file."""
        state = dict(self.__dict__)
        is_fitted = self.__sklearn_is_fitted__() and hasattr(self, "trials_")
        if not is_fitted or _has_object_labels(self):
            return state
        # A model that the file format cannot represent is pickled as ordinary objects.
        with suppress(CuveeError):
            # The parameters stay in the state, because they may include callables.
            model_bytes = serialize_model(replace(self.to_saved_model(), parameters={}))
            for name in (*self._SERIALIZED_ATTRIBUTES, "prediction_config_"):
                state.pop(name, None)
            state[_MODEL_FILE_KEY] = model_bytes
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled state. Parameters that are newer than the pickle get their defaults."""
        attributes = dict(state)
        model_bytes = attributes.pop(_MODEL_FILE_KEY, None)
        self.__dict__.update(get_default_parameters(type(self)) | attributes)
        if model_bytes is None:
            return
        saved_model = deserialize_model(model_bytes, "The pickled model")
        self._restore_fitted_state(saved_model)
        self.prediction_config_ = saved_model.prediction_config
        # Pickled attributes take precedence over those that were rebuilt from the model file.
        self.__dict__.update(attributes)

    def _get_parameters(self) -> dict[str, Any]:
        """Return the values of Cuvee's parameters. Unlike `get_params`, this ignores a subclass's constructor."""
        return {name: getattr(self, name) for name in get_default_parameters(type(self))}

    def validate_parameters(self) -> None:
        """Check the type and range of each constructor parameter. `fit` calls this.

        Raises
        ------
        CuveeError
            If a parameter is invalid.
        """
        check_constraints(self._CONSTRAINTS, self._get_parameters(), type(self).__name__)

    def to_saved_model(self) -> SavedModel:
        """Return the fitted model as plain data, from which model files, reports and exports are built.

        Returns
        -------
        saved_model : SavedModel
            Its parameters omit callables and `RandomState` instances.
        """
        model, training_metadata, attributes = self._get_fitted_state()
        parameters = {
            name: value
            for name, value in self._get_parameters().items()
            if not isinstance(value, _UNSERIALIZABLE_TYPES)
        }
        return SavedModel(
            estimator_name=_find_public_class(type(self)).__name__,
            parameters=parameters,
            attributes=attributes,
            model=model,
            training_metadata=training_metadata,
            prediction_config=getattr(self, "prediction_config_", PredictionConfig()),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `cuvee.load` and the `cuvee` command can read.

        The file holds no code, so parameters that are callables or `RandomState` instances are not saved.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced.
        """
        write_files({Path(path): serialize_model(self.to_saved_model())}, OutputOwner("fit", force=True))

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Export the preprocessing and the fitted model as one ONNX graph. This requires the `onnx` extra.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced.
        """
        from cuvee.model.onnx.export import write_onnx

        write_onnx(self.to_saved_model(), path)
