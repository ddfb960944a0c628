import numpy as np
import pandas as pd

from tests.support.models import make_regressor


def test_nan_in_a_record_is_a_missing_category():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"grade": rng.choice(["a", "b", None], 300), "x": rng.normal(size=300)})
    model = make_regressor().fit(X, 100.0 * X.grade.isna())
    records = X.astype(object).fillna(np.nan).to_dict("records")
    np.testing.assert_allclose(model.predict(records), model.predict(X), atol=1e-3)


def test_record_may_contain_a_list_that_the_model_does_not_use():
    rng = np.random.default_rng(0)
    model = make_regressor(effort="fast").fit({"v": rng.normal(size=40)}, rng.normal(size=40))
    assert model.predict({"v": 1, "tags": ["a", "b"]}).tolist() == model.predict({"v": 1}).tolist()
