"""The consistency checks for a loaded model."""

import re

import numpy as np
import pytest

from cuvee.utils.invariants import check_finite, check_indices, check_invariant, check_range, check_shape


def test_valid_values_pass():
    check_invariant(True, "unused")
    check_shape("knots", np.zeros((1, 5)), (1, "knot_count"))
    check_shape("knots", np.zeros((0, 5)), (0, 5))
    check_range("weights", np.array([[0, 0.5, 1]]), 0, 1)
    check_indices("columns", np.array([0, 2]), 3)
    check_indices("columns", np.array([], int), 0)
    check_finite("bias", np.array([-1e308, 0, 1e308]))


def test_false_condition_raises_its_message_unchanged():
    with pytest.raises(ValueError, match=r"^depth is 0; expected at least 1$"):
        check_invariant(False, "depth is 0; expected at least 1")


@pytest.mark.parametrize("shape", [(2, 5), (1, 0), (1,), (1, 5, 1)])
def test_invalid_shape_is_reported(shape):
    with pytest.raises(ValueError, match=re.escape(f"knots has shape {shape}; expected (1, knot_count)")):
        check_shape("knots", np.zeros(shape), (1, "knot_count"))


@pytest.mark.parametrize("value", [-0.5, 1.5, np.nan])
def test_first_value_out_of_range_is_reported(value):
    with pytest.raises(ValueError, match=re.escape(f"weights contains {value}; expected values from 0 to 1")):
        check_range("weights", np.array([[0.5, value, 7]]), 0, 1)


@pytest.mark.parametrize(
    ("indices", "message"), [([0, 3], "contains 3"), ([-1], "contains -1"), ([[0, 1]], "has shape (1, 2)")]
)
def test_invalid_indices_are_reported(indices, message):
    with pytest.raises(ValueError, match=re.escape(f"columns {message}")):
        check_indices("columns", np.array(indices), 3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_non_finite_value_is_reported(value):
    with pytest.raises(ValueError, match="bias contains NaN or infinity"):
        check_finite("bias", np.array([0, value]))
