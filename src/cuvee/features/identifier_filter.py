"""Withholding values that may identify individuals, until a test shows that they predict the target.

A rule proposes the values: a column's rare categories, all the categories of a column that resembles identifiers, or
a column of distinct integers under a name such as `customer_key`. What no test admits is absent from the model.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from cuvee.data.column import NumericColumn, StringColumn
from cuvee.data.schema.base import MIN_SUPPORT_ROW_COUNT, ColumnType, IgnoredColumn
from cuvee.data.schema.column_names import has_contact_name
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.contact_details import MIN_ENTITY_COUNT, has_contact_details
from cuvee.data.schema.text.detection import MAX_LOW_CARDINALITY, count_non_missing_rows, is_mostly_unique
from cuvee.data.schema.text.text_type import TextType
from cuvee.features.encoder_fitting import IGNORED_IDENTIFIER
from cuvee.features.group_effects import compute_group_p_value
from cuvee.features.repeated_values import has_entity_name
from cuvee.utils.arrays import BoolArray, Float64Array, IndexArray

# A category below either limit is rare.
_MIN_FREQUENT_ROW_COUNT = 10
_MIN_FREQUENT_FRACTION = 0.01
_SMALL_CORPUS_ROW_COUNT = 1000
_RANK_BIN_COUNTS = (3, 16)
_SIGNIFICANCE_LEVEL = 0.01
_CONTACT_SIGNIFICANCE_LEVEL = 0.001
_UNREACHABLE_ROW_COUNT = 2**62  # as a minimum, it withholds every category but the missing one, which is exempt
_EXCLUDED_ROW_CODE = -1


@dataclass(frozen=True)
class _Hypothesis:
    """The claim that some groups of a column's rows differ in their targets."""

    group_codes: IndexArray
    """Shape (rows,): each row's group, or `_EXCLUDED_ROW_CODE` for a row that takes no part in the test."""
    min_category_count: int | None
    """The rows that a category needs to be retained if the hypothesis is accepted. None sets no minimum."""
    is_about_contact_details: bool = False

    def is_supported(self, row_indices: IndexArray, values: Float64Array) -> bool:
        """Test the hypothesis on `values`, of shape (len(row_indices), columns)."""
        group_codes = self.group_codes[row_indices]
        is_included = group_codes != _EXCLUDED_ROW_CODE
        p_value = compute_group_p_value(group_codes[is_included], values[is_included])
        return p_value < (_CONTACT_SIGNIFICANCE_LEVEL if self.is_about_contact_details else _SIGNIFICANCE_LEVEL)


