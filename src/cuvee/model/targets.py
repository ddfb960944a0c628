"""The targets of a model, with all behavior that depends on the task: encoding, decoding and outputs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.errors import CuveeError
from cuvee.model.links import MAX_EXPONENT, apply_link
from cuvee.model.output_columns import build_interval_columns, build_probability_columns, build_target_columns
from cuvee.model.target_parsing import parse_class_y_true, parse_numeric_y_true
from cuvee.utils.arrays import Float32Array, Float64Array
from cuvee.utils.invariants import check_invariant, check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

LabelArray: TypeAlias = NDArray[np.generic]


@dataclass(frozen=True)
class RegressionTarget:
    """Numeric targets. Every array has shape (targets,)."""

    estimator_suffix: ClassVar[str] = "Regressor"
    task_name: ClassVar[str] = "regression"
    is_classification: ClassVar[bool] = False
    is_binary: ClassVar[bool] = False
    is_multilabel: ClassVar[bool] = False

    names: list[str]
    link: str
    center: Float64Array
    scale: Float64Array
    min_prediction: Float64Array
    max_prediction: Float64Array
    """Members' predictions are clipped to `min_prediction` and `max_prediction`, but extrapolation is not."""
    lower_limit: Float64Array
    """0 for a target that was never negative, else minus infinity."""
    is_log_transformed: bool = False
    """Whether the members were trained on log(1 + y). `center` and `scale` then standardize that."""

    @staticmethod
    def create_unscaled(names: list[str], link: str) -> "RegressionTarget":
        """Return targets with no standardization and no limits."""
        infinities = np.full(len(names), np.inf)
        return RegressionTarget(
            names,
            link,
            center=np.zeros(len(names)),
            scale=np.ones(len(names)),
            min_prediction=-infinities,
            max_prediction=infinities,
            lower_limit=-infinities,
        )

    @property
    def output_count(self) -> int:
        return len(self.names)

    @property
    def prediction_count(self) -> int:
        return len(self.names)

    def encode(self, y: Any) -> Float32Array:
        """Standardize `y`, of shape (rows,) or (rows, targets), into shape (rows, targets)."""
        columns = _to_columns(y, self.names)
        if self.is_log_transformed:
            columns = np.log1p(columns)
        return np.ascontiguousarray(np.clip((columns - self.center) / self.scale, -1e15, 1e15), np.float32)

    def clip_predictions(self, predictions: Float64Array) -> Float64Array:
        """Clip shape (targets, rows) to the prediction limits, so that a constant target is returned exactly."""
        return np.minimum(np.maximum(predictions, self.min_prediction[:, None]), self.max_prediction[:, None])

    def decode_scores(self, scores: Float32Array, inverse_temperature: Any = 1.0) -> Float64Array:
        """Convert `scores` to the targets' units, both (targets, rows). `inverse_temperature` is ignored."""
        values = self.inverse_transform(apply_link(self.link, scores).T).T
        return self.clip_predictions(values)

    def decode_scores_to_onnx(self, z: "OnnxTensor") -> "OnnxTensor":
        """Add `decode_scores` to the graph, for `z` of shape (rows, targets)."""
        standardized = z.apply("Exp") if self.link == "exp" else z
        values = standardized * self.scale + self.center
        if self.is_log_transformed:
            values = values.apply("Exp") - 1.0
        return values.clip(self.min_prediction, self.max_prediction)

    def inverse_transform(self, standardized: Any) -> Float64Array:
        """Undo the standardization and any log transform of an array whose last axis is the targets."""
        values = standardized * self.scale + self.center
        return np.asarray(np.expm1(np.minimum(values, MAX_EXPONENT)) if self.is_log_transformed else values)

    @property
    def prediction_labels(self) -> list[Any]:
        """The name of each column of a prediction."""
        return list(self.names)

    def get_output_labels(self, positive_index: int) -> list[Any]:
        """Return the name of each of a member's outputs."""
        return list(self.names)

    def outputs_to_predictions(self, outputs: Float64Array) -> Float64Array:
        """Return `outputs` unchanged: each output is a target."""
        return outputs

    def parse_y_true(self, y: Any) -> tuple[Any, list[Any]]:
        """Return test targets of shape (rows, targets), and `prediction_labels`."""
        return parse_numeric_y_true(y, self.names), self.prediction_labels

    def build_output_columns(
        self, predictions: Float64Array, bounds: Float64Array, threshold: float | None, positive_index: int
    ) -> dict[str, Any]:
        """Return the columns that `cuvee predict` adds: the predictions, then any `bounds`."""
        return build_target_columns("prediction", self.names, predictions) | build_interval_columns(self.names, bounds)

    def add_onnx_outputs(self, predictions: "OnnxTensor", threshold: float | None, positive_index: int) -> None:
        from cuvee.model import onnx_outputs  # it needs the optional package onnx

        onnx_outputs.add_regression_outputs(predictions, self.lower_limit)

    def build_onnx_metadata(self, threshold: float | None, positive_index: int) -> dict[str, Any]:
        """Return no entries: a regression has no decision rule."""
        return {}

    def validate(self) -> None:
        """Raise ValueError if the targets that were loaded from a file are inconsistent."""
        check_invariant(self.names, "the model has no targets; expected at least one")
        check_invariant(self.link in ("identity", "exp"), f"the link is {self.link!a}; expected 'identity' or 'exp'")
        for name in ("center", "scale", "min_prediction", "max_prediction", "lower_limit"):
            check_shape(f"the target's {name}", getattr(self, name), (self.output_count,))


