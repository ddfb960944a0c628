"""A fast screen for engineered features that explain the first candidate's out-of-fold residuals."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import NumericColumn
from cuvee.data.schema.identifiers import is_integer_column
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.detection import MAX_LOW_CARDINALITY
from cuvee.engine.gbdt.forest import bin_columns
from cuvee.engine.gbdt.residual_association import PRIOR_ROW_COUNT, compute_association_scores
from cuvee.features.encoder import TableEncoder
from cuvee.features.transformers.arithmetic import ARITHMETIC_OPERATIONS, ArithmeticFeature, apply_operation
from cuvee.features.transformers.base import FeatureTransformer
from cuvee.features.transformers.category_interaction import CategoryInteraction
from cuvee.features.transformers.inputs import TransformerInputs
from cuvee.training.cross_fit import CrossFitResult
from cuvee.training.data import EncodedDataset
from cuvee.training.pca_fitting import fit_whitened_pca
from cuvee.training.preprocessing import Preprocessor
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

_MIN_ROW_COUNT = 50
_MAX_ROW_COUNT = 20_000
_MAX_SELECTED_COUNT = 8
_MIN_Z_SCORE = 2.5  # plus half the logarithm of the number of features tested

# The margins of the proposals. Features that have passed the screen need only do no harm.
_SCREENED_MARGIN = 1.002
_PCA_MARGIN = 0.996
_UNSCREENED_MARGIN = 0.99

_MAX_NUMERIC_COLUMN_COUNT = 64
_MAX_FIRST_PASS_VALUE_COUNT = 12_000_000
_SHORTLIST_SIZE = 64
_VALUES_PER_BLOCK = 100_000
_BIN_COUNT = 16
_SMALL_SAMPLE_BIN_COUNT = 8
_SMALL_SAMPLE_ROW_COUNT = 400
_BIN_EDGE_ROW_COUNT = 255

_MAX_CATEGORICAL_COLUMN_COUNT = 16
_MAX_UNSCREENED_COLUMN_COUNT = 9
_HIGH_CARDINALITY = 200

_Expression: TypeAlias = tuple[int, str, int]
"""The index of the left column, the operation, and the index of the right column."""


class FeatureProposal(NamedTuple):
    """Features to accept if the validation loss with them is below the current loss times `margin`."""

    transformers: list[FeatureTransformer]
    margin: float


def propose_engineered_features(
    dataset: EncodedDataset, result: CrossFitResult, preprocessor: Preprocessor, rng: np.random.Generator
) -> list[list[FeatureProposal]]:
    """Return rounds of proposals, for the residuals of `result`. Each round lists alternatives, the preferred first.

    Columns with a monotonic constraint are not used, because an engineered feature would not preserve it.
    """
    validation_table, unique_positions = preprocessor.get_validation_table(result.row_indices)
    sample_positions = rng.permutation(unique_positions)[:_MAX_ROW_COUNT]
    if len(sample_positions) < _MIN_ROW_COUNT:
        return []
    encoder = dataset.encoder
    table = validation_table[result.row_indices[sample_positions]].with_schema(encoder.schema)
    residuals = _compute_residuals(dataset, result, sample_positions)
    inputs = encoder.build_inputs(table)

    constrained_columns = dataset.constrained_columns
    names = [
        feature.column
        for feature in encoder.features[: len(encoder.bin_counts)]
        if feature.has_training_range and feature.column is not None and feature.column not in constrained_columns
    ]
    date_names = {name for name in names if encoder.schema.column_types[name].name == "date"}
    codes_by_column = _compute_category_codes(encoder, table, constrained_columns)
    screened = _screen_arithmetic_features(names, date_names, inputs, residuals, result.scores[:1, sample_positions])
    screened += _screen_category_interactions(codes_by_column, residuals)
    pca = fit_whitened_pca([name for name in names if name not in date_names], inputs)
    unscreened = _list_high_cardinality_interactions(encoder, codes_by_column)

    first_round = []
    if pca is not None:
        first_round.append(FeatureProposal([*screened, pca], _PCA_MARGIN))
    if screened:
        first_round.append(FeatureProposal(screened, _SCREENED_MARGIN))
    second_round = [FeatureProposal(unscreened, _UNSCREENED_MARGIN)] if unscreened else []
    return [first_round, second_round]


def _compute_residuals(dataset: EncodedDataset, result: CrossFitResult, positions: IndexArray) -> Float32Array:
    """Return the calibrated residuals, of shape (outputs, rows), of the rows at `positions` in `result.row_indices`."""
    scores = result.scores[:, positions] * np.float32(result.inverse_temperature)
    y_true, weights = dataset.get_validation_targets(result.row_indices[positions])
    return np.ascontiguousarray(dataset.targets.compute_residuals(scores, y_true, weights), np.float32)


def _select_greedily(bins: NDArray[Any], residuals: Float32Array, tested_count: int) -> list[int]:
    """Select rows of `bins`, shape (features, rows), by forward selection on `residuals` while each is significant.

    The threshold is corrected for `tested_count` features, of which `bins` may be only a shortlist.
    """
    min_z_score = _MIN_Z_SCORE + np.log(tested_count) / 2
    selected_indices: list[int] = []
    while len(selected_indices) < min(_MAX_SELECTED_COUNT, len(bins)):
        z_scores = compute_association_scores(bins, residuals)
        z_scores[selected_indices] = 0
        best_index = int(z_scores.argmax())
        if z_scores[best_index] < min_z_score:
            break
        selected_indices.append(best_index)
        best_bins = bins[best_index]
        smoothed_counts = np.bincount(best_bins) + PRIOR_ROW_COUNT
        bin_means = np.array([np.bincount(best_bins, output) / smoothed_counts for output in residuals], np.float32)
        residuals = residuals - bin_means.take(best_bins, axis=1)
    return selected_indices


def _find_top_indices(scores: Float64Array, count: int) -> IndexArray:
    """Return the indices of the `count` highest `scores`, in ascending order of index."""
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def _screen_arithmetic_features(
    names: list[str], date_names: set[str], inputs: TransformerInputs, residuals: Float32Array, scores: Float32Array
) -> list[FeatureTransformer]:
    """Return the arithmetic expressions of two of the columns `names` that explain `residuals`.

    Of too many columns, those most associated with the first candidate's `scores`, shape (1, rows), are used.
    """
    if len(names) < 2:
        return []
    numbers = np.array([inputs.get_numbers(name) for name in names], np.float64)
    if len(names) > _MAX_NUMERIC_COLUMN_COUNT:
        standardized_scores = np.ascontiguousarray((scores - scores.mean()) / (scores.std() + 1e-30))
        associations = compute_association_scores(_bin_by_quantile(numbers), standardized_scores)
        column_indices = _find_top_indices(associations, _MAX_NUMERIC_COLUMN_COUNT)
        names = [names[index] for index in column_indices]
        numbers = numbers[column_indices]
    expressions = _list_expressions([name in date_names for name in names])
    if not expressions:
        return []

    # A first pass on some of the rows shortlists the expressions, and a second on all of them selects.
    first_pass_rows = slice(_MAX_FIRST_PASS_VALUE_COUNT // len(expressions))
    first_pass_residuals = residuals[:, first_pass_rows].copy()
    blocks = _bin_expressions(expressions, numbers[:, first_pass_rows])
    z_scores = np.concatenate([compute_association_scores(bins, first_pass_residuals) for bins in blocks])
    shortlist = [expressions[index] for index in _find_top_indices(z_scores, _SHORTLIST_SIZE)]
    shortlist_bins = np.vstack(list(_bin_expressions(shortlist, numbers)))
    selected = [shortlist[index] for index in _select_greedily(shortlist_bins, residuals, len(expressions))]
    return [ArithmeticFeature(names[left], operation, names[right]) for left, operation, right in selected]


def _list_expressions(is_date: list[bool]) -> list[_Expression]:
    """List every operation on two numeric columns and every difference of two dates, in order of operation."""
    return [
        (left, operation, right)
        for operation in ARITHMETIC_OPERATIONS
        for left, right in combinations(range(len(is_date)), 2)
        if is_date[left] == is_date[right] and (operation == "-" or not is_date[left])
    ]


def _bin_expressions(expressions: Sequence[_Expression], numbers: Float64Array) -> Iterator[NDArray[np.uint8]]:
    """Evaluate and bin `expressions`, which must be in order of operation, in blocks that fit in the CPU cache.

    `numbers` has shape (columns, rows), and each block has shape (expressions, rows).
    """
    block_size = _VALUES_PER_BLOCK // numbers.shape[1] + 1
    for operation in ARITHMETIC_OPERATIONS:
        operand_indices = np.array([(left, right) for left, symbol, right in expressions if symbol == operation])
        for start in range(0, len(operand_indices), block_size):
            left_indices, right_indices = operand_indices[start : start + block_size].T
            yield _bin_by_quantile(apply_operation(numbers[left_indices], operation, numbers[right_indices]))


def _bin_by_quantile(values: Float64Array) -> NDArray[np.uint8]:
    """Bin each feature of `values`, shape (features, shuffled rows), by quantile. NaN falls in the lowest bin."""
    with np.errstate(over="ignore"):  # shifted first, so that large values remain distinct in float32
        shifted = (values - np.nan_to_num(values[:, :1])).astype(np.float32)
    bin_count = _BIN_COUNT if shifted.shape[1] > _SMALL_SAMPLE_ROW_COUNT else _SMALL_SAMPLE_BIN_COUNT
    sorted_sample = np.sort(shifted[:, :_BIN_EDGE_ROW_COUNT])
    edge_indices = np.arange(1, bin_count) * sorted_sample.shape[1] // bin_count
    return np.asarray(bin_columns(shifted, np.ascontiguousarray(sorted_sample[:, edge_indices])))


def _compute_category_codes(
    encoder: TableEncoder, table: Table, constrained_columns: set[str]
) -> dict[str, IndexArray]:
    """Return the codes of the categorical columns of highest cardinality, in descending order of it.

    An integer column with many repeated values is included, since it probably holds category codes.
    """
    codes_by_column = {
        category_encoder.column: category_encoder.compute_codes(table.columns[category_encoder.column])
        for category_encoder in encoder.category_encoders
    }
    for name, column in table.columns.items():
        if name in codes_by_column or name in constrained_columns:
            continue
        if isinstance(column, NumericColumn) and is_integer_column(column):
            unique_values, codes = np.unique(column.values, return_inverse=True)
            if MAX_LOW_CARDINALITY < len(unique_values) < len(codes) / 2:
                codes_by_column[name] = codes
    names = sorted(codes_by_column, key=lambda name: -codes_by_column[name].max())
    return {name: codes_by_column[name] for name in names[:_MAX_CATEGORICAL_COLUMN_COUNT]}


def _screen_category_interactions(
    codes_by_column: dict[str, IndexArray], residuals: Float32Array
) -> list[FeatureTransformer]:
    """Return the interactions of two categorical columns that explain `residuals`."""
    pairs = list(combinations(codes_by_column, 2))
    if not pairs:
        return []
    bins = []
    for first, second in pairs:
        second_codes = codes_by_column[second]
        pair_codes = codes_by_column[first] * (second_codes.max() + 1) + second_codes
        if pair_codes.max() >= len(pair_codes):
            _, pair_codes = np.unique(pair_codes, return_inverse=True)
        bins.append(pair_codes.astype(np.uint16))  # each code is below `_MAX_ROW_COUNT`
    return [CategoryInteraction(*pairs[index]) for index in _select_greedily(np.array(bins), residuals, len(pairs))]


def _list_high_cardinality_interactions(
    encoder: TableEncoder, codes_by_column: dict[str, IndexArray]
) -> list[FeatureTransformer]:
    """List every pair of the columns with many categories, if two of them exceed `_HIGH_CARDINALITY`.

    Each combination of categories has too few rows for the screen, but together they can lower the loss.
    """
    cardinalities = [len(category_encoder.categories) for category_encoder in encoder.category_encoders]
    if sum(cardinality > _HIGH_CARDINALITY for cardinality in cardinalities) < 2:
        return []
    names = [name for name, codes in codes_by_column.items() if codes.max() > MAX_LOW_CARDINALITY]
    return [CategoryInteraction(*pair) for pair in combinations(names[:_MAX_UNSCREENED_COLUMN_COUNT], 2)]
