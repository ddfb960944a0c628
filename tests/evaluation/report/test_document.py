"""The rendered report: escaping, strict JSON and the layout in a browser."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from tests.support.evaluation_data import fit_and_evaluate
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import SHOPS, TARGETS

# Names that HTML or matplotlib would interpret unless they are escaped.
MARKUP_NAMES = ["<script>alert(1)</script>", "$x_1$ & $\\frac{", "_hidden", '"><img src=absent.png>']
LONG_NAME = "A very long name " * 6
JAPANESE_NAME = "店舗の面積(平方メートル)と駐車場の有無についての列"

# Returns the text of every label that extends beyond its plot or overlaps another label.
FIND_OVERLAPS_SCRIPT = """() => [...document.querySelectorAll('figure > svg')].flatMap(svg => {
    const tolerance = 3;
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()]);
    const getSharedWidth = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left);
    const getSharedHeight = (a, b) => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
    const isOverlapping = (a, b) => getSharedWidth(a, b) > tolerance && getSharedHeight(a, b) > tolerance;
    const isClipped = box => box.width - getSharedWidth(box, frame) > tolerance
        || box.height - getSharedHeight(box, frame) > tolerance;
    return labels
        .filter(([, box], index) => isClipped(box)
            || labels.slice(0, index).some(([, earlierBox]) => isOverlapping(box, earlierBox)))
        .map(([text]) => text);
})"""


def build_regression_report(X, y, **options):
    return fit_and_evaluate(make_regressor(effort="fast"), X, y, **options)


def build_classification_report(X, y, **options):
    return fit_and_evaluate(make_classifier(effort="fast"), X, y, **options)


def build_wide_report():
    """Return a report on 120 columns and 26 classes."""
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(900, 120)))
    class_indices = (X[:, 0].rank() * 25.9 / 900).cast(int)
    y = np.array([chr(ord("A") + index) for index in class_indices])
    return build_classification_report(X, y, train_row_count=600)


def build_unusual_names_report():
    """Return a report whose columns, target and classes have long, non-Latin or markup names."""
    X = SHOPS.rename(
        {
            "name": MARKUP_NAMES[0],
            "area": LONG_NAME,
            "staff": JAPANESE_NAME,
            "kind": "Площадь магазина",
            "zip": MARKUP_NAMES[1],
            "is_open": MARKUP_NAMES[2],
            "since": MARKUP_NAMES[3],
        }
    )
    classes = np.array([LONG_NAME, JAPANESE_NAME, *MARKUP_NAMES[:3]])
    return build_classification_report(X, pl.Series(MARKUP_NAMES[0], classes[TARGETS["grade"]]))


@pytest.fixture(scope="module")
def reports_directory(tmp_path_factory):
    """A directory with one subdirectory for each report that is hard to lay out."""
    is_late = pl.Series("late", SHOPS["since"].dt.weekday() + TARGETS["grade"] > 6)
    ordinal_model = make_classifier(effort="fast", ordinal=["low", "mid", "high"])
    reports = {
        "regression": build_regression_report(SHOPS, TARGETS["sales"] * 1e7),
        "multiple_targets": build_regression_report(SHOPS, TARGETS["sales", "grade"]),
        "binary": build_classification_report(SHOPS.drop("area"), is_late),
        "ordinal": fit_and_evaluate(ordinal_model, SHOPS, TARGETS["level"]),
        "multilabel": build_classification_report(SHOPS, TARGETS["is_busy", "is_large"]),
        "wide": build_wide_report(),
        "names": build_unusual_names_report(),
        "tiny": build_regression_report(SHOPS[:30], TARGETS["sales"][:30], train_row_count=24),
        "one row": build_regression_report(SHOPS[:9], np.ones(9), train_row_count=8),
    }
    directory = tmp_path_factory.mktemp("reports")
    for name, report in reports.items():
        report.save_in(directory / name)
    return directory


def test_markup_in_names_is_escaped(reports_directory):
    html = (reports_directory / "names" / "report.html").read_text("utf-8")
    assert "<script" not in html
    assert "<img src=absent" not in html
    assert "$x_1$" in html


def test_metrics_are_strict_json(reports_directory):
    row_counts = {}
    for path in reports_directory.glob("*/metrics.json"):
        metrics = json.loads(path.read_text(), parse_constant=pytest.fail)  # fails on NaN and Infinity
        row_counts[path.parent.name] = metrics["test"]["rows"]
    default_names = ["regression", "multiple_targets", "binary", "ordinal", "multilabel", "names"]
    assert row_counts == dict.fromkeys(default_names, 100) | {"wide": 300, "tiny": 6, "one row": 1}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
@pytest.mark.parametrize("viewport_width", [1200, 375])
def test_page_requests_no_resources_and_has_no_overlapping_labels(reports_directory, viewport_width):
    from playwright.sync_api import sync_playwright

    requested_urls = []
    overlapping_labels = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": viewport_width, "height": 800})
        page.on("request", lambda request: requested_urls.append(request.url))
        for path in sorted(reports_directory.glob("*/report.html")):
            requested_urls.clear()
            page.goto(path.as_uri())
            assert [url for url in requested_urls if not url.startswith("data:")] == [path.as_uri()]
            assert page.evaluate("document.documentElement.scrollWidth") <= viewport_width
            if labels := page.evaluate(FIND_OVERLAPS_SCRIPT):
                overlapping_labels[path.parent.name] = labels
    assert overlapping_labels == {}
