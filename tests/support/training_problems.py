"""Synthetic datasets for the tests of training and of the estimators."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_classification

SINE_ROW_COUNT = 1500
SINE_NOISE_SCALE = 0.2


class SineSample(NamedTuple):
    """Four features, uniform on (-2, 2), and a noisy nonlinear function of the first three."""

    X: np.ndarray
    signal: np.ndarray
    noise: np.ndarray
    """Standard normal."""

    @property
    def y(self):
        return self.signal + SINE_NOISE_SCALE * self.noise

    @property
    def classes(self):
        """The target, binned into the classes 0 to 3."""
        return np.digitize(self.y, [-1, 0, 1])


def make_sine_samples(seed):
    """Return a training sample and a test sample, each with `SINE_ROW_COUNT` rows."""
    rng = np.random.default_rng(seed)
    features = rng.uniform(-2, 2, (2, SINE_ROW_COUNT, 4))
    noises = rng.normal(size=(2, SINE_ROW_COUNT))
    return [
        SineSample(X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2, noise)
        for X, noise in zip(features, noises, strict=True)
    ]


def make_interaction_problem(seed, row_count=900):
    """Return features and a noise-free target in which two of them interact."""
    X = np.random.default_rng(seed).uniform(-2, 2, (row_count, 4))
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2


def make_odometer_problem(rng, row_count):
    """Return two columns of large values by name, and their small difference as the target."""
    start = rng.uniform(0, 100_000, row_count)
    end = start + rng.uniform(0, 500, row_count)
    return {"start": start, "end": end}, end - start


def make_mlp_problem(seed):
    """Return features of shape (203, 7), the classes 0 to 2, and a regression target."""
    X, classes = make_classification(203, 7, n_informative=5, n_classes=3, random_state=seed)
    return X, classes, np.sin(X[:, 0]) + X[:, 1] / 2


def make_quadratic_problem(seed):
    """Return features of shape (200, 3) and a noise-free regression target."""
    X = np.random.default_rng(seed).normal(size=(200, 3))
    return X, 2 * X[:, 0] + X[:, 1] ** 2
