"""A clock for time-limit tests, whose readings depend on neither the machine's speed nor its load."""

import itertools


class TickingClock:
    """Advances by `tick_seconds` each time it is read. Inject it with `cuvee.utils.clock.use_clock`."""

    def __init__(self, tick_seconds):
        self._tick_seconds = tick_seconds
        self._readings = itertools.count(1)
        self.elapsed_seconds = 0.0

    def __call__(self):
        self.elapsed_seconds = next(self._readings) * self._tick_seconds
        return self.elapsed_seconds
