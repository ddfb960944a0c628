"""Each column's contribution to an ensemble's predictions: its Shapley value, estimated in linear time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.features.encoder import TableEncoder
from cuvee.features.transformers.base import FeatureTransformer
from cuvee.features.transformers.inputs import TransformerInputs
from cuvee.model.background_data import generate_background_data
from cuvee.model.combiner import Combiner
from cuvee.model.extrapolation import TrendExtrapolator
from cuvee.model.members.base import Member
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

_REFERENCE_COUNT = 16
_BACKGROUND_ROW_COUNT_LIMITS = (24, 256)
_MAX_BACKGROUND_ATTRIBUTION_COUNT = 200_000


class _Reference(NamedTuple):
    """One synthetic row that other rows are compared with."""

    inputs: TransformerInputs
    data: ArrayDataset
    members: list[tuple[Member, np.float32]]
    """One member of each learner, with the factor on its scores."""
    column_order: IndexArray
    """The order in which the columns' attributions are passed through the link function."""


class Explainer:
    """Averages attributions relative to a few reference rows, and centers them on more rows of background data.

    An attribution is first added to a slot. Each column has one, and so has each output of a transformer with
    engineered features, which then divides its slots among its source columns.
    """

    def __init__(
        self, encoder: TableEncoder, members: Sequence[Member], combiner: Combiner, trend: TrendExtrapolator | None
    ) -> None:
        self._encoder = encoder
        self._target_spec = combiner.target_spec
        self._trend = trend
        self._column_indices = {name: index for index, name in enumerate(encoder.schema.column_types)}
        self._engineered_slots: list[tuple[FeatureTransformer, slice]] = []
        self._slot_count = len(self._column_indices)
        self._input_slots = self._assign_slots()
        self._input_batches = _split_into_distinct_batches(self._input_slots)
        self._references = self._build_references(members, combiner)

        attributions_per_row = (len(self._input_slots) + 1) * self._target_spec.output_count
        row_count = int(
            np.clip(_MAX_BACKGROUND_ATTRIBUTION_COUNT // attributions_per_row, *_BACKGROUND_ROW_COUNT_LIMITS)
        )
        table, data = generate_background_data(encoder, row_count - row_count % 2)
        attributions = self._attribute(table, data)
        self._mean_attributions = attributions.mean(axis=2, keepdims=True)
        predictions = combiner.combine(member.predict_scores(data) for member in members)
        self.base_values: Float64Array = self._target_spec.clip_predictions(predictions).mean(axis=1)
        magnitudes = np.abs(attributions - self._mean_attributions).mean(axis=2)
        fractions = magnitudes / (magnitudes.sum(axis=1, keepdims=True) + 1e-300)
        self.feature_importances: Float64Array = fractions.mean(axis=0)

    def compute_contributions(self, table: Table, data: ArrayDataset, predictions: Float64Array) -> Float64Array:
        """Return shape (labels or targets, columns, rows), which adds up to `predictions` minus `base_values`.

        The estimate's remainder is divided among the columns in proportion to their magnitudes.
        """
        attributions = self._attribute(table, data) - self._mean_attributions
        remainder = predictions - self.base_values[:, None] - attributions.sum(axis=1)
        magnitudes = np.abs(attributions) + 1e-300
        return np.asarray(attributions + magnitudes / magnitudes.sum(axis=1, keepdims=True) * remainder[:, None])

    def _assign_slots(self) -> IndexArray:
        """Allocate the engineered features' slots, and return the slot of each dense input and category encoder."""
        encoder = self._encoder
        feature_slots = {
            index: self._column_indices[feature.column]
            for index, feature in enumerate(encoder.features)
            if feature.column is not None
        }
        for transformer_index, feature_indices in sorted(encoder.selected_outputs.items()):
            engineered = {output: index for output, index in feature_indices.items() if index not in feature_slots}
            if engineered:
                transformer = encoder.transformers[transformer_index]
                start = self._slot_count
                self._slot_count += len(transformer.features)
                self._engineered_slots.append((transformer, slice(start, self._slot_count)))
                feature_slots |= {index: start + output for output, index in engineered.items()}
        dense_slots = [feature_slots[index] for index in encoder.dense_input_feature_indices]
        category_slots = [self._column_indices[name] for name in encoder.category_encoders_by_column]
        return np.array(dense_slots + category_slots, np.int64)

    def _build_references(self, members: Sequence[Member], combiner: Combiner) -> list[_Reference]:
        table, data = generate_background_data(self._encoder, _REFERENCE_COUNT)
        learner_names = np.array([member.learner_name for member in members])
        references = []
        for index in range(_REFERENCE_COUNT):
            quantile = (index + 0.5) / _REFERENCE_COUNT
            sampled = [combiner.sample_member(learner_names == name, quantile) for name in np.unique(learner_names)]
            row_indices = np.array([index])
            reference = _Reference(
                inputs=self._encoder.build_inputs(table[row_indices]),
                data=data.take(row_indices),
                members=[(members[member_index], factor) for member_index, factor in sampled],
                column_order=np.random.default_rng(row_indices).permutation(len(self._column_indices)),
            )
            references.append(reference)
        return references

    def _attribute(self, table: Table, data: ArrayDataset) -> Float64Array:
        """Return uncentered attributions of shape (labels or targets, columns, rows), extrapolation included."""
        inputs = self._encoder.build_inputs(table)
        total: Any = sum(self._attribute_relative_to(reference, inputs, data) for reference in self._references)
        attributions: Float64Array = total / _REFERENCE_COUNT
        trend = self._trend
        if trend is not None and self._target_spec.link != "exp":
            distances = self._encoder.compute_out_of_range_distances(table, trend.feature_indices)
            for position in np.flatnonzero(distances.any(axis=1)).tolist():
                column_name = self._encoder.features[trend.feature_indices[position]].column
                offsets, _ = trend.compute_feature_offsets(position, distances[position])
                attributions[:, self._column_indices[column_name]] += offsets
        return attributions

    def _attribute_relative_to(
        self, reference: _Reference, inputs: TransformerInputs, data: ArrayDataset
    ) -> Float64Array:
        """Return each column's part of the difference between the rows' predictions and the reference's."""
        by_input: Any = sum(
            factor * member.compute_attributions(data, reference.data) for member, factor in reference.members
        )
        by_slot = np.zeros((self._target_spec.output_count, self._slot_count, len(data)))
        for input_indices in self._input_batches:
            by_slot[:, self._input_slots[input_indices]] += by_input[:, input_indices]
        for transformer, slots in self._engineered_slots:
            for name, attribution in transformer.distribute_attributions(by_slot[:, slots], inputs, reference.inputs):
                by_slot[:, self._column_indices[name]] += attribution
        reference_scores: Any = sum(
            factor * member.predict_scores(reference.data) for member, factor in reference.members
        )
        ordered = self._apply_link(by_slot[:, reference.column_order], reference_scores)
        return ordered[:, reference.column_order.argsort()]

    def _apply_link(self, attributions: Float64Array, reference_scores: Float32Array) -> Float64Array:
        """Convert attributions of the scores, (outputs, columns, rows), to attributions of the predictions.

        They are added to `reference_scores` one by one, forwards and then backwards, and the changes are averaged.
        """
        output_count, column_count, row_count = attributions.shape
        sums = np.zeros((output_count, column_count + 1, row_count), np.float32)
        for column in range(column_count):  # NumPy's cumsum is slow along a middle axis
            np.add(sums[:, column], attributions[:, column], out=sums[:, column + 1])

        def decode(score_changes: Float32Array) -> Float64Array:
            predictions = self._target_spec.decode_scores(reference_scores + score_changes.reshape(output_count, -1))
            return predictions.reshape(-1, column_count + 1, row_count)

        return np.asarray(np.diff(decode(sums) - decode(sums[:, -1:] - sums), axis=1) / 2)


def _split_into_distinct_batches(slots: IndexArray) -> list[IndexArray]:
    """Partition the indices of `slots` so that no batch repeats a slot, which an indexed `+=` would count once."""
    order = slots.argsort(kind="stable")
    occurrence_numbers = np.arange(len(order)) - slots[order].searchsorted(slots[order])
    return [order[occurrence_numbers == number] for number in np.unique(occurrence_numbers)]
