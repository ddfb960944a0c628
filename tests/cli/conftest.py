import pytest

from tests.support.samples import SHOPS, TARGETS


@pytest.fixture(autouse=True)
def write_shops_csv(in_temporary_directory):
    """Run each test in a directory that contains only shops.csv, with the features and every target."""
    SHOPS.hstack(TARGETS).write_csv("shops.csv")
