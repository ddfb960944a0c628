"""The state of one GBDT during its training."""

import math

import numpy as np
from scipy.stats import rankdata

from cuvee.engine.data import ArrayDataset
from cuvee.engine.gbdt.booster import Booster
from cuvee.engine.gbdt.boosting import LINK_NAMES, BoostingConfig
from cuvee.engine.gbdt.forest import bin_columns
from cuvee.features.encoder import TableEncoder
from cuvee.features.scaling import find_bin_edge_runs
from cuvee.features.transformers.target_encoding import TargetEncoder
from cuvee.model.members.gbdt import GBDTMember, build_feature_matrix
from cuvee.training.data import EncodedDataset
from cuvee.training.learners.gbdt.hyperparameters import GBDTHyperparameters
from cuvee.training.runner import Runner
from cuvee.training.targets import EncodedTargets
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

_THRESHOLD_SAMPLE_ROW_COUNT = 4000
_MAX_TARGET_ENCODING_THRESHOLD_COUNT = 15
_MAX_TARGET_ORDERING_COUNT = 2
_PRIOR_ROW_COUNT = 10.0  # shrinks a category's mean target toward the overall mean

# Limits for one tree.
_MAX_SAMPLED_ROW_COUNT = 20_000
_MIN_SAMPLED_FEATURE_COUNT = 3
_MAX_SAMPLED_FEATURE_COUNT = 100
_MAX_LEAF_VALUE_COUNT = 2048  # leaves times outputs

# Limits on the work between two checks for the deadline and for cancellation.
_MAX_SCORE_UPDATES_PER_CALL = 10_000_000  # rows times outputs times trees
_MAX_TREES_PER_CALL = 64


