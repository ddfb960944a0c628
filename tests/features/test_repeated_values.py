"""A repeated identifier that determines the target raises an alert, with the score on unseen identifiers."""

import numpy as np
import pandas as pd
import pytest

import cuvee
from tests.support.commands import run_fit, save_for_commands
from tests.support.models import capture_messages, make_classifier

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

VISITS_PER_PERSON = 5


def format_person_ids(person_indices):
    return [f"P{index}" for index in person_indices]


def make_visits(rng, person_count=300, **column_builders):
    """Return a table in which the columns a to d and the binary target y are random, but constant for each person.

    Each of `column_builders` adds a column, computed from the rows' person indices.
    """
    person_indices = np.arange(person_count).repeat(VISITS_PER_PERSON)
    table = pd.DataFrame(rng.normal(size=(person_count, 4))[person_indices], columns=list("abcd"))
    for name, build_column in column_builders.items():
        table[name] = build_column(person_indices)
    table["visit"] = rng.normal(size=len(table))
    table["y"] = rng.integers(2, size=person_count)[person_indices]
    return table


@pytest.mark.parametrize(
    ("name", "build_column", "options"),
    [
        pytest.param("who", format_person_ids, [], id="strings"),
        pytest.param("who", lambda indices: 7 * indices + 1000, [], id="integers"),
        pytest.param("patient_id", np.asarray, ["--drop=patient_id"], id="dropped"),
        pytest.param("subject", np.asarray, ["--task=regression"], id="regression"),
    ],
)
@pytest.mark.parametrize("person_count", [60, 300])
def test_first_alert_gives_the_score_on_unseen_identifiers(name, build_column, options, person_count, rng, seed):
    table = make_visits(rng, person_count, **{name: build_column})

    metrics, output = run_fit(table, "--effort=fast", f"--seed={seed}", *options)

    repeated_identifier = metrics["data"]["repeated_identifier"]
    assert repeated_identifier["column"] == name
    # The target of an unseen person is a coin flip, whose accuracy and RMSE are both 0.5.
    if "--task=regression" in options:
        assert repeated_identifier["rmse"] > 0.45
    else:
        assert repeated_identifier["accuracy"] < 0.75
    first_alert = metrics["alerts"][0]
    assert repr(name) in first_alert
    assert "For new ones" in first_alert
    assert first_alert in output

    grouped_metrics, _ = run_fit(table, "--effort=fast", f"--seed={seed}", "--group", name)
    assert grouped_metrics["alerts"] == []


def test_identifier_that_does_not_determine_the_target_raises_no_alert(rng, seed):
    table = make_visits(rng, patient_id=np.asarray, size=lambda indices: indices % 60)

    table["y"] = table["visit"] + rng.normal(size=len(table))
    metrics, _ = run_fit(table, "--effort=fast", f"--seed={seed}")
    assert metrics["alerts"] == []

    table["y"] = table["size"] + 3 * table["visit"]
    metrics, _ = run_fit(table.drop(columns="patient_id"), "--effort=fast", f"--seed={seed}")
    assert metrics["alerts"] == []


def test_python_api_warns_of_a_repeated_identifier_and_scores_unseen_ones(rng, seed):
    X = make_visits(rng, who=format_person_ids)
    y = X.pop("y")
    is_unseen_person = np.arange(1500) >= 1200
    is_test = (np.arange(1500) % VISITS_PER_PERSON == 0) | is_unseen_person

    model, messages = capture_messages(lambda: make_classifier(seed, effort="fast").fit(X[~is_test], y[~is_test]))
    assert "'who' repeats" in messages

    save_for_commands(model)
    report = cuvee.evaluate(cuvee.load("m"), X[is_test], y[is_test])
    repeated_identifier = report.metrics["data"]["repeated_identifier"]
    assert repeated_identifier["new_rows"] == 300
    assert repeated_identifier["accuracy"] < 0.7
    assert cuvee.evaluate(model, X[is_unseen_person], y[is_unseen_person]).alerts == []

    _, messages = capture_messages(lambda: make_classifier(seed, effort="fast").fit(X, y, groups=X["who"]))
    assert "repeats" not in messages
