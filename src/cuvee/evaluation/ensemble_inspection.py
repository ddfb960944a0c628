"""Inspection of an ensemble's encoder, which only reports need."""

import numpy as np

from cuvee.data.column import Column, NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.features.transformers.term_projection import TermProjection
from cuvee.model.ensemble import Ensemble
from cuvee.utils.arrays import BoolArray, Float64Array, IndexArray


def predict_with_permuted_engineered_features(
    ensemble: Ensemble, table: Table, permutation: IndexArray
) -> dict[str, Float64Array]:
    """Return the predictions with each engineered feature's rows permuted, by the feature's name.

    The key "" has the unpermuted predictions. The result is empty if there are no engineered features.
    """
    indices_by_name: dict[str, list[int]] = {"": []}
    for index, feature in enumerate(ensemble.encoder.features):
        if feature.column is None:
            indices_by_name.setdefault(feature.name, []).append(index)
    if len(indices_by_name) == 1:
        return {}
    data = ensemble.encoder.transform(table)
    assert data.bin_positions is not None
    predictions = {}
    for name, indices in indices_by_name.items():
        dense = data.dense.copy()
        dense[:, indices] = dense[:, indices][permutation]
        binned_indices = [index for index in indices if index < len(ensemble.encoder.bin_counts)]
        bin_positions = data.bin_positions.copy()
        bin_positions[:, binned_indices] = bin_positions[:, binned_indices][permutation]
        predictions[name] = ensemble.predict_encoded(ArrayDataset(dense, data.sparse, bin_positions=bin_positions)).T
    return predictions


def find_top_terms_by_column(ensemble: Ensemble, term_count: int) -> dict[str, dict[int, tuple[list[str], list[str]]]]:
    """Return, by text column and output index, the `term_count` terms that raise it most and that lower it most."""
    top_terms = {}
    for projection in ensemble.encoder.find_transformers(TermProjection):
        column_type = projection.get_column_type(ensemble.schema)
        weights = projection.weights[:, : len(projection.output_indices)]
        raising = column_type.find_top_terms(weights, term_count)
        lowering = column_type.find_top_terms(-weights, term_count)
        pairs = zip(raising, lowering, strict=True)
        top_terms[projection.column] = dict(zip(projection.output_indices, pairs, strict=True))
    return top_terms


def project_text_column(ensemble: Ensemble, name: str, column: Column) -> Column:
    """Return a free-text `column` as the score or class index of its projection, and any other column unchanged."""
    for projection in ensemble.encoder.find_transformers(TermProjection):
        if projection.column == name and not any(getattr(ensemble.schema.column_types[name], "categories", ())):
            inputs = ensemble.encoder.build_inputs(Table({name: column}, len(column), ensemble.schema))
            scores = projection.transform(inputs)[: len(projection.output_indices)]
            if len(scores) == 1:
                return NumericColumn(scores[0])
            return NumericColumn(np.take(projection.output_indices, scores.argmax(axis=0)))
    return column


def compute_unseen_category_mask(ensemble: Ensemble, name: str, column: Column) -> BoolArray | None:
    """Return a mask of the values unknown to the encoder, or None if it stores no categories for column `name`."""
    category_encoder = ensemble.encoder.category_encoders_by_column.get(name)
    if category_encoder is None:
        return None
    return np.asarray(category_encoder.compute_codes(column) == len(category_encoder.categories))
