import numpy as np
import pandas as pd
import pytest

from tests.support.commands import run_fit, run_predict

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize(("factor", "expected"), [(0.01, "under a tenth"), (1000, "over ten times"), (1, None)])
def test_change_of_unit_is_reported_even_within_the_training_range(factor, expected):
    rng = np.random.default_rng(0)
    outliers = [0, 30_000]
    table = pd.DataFrame({"rate": np.r_[outliers, rng.uniform(5, 28, 398)], "x": rng.normal(size=400)})
    run_fit(table.assign(y=table["x"]), "--effort=fast")

    _, warnings = run_predict(table.assign(rate=table["rate"] * factor)[len(outliers) :])

    if expected is None:
        assert warnings == ""
    else:
        assert f"'rate': nearly every value is {expected}" in warnings
