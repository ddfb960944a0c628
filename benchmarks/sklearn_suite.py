"""Run the MLP tests of the installed scikit-learn against Cuvee's classes.

    python benchmarks/sklearn_suite.py [PYTEST_OPTION...]

It fails if any test outside `EXPECTED_FAILURES` fails. docs/mlp.md explains those.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from sklearn import neural_network

import cuvee

EXPECTED_FAILURES = {
    "test_gradient": "calls a private method",
    "test_learning_rate_warmstart": "reads a private attribute",
    "test_adaptive_learning_rate": "reads a private attribute",
    "test_n_iter_no_change": "reads a private attribute",
    "test_n_iter_no_change_inf": "reads a private attribute",
    "test_nonfinite_params": "its input overflows float32, which raises a different error",
    "test_mlp_param_dtypes[MLPClassifier-float64]": "weights are float32",
    "test_mlp_param_dtypes[MLPRegressor-float64]": "weights are float32",
}


class SuitePlugin:
    """Supplies the fixture that scikit-learn's conftest.py would, and marks the expected failures."""

    @pytest.fixture
    def global_random_seed(self) -> int:
        return 42  # scikit-learn's default

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            if item.name in EXPECTED_FAILURES:
                item.add_marker(pytest.mark.xfail(reason=EXPECTED_FAILURES[item.name]))


def main() -> int:
    neural_network.MLPClassifier = cuvee.MLPClassifier
    neural_network.MLPRegressor = cuvee.MLPRegressor
    with tempfile.TemporaryDirectory() as temporary_directory:
        shutil.copy(Path(neural_network.__file__).parent / "tests" / "test_mlp.py", temporary_directory)
        return pytest.main([temporary_directory, "-q", "--disable-warnings", *sys.argv[1:]], plugins=[SuitePlugin()])


if __name__ == "__main__":
    sys.exit(main())
