"""Consistency checks for a loaded model. They run before any kernel reads it, because kernels check no bounds.

They raise ValueError, which the model loader reports as a corrupt file.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def check_invariant(condition: object, message: str) -> None:
    """Raise ValueError(`message`) if `condition` is false."""
    if not condition:
        raise ValueError(message)


def check_shape(name: str, array: NDArray[Any], expected: tuple[int | str, ...]) -> None:
    """Check that `array` has the shape `expected`, in which a string names an axis of any positive length."""
    is_valid = array.ndim == len(expected) and all(
        length > 0 if isinstance(expected_length, str) else length == expected_length
        for length, expected_length in zip(array.shape, expected, strict=True)
    )
    if not is_valid:
        expected_text = str(expected).replace("'", "")
        raise ValueError(f"{name} has shape {array.shape}; expected {expected_text}")


def check_range(name: str, array: NDArray[Any], minimum: float, maximum: float) -> None:
    """Check that every element of `array` is between `minimum` and `maximum`, inclusive. NaN is out of range."""
    is_valid = (array >= minimum) & (array <= maximum)
    if not is_valid.all():
        raise ValueError(f"{name} contains {array[~is_valid].flat[0]}; expected values from {minimum} to {maximum}")


def check_indices(name: str, indices: NDArray[Any], length: int) -> None:
    """Check that `indices` is a vector, possibly empty, of valid indices into a sequence of `length` elements."""
    check_invariant(indices.ndim == 1, f"{name} has shape {indices.shape}; expected one dimension")
    check_range(name, indices, 0, length - 1)


def check_finite(name: str, array: NDArray[Any]) -> None:
    """Check that `array` contains no NaN and no infinity."""
    check_invariant(np.isfinite(array).all(), f"{name} contains NaN or infinity; expected finite values")
