"""The report's findings about the data: rare classes, duplicate rows and target leakage."""

import numpy as np
import pytest

import cuvee
from tests.support.commands import run_command
from tests.support.evaluation_data import fit_and_evaluate
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import ROW_COUNT, make_shops


def test_findings_name_rare_and_unseen_classes(seed):
    shops, targets = make_shops(seed)
    y = np.where(targets["is_busy"], "busy", "calm")
    y[np.arange(0, ROW_COUNT, 40)] = "odd"
    y[-1] = "new"

    report = fit_and_evaluate(make_classifier(seed, effort="fast"), shops, y)

    findings = " ".join(report.metrics["findings"])
    assert "imbalanced" in findings
    predicted_counts = {entry["label"]: entry["predicted"] for entry in report.metrics["test"]["classes"]}
    unpredicted_labels = "'new'" if predicted_counts["odd"] else "'new', 'odd'"
    assert f"never predicted: {unpredicted_labels}." in findings
    assert "in training, so it cannot predict them: 'new'" in findings


def test_hash_collisions_among_many_rows_are_not_reported_as_duplicates():
    X_train, X_test = np.random.default_rng(0).normal(size=(2, 200_000, 2))
    model = make_regressor(effort="fast", members=1, epochs=0.2).fit(X_train, X_train[:, 0])

    report = cuvee.evaluate(model, X_test, X_test[:, 0])

    assert report.metrics["data"]["share_with_twin_in_training"] == 0


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("target", ["sales", "level"])
def test_copy_of_the_target_is_reported_as_leakage(target, seed):
    shops, targets = make_shops(seed)
    shops.with_columns(targets[target], copy=targets[target]).write_csv("leak.csv")

    result = run_command("fit", "leak.csv", "--target", target, "--effort=fast", f"--seed={seed}", "--out=m")

    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("The column 'copy' alone gives the target away")
