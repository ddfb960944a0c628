"""The ridge learner. All folds use one penalty, and a classifier's scores are converted to logits by Platt scaling."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cuvee.errors import CuveeError
from cuvee.model.members.base import Member
from cuvee.training.calibration import fit_platt_scaling
from cuvee.training.data import EncodedDataset, ValidationSplit
from cuvee.training.learner import FoldModels, Learner, SearchRange, Settings, build_validation_history
from cuvee.training.learners.presets import select_by_row_count
from cuvee.training.learners.ridge.fit import RidgeFit
from cuvee.training.mlp.blas import limit_blas_threads
from cuvee.training.runner import Runner, Task
from cuvee.training.targets import EncodedTargets
from cuvee.training.validation_loss import ValidationScorer
from cuvee.utils.arrays import Float64Array, IndexArray

_SUPPORTED_LOSSES = ("squared_error", "sigmoid", "softmax")
_MAX_OUTPUT_COUNT = 100
_MAX_UNIT_COUNT = 4096
_MAX_RELEVANCE = 8
_MAX_WEIGHT_COUNT = 100_000  # in one member's random layer
_MAX_GRAM_COST = 5e8  # multiply-adds for one fold's Gram matrix
# A layer with more units than this is requested only by effort="best" or by tuning, and has a larger budget.
_WIDE_LAYER_UNIT_COUNT = 256
_WIDE_LAYER_MAX_GRAM_COST = 11 * _MAX_GRAM_COST

# A fit's rows are subsampled to these limits.
_MAX_ROW_COUNT = 10_000
_MAX_MATRIX_SIZE = 5_000_000  # rows times features
_MIN_SUBSAMPLE_ROW_COUNT = 100  # in addition to the rows that the matrix size allows
_MAX_VALIDATION_ROW_COUNT = 2500  # of each fold, for selecting the penalty

# The penalties that are searched are integer powers of the base.
_PENALTY_BASE = 3.0
_PENALTY_EXPONENTS = range(-18, 3)
_INITIAL_PENALTY_EXPONENT = -6

# Table sizes below which the default candidates change.
_HIGH_PRIOR_ROW_COUNT = 400
_RANDOM_LAYER_ROW_COUNT = 2500
_CONSTANT_CANDIDATE_ROW_COUNT = 60
_CONSTANT_UNIT_PRIOR_ROW_COUNT = 30  # the constant candidate has a prior weight of 1 at this size


class _SharedParameters(NamedTuple):
    """The parameters that are selected on the validation rows, and that all of a candidate's members use."""

    penalty: float
    platt_factor: float = 1.0
    platt_bias: Float64Array | None = None
    """None for regression, where the bias is each fit's mean target."""

    def build_member(self, fit: RidgeFit) -> Member:
        bias = fit.target_mean if self.platt_bias is None else self.platt_bias
        return fit.build_member(self.penalty, self.platt_factor, bias)


