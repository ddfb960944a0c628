"""The association score, with and without a real effect."""

import numpy as np

from cuvee.engine.gbdt.residual_association import compute_association_scores


def test_score_is_small_for_noise_and_large_for_a_real_effect(rng):
    bins = rng.integers(50, size=(300, 2000))
    noise = rng.normal(size=(1, 2000))
    assert compute_association_scores(bins, noise.astype(np.float32)).max() < 4.5

    residuals = noise + 0.4 * np.sin(bins[7])
    scores = compute_association_scores(bins, residuals.astype(np.float32))
    assert scores.argmax() == 7
    assert scores.max() > 6