class IdentifierFilter:
    """Tracks what is withheld from each column of a training table."""

    def __init__(self, table: Table, projected_columns: Collection[str]) -> None:
        """Withhold the values that the rules propose. The model uses the terms of `projected_columns`."""
        self.min_category_counts: dict[str, int] = {}
        """For the columns with withheld categories, the rows that a category needs to be retained."""
        self.ignored_columns: dict[str, IgnoredColumn] = {}
        """The columns that are withheld entirely."""
        self._hypotheses: dict[str, list[_Hypothesis]] = {}
        """The hypotheses that are still open, in descending order of how much they would retain."""
        for name, column in table.columns.items():
            column_type = table.schema.column_types[name]
            if isinstance(column, StringColumn):
                self._withhold_categories(name, column_type, column, has_terms=name in projected_columns)
            elif isinstance(column_type, NumberType) and column_type.may_be_identifier:
                self.ignored_columns[name] = IGNORED_IDENTIFIER
                self._hypotheses[name] = list(_make_bin_hypotheses(column))

    @property
    def has_withheld_values(self) -> bool:
        return any(self._hypotheses.values())

    def admit_by_targets(self, row_indices: IndexArray, targets: Float64Array) -> None:
        """Admit the values that `targets`, of shape (len(row_indices), targets), depend on.

        Contact details are not admitted in this way: other columns of the same person may explain the dependence.
        """
        self._test_hypotheses(row_indices, [targets], includes_contact_details=False)

    def admit_by_residuals(self, row_indices: IndexArray, residuals: Float64Array, interactions: Float64Array) -> bool:
        """Admit the values that a model's `residuals`, or their `interactions` with its inputs, depend on.

        Both have a row for each of `row_indices`. Return whether any value was admitted.
        """
        return self._test_hypotheses(row_indices, [residuals, interactions], includes_contact_details=True)

    def _test_hypotheses(
        self, row_indices: IndexArray, value_sets: list[Float64Array], includes_contact_details: bool
    ) -> bool:
        """Accept each column's first hypothesis that any of `value_sets` supports, and return whether there was one."""
        has_accepted = False
        for name, hypotheses in self._hypotheses.items():
            for index, hypothesis in enumerate(hypotheses):
                if hypothesis.is_about_contact_details and not includes_contact_details:
                    continue
                if any(hypothesis.is_supported(row_indices, values) for values in value_sets):
                    self._accept_hypothesis(name, index)
                    has_accepted = True
                    break
        return has_accepted

    def _accept_hypothesis(self, name: str, index: int) -> None:
        """Apply hypothesis `index` of column `name`, and leave open only the hypotheses that would retain more."""
        hypotheses = self._hypotheses[name]
        min_category_count = hypotheses[index].min_category_count
        self.ignored_columns.pop(name, None)
        self.min_category_counts.pop(name, None)
        if min_category_count is None:
            hypotheses.clear()
        else:
            self.min_category_counts[name] = min_category_count
            del hypotheses[index:]

    def _withhold_categories(self, name: str, column_type: ColumnType, column: StringColumn, has_terms: bool) -> None:
        """Withhold all the categories of an identifier column, or the rare ones of a column that has many."""
        if column_type.is_declared:
            return
        counts = count_non_missing_rows(column)
        has_many_categories = bool(np.count_nonzero(counts) >= MIN_ENTITY_COUNT)  # unlike a yes-or-no `telephone`
        is_contact_column = (has_many_categories and has_contact_name(name)) or has_contact_details(column)
        is_unique = is_mostly_unique(counts)
        if has_terms and is_unique:
            # It retains no categories. In a small corpus, a new text may have no known term, and so look missing.
            text_count = counts.sum()
            if text_count < _SMALL_CORPUS_ROW_COUNT and len(column) - text_count >= MIN_SUPPORT_ROW_COUNT:
                self._hypotheses[name] = [_make_presence_hypothesis(counts[column.codes] > 0)]
            return
        if has_terms and not is_contact_column:
            return  # its terms already distinguish its categories
        min_frequent_count = max(_MIN_FREQUENT_ROW_COUNT, int(_MIN_FREQUENT_FRACTION * len(column)))
        is_identifier = is_contact_column or is_unique or (has_many_categories and has_entity_name(name))
        rare_category_count = np.count_nonzero((counts > 1) & (counts < min_frequent_count))
        if not is_identifier and rare_category_count <= MAX_LOW_CARDINALITY:
            return

        codes = column.codes.astype(np.int64)
        row_counts = counts[column.codes]
        is_present = row_counts > 0
        is_frequent = row_counts >= min_frequent_count
        # Without an explicit minimum, such a column would lose its categories or its target encoding.
        needs_minimum = has_terms or (is_unique and isinstance(column_type, TextType))
        rare_codes = np.where(is_present & ~is_frequent, codes, _EXCLUDED_ROW_CODE)
        self._hypotheses[name] = [_Hypothesis(rare_codes, 2 if needs_minimum else None, is_contact_column)]
        if not is_identifier:
            self.min_category_counts[name] = min_frequent_count
            return

        pooled_codes = np.where(is_frequent, codes, len(counts))  # the rare categories form one group
        frequent_codes = np.where(is_present, pooled_codes, _EXCLUDED_ROW_CODE)
        self._hypotheses[name].append(_Hypothesis(frequent_codes, min_frequent_count, is_contact_column))
        self._hypotheses[name].append(_make_presence_hypothesis(is_present))
        self.min_category_counts[name] = _UNREACHABLE_ROW_COUNT
        if not has_terms:
            self.ignored_columns[name] = IGNORED_IDENTIFIER


def _make_presence_hypothesis(is_present: BoolArray) -> _Hypothesis:
    """Return the hypothesis that the rows with a value differ from those in which it is missing."""
    return _Hypothesis(is_present.astype(np.int64), _UNREACHABLE_ROW_COUNT)


def _make_bin_hypotheses(column: NumericColumn) -> Iterator[_Hypothesis]:
    """Yield groupings of the rows by the rank of their values. Missing values form a separate group."""
    is_missing = np.isnan(column.values)
    ranks = column.values.argsort().argsort()
    for bin_count in _RANK_BIN_COUNTS:
        bin_indices = ranks * bin_count // np.count_nonzero(~is_missing)
        yield _Hypothesis(np.where(is_missing, bin_count, bin_indices), min_category_count=None)
