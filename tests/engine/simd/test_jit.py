"""The conditions under which kernels are compiled."""

import numpy as np

import cuvee
from cuvee.engine import step
from cuvee.engine.simd.shuffle import shuffle
from tests.engine.processes import run_python


def test_disabled_jit_is_reported_without_a_traceback():
    result = run_python("-m", "cuvee", "compile", expected_return_code=2, NUMBA_DISABLE_JIT="1")
    assert "Unset NUMBA_DISABLE_JIT" in result.stderr
    assert "Traceback" not in result.stderr


def test_one_signature_serves_every_architecture(rng):
    X = rng.normal(size=(40, 3))
    y = np.arange(40) % 3
    options = {"max_iter": 2, "random_state": 0}
    cuvee.MLPRegressor(hidden_layer_sizes=(3, 50), activation="tanh", solver="lbfgs", **options).fit(X, y).predict(X)
    cuvee.MLPClassifier((70,), batch_size=1, solver="sgd", dropout=0.1, **options).fit(X[:, :1], y).predict(X[:1, :1])
    cuvee.MLPRegressor(precision="bfloat16", **options).fit(X, y)
    for kernel in (step.train_batches, step.predict_scores, shuffle):
        assert len(kernel.signatures) == 1
