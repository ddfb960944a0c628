"""The loss of a candidate, or of a weighted mean of candidates, on the validation rows."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.engine.predictor import Predictor
from cuvee.model.links import apply_link
from cuvee.model.log_loss import compute_log_losses, select_true_probabilities
from cuvee.model.mlp import MLPModel
from cuvee.training.cross_fit import CrossFitResult
from cuvee.training.data import EncodedDataset, ValidationSplit
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

# The loss that averaging many members removes, relative to averaging two. For a quadratic loss, its limit is 2.
_MANY_MEMBER_GAIN_FACTOR = 1.7
_MAX_LOSS_REDUCTION_FACTOR = 5  # from a single fold model to the estimate for all the members


class ValidationScorer:
    """The weighted mean loss of any predictions for the validation rows `row_indices` of `dataset`."""

    def __init__(self, dataset: EncodedDataset, row_indices: IndexArray) -> None:
        self._y_true, weights = dataset.get_validation_targets(row_indices)
        self._weights = (weights / (weights.sum() or 1)).astype(np.float32)
        self._link = dataset.targets.target_spec.link
        self.is_log_loss = self._link in ("softmax", "logistic")
        self.effective_row_count = 0.0
        """Kish's effective sample size of the weighted rows."""
        if weights.any():
            self.effective_row_count = 1 / max(float(np.square(self._weights).sum()), 1e-30)
        self._identity_predictor = None if self.is_log_loss else self._build_identity_predictor(dataset)

    @classmethod
    def from_splits(cls, dataset: EncodedDataset, splits: Sequence[ValidationSplit]) -> Self:
        """Return a scorer for the validation rows of `splits`, in that order."""
        return cls(dataset, np.concatenate([split.validation_indices for split in splits]))

    def compute_predictions(self, scores: Float32Array, inverse_temperature: float = 1.0) -> Float64Array:
        """Convert `scores`, of shape (outputs, rows), to the values that an ensemble averages, (rows, outputs).

        For classification, these are only the probabilities of the true labels, so softmax has a single column.
        Scores beyond the scorer's rows are ignored.
        """
        calibrated_scores = scores[:, : len(self._y_true)] * np.float32(inverse_temperature)
        predictions = apply_link(self._link, calibrated_scores).T
        if self._link == "softmax":
            return select_true_probabilities(self._y_true[:, 0], predictions)
        if self._link == "logistic":
            return select_true_probabilities(self._y_true, predictions)
        return predictions

    def compute_loss(self, predictions: Float64Array) -> float:
        """Return the loss of a result of `compute_predictions`, or of a weighted mean of several."""
        if self._identity_predictor is None:
            return float((compute_log_losses(predictions) * self._weights).sum())
        scores = np.ascontiguousarray(np.log(predictions) if self._link == "exp" else predictions, np.float32)
        return self._identity_predictor(ArrayDataset(scores, targets=self._y_true, weights=self._weights)).loss

    def compute_loss_from_scores(self, scores: Float32Array, inverse_temperature: float = 1.0) -> float:
        """Return the loss of `scores`, of shape (outputs, rows)."""
        return self.compute_loss(self.compute_predictions(scores, inverse_temperature))

    def _build_identity_predictor(self, dataset: EncodedDataset) -> Predictor:
        """Return a predictor whose scores are its inputs, to apply the engine's regression losses to any scores."""
        output_count = self._y_true.shape[1]
        identity_model = MLPModel([np.eye(output_count)], [np.zeros(output_count)])
        return Predictor(identity_model.get_network(ArrayDataset(self._y_true)), dataset.targets.loss)


def compute_uncalibrated_loss(dataset: EncodedDataset, result: CrossFitResult, fold_count: int | None = None) -> float:
    """Return the out-of-fold loss of `result` before calibration, on the first `fold_count` folds or on all of them."""
    row_count = sum(len(split.validation_indices) for split in dataset.splits[:fold_count])
    return ValidationScorer(dataset, result.row_indices[:row_count]).compute_loss_from_scores(result.scores)


def estimate_ensemble_loss(dataset: EncodedDataset, result: CrossFitResult) -> float:
    """Estimate the loss of the mean of all of a candidate's members, from one fold model's scores for each row."""
    scorer = ValidationScorer(dataset, result.row_indices)
    single_model_loss = scorer.compute_loss_from_scores(result.scores, result.inverse_temperature)
    min_loss = single_model_loss / _MAX_LOSS_REDUCTION_FACTOR
    return max(single_model_loss - estimate_variance_loss(dataset, result), min_loss)


def estimate_variance_loss(dataset: EncodedDataset, result: CrossFitResult) -> float:
    """Estimate the part of a fold model's loss that averaging many members would remove.

    If it were not subtracted, it would favor heavy regularization. It is extrapolated from the gain of a second model
    on the first folds, and is 0 if `result` has no `repeated_scores`.
    """
    repeated_row_count = result.repeated_scores.shape[1]
    if not repeated_row_count:
        return 0.0
    scorer = ValidationScorer(dataset, result.row_indices[:repeated_row_count])
    first_predictions = scorer.compute_predictions(result.scores, result.inverse_temperature)
    second_predictions = scorer.compute_predictions(result.repeated_scores, result.inverse_temperature)
    single_model_loss = (scorer.compute_loss(first_predictions) + scorer.compute_loss(second_predictions)) / 2
    two_model_loss = scorer.compute_loss((first_predictions + second_predictions) / 2)
    return _MANY_MEMBER_GAIN_FACTOR * (single_model_loss - two_model_loss)
