"""Training an ensemble's ridge members."""

import numpy as np

from tests.support.models import make_classifier


def test_wide_table_gives_an_accurate_small_model_that_stores_no_training_row(seed, rng, tmp_path):
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 3000))
    X[:, :40] += y[:, None]
    model = make_classifier(seed).fit(X[:80], y[:80])
    assert model.score(X[80:], y[80:]) > 0.95

    path = tmp_path / "model.cuvee"
    model.save(path)
    contents = path.read_bytes()
    assert len(contents) < 3e6
    for dtype in (np.float32, np.float64):
        assert not any(row[:4].astype(dtype).tobytes() in contents for row in X[:80])
