"""Converting a `TableEncoder` to the file format's struct, and back.

The format has no list of transformers. It stores term projections, target encodings and engineered features in
separate fields, and names each feature by a column and a part:

| Transformer                                  | Column                                   | Part                   |
|----------------------------------------------|------------------------------------------|------------------------|
| ColumnFeature, WordIndicator, TermProjection | Its source column                        | The feature's name     |
| TargetEncoder                                | Its source column                        | The output's index     |
| Any in `_ENGINEERED_STRUCTS`                 | The index among all engineered outputs   | "derived"              |
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cuvee.data.schema.category import CategoryType
from cuvee.data.schema.schema import Schema
from cuvee.data.schema.text.text_type import TextType
from cuvee.errors import CuveeError
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.encoder import FeatureLocation, TableEncoder
from cuvee.features.feature_statistics import FeatureStatistics
from cuvee.features.transformers.arithmetic import ArithmeticFeature
from cuvee.features.transformers.base import FeatureTransformer
from cuvee.features.transformers.category_interaction import CategoryInteraction
from cuvee.features.transformers.column_feature import ColumnFeature
from cuvee.features.transformers.target_encoding import TargetEncoder
from cuvee.features.transformers.term_projection import TermProjection
from cuvee.features.transformers.whitened_pca import WhitenedPCA
from cuvee.features.transformers.word_indicator import WordIndicator
from cuvee.model.serialization import format_2
from cuvee.model.serialization.structs import from_optional_struct, from_struct, to_optional_struct, to_struct
from cuvee.utils.invariants import check_invariant

_ENGINEERED_STRUCTS: dict[type, type] = {
    ArithmeticFeature: format_2.Arithmetic,
    CategoryInteraction: format_2.LevelPair,
    WhitenedPCA: format_2.Components,
}
_ENGINEERED_TYPES = {struct_type: transformer_type for transformer_type, struct_type in _ENGINEERED_STRUCTS.items()}


def to_stored_encoder(encoder: TableEncoder) -> format_2.Encoder:
    """Convert `encoder`, or raise CuveeError if the format has no struct for one of its transformers."""
    names = _name_outputs(encoder.transformers)
    target_encodings = {
        transformer.column: transformer.target_encodings for transformer in encoder.find_transformers(TargetEncoder)
    }
    vocabularies = []
    for name, category_encoder in encoder.category_encoders_by_column.items():
        are_categories_in_schema = isinstance(encoder.schema.column_types[name], CategoryType)
        vocabulary = to_struct(
            format_2.Vocabulary,
            category_encoder,
            levels=None if are_categories_in_schema else category_encoder.categories,
            statistics=target_encodings.get(name, np.empty((0, len(category_encoder.categories) + 1))),
        )
        vocabularies.append(vocabulary)
    return to_struct(
        format_2.Encoder,
        encoder,
        features=[format_2.Feature(*names[location]) for location in encoder.feature_locations],
        vocabularies=vocabularies,
        derived=[
            to_struct(_ENGINEERED_STRUCTS[type(transformer)], transformer)
            for transformer in encoder.transformers
            if type(transformer) in _ENGINEERED_STRUCTS
        ],
        projections=[
            to_struct(format_2.Projection, projection) for projection in encoder.find_transformers(TermProjection)
        ],
        profile=to_optional_struct(format_2.Profile, encoder.feature_statistics),
    )


def from_stored_encoder(stored: format_2.Encoder, schema: Schema) -> TableEncoder:
    """Convert `stored`, or raise ValueError if it has a feature that no transformer supplies."""
    category_encoders = [_from_stored_vocabulary(vocabulary, schema) for vocabulary in stored.vocabularies]
    transformers = _from_stored_transformers(stored, schema)
    category_encoders_by_column = {category_encoder.column: category_encoder for category_encoder in category_encoders}
    for transformer in transformers:  # before `features` is read, whose length a corrupt field could make huge
        transformer.validate(schema, category_encoders_by_column)
    locations = {name: location for location, name in _name_outputs(transformers).items()}
    stored_names = [(feature.column, feature.part) for feature in stored.features]
    for name in stored_names:
        check_invariant(name in locations, f"no transformer supplies the feature {name!a}")
    check_invariant(len(set(stored_names)) == len(stored_names), "a feature is listed twice; expected each once")
    return from_struct(
        TableEncoder,
        stored,
        schema=schema,
        transformers=transformers,
        feature_locations=[locations[name] for name in stored_names],
        category_encoders=category_encoders,
        feature_statistics=from_optional_struct(FeatureStatistics, stored.profile),
    )


def _from_stored_vocabulary(stored: format_2.Vocabulary, schema: Schema) -> CategoryEncoder:
    column_type = schema.column_types[stored.column]
    categories_in_schema = column_type.categories if isinstance(column_type, CategoryType) else []
    return from_struct(
        CategoryEncoder,
        stored,
        categories=stored.levels or categories_in_schema,
        normalization=column_type.normalization if isinstance(column_type, TextType) else None,
    )


def _from_stored_transformers(stored: format_2.Encoder, schema: Schema) -> list[FeatureTransformer]:
    """Return the stored transformers, and the stateless ones that the stored features imply."""
    transformers: list[Any] = [from_struct(TermProjection, projection) for projection in stored.projections]
    stored_names = {(feature.column, feature.part) for feature in stored.features}
    for column, column_type in schema.column_types.items():
        for name in column_type.all_feature_names:
            if (column, name) in stored_names:
                transformers.append(ColumnFeature(column, name))
        transformers += [WordIndicator(column, word_index) for word_index in range(len(column_type.words))]
    for vocabulary in stored.vocabularies:
        if len(vocabulary.statistics):
            transformers.append(TargetEncoder(vocabulary.column, target_encodings=vocabulary.statistics))
    transformers += [from_struct(_ENGINEERED_TYPES[type(struct)], struct) for struct in stored.derived]
    return transformers


def _name_outputs(transformers: Sequence[FeatureTransformer]) -> dict[FeatureLocation, tuple[str, str]]:
    """Return the stored column and part of every output of `transformers`."""
    names = {}
    engineered_count = 0
    for transformer_index, transformer in enumerate(transformers):
        for output_index, feature in enumerate(transformer.features):
            location = FeatureLocation(transformer_index, output_index)
            if type(transformer) in _ENGINEERED_STRUCTS:
                names[location] = str(engineered_count), "derived"
                engineered_count += 1
            elif type(transformer) is TargetEncoder:
                names[location] = transformer.column, str(output_index)
            elif type(transformer) in (ColumnFeature, WordIndicator, TermProjection):
                names[location] = transformer.source_columns[0], feature.name
            else:
                raise CuveeError(f"A model file cannot hold a {type(transformer).__name__}.")
    return names
