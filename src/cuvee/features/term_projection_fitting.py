"""Fitting a `TermProjection`. A training row's scores come from ridge regressions that did not see its target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from cuvee.data.column import Column
from cuvee.data.schema.base import TermMatrix, TermMatrixType
from cuvee.engine.sparse_ridge import solve_sparse_ridges
from cuvee.features.transformers.term_projection import TermProjection
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

_MAX_TERM_COUNT = 50_000
_MAX_WEIGHT_COUNT = 3_000_000
# The best score's z-score must reach this, plus a multiple of the logarithm of the number of scores.
_MIN_Z_SCORE = 3.0
_MULTIPLE_TESTING_FACTOR = 0.8

_PENALTIES = 0.1 * 2.5 ** np.arange(8)
_ADDITIVE_PENALTIES = 0.003 * 4.2 ** np.arange(8)  # a sum of quantities can be almost free of noise
_MAX_TUNING_TARGET_COUNT = 3
_ENTRY_VISIT_BUDGET = 5e6  # stored entries x targets x passes
_MIN_PASS_COUNT = 5
_MAX_PASS_COUNT = 40

_MAX_COMPONENT_COUNT = 8
_MIN_ROWS_PER_COMPONENT = 100
_MIN_UNIQUE_ROWS_PER_COMPONENT = 20
_MIN_RELATIVE_SINGULAR_VALUE = 1e-3
# The components are fitted to the rows that hold this many stored entries, and to this many more rows.
_SAMPLE_ENTRY_COUNT = 500_000
_EXTRA_SAMPLE_ROW_COUNT = 2000


@dataclass(frozen=True)
class ProjectionFolds:
    """The training folds of several regressions. The rows of fold i are scored by regression i."""

    fold_indices: IndexArray
    """Shape (rows,), consecutive from 0."""
    training_fold_mask: NDArray[np.bool_]
    """Shape (regressions, folds)."""
    model_weights: Float64Array
    """Shape (regressions,): the weight of each regression in the coefficients that the model stores."""
    is_validation_fold: NDArray[np.bool_]
    """Shape (folds,): the folds on which the penalty is selected."""

    @classmethod
    def from_random_folds(cls, fold_labels: NDArray[np.integer]) -> Self:
        """Score each fold from all the others, and validate on the last quarter of the folds.

        The model stores the regressions' mean, so that the scores of new rows have the spread of the training scores.
        """
        unique_labels, fold_indices = np.unique(fold_labels, return_inverse=True)
        fold_count = len(unique_labels)
        return cls(
            fold_indices=fold_indices,
            training_fold_mask=~np.eye(fold_count, dtype=bool),
            model_weights=np.full(fold_count, 1 / fold_count),
            is_validation_fold=np.arange(fold_count) >= fold_count - max(fold_count // 4, 1),
        )

    @classmethod
    def from_time_periods(cls, period_labels: NDArray[np.integer]) -> Self:
        """Score each period from the earlier ones, and the first from the second. The model learns from all of them."""
        unique_labels, period_indices = np.unique(period_labels, return_inverse=True)
        period_count = len(unique_labels)
        training_fold_mask = np.tri(period_count + 1, period_count, -1, dtype=bool)
        if period_count > 2:  # the last period validates the model, so no other may be scored from it
            training_fold_mask[0, 1] = True
        return cls(
            fold_indices=period_indices,
            training_fold_mask=training_fold_mask,
            model_weights=np.eye(period_count + 1)[-1],
            is_validation_fold=np.arange(period_count) == period_count - 1,
        )


class ProjectionTargets(NamedTuple):
    """What the scores predict. Each target is centered, and has shape (rows,)."""

    output_indices: list[int]
    compute_target: Callable[[int], Float64Array]
    """Returns the target for an output index. It is computed on demand, since there may be hundreds."""
    extra_targets: Sequence[Float64Array]
    """Targets that each get a separate penalty, such as the residuals of the table's other columns."""


