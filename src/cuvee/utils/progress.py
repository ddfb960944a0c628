"""A progress bar on standard error, or in a notebook."""

import threading
import time
from typing import Any, Self

_DISPLAY_DELAY_SECONDS = 2.0  # before an automatic bar appears


class ProgressBar:
    """A thread-safe progress bar, used as a context manager.

    If `is_visible` is None, the bar is automatic: it appears after a delay, only in a terminal or a notebook, and is
    erased at the end.
    """

    def __init__(self, is_visible: bool | None, description: str = "Training") -> None:
        self._is_visible = is_visible
        self._description = description
        self._completed_fraction = 0.0
        self._start_time = time.monotonic()
        self._display: Any = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.stop()

    def advance(self, fraction: float) -> None:
        """Advance the bar by `fraction` of the total work."""
        if self._is_visible is False:
            return
        with self._lock:
            self._completed_fraction += fraction
            if self._display is None and (self._is_visible or self._has_delay_elapsed()):
                self._start_display()
            if self._display is not None:
                self._display.update(self._display.task_ids[0], completed=self._completed_fraction)

    def _has_delay_elapsed(self) -> bool:
        return time.monotonic() - self._start_time > _DISPLAY_DELAY_SECONDS

    def _start_display(self) -> None:
        """Start drawing the bar, or disable an automatic bar whose output is not interactive."""
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        if not (self._is_visible or console.is_terminal or console.is_jupyter):
            self._is_visible = False
            return
        self._display = Progress(console=console, transient=not self._is_visible, redirect_stdout=False)
        self._display.add_task(self._description, total=1)
        self._display.start()
