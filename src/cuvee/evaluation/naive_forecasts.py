"""Naive forecasts as baselines: the last value of each series, and its value one season earlier."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import StringColumn
from cuvee.data.schema.date.calendar_features import SECONDS_PER_DAY
from cuvee.data.schema.identifiers import is_integer_column
from cuvee.data.schema.schema import Table
from cuvee.features.row_hashing import hash_rows
from cuvee.utils.arrays import Float64Array, IndexArray

_SEASON_SECONDS = {
    "a day": SECONDS_PER_DAY,
    "a week": 7 * SECONDS_PER_DAY,
    "a year": 365.25 * SECONDS_PER_DAY,
    "52 weeks": 364 * SECONDS_PER_DAY,
}
_SEASON_STEP_COUNTS = (4, 7, 12, 24, 52)  # for times that are not dates
_STEP_SAMPLE_SIZE = 99  # times from the history, and from the test rows, that determine the time step

# The search for the key columns, which identify a series.
_MAX_SEARCH_ROW_COUNT = 50_000
_MAX_CANDIDATE_COLUMN_COUNT = 30
_MAX_KEY_COLUMN_COUNT = 4
_MAX_ERROR_RATIO = 0.97  # of the forecast's error with a new key column to that without it
_MIN_POINT_GROWTH_FACTOR = 1.2  # of the number of distinct (series, time) points, with a new key column
_COMPLETE_POINT_FRACTION = 0.99  # a key that gives this many points per row is complete
_MIN_CONTINUITY = 0.6  # the fraction of rows whose series also occurs at the previous time


@dataclass(frozen=True)
class TimeSeriesObservations:
    """Rows with their times and targets. `y_true` has shape (rows, targets)."""

    table: Table
    times: Float64Array
    y_true: Float64Array


class _Panel:
    """The mean target at each (series, time) point. A series is the rows with equal values in `key_names`."""

    def __init__(self, history: TimeSeriesObservations, key_names: list[str]) -> None:
        self._key_names = key_names
        self._series_hashes, series_indices = np.unique(self._hash_keys(history.table), return_inverse=True)
        self.times, time_indices = np.unique(history.times, return_inverse=True)
        point_codes = series_indices * len(self.times) + time_indices
        self._point_codes, point_indices = np.unique(point_codes, return_inverse=True)
        self.point_count = len(self._point_codes)
        row_counts = np.bincount(point_indices)
        self._means = np.transpose([np.bincount(point_indices, target) / row_counts for target in history.y_true.T])

    def _hash_keys(self, table: Table) -> NDArray[np.uint64]:
        return hash_rows((table.columns[name] for name in self._key_names), len(table))

    def look_up_values(self, table: Table, time_indices: IndexArray, is_exact: bool = False) -> Float64Array:
        """Return the value of each row's series at `self.times[time_indices]`, with shape (rows, targets).

        Unless `is_exact`, a series without that time gives its last earlier value. The result is NaN where there is
        no such value, or where the time index is negative.
        """
        hashes = self._hash_keys(table)
        series_indices = np.searchsorted(self._series_hashes, hashes).clip(max=len(self._series_hashes) - 1)
        requested_codes = series_indices * len(self.times) + time_indices
        point_indices = np.searchsorted(self._point_codes, requested_codes, "right") - 1
        matched_codes = self._point_codes[point_indices]
        is_known = (
            (self._series_hashes[series_indices] == hashes)
            & (time_indices >= 0)
            & (point_indices >= 0)
            & (matched_codes // len(self.times) == series_indices)
        )
        if is_exact:
            is_known &= matched_codes == requested_codes
        return np.where(is_known[:, None], self._means[point_indices], np.nan)


def compute_naive_forecasts(
    history: TimeSeriesObservations, table: Table, times: Float64Array, is_datetime: bool
) -> dict[tuple[str, int], Float64Array]:
    """Return forecasts for the rows of `table` at `times`, by method name and index of the key search.

    A row's forecast uses only the part of `history` before its time, and is NaN if that has none of its series.
    """
    recent_indices = np.argsort(history.times, kind="stable")[-_MAX_SEARCH_ROW_COUNT:]
    recent = TimeSeriesObservations(
        history.table[recent_indices], history.times[recent_indices], history.y_true[recent_indices]
    )
    discrete_names = [
        name
        for name, column in recent.table.columns.items()
        if name in table.columns and (isinstance(column, StringColumn) or is_integer_column(column))
    ]
    candidate_names = discrete_names[:_MAX_CANDIDATE_COLUMN_COUNT]
    forecasts = {}
    for search_index, find_key in enumerate((_find_key_by_layout, _find_key_by_error)):
        panel = _Panel(history, find_key(recent, candidate_names))
        for method, forecast in _forecast_panel(panel, table, times, is_datetime).items():
            forecasts[method, search_index] = forecast
    return forecasts


def _forecast_panel(panel: _Panel, table: Table, times: Float64Array, is_datetime: bool) -> dict[str, Float64Array]:
    """Return the last-value forecast, and each seasonal forecast with the last value as its fallback."""
    previous_indices = np.searchsorted(panel.times, times) - 1
    last_values = panel.look_up_values(table, previous_indices)
    forecasts = {"the last value": last_values}

    sample_times = np.unique([*panel.times[-_STEP_SAMPLE_SIZE:], *times[:_STEP_SAMPLE_SIZE]])
    step = float(np.median(np.diff(sample_times)))
    seasons = _SEASON_SECONDS if is_datetime else {f"{count} steps": count * step for count in _SEASON_STEP_COUNTS}
    for name, season_length in seasons.items():
        # Go back as many whole seasons as it takes to reach the history, with a tolerance of half a step.
        season_counts = np.ceil((times - panel.times[previous_indices] - step / 2) / season_length).clip(1)
        lagged_times = times - season_length * season_counts
        time_indices = np.minimum(np.searchsorted(panel.times, lagged_times - step / 2), previous_indices)
        is_match = (np.abs(panel.times[time_indices] - lagged_times) <= step / 2) & (season_length > 1.5 * step)
        lagged_values = panel.look_up_values(table, np.where(is_match, time_indices, -1), is_exact=True)
        forecasts[f"the value {name} earlier"] = np.where(np.isnan(lagged_values), last_values, lagged_values)
    return forecasts


def _find_key_by_layout(history: TimeSeriesObservations, candidate_names: list[str]) -> list[str]:
    """Greedily select columns that distinguish the rows of one time, and whose combinations recur at the next."""
    distinct_times, time_indices = np.unique(history.times, return_inverse=True)
    key_names: list[str] = []
    if len(distinct_times) == 1:
        return key_names
    point_count = len(distinct_times)
    while len(key_names) < _MAX_KEY_COLUMN_COUNT and point_count < _COMPLETE_POINT_FRACTION * len(time_indices):
        panels = {name: _Panel(history, [*key_names, name]) for name in candidate_names if name not in key_names}
        continuities = {}
        for name, panel in panels.items():
            if panel.point_count > _MIN_POINT_GROWTH_FACTOR * point_count:
                previous_values = panel.look_up_values(history.table, time_indices - 1, is_exact=True)
                continuities[name] = np.isfinite(previous_values[time_indices > 0]).mean()
        if not continuities:
            break
        best_name = max(continuities, key=continuities.__getitem__)
        if continuities[best_name] < _MIN_CONTINUITY:
            break
        key_names.append(best_name)
        point_count = panels[best_name].point_count
    return key_names


def _find_key_by_error(history: TimeSeriesObservations, candidate_names: list[str]) -> list[str]:
    """Greedily select columns for as long as they reduce the error of the last-value forecast on `history`."""
    distinct_times, time_indices = np.unique(history.times, return_inverse=True)
    key_names: list[str] = []
    if len(distinct_times) == len(time_indices):
        return key_names
    target_scales = np.abs(history.y_true).mean(axis=0) + 1e-300

    def compute_error(y_pred: Float64Array) -> float:
        return float(np.nansum(np.abs(y_pred - history.y_true) / target_scales))

    best_forecast = _Panel(history, []).look_up_values(history.table, time_indices - 1)
    remaining_names = list(candidate_names)
    while remaining_names and len(key_names) < _MAX_KEY_COLUMN_COUNT:
        forecasts = {}
        for name in remaining_names:
            last_values = _Panel(history, [*key_names, name]).look_up_values(history.table, time_indices - 1)
            forecasts[name] = np.where(np.isnan(last_values), best_forecast, last_values)
        errors = {name: compute_error(forecast) for name, forecast in forecasts.items()}
        best_name = min(errors, key=errors.__getitem__)
        if errors[best_name] >= _MAX_ERROR_RATIO * compute_error(best_forecast):
            break
        key_names.append(best_name)
        remaining_names.remove(best_name)
        best_forecast = forecasts[best_name]
    return key_names