@dataclass(frozen=True)
class ClassificationTarget:
    """One class per row or, if `is_multilabel`, a binary indicator for each of `names`."""

    estimator_suffix: ClassVar[str] = "Classifier"
    is_classification: ClassVar[bool] = True

    names: list[str]
    labels: LabelArray
    """The classes, sorted."""
    is_multilabel: bool
    ordinal_indices: list[int] | None
    """For ordered classes, their indices in `labels`, from the lowest class to the highest."""
    link: str

    @property
    def output_count(self) -> int:
        return len(self.labels) if self.link == "softmax" else len(self.names)

    @property
    def prediction_count(self) -> int:
        return len(self.labels)

    def encode(self, y: Any) -> Float32Array:
        """Convert `y` to output indices of shape (rows, 1), or to indicators of shape (rows, labels) if multilabel."""
        columns = _to_columns(y, self.names)
        if not self.is_multilabel:
            is_known = np.isin(y, self.labels)
            if not is_known.all():
                raise CuveeError(f"The classes {np.unique(y[~is_known])} are not among the training rows' classes.")
            columns = np.searchsorted(self.labels, columns)
            if self.ordinal_indices is not None and self.link == "softmax":
                columns = np.argsort(self.ordinal_indices)[columns]
        return np.ascontiguousarray(columns, np.float32)

    def clip_predictions(self, predictions: Float64Array) -> Float64Array:
        """Return `predictions` unchanged: a mean of probabilities needs no clipping."""
        return predictions

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2 and not self.is_multilabel

    def decode_scores(self, scores: Float32Array, inverse_temperature: Any = 1.0) -> Float64Array:
        """Convert `scores`, of shape (outputs, rows), to calibrated probabilities of shape (labels, rows)."""
        return self.outputs_to_predictions(apply_link(self.link, scores * np.float32(inverse_temperature)))

    def decode_scores_to_onnx(self, z: "OnnxTensor") -> "OnnxTensor":
        """Add `decode_scores` to the graph, for calibrated `z` of shape (rows, outputs)."""
        if len(self.labels) == 1:
            return z * 0.0 + 1.0
        if self.link == "softmax":
            return z.apply("Softmax").select_columns(np.argsort(self.ordinal_indices or range(len(self.labels))))
        logits = z if self.is_multilabel else z * [-1.0, 1.0]
        return logits.apply("Sigmoid")

    def validate(self) -> None:
        """Raise ValueError if the classes that were loaded from a file are inconsistent."""
        label_count = len(self.labels)
        check_invariant(label_count, "the model has no classes; expected at least one")
        check_invariant(
            self.ordinal_indices is None or sorted(self.ordinal_indices) == list(range(label_count)),
            f"ordinal_indices is not a permutation of {label_count} classes",
        )
        expected_name_count = label_count if self.is_multilabel else 1
        check_invariant(
            len(self.names) == expected_name_count,
            f"the model has {len(self.names)} target names; expected {expected_name_count}",
        )
        expected_link = "logistic" if self.is_multilabel or label_count == 2 else "softmax"
        check_invariant(
            self.link == expected_link or (label_count == 1 and self.link == "logistic"),
            f"the link is {self.link!a}; expected {expected_link!r}",
        )

    def outputs_to_predictions(self, outputs: Float64Array) -> Float64Array:
        """Convert shape (outputs, rows), after the link function, to probabilities of shape (labels, rows)."""
        if len(self.labels) == 1:
            return np.ones_like(outputs)
        if self.ordinal_indices is not None and self.link == "softmax":
            return outputs[np.argsort(self.ordinal_indices)]
        if self.link == "logistic" and not self.is_multilabel:
            return np.concatenate([1 - outputs, outputs])
        return outputs

    def predict_labels(
        self, probabilities: Float64Array, threshold: float | None = None, positive_index: int = 1
    ) -> Any:
        """Return the labels, or multilabel indicators, that `predict_class_indices` selects."""
        class_indices = predict_class_indices(probabilities, self.is_multilabel, threshold, positive_index)
        return class_indices.astype(int) if self.is_multilabel else self.labels[class_indices]

    @property
    def task_name(self) -> str:
        if self.is_multilabel:
            return "multilabel"
        return "classification" if self.ordinal_indices is None else "ordinal"

    @property
    def prediction_labels(self) -> list[Any]:
        """The name of each column of a prediction: the classes or, if multilabel, the target names."""
        return list(self.names) if self.is_multilabel else list(self.labels.tolist())

    def get_output_labels(self, positive_index: int) -> list[Any]:
        """Return the name of each of a member's outputs. The one output of two classes is named for the positive."""
        labels = self.prediction_labels
        if self.is_binary:
            return [labels[positive_index]]
        return [labels[index] for index in self.ordinal_indices or range(len(labels))]

    def parse_y_true(self, y: Any) -> tuple[Any, list[Any]]:
        """Return class indices or multilabel indicators, and `prediction_labels` followed by any unknown classes."""
        if self.is_multilabel:
            return parse_numeric_y_true(y, self.names), self.prediction_labels
        return parse_class_y_true(y, self.prediction_labels)

    def build_output_columns(
        self, predictions: Float64Array, bounds: Float64Array, threshold: float | None, positive_index: int
    ) -> dict[str, Any]:
        """Return the columns that `cuvee predict` adds: the predicted labels, then the probabilities."""
        labels = self.predict_labels(predictions, threshold, positive_index).reshape(len(predictions), -1)
        probability_columns = build_probability_columns(self.prediction_labels, predictions)
        return build_target_columns("prediction", self.names, labels) | probability_columns

    def add_onnx_outputs(self, predictions: "OnnxTensor", threshold: float | None, positive_index: int) -> None:
        from cuvee.model import onnx_outputs  # it needs the optional package onnx

        if self.is_multilabel:
            onnx_outputs.add_multilabel_outputs(predictions, len(self.labels), threshold)
        else:
            onnx_outputs.add_class_outputs(predictions, self.labels, threshold, positive_index)

    def build_onnx_metadata(self, threshold: float | None, positive_index: int) -> dict[str, Any]:
        """Return the metadata entries that describe the classes and the decision rule."""
        metadata: dict[str, Any] = {"classes": self.prediction_labels}
        if self.is_binary or self.is_multilabel:
            metadata["threshold"] = 0.5 if threshold is None else threshold
        if self.is_binary:
            metadata["positive"] = self.prediction_labels[positive_index]
        return metadata


TargetSpec: TypeAlias = RegressionTarget | ClassificationTarget


def _to_columns(y: Any, target_names: list[str]) -> Any:
    """Reshape `y` to (rows, targets), or raise CuveeError if it has another number of targets."""
    columns = y.reshape(len(y), -1)
    if columns.shape[1] != len(target_names):
        raise CuveeError(f"The target has {columns.shape[1]} columns here, but {len(target_names)} in training.")
    return columns


def predict_class_indices(
    probabilities: Float64Array, is_multilabel: bool, threshold: float | None, positive_index: int | None
) -> Any:
    """Return each row's class index, or a mask of its labels, for `probabilities` of shape (rows, labels).

    The class at `positive_index` is predicted if its probability is at least `threshold`. Without a threshold, the
    most probable class is.
    """
    if is_multilabel:
        return probabilities > 0.5 if threshold is None else probabilities >= threshold
    if threshold is None or positive_index is None:
        return probabilities.argmax(axis=1)
    is_positive_class = np.arange(probabilities.shape[1]) == positive_index
    negative_indices = np.where(is_positive_class, -1, probabilities).argmax(axis=1)
    return np.where(probabilities[:, positive_index] >= threshold, positive_index, negative_indices)
