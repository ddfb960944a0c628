import numpy as np
import pandas as pd
import pytest

from tests.support.models import make_regressor
from tests.support.saved_models import serialize_in_every_format

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize("frequent_category_count", [3, 40])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_category_of_a_single_row_is_not_stored(frequent_category_count, dtype):
    rng = np.random.default_rng(0)
    jobs = [f"common{row % frequent_category_count}" for row in range(300)]
    jobs += [" secret1", "secret2", "secret3", "pair", "pair"]
    X = pd.DataFrame({"job": jobs, "mostly": [f"secret{row % 250}" for row in range(305)]}).astype(dtype)
    # A second row of "secret3" does not count, since its weight is zero.
    X.loc[0, "job"] = "secret3"
    weights = np.r_[0, np.ones(304)]
    y = pd.factorize(X["job"])[0] + rng.normal(size=305) / 9

    model = make_regressor(effort="fast").fit(X, y, weights)

    for content in serialize_in_every_format(model):
        assert b"pair" in content
        assert b"secret" not in content
