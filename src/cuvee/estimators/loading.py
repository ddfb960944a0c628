"""`cuvee.load`: read a model file into a fitted estimator."""

import os
from typing import Any

from cuvee.estimators.ensemble_classifier import CuveeClassifier
from cuvee.estimators.ensemble_regressor import CuveeRegressor
from cuvee.estimators.mlp_classifier import MLPClassifier
from cuvee.estimators.mlp_regressor import MLPRegressor
from cuvee.model.serialization.container import wrap_load_errors
from cuvee.model.serialization.model_file import read_model

_ESTIMATOR_CLASS_BY_NAME = {
    estimator_class.__name__: estimator_class
    for estimator_class in (CuveeRegressor, CuveeClassifier, MLPRegressor, MLPClassifier)
}


def load(path: str | os.PathLike[str]) -> Any:
    """Load a fitted estimator that its `save` method or `cuvee fit` wrote. Loading never executes code from the file.

    Parameters
    ----------
    path : str or path-like
        A model file, or a directory that contains `model.cuvee`.

    Returns
    -------
    estimator : CuveeRegressor, CuveeClassifier, MLPRegressor or MLPClassifier
        The fitted estimator.

    Raises
    ------
    CuveeError
        If the file is not a valid model file.
    """
    saved_model = read_model(path)
    estimator = _ESTIMATOR_CLASS_BY_NAME[saved_model.estimator_name]()
    known_parameters = estimator.get_params()
    parameters = {name: value for name, value in saved_model.parameters.items() if name in known_parameters}
    estimator.set_params(**parameters)
    with wrap_load_errors(os.fspath(path)):
        estimator._restore_fitted_state(saved_model)
    estimator.prediction_config_ = saved_model.prediction_config
    return estimator