class BoostingRun:
    """A GBDT that learns from the rows `row_indices` of `dataset`, and keeps its scores for `validation` up to date."""

    def __init__(
        self,
        dataset: EncodedDataset,
        row_indices: IndexArray,
        validation: ArrayDataset | None,
        hyperparameters: GBDTHyperparameters,
        rng: np.random.Generator,
    ) -> None:
        row_count = len(row_indices)
        data = dataset.data.take(row_indices)
        assert data.targets is not None
        if dataset.nested_target_encoding is not None and row_count < len(dataset.data):
            dataset.nested_target_encoding.recompute_encodings(dataset.encoder, row_indices, data.dense)
        targets = EncodedTargets(dataset.targets.target_spec, dataset.targets.loss, data.targets)
        weights = data.get_weights_or_ones()

        self._category_ranks = _rank_categories(dataset.encoder, data, targets, weights, hyperparameters.orders, rng)
        # Shape (features, rows): the training rows, followed by the validation rows.
        features = np.hstack(
            [build_feature_matrix(part, self._category_ranks) for part in (data, validation) if part is not None]
        )
        sample = features[:, rng.permutation(row_count)[:_THRESHOLD_SAMPLE_ROW_COUNT]]
        threshold_counts = _compute_threshold_counts(dataset, len(features), hyperparameters.cuts)
        thresholds = _draw_thresholds(np.sort(sample), threshold_counts, rng)
        self._feature_indices = _select_splittable_features(thresholds)
        self._thresholds = thresholds[self._feature_indices]
        bin_indices = bin_columns(features[self._feature_indices], self._thresholds)

        constraints = np.pad(dataset.monotonic_constraints, (0, len(features) - len(dataset.monotonic_constraints)))
        constraints = constraints[self._feature_indices]
        config = _build_boosting_config(hyperparameters, targets, row_count, constraints)
        depth = _limit_depth(hyperparameters.depth, row_count, targets.output_count)
        y = targets.to_output_matrix(data.targets).T
        self._initial_bias = targets.compute_initial_bias(weights, 0.0)
        self._booster = Booster(bin_indices, y, weights, self._initial_bias, depth, config, rng, constraints)
        self.tree_count = 0
        self.validation_scores = self._booster.scores[:, row_count:]
        """Shape (outputs, validation rows): a view that `grow_trees` updates."""

    def grow_trees(self, total_tree_count: int, runner: Runner) -> None:
        """Add trees until there are `total_tree_count`, or until `runner` stops. The first batch is always grown."""
        max_batch_size = min(_MAX_SCORE_UPDATES_PER_CALL // self._booster.scores.size + 1, _MAX_TREES_PER_CALL)
        while self.tree_count < total_tree_count:
            if self.tree_count and runner.should_stop():
                return
            batch_size = min(total_tree_count - self.tree_count, max_batch_size)
            self._booster.grow_trees(batch_size)
            self.tree_count += batch_size

    def build_member(self, tree_count: int) -> GBDTMember:
        """Return a member that consists of the first `tree_count` trees."""
        split_features, threshold_indices, leaf_values = self._booster.get_trees(tree_count)
        leaf_values[0] += self._initial_bias[:, None]
        return GBDTMember(
            category_ranks=self._category_ranks,
            feature_indices=self._feature_indices[split_features],
            thresholds=self._thresholds[split_features, threshold_indices],
            leaf_values=leaf_values,
        )


def _limit_depth(depth: int, row_count: int, output_count: int) -> int:
    """Reduce `depth` so that a tree has a bounded number of leaf values, and at most two leaves for each row."""
    max_leaf_count = max(_MAX_LEAF_VALUE_COUNT // output_count, 2)
    return min(depth, max_leaf_count.bit_length() - 1, row_count.bit_length())


def _build_boosting_config(
    hyperparameters: GBDTHyperparameters, targets: EncodedTargets, row_count: int, constraints: IndexArray
) -> BoostingConfig:
    """Return the kernel's configuration. Each field is cast to a fixed type, to avoid recompilation."""
    feature_count = len(constraints)
    is_monotonic = bool(constraints.any())
    # A constrained tree cannot undo what an earlier tree added for lack of some feature, so none is left out.
    feature_fraction = 1.0 if is_monotonic else hyperparameters.column_share
    sampled_feature_count = max(math.ceil(feature_fraction * feature_count), _MIN_SAMPLED_FEATURE_COUNT)
    tweedie_power_by_loss = {"tweedie": targets.loss.parameter, "gamma": 2}
    return BoostingConfig(
        link=LINK_NAMES.index(targets.target_spec.link),
        learning_rate=float(hyperparameters.learning_rate),
        l2=float(hyperparameters.l2),
        smoothing=float(hyperparameters.smoothing),
        split_noise=float(hyperparameters.noise),
        sampled_row_count=float(min(hyperparameters.row_share * row_count, _MAX_SAMPLED_ROW_COUNT)),
        sampled_column_count=min(sampled_feature_count, _MAX_SAMPLED_FEATURE_COUNT, feature_count),
        tweedie_power=float(tweedie_power_by_loss.get(targets.loss.name, 1)),
        is_monotonic=is_monotonic,
    )


def _rank_categories(
    encoder: TableEncoder,
    data: ArrayDataset,
    targets: EncodedTargets,
    weights: Float64Array,
    random_ordering_count: int,
    rng: np.random.Generator,
) -> Float32Array:
    """Return shape (orderings, one-hot inputs): the categories' ranks by mean target, and then in random orderings.

    Ranks allow the same splits as the means, but reveal less about the training rows. An ordering that a column
    does not need is set to 0 for all its categories, so that no tree splits on it.
    """
    category_count = int(encoder.category_offsets[-1])
    if data.sparse is None:
        return np.empty((0, category_count), np.float32)
    category_indices = data.sparse.column_indices
    column_count = len(encoder.category_encoders)

    def sum_by_category(row_values: Float64Array) -> Float64Array:
        return np.asarray(np.bincount(category_indices, row_values.repeat(column_count), category_count), np.float64)

    category_weights = sum_by_category(weights) + _PRIOR_ROW_COUNT
    encoding_targets = targets.compute_encoding_targets(weights)[:_MAX_TARGET_ORDERING_COUNT]
    target_means = [sum_by_category(target * weights) / category_weights for target in encoding_targets]
    random_ranks = [rng.permutation(category_count) for _ in range(random_ordering_count)]
    ranks = np.vstack([rankdata(target_means, axis=1), *random_ranks])

    target_encoded_columns = {transformer.column for transformer in encoder.find_transformers(TargetEncoder)}
    for category_encoder, offset in zip(encoder.category_encoders, encoder.category_offsets, strict=False):
        column_slice = slice(offset, offset + category_encoder.one_hot_count + 1)
        if category_encoder.column in target_encoded_columns:
            ranks[: len(target_means), column_slice] = 0  # its out-of-fold target encoding replaces these orderings
        elif len(category_encoder.categories) <= 2:
            ranks[1:, column_slice] = 0
    return ranks.astype(np.float32)


def _compute_threshold_counts(dataset: EncodedDataset, feature_count: int, max_threshold_count: int) -> IndexArray:
    """Return the maximum number of thresholds for each feature.

    Target encodings get few, because with many a tree could distinguish one fold's values from another's.
    """
    counts = np.full(feature_count, max_threshold_count)
    if dataset.nested_target_encoding is not None:
        encoding_indices = dataset.nested_target_encoding.feature_indices
        counts[encoding_indices] = min(max_threshold_count, _MAX_TARGET_ENCODING_THRESHOLD_COUNT)
    return counts


def _draw_thresholds(
    sorted_values: Float32Array, threshold_counts: IndexArray, rng: np.random.Generator
) -> Float32Array:
    """Return a row of split thresholds, padded with infinity, for each row of `sorted_values`, (features, values).

    A threshold is midway between two adjacent values. The quantiles are shifted at random, so that the models have
    different thresholds and their mean is smoother.
    """
    feature_count, value_count = sorted_values.shape
    quantile_shifts = rng.random(len(sorted_values)) - 0.5
    run_starts, run_ends = find_bin_edge_runs(sorted_values, threshold_counts, quantile_shifts)
    has_next_run = run_ends % value_count > 0
    feature_indices = run_starts[has_next_run] // value_count
    lower_values = sorted_values.take(run_starts[has_next_run])
    upper_values = sorted_values.take(run_ends[has_next_run])
    # The midpoint of two adjacent floats can round up to the upper one.
    midpoints = np.minimum((lower_values + upper_values) / 2, np.nextafter(upper_values, -np.inf))

    thresholds = np.full((feature_count, threshold_counts.max() + 1), np.inf, np.float32)
    threshold_indices = np.arange(len(feature_indices)) - feature_indices.searchsorted(feature_indices)
    thresholds[feature_indices, threshold_indices] = midpoints
    return thresholds


def _select_splittable_features(thresholds: Float32Array) -> IndexArray:
    """Return the indices of the features that have a threshold or, since a tree needs one, of the first feature."""
    if not np.isfinite(thresholds).any():
        return np.array([0])
    return np.flatnonzero(np.isfinite(thresholds[:, 0]))
