"""Inferring the natural order of categories from their names."""

import pytest

from cuvee.evaluation.category_order import infer_category_order


@pytest.mark.parametrize(
    "categories",
    [
        ["A1", "A2", "A10", "B1"],
        ["A+", "A", "A-", "B+"],
        ["Low", "Medium", "High", "Very High"],
        ["emp_lt_1", "emp_1", "emp_2", "emp_ge_10", "emp_unk"],
        ["<18", "18-25", "26-40", "100+", ""],
        ["$500", "$2,000", "$10k"],
        ["Mon", "Tue", "Sun"],
    ],
)
def test_ordinal_categories_are_sorted(categories):
    assert infer_category_order(categories[::-1]) == categories


def test_nominal_categories_have_no_order():
    assert infer_category_order(["Paris", "Rome", "Area 51"]) is None
