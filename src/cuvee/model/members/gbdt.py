"""Gradient-boosted symmetric trees as a member of an ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.engine.gbdt.forest import SingleRowForestPredictor, compute_tree_attributions, predict_trees
from cuvee.features.encoder import TableEncoder
from cuvee.model.members.base import Member
from cuvee.utils.arrays import Float32Array, IndexArray
from cuvee.utils.invariants import check_finite, check_invariant, check_range, check_shape

if TYPE_CHECKING:
    from cuvee.features.onnx_encoder import EncodedInputs
    from cuvee.utils.onnx_builder import OnnxTensor

_MAX_DEPTH = 16


def build_feature_matrix(data: ArrayDataset, category_ranks: Float32Array) -> Float32Array:
    """Return shape (features, rows): the dense inputs, then every categorical column's rank in each ordering."""
    if data.sparse is None:
        category_indices = np.empty((0, len(data)), np.int32)
    else:
        category_indices = data.sparse.column_indices.reshape(len(data), -1).T
    dense_count = data.dense.shape[1]
    feature_count = dense_count + len(category_ranks) * len(category_indices)
    if not feature_count:
        return np.zeros((1, len(data)), np.float32)  # a tree needs a feature to split on
    features = np.empty((feature_count, len(data)), np.float32)
    features[:dense_count] = data.dense.T
    features[dense_count:] = category_ranks.take(category_indices, axis=1).reshape(-1, len(data))
    return features


@dataclass(frozen=True)
class GBDTMember(Member):
    """A sum of symmetric trees, in which all nodes at one depth have the same split."""

    learner_name = "trees"
    category_ranks: Float32Array
    """Shape (orderings, sparse inputs). An ordering turns each categorical column into a numeric feature."""
    feature_indices: IndexArray
    """Shape (trees, depth): indices into the result of `build_feature_matrix`."""
    thresholds: Float32Array
    """Shape (trees, depth)."""
    leaf_values: Float32Array
    """Shape (trees, outputs, 2 ** depth)."""

    def predict_scores(self, data: ArrayDataset) -> Float32Array:
        features = build_feature_matrix(data, self.category_ranks)
        return predict_trees(features, self.feature_indices, self.thresholds, self.leaf_values)

    @classmethod
    def build_row_scorer(cls, members: Sequence[Self], row: ArrayDataset) -> Callable[[], Float32Array]:
        """Score all `members` from one feature vector: the dense inputs, then each member's ranks for the row."""
        dense = row.dense[0]
        category_indices = np.empty(0, np.int32) if row.sparse is None else row.sparse.column_indices
        category_ranks = np.vstack([member.category_ranks for member in members])
        # The extra zero is the feature of a model that has no inputs.
        features = np.zeros(len(dense) + len(category_ranks) * len(category_indices) + 1, np.float32)
        rank_features = features[len(dense) : -1].reshape(len(category_ranks), len(category_indices))

        feature_indices = []
        rank_offset = 0
        for member in members:
            is_rank = member.feature_indices >= len(dense)
            feature_indices.append(np.where(is_rank, member.feature_indices + rank_offset, member.feature_indices))
            rank_offset += len(member.category_ranks) * len(category_indices)
        predictor = SingleRowForestPredictor(
            feature_indices, [member.thresholds for member in members], [member.leaf_values for member in members]
        )

        def score_row() -> Float32Array:
            features[: len(dense)] = dense
            category_ranks.take(category_indices, axis=1, out=rank_features, mode="clip")
            return predictor(features)

        return score_row

    def compute_attributions(self, data: ArrayDataset, reference: ArrayDataset) -> Float32Array:
        attributions = compute_tree_attributions(
            build_feature_matrix(data, self.category_ranks),
            build_feature_matrix(reference, self.category_ranks),
            self.feature_indices,
            self.thresholds,
            self.leaf_values,
        )
        dense_count = data.dense.shape[1]
        if data.sparse is None:
            return attributions[:, :dense_count]
        by_ordering = attributions[:, dense_count:].reshape(len(attributions), len(self.category_ranks), -1, len(data))
        return np.concatenate([attributions[:, :dense_count], by_ordering.sum(axis=1)], axis=1)

    def validate(self, encoder: TableEncoder, output_count: int) -> None:
        check_shape("trees.feature_indices", self.feature_indices, ("tree_count", "depth"))
        tree_count, depth = self.feature_indices.shape
        check_invariant(depth <= _MAX_DEPTH, f"the trees have depth {depth}; expected at most {_MAX_DEPTH}")
        check_shape("trees.thresholds", self.thresholds, (tree_count, depth))
        check_shape("trees.leaf_values", self.leaf_values, (tree_count, output_count, 1 << depth))
        check_finite("trees.leaf_values", self.leaf_values)
        ordering_count = len(self.category_ranks)
        check_shape("trees.category_ranks", self.category_ranks, (ordering_count, int(encoder.category_offsets[-1])))
        feature_count = max(encoder.dense_input_count + ordering_count * len(encoder.category_encoders), 1)
        check_range("trees.feature_indices", self.feature_indices, 0, feature_count - 1)

    def to_onnx(self, inputs: "EncodedInputs") -> "OnnxTensor":
        tree_count, depth = self.feature_indices.shape
        feature_blocks = []
        if inputs.dense_features is not None:
            feature_blocks.append(inputs.dense_features)
        if inputs.category_indices is not None:
            feature_blocks += [inputs.category_indices.gather_from(ranks) for ranks in self.category_ranks]
        features = inputs.zeros.graph.concatenate_columns(feature_blocks or [inputs.zeros])

        # The split at depth d sets bit d of the leaf's index.
        bits = features.select_columns(self.feature_indices).apply("Greater", self.thresholds).to_float32()
        bit_values = np.float32(2) ** np.arange(depth, dtype=np.float32)
        leaf_indices: OnnxTensor = (bits @ bit_values).to_int64() + (np.arange(tree_count) << depth)
        flat_leaf_values = self.leaf_values.swapaxes(1, 2).reshape(tree_count << depth, -1)
        return leaf_indices.gather_from(flat_leaf_values).apply("ReduceSum", [1], keepdims=0)
