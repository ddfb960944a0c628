"""Option names in messages: parameters in Python, and flags on the command line."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cuvee.utils.option_names import format_option, use_command_line_names


@pytest.mark.parametrize(
    ("name", "value", "expected_parameter", "expected_flag"),
    [
        ("date_order", None, "date_order", "--date-order"),
        ("date_order", "dmy", 'date_order="dmy"', "--date-order dmy"),
        ("force", True, "force=True", "--force"),
        ("sheet", 1, "sheet=1", "--sheet 1"),  # equals True, but is not a switch
        ("threshold", 0, "threshold=0", "--threshold 0"),  # is falsy, but is not None
    ],
)
def test_option_is_formatted_for_its_caller(name, value, expected_parameter, expected_flag):
    assert format_option(name, value) == expected_parameter
    with use_command_line_names():
        assert format_option(name, value) == expected_flag


def test_command_line_names_apply_in_worker_threads():
    with use_command_line_names(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(format_option, "cv").result() == "--cv"


def test_previous_style_is_restored_after_nesting_and_after_an_exception():
    with use_command_line_names():
        with use_command_line_names():
            pass
        assert format_option("cv") == "--cv"
    with pytest.raises(RuntimeError), use_command_line_names():
        raise RuntimeError
    assert format_option("cv") == "cv"
