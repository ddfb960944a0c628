import pytest

import cuvee
from tests.support.models import make_regressor
from tests.support.samples import SHOPS, TARGETS


@pytest.fixture(scope="session")
def tuned_model():
    """The result of an uninterrupted, local search of 14 trials. Tests must not modify it."""
    return cuvee.tune(make_regressor(effort="fast"), SHOPS, TARGETS["sales"], trials=14)