@dataclass(frozen=True)
class RidgeLearner(Learner):
    """A ridge candidate. The names of its hyperparameters are keys of `recipes`."""

    name: ClassVar[str] = "ridge"
    units: int = 0
    """The width of the random layer, or 0 for a linear model."""
    gain: float = 0.7
    """The standard deviation of the random layer's weights."""
    relevance: float = 1.0
    """Each input is scaled by its correlation with the target to this power."""

    def __post_init__(self) -> None:
        if not (isinstance(self.units, int) and self.units <= _MAX_UNIT_COUNT):
            raise CuveeError(
                f"In a recipe for ridge, units must be a whole number up to {_MAX_UNIT_COUNT}, not {self.units}."
            )
        if not self.relevance <= _MAX_RELEVANCE:
            raise CuveeError(
                f"In a recipe for ridge, relevance must be a number up to {_MAX_RELEVANCE}, not {self.relevance}."
            )

    @classmethod
    def build_default_candidates(cls, effort: str, overrides: Mapping[str, Any], targets: EncodedTargets) -> list[Self]:
        if targets.loss.name not in _SUPPORTED_LOSSES or targets.output_count > _MAX_OUTPUT_COUNT:
            return []
        row_count = len(targets.values)
        prior_weight = 0.5 if row_count < _HIGH_PRIOR_ROW_COUNT else 0.15
        candidates = [cls(units=0, prior_weight=prior_weight)]
        if effort == "default" and row_count < _RANDOM_LAYER_ROW_COUNT:
            candidates.append(cls(units=160, prior_weight=prior_weight))
        elif effort == "best":
            candidates.append(cls(units=512, prior_weight=prior_weight))
            candidates.append(cls(units=512, gain=1.5, relevance=0.0, prior_weight=0.1, is_optional=True))
        if row_count < _CONSTANT_CANDIDATE_ROW_COUNT:
            # A gain of 0 gives a constant. On so few rows, any other model can validate well by chance.
            candidates.append(cls(units=1, gain=0.0, prior_weight=(_CONSTANT_UNIT_PRIOR_ROW_COUNT / row_count) ** 2))
        return candidates

    def is_applicable(self, row_count: int, input_count: int) -> bool:
        """Return whether the Gram matrix is cheap to compute, and the random layer is small."""
        sampled_row_count = min(row_count, _MAX_ROW_COUNT)
        feature_count = self.units or input_count
        gram_cost = sampled_row_count * feature_count * min(sampled_row_count, feature_count)
        max_gram_cost = _WIDE_LAYER_MAX_GRAM_COST if self.units > _WIDE_LAYER_UNIT_COUNT else _MAX_GRAM_COST
        return gram_cost < max_gram_cost and input_count * self.units < _MAX_WEIGHT_COUNT

    def get_settings(self) -> Settings:
        return {"units": self.units, "gain": self.gain, "relevance": self.relevance}

    def replace_settings(self, settings: Mapping[str, Any]) -> Self:
        return replace(self, **settings)

    def get_search_space(self) -> dict[str, SearchRange]:
        return {
            "units": SearchRange(64, 768, is_logarithmic=True),
            "gain": SearchRange(0.2, 3.0, is_logarithmic=True),
            "relevance": SearchRange(0.0, 2.5),
        }

    def choose_fold_count(self, dataset: EncodedDataset, runner: Runner) -> int:
        return min(len(dataset.splits), select_by_row_count(len(dataset.data), {0: 8, 5000: 4}))

    def cross_fit(
        self, dataset: EncodedDataset, splits: list[ValidationSplit], rng: np.random.Generator, runner: Runner
    ) -> FoldModels:
        with limit_blas_threads():  # BLAS's rounding would otherwise depend on the number of cores
            fits = self._build_fold_fits(dataset, splits, rng)
            parameters = _select_shared_parameters(dataset, splits, fits)
            members = [parameters.build_member(fit) for fit in fits]
        scores = [
            member.predict_scores(split.data.take(split.validation_indices))
            for member, split in zip(members, splits, strict=True)
        ]
        loss = ValidationScorer.from_splits(dataset, splits).compute_loss_from_scores(np.hstack(scores))
        runner.advance_progress(1)
        return FoldModels(members, scores, build_validation_history({1: loss}, best_iteration=1))

    def build_refit_tasks(
        self,
        dataset: EncodedDataset,
        fold_models: FoldModels,
        size_factor: float,
        rng: np.random.Generator,
        runner: Runner,
    ) -> list[Task]:
        """Return one task if the fold models cannot join the ensemble, and otherwise none."""
        if dataset.reuses_fold_models:
            return []
        (task_rng,) = rng.spawn(1)
        return [partial(self._refit, task_rng)]

    def _refit(self, rng: np.random.Generator, dataset: EncodedDataset, runner: Runner) -> Member:
        """Select the shared parameters on the folds, and return a member that is fitted to all the rows."""
        with limit_blas_threads():
            fold_fits = self._build_fold_fits(dataset, dataset.splits, rng)
            parameters = _select_shared_parameters(dataset, dataset.splits, fold_fits)
            return parameters.build_member(self._build_fit(dataset, np.arange(len(dataset.data)), rng))

    def _build_fold_fits(
        self, dataset: EncodedDataset, splits: list[ValidationSplit], rng: np.random.Generator
    ) -> list[RidgeFit]:
        return [self._build_fit(dataset, split.get_training_indices(len(dataset.data)), rng) for split in splits]

    def _build_fit(self, dataset: EncodedDataset, row_indices: IndexArray, rng: np.random.Generator) -> RidgeFit:
        """Set up a regression on the rows `row_indices`, or on a random subset if there are too many."""
        feature_count = max(dataset.encoder.input_count, self.units, 1)
        max_row_count = min(_MAX_ROW_COUNT, _MAX_MATRIX_SIZE // feature_count + _MIN_SUBSAMPLE_ROW_COUNT)
        if len(row_indices) > max_row_count:
            row_indices = rng.choice(row_indices, max_row_count, replace=False)
        data = dataset.data.take(row_indices)
        return RidgeFit(dataset, data, rng, unit_count=self.units, gain=self.gain, relevance=self.relevance)


def _select_shared_parameters(
    dataset: EncodedDataset, splits: list[ValidationSplit], fits: list[RidgeFit]
) -> _SharedParameters:
    """Select the penalty by the out-of-fold squared error of `fits`, one for each split, and calibrate a classifier."""
    targets = dataset.targets
    fold_row_indices = [split.validation_indices[:_MAX_VALIDATION_ROW_COUNT] for split in splits]
    fold_data = [split.data.take(indices) for split, indices in zip(splits, fold_row_indices, strict=True)]
    design_matrices = [fit.build_design_matrix(data) for fit, data in zip(fits, fold_data, strict=True)]
    y_true = np.vstack([targets.to_output_matrix(data.targets) for data in fold_data])
    _, row_weights = dataset.get_validation_targets(np.concatenate(fold_row_indices))
    weights = row_weights[:, None]
    target_means = np.repeat([fit.target_mean for fit in fits], [len(data) for data in fold_data], axis=0)

    @functools.cache
    def predict_centered(exponent: int) -> Float64Array:
        penalty = _PENALTY_BASE**exponent
        return np.vstack([x @ fit.compute_coefficients(penalty) for fit, x in zip(fits, design_matrices, strict=True)])

    def compute_squared_error(exponent: int) -> float:
        return float((weights * np.square(predict_centered(exponent) + target_means - y_true)).sum())

    best_exponent = _search_penalty_exponent(compute_squared_error)
    best_penalty = _PENALTY_BASE**best_exponent
    link = targets.target_spec.link
    if link == "identity":
        return _SharedParameters(best_penalty)
    initial_bias = targets.compute_initial_bias(np.ones(len(dataset.data)), 0.0)
    factor, bias = fit_platt_scaling(predict_centered(best_exponent), y_true, weights, link, initial_bias)
    return _SharedParameters(best_penalty, factor, bias)


def _search_penalty_exponent(compute_error: Callable[[int], float]) -> int:
    """Return a local minimum of `compute_error`, by moving the exponent up or down for as long as the error falls."""
    exponent = _INITIAL_PENALTY_EXPONENT
    for step in (1, -1):
        while exponent + step in _PENALTY_EXPONENTS and compute_error(exponent + step) < compute_error(exponent):
            exponent += step
    return exponent
