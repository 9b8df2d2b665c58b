"""Threads and progress for long computations."""

import logging
import os
import time

from quadrat.base.errors import QuadratError

log = logging.getLogger("quadrat")
REPORT_EVERY = 5.0


def available_threads() -> int:
    """The processors that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Task:
    """What the core needs to run a computation: a number of threads, and where to report progress."""

    def __init__(self, label: str, threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise QuadratError(f"threads must be at least 1, not {threads}.")
        self.label = label
        self.threads = min(threads or available_threads(), available_threads())
        self._started = self._reported = time.monotonic()

    def report(self, done: float, total: float) -> None:
        """Log the share done and the time left, every few seconds."""
        now = time.monotonic()
        if now - self._reported < REPORT_EVERY or not 0 < done < total:
            return
        self._reported = now
        left = (now - self._started) * (total - done) / done
        wait = f"{left / 60:.0f} min" if left > 120 else f"{left:.0f} s"
        log.info("%s: %.0f%% done, about %s left", self.label, 100 * done / total, wait)
