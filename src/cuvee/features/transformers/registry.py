"""The transformers that every table gets. Feature selection adds engineered features where they validate better."""

from cuvee.features.transformers.base import FeatureTransformer, FitContext
from cuvee.features.transformers.column_feature import ColumnFeature
from cuvee.features.transformers.target_encoding import TargetEncoder
from cuvee.features.transformers.word_indicator import WordIndicator

DEFAULT_TRANSFORMERS: list[type[FeatureTransformer]] = [ColumnFeature, WordIndicator, TargetEncoder]


def propose_default_transformers(context: FitContext) -> list[FeatureTransformer]:
    """Return the proposals of every class in `DEFAULT_TRANSFORMERS`, in the order of their first source columns."""
    column_indices = {name: index for index, name in enumerate(context.table.columns)}
    proposals = [
        proposal for transformer_type in DEFAULT_TRANSFORMERS for proposal in transformer_type.propose(context)
    ]
    return sorted(proposals, key=lambda proposal: column_indices[proposal.source_columns[0]])
