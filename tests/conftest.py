import numpy as np
import pytest
from hypothesis import Phase, settings

from tests.support import guards

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=60, phases=[Phase.generate]
)
settings.load_profile("quick")


@pytest.fixture
def guard_zones(monkeypatch):
    """Put a guard page after every array that the engine allocates, so that an out-of-bounds access crashes."""
    from cuvee.engine import network, predictor, trainer, workspace

    for module in (network, trainer, workspace):
        monkeypatch.setattr(module, "aligned_zeros", lambda *shape: guards.NUMPY.zeros(shape, "f4"))
    for module in (predictor, trainer):
        monkeypatch.setattr(module, "np", guards.NUMPY)


@pytest.fixture
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_addoption(parser):
    parser.addoption(
        "--seeds", default="0", help="Run each test that uses the seed fixture at these seeds, such as 0-9."
    )


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames and not hasattr(metafunc.function, "hypothesis"):
        first, _, last = metafunc.config.getoption("seeds").partition("-")
        seeds = range(int(first), int(last or first) + 1)
        metafunc.parametrize("seed", seeds, ids="seed{}".format, indirect=True, scope="session")


@pytest.fixture(scope="session")
def seed(request):
    """The seed of a statistical test's data and models. Its bounds must hold with --seeds=0-9."""
    return request.param


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)
