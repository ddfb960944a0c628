"""The mapping from the field names of the file format's structs to the attribute names of the in-memory classes.

The struct fields are frozen. When an in-memory attribute is renamed, only this table changes.
"""

from cuvee.model.serialization import format_1, format_2

# Fields that are not listed have the same name on both sides. A struct inherits the entries of its base classes.
_ATTRIBUTE_NAMES: dict[type, dict[str, str]] = {
    format_2.Number: {
        "decimal": "decimal_mark",
        "stray_units": "minority_units",
        "blanks": "missing_words",
        "size": "typical_magnitude",
    },
    format_2.Date: {
        "order": "date_order",
        "digits": "digit_count",
        "blanks": "missing_words",
        "last_year": "max_two_digit_year",
    },
    format_2.Category: {"levels": "categories", "spellings": "category_variants"},
    format_2.Text: {"levels": "categories", "scales": "term_scales"},
    format_2.Sparse: {"places": "column_indices", "scales": "term_scales"},
    format_2.Schema: {"missing": "missing_markers", "sparse_width": "sparse_column_count"},
    format_2.Quantities: {
        "centre": "center",
        "low": "min_prediction",
        "high": "max_prediction",
        "floor": "lower_limit",
        "is_logged": "is_log_transformed",
    },
    format_1.Classes: {"order": "ordinal_indices"},
    format_2.Vocabulary: {
        "levels": "categories",
        "one_hot": "one_hot_count",
        "statistics": "target_encodings",
        "rare_share": "rare_fraction",
    },
    format_2.Arithmetic: {"first": "first_column", "second": "second_column"},
    format_2.LevelPair: {
        "first": "first_column",
        "second": "second_column",
        "keys": "pair_keys",
        "statistics": "target_encodings",
    },
    format_2.Components: {"columns": "column_names"},
    format_2.Projection: {"outputs": "output_indices", "components": "component_count"},
    format_2.Profile: {
        "rows": "row_count",
        "shares": "cumulative_fractions",
        "missing": "missing_fractions",
        "levels": "category_fractions",
    },
    format_2.Encoder: {
        "edges": "bin_edges",
        "bins": "bin_counts",
        "flagged": "missing_indicator_indices",
        "vocabularies": "category_encoders",
        "derived": "engineered_features",
        "projections": "term_projections",
        "profile": "feature_statistics",
    },
    format_1.Architecture: {
        "hidden": "hidden_layer_sizes",
        "outputs": "output_count",
        "dense": "dense_count",
        "sparse": "sparse_count",
        "embedded": "embedded_count",
        "bins": "bin_count",
    },
    format_2.Trees: {"level_values": "category_ranks", "features": "feature_indices", "leaves": "leaf_values"},
    format_2.Trend: {
        "features": "feature_indices",
        "below": "slopes_below",
        "above": "slopes_above",
        "lasting": "persistent_flags",
    },
    format_2.ByPrediction: {"centres": "centers", "widths": "half_widths"},
    format_2.BlankErrors: {
        "columns": "column_names",
        "sizes": "standard_deviations",
        "most": "max_standard_deviations",
    },
    format_2.IntervalModel: {
        "member": "error_member",
        "unit": "error_scale",
        "ratios": "conformity_quantiles",
        "by_prediction": "local_calibration",
        "blanks": "missing_value_errors",
    },
    format_2.TunedRidge: {"offset": "log_offset"},
    format_2.Baselines: {"constant": "constant_scores", "ridges": "tuned_ridges", "targets": "target_quantiles"},
    format_2.Blend: {"intervals": "interval_model", "usual_predictions": "reference_predictions"},
    format_1.Sketch: {
        "places": "column_indices",
        "share": "sample_fraction",
        "is_coarse": "is_low_cardinality",
        "whole": "checksum",
    },
    format_2.Usage: {
        "numbers": "number_formats",
        "positive": "positive_index",
        "weight": "weight_column",
        "group": "group_column",
        "time": "time_column",
    },
}


def get_attribute_names(struct_type: type) -> dict[str, str]:
    """Return the in-memory attribute name of every field of `struct_type`, keyed by the field name."""
    names = {field: field for field in struct_type.__struct_fields__}  # type: ignore[attr-defined]
    for base in struct_type.__mro__:
        names |= _ATTRIBUTE_NAMES.get(base, {})
    return names
