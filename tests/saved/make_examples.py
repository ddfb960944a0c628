"""Write the examples of the current model format. Run it once, at the release that freezes the format.

    python tests/saved/make_examples.py

Each example is a model file, and a JSON file with input rows and the model's predictions for them.
"""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

import cuvee
from cuvee.model.serialization.migrations import FORMAT_VERSION

DIRECTORY = Path(__file__).parent
ROW_COUNT = 400
SMALL_MLP = {"width": 8, "depth": 2, "epochs": 8, "bins": 8}
PREDICTION_METHODS = ("predict", "predict_proba", "predict_interval")


def get_example_path(name, suffix):
    return DIRECTORY / f"format-{FORMAT_VERSION}-{name}{suffix}"


def write_example(name, model, rows):
    """Write the model file, and the JSON file with `rows` and the model's results for them."""
    path = get_example_path(name, ".cuvee")
    model.save(path)
    methods = [method for method in PREDICTION_METHODS if hasattr(model, method)]
    expected = {method: getattr(model, method)(rows).tolist() for method in methods}
    if hasattr(model, "explain"):
        expected["explain"] = np.asarray(model.explain(rows).values).tolist()
    document = {"rows": rows, **expected, "shares": [trial.share for trial in model.trials_]}
    path.with_suffix(".json").write_text(json.dumps(document) + "\n")


def write_pickle(name, model):
    get_example_path(name, ".pickle").write_bytes(pickle.dumps(model, protocol=5))


def select_rows(table, **extra_row):
    """Return the first four rows of `table`, then its first row with the values of `extra_row`."""
    columns = {name: np.asarray(values).tolist() for name, values in table.items()}
    return {name: [*values[:4], extra_row.get(name, values[0])] for name, values in columns.items()}


def make_shops(rng):
    area = rng.uniform(1, 9, ROW_COUNT).round(3)
    margin = rng.integers(1, 60, ROW_COUNT)
    kind = rng.choice(["bakery", "café", "Deli"], ROW_COUNT)
    table = {
        "area": area,
        "margin": [f"{value}%" for value in margin],
        "fee": [("unknown" if index % 9 == 0 else f"{value:.1f}") for index, value in enumerate(area * 7)],
        "kind": kind,
        "zip": [f"{code:05}" for code in rng.integers(40, size=ROW_COUNT)],
        "since": (np.datetime64("2020-01-01") + rng.integers(900, size=ROW_COUNT)).astype(str),
    }
    sales = (area - 4) ** 2 + margin / 6 + 4 * (kind == "café") + rng.uniform(0, 2, ROW_COUNT)
    return table, sales


def write_shop_examples(rng):
    table, sales = make_shops(rng)
    rows = select_rows(table, area=14.0, fee="unknown", kind="DELI ", zip="99999")
    recipes = [
        SMALL_MLP | {"share": 1},
        {"learner": "trees", "trees": 10, "share": 1},
        {"learner": "ridge", "share": 1},
        {"learner": "ridge", "units": 8, "share": 1},
    ]
    model = cuvee.CuveeRegressor("fast", recipes=recipes, random_state=0).fit(table, sales)
    write_example("members", model, rows)

    model = cuvee.CuveeRegressor("fast", width=8, monotonic_cst={"margin": 1}, loss="gamma", random_state=0)
    model.fit(table, sales)
    write_example("constraints", model, select_rows(table, margin="400%"))

    costs = {"false_positive": 1, "false_negative": 4}
    model = cuvee.CuveeClassifier("fast", width=8, costs=costs, positive="busy", random_state=0)
    model.fit(table, np.where(sales > 15, "busy", "quiet"))
    write_example("threshold", model, rows)
    write_pickle("threshold", model)

    model = cuvee.tune(cuvee.CuveeRegressor("fast", width=8, random_state=0), table, sales, trials=5)
    write_example("tuned", model, rows)

    staff = rng.integers(1, 30, ROW_COUNT)
    matrix = np.column_stack([table["area"], staff])
    model = cuvee.MLPClassifier((6,), max_iter=20, random_state=0).fit(matrix, np.digitize(sales, [9, 17]))
    write_example("plain", model, matrix[:4].tolist())
    write_pickle("plain", model)


def write_text_example(rng):
    words = ["oak", "Élan", "C++", "C#", "ピザ", "ビザ", "ガス", "grade A+", "well-made", "€", "dry", "sweet"]
    word_indices = rng.integers(len(words), size=(ROW_COUNT, 5))
    titles = [f"{rank} {role}" for rank in ("Junior", "Senior", "Lead", "A-", "B+") for role in words[:7]]
    title_indices = rng.integers(len(titles), size=ROW_COUNT)
    table = {
        "review": [" ".join(words[index] for index in indices) for indices in word_indices],
        "title": [titles[index] for index in title_indices],
    }
    y = word_indices.sum(axis=1) + title_indices + rng.normal(size=ROW_COUNT)
    model = cuvee.CuveeRegressor("fast", width=8, random_state=0).fit(table, y)
    write_example("text", model, select_rows(table, review="C++ ガス ビザ A+", title="b+ c#"))


def write_engineered_example(rng):
    row_count = 1500
    factors = rng.normal(size=(row_count, 6))
    readings = (factors[:, :1] * 5 + factors / 5).round(3)
    table = {f"reading_{index}": values for index, values in enumerate(readings.T)}
    start = rng.uniform(0, 1000, row_count).round(2)
    duration = rng.uniform(0, 2, row_count).round(2)
    shop, item = rng.integers(12, size=(2, row_count))
    table |= {"start": start, "end": (start + duration).round(2)}
    table |= {"shop": [f"s{code}" for code in shop], "item": [f"i{code}" for code in item]}
    y = factors[:, 1:] @ [1, -1, 1, -1, 0.5] + 3 * duration + 2 * rng.normal(size=(12, 12))[shop, item]
    recipes = [{"learner": "trees", "trees": 40, "depth": 4}]
    model = cuvee.CuveeRegressor(recipes=recipes, random_state=0).fit(table, y)
    transformers = model.ensemble_.encoder.transformers
    engineered_types = {type(transformer) for transformer in transformers if transformer.features[0].column is None}
    assert len(engineered_types) == 3, f"expected 3 types of engineered feature; got {engineered_types}"
    write_example("derived", model, select_rows(table, shop="s99"))


def write_sparse_example(rng):
    matrix = sparse.random_array((ROW_COUNT, 260), density=0.03, rng=rng).tocsr()
    matrix.data = np.ceil(9 * matrix.data)
    model = cuvee.CuveeRegressor("fast", width=8, random_state=0).fit(matrix, matrix[:, :130].sum(axis=1))
    write_example("sparse", model, matrix[:2].toarray().astype(int).tolist())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for write_examples in (write_shop_examples, write_text_example, write_engineered_example, write_sparse_example):
        write_examples(np.random.default_rng(0))
