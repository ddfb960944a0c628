"""What the benchmark scripts have in common: argument parsing, timing, memory readings and summary statistics."""

import argparse
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cuvee

CUVEE_COLOR = "#D55E00"
PEER_COLOR = "#0072B2"


def build_argument_parser(description: str) -> argparse.ArgumentParser:
    """Return a parser whose help shows `description` with its line breaks."""
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def get_estimator_class(task: str) -> type:
    return cuvee.CuveeRegressor if task == "regression" else cuvee.CuveeClassifier


def time_call(function: Callable, *arguments: Any, **keywords: Any) -> float:
    """Call `function` once, and return the elapsed seconds."""
    start_time = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start_time


def run_in_new_process(function: Callable, *arguments: Any) -> Any:
    """Return `function(*arguments)` from a spawned process, whose memory use is independent of this one's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def read_memory_bytes(field: str) -> int:
    """Read this process's resident ("VmRSS") or peak ("VmHWM") memory on Linux. `getrusage` includes the parent's."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def compute_geometric_mean(values: pd.Series | pd.DataFrame) -> Any:
    """Return the geometric mean of a series, or of each column of a frame, ignoring missing values."""
    return np.exp(np.log(values).mean())


def build_summary_frame(results_by_table: dict[str, dict[str, float]]) -> pd.DataFrame:
    """Return a row for each table, then the geometric means, which are missing if any value is, and the medians."""
    results = pd.DataFrame(results_by_table).T
    means = compute_geometric_mean(results).where(results.notna().all())
    medians = results.median()
    results.loc["mean"] = means
    results.loc["median"] = medians
    return results
