"""Machine learning on tables. Public names are imported on first use, so `import cuvee` is fast."""

import importlib
from typing import TYPE_CHECKING, Any

from cuvee.utils import forking as forking  # importing it records the process ID before any fork
from cuvee.version import __version__ as __version__

if TYPE_CHECKING:
    from cuvee import datasets as datasets
    from cuvee.data.schema.dataframes import read_table as read_table
    from cuvee.errors import CuveeError as CuveeError
    from cuvee.errors import DivergenceError as DivergenceError
    from cuvee.errors import TableWarning as TableWarning
    from cuvee.estimators.ensemble_classifier import CuveeClassifier as CuveeClassifier
    from cuvee.estimators.ensemble_regressor import CuveeRegressor as CuveeRegressor
    from cuvee.estimators.loading import load as load
    from cuvee.estimators.mlp_classifier import MLPClassifier as MLPClassifier
    from cuvee.estimators.mlp_regressor import MLPRegressor as MLPRegressor
    from cuvee.estimators.tuning.tune import tune as tune
    from cuvee.evaluation.drift_report import drift as drift
    from cuvee.evaluation.model_evaluation import evaluate as evaluate
    from cuvee.workflow.fit import fit as fit

_MODULE_BY_NAME = {
    "CuveeClassifier": "estimators.ensemble_classifier",
    "CuveeRegressor": "estimators.ensemble_regressor",
    "CuveeError": "errors",
    "DivergenceError": "errors",
    "MLPClassifier": "estimators.mlp_classifier",
    "MLPRegressor": "estimators.mlp_regressor",
    "TableWarning": "errors",
    "drift": "evaluation.drift_report",
    "evaluate": "evaluation.model_evaluation",
    "fit": "workflow.fit",
    "load": "estimators.loading",
    "read_table": "data.schema.dataframes",
    "tune": "estimators.tuning.tune",
}
__all__ = sorted([*_MODULE_BY_NAME, "datasets"])


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return importlib.import_module("cuvee.datasets")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'cuvee' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cuvee.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