class ProjectionResult(NamedTuple):
    """A fitted projection, and the column type that holds the terms that it applies to."""

    projection: TermProjection
    column_type: TermMatrixType


class _RidgeFit(NamedTuple):
    coefficients: Float64Array
    """Shape (terms,)."""
    out_of_fold_scores: Float32Array
    z_score: float
    """That of the correlation between `out_of_fold_scores` and the target."""


def fit_term_projection(
    name: str,
    column_type: TermMatrixType,
    column: Column,
    targets: ProjectionTargets,
    weights: Float64Array,
    folds: ProjectionFolds,
    rng: np.random.Generator,
) -> ProjectionResult | None:
    """Fit the terms of `column`, a ridge score for each of `targets`, and the leading components.

    Return None if it has no terms, or if no score is significant and the user did not declare the column's type.
    """
    score_count = len(targets.output_indices) + len(targets.extra_targets)
    max_term_count = min(_MAX_TERM_COUNT, _MAX_WEIGHT_COUNT // (score_count + _MAX_COMPONENT_COUNT))
    fitted_type = column_type.fit_terms(column, max_term_count)
    if not len(fitted_type.term_scales):
        return None
    term_matrix = fitted_type.build_term_matrix(column)
    if not term_matrix.matrix.nnz:
        return None

    ridge = _TermRidge(term_matrix, weights, folds, score_count, rng, is_additive=fitted_type.is_additive)
    tuning_indices = targets.output_indices[:_MAX_TUNING_TARGET_COUNT]
    penalty = ridge.select_penalty([targets.compute_target(index) for index in tuning_indices])
    fits = [ridge.cross_fit(targets.compute_target(index), penalty) for index in targets.output_indices]
    fits += [ridge.cross_fit(target, ridge.select_penalty([target])) for target in targets.extra_targets]
    min_z_score = _MIN_Z_SCORE + _MULTIPLE_TESTING_FACTOR * np.log(score_count)
    if max(fit.z_score for fit in fits) < min_z_score and not fitted_type.is_declared:
        return None

    components = _fit_components(term_matrix, rng)
    term_weights = np.column_stack([fit.coefficients for fit in fits] + components).astype(np.float32, order="C")
    projection = TermProjection(name, term_weights, targets.output_indices, component_count=len(components))
    training_values = projection.transform_term_matrix(term_matrix)
    training_values[:score_count] = [fit.out_of_fold_scores for fit in fits]
    return ProjectionResult(replace(projection, training_values=training_values), fitted_type)


class _TermRidge:
    """Ridge regressions on a term matrix. Equal rows are merged, with their total weight and mean target."""

    def __init__(
        self,
        term_matrix: TermMatrix,
        weights: Float64Array,
        folds: ProjectionFolds,
        target_count: int,
        rng: np.random.Generator,
        is_additive: bool,
    ) -> None:
        self._matrix = term_matrix.matrix
        self._codes = term_matrix.codes
        self._weights = weights
        self._folds = folds
        self._rng = rng
        unique_row_count, self._term_count = self._matrix.shape
        self._penalties = _ADDITIVE_PENALTIES if is_additive else _PENALTIES
        if is_additive:  # unlike rows of unit length, additive rows need an explicit intercept
            ones = sparse.csr_array(np.ones((unique_row_count, 1), np.float32))
            self._matrix = sparse.hstack([self._matrix, ones], format="csr")
        affordable_pass_count = _ENTRY_VISIT_BUDGET / (self._matrix.nnz * target_count)
        self._pass_count = int(np.clip(affordable_pass_count, _MIN_PASS_COUNT, _MAX_PASS_COUNT))
        self._fold_weights = self._sum_by_fold(weights)

    def select_penalty(self, targets: list[Float64Array]) -> float:
        """Return the penalty with the lowest total squared error for `targets` on the validation folds."""
        is_validation_fold = self._folds.is_validation_fold
        validation_indices = np.flatnonzero(is_validation_fold[self._folds.fold_indices])
        training_fold_mask = np.tile(~is_validation_fold, (len(self._penalties), 1))
        errors = np.zeros(len(self._penalties))
        for target in targets:
            solutions = self._solve_regressions(target, training_fold_mask, self._penalties)
            scores = (self._matrix @ solutions)[self._codes[validation_indices]]
            errors += self._weights[validation_indices] @ np.square(scores - target[validation_indices, None])
        return float(self._penalties[errors.argmin()])

    def cross_fit(self, target: Float64Array, penalty: float) -> _RidgeFit:
        """Fit `target` on each regression's training folds, and score every row out of fold."""
        weights = self._weights
        solutions = self._solve_regressions(target, self._folds.training_fold_mask, penalty)
        scores = (self._matrix @ solutions)[self._codes, self._folds.fold_indices]
        (score_variance, covariance), (_, target_variance) = np.cov(scores, target, aweights=weights, bias=True)
        correlation = covariance / np.sqrt(score_variance * target_variance + 1e-300)
        z_score = correlation * weights.sum() / np.sqrt(weights @ weights)
        coefficients, intercept = np.split(solutions @ self._folds.model_weights, [self._term_count])
        # The intercept is empty unless the terms are additive. It is not stored, so the scores must exclude it too.
        return _RidgeFit(coefficients, scores - np.float32(intercept.sum()), float(z_score))

    def _solve_regressions(
        self, target: Float64Array, training_fold_mask: NDArray[np.bool_], penalties: Float64Array | float
    ) -> Float32Array:
        """Return coefficients of shape (terms, regressions), for a mask of shape (regressions, folds)."""
        total_weights = self._fold_weights @ training_fold_mask.T
        target_sums = self._sum_by_fold(target * self._weights) @ training_fold_mask.T
        mean_targets = target_sums / np.maximum(total_weights, 1e-300)
        return solve_sparse_ridges(self._matrix, total_weights / penalties, mean_targets, self._pass_count, self._rng)

    def _sum_by_fold(self, values: Float64Array) -> Float64Array:
        """Sum `values`, of shape (rows,), into shape (unique rows, folds)."""
        unique_row_count = self._matrix.shape[0]
        fold_count = self._folds.training_fold_mask.shape[1]
        flat_indices = self._codes * fold_count + self._folds.fold_indices
        sums: Any = np.bincount(flat_indices, values, minlength=unique_row_count * fold_count)
        return np.asarray(sums.reshape(unique_row_count, fold_count))


def _fit_components(term_matrix: TermMatrix, rng: np.random.Generator) -> list[Any]:
    """Return the leading right singular vectors of a sample of the rows, too few to reconstruct any row from."""
    matrix = term_matrix.matrix
    shuffled_codes = rng.permutation(term_matrix.codes)
    cumulative_entry_counts = np.diff(matrix.indptr)[shuffled_codes].cumsum()
    max_row_count = np.searchsorted(cumulative_entry_counts, _SAMPLE_ENTRY_COUNT) + _EXTRA_SAMPLE_ROW_COUNT
    sampled_codes = shuffled_codes[:max_row_count]
    unique_codes, row_counts = np.unique(sampled_codes, return_counts=True)
    component_count = min(
        _MAX_COMPONENT_COUNT,
        len(sampled_codes) // _MIN_ROWS_PER_COMPONENT,
        len(unique_codes) // _MIN_UNIQUE_ROWS_PER_COMPONENT,
        matrix.shape[1],
    )
    if not component_count:
        return []
    sample = matrix[unique_codes].multiply(np.sqrt(row_counts, dtype=np.float32)[:, None]).tocsr()
    _, singular_values, components = randomized_svd(sample, component_count, n_oversamples=4, n_iter=2, random_state=0)
    return list(components[singular_values > _MIN_RELATIVE_SINGULAR_VALUE * singular_values[0]])
