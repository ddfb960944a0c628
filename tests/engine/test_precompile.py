"""Precompilation must produce the signatures that a fit uses, or the fit would compile them again."""

import cuvee
from cuvee.engine import precompile, step
from cuvee.engine.gbdt.boosting import boost_trees


def test_precompiled_signatures_match_those_of_a_fit(rng):
    precompile.compile_network_kernels()
    precompile.compile_tree_kernels()
    X = rng.normal(size=(100, 3))
    cuvee.CuveeRegressor("fast", n_jobs=1, random_state=0).fit(X, X[:, 0] * X[:, 1])
    for kernel in (step.train_batches, step.predict_scores, step.evaluate_loss, boost_trees):
        assert len(kernel.signatures) == 1


def test_cache_check_uses_the_name_of_the_training_kernel():
    assert step.train_batches.py_func.__qualname__ == precompile._TRAINING_KERNEL_NAME
