"""Cross-fitting a candidate on the shared folds, and calibrating it on its out-of-fold scores."""

from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from cuvee.model.targets import ClassificationTarget
from cuvee.training.calibration import fit_inverse_temperature
from cuvee.training.data import EncodedDataset
from cuvee.training.learner import FoldModels, Learner
from cuvee.training.runner import Runner
from cuvee.utils.arrays import Float32Array, IndexArray
from cuvee.utils.clock import read_clock


@dataclass(frozen=True)
class CrossFitResult:
    """A candidate's fold models and their out-of-fold scores."""

    candidate: Learner
    fold_models: FoldModels
    row_indices: IndexArray
    """The validation rows, fold by fold. All candidates have them in the same order, but some have only a prefix."""
    scores: Float32Array
    """Shape (outputs, rows), before calibration."""
    repeated_scores: Float32Array
    """Shape (outputs, repeated rows): the scores of a second model on each of the first folds, if any were trained."""
    inverse_temperature: float
    """The factor that calibrates a classifier's scores, or 1 for regression."""
    elapsed_seconds: float


def cross_fit(
    candidate: Learner,
    rng: np.random.Generator,
    dataset: EncodedDataset,
    runner: Runner,
    fold_count: int | None = None,
    repeated_fold_count: int = 0,
) -> CrossFitResult:
    """Train `fold_count` fold models of `candidate`, which by default chooses that number itself.

    If `dataset` has fewer splits than that, they are reused in turn, and the scores on each one are averaged.
    Otherwise, each of the first `repeated_fold_count` folds gets a second model, which only provides `repeated_scores`.
    """
    start_time = read_clock()
    dataset = dataset.coarsen_bins(candidate.bin_count)
    fold_count = fold_count or candidate.choose_fold_count(dataset, runner)
    distinct_splits = dataset.splits[:fold_count]
    distinct_count = len(distinct_splits)
    splits = list(islice(cycle(distinct_splits), fold_count))
    if fold_count == distinct_count:
        splits += distinct_splits[:repeated_fold_count]
    fold_models = candidate.cross_fit(dataset, splits, rng, runner)

    row_indices = np.concatenate([split.validation_indices for split in distinct_splits])
    scores = np.hstack(
        [np.mean(fold_models.scores[index:fold_count:distinct_count], axis=0) for index in range(distinct_count)]
    )
    empty_scores = scores[:, :0]  # np.hstack needs at least one array
    repeated_scores = np.hstack([empty_scores, *fold_models.scores[fold_count:]])

    inverse_temperature = 1.0
    target_spec = dataset.targets.target_spec
    if isinstance(target_spec, ClassificationTarget):
        y_true, weights = dataset.get_validation_targets(row_indices)
        inverse_temperature = fit_inverse_temperature(scores, y_true, weights, target_spec.link)
    return CrossFitResult(
        candidate=candidate,
        fold_models=replace(fold_models, members=fold_models.members[:fold_count], scores=[]),
        row_indices=row_indices,
        scores=scores,
        repeated_scores=repeated_scores,
        inverse_temperature=inverse_temperature,
        elapsed_seconds=read_clock() - start_time,
    )
