"""Follows one pass of Snakemake through its log records, and tells the user what matters."""

import logging
import signal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import snakemake.workflow
from snakemake.logging import logger
from snakemake.shell import shell
from snakemake_interface_logger_plugins.common import LogEvent

from quadrat.base.errors import QuadratError
from quadrat.launcher.reasons import explanation
from quadrat.launcher.wiring import Wiring
from quadrat.stages import PROBLEM, PROGRESS


@dataclass
class _Running:
    analysis: str
    label: str
    log: Path
    shown: str = ""

    def lines(self) -> list[str]:
        try:
            return self.log.read_text(errors="replace").splitlines()
        except OSError:  # The job has no log, or none yet.
            return []

    def problem(self, from_cluster: str | None) -> str:
        lines = self.lines()
        for number, line in enumerate(lines):
            if line.startswith(PROBLEM):
                return "\n".join(lines[number:]).removeprefix(PROBLEM)
        if any(line.startswith("Traceback") for line in lines):
            return f"A fault in Quadrat ({lines[-1]}). Please report it, with {self.log}."
        if from_cluster:
            return f"{from_cluster.splitlines()[0]} Once that is mended, the same command finishes the work."
        return (
            "The job ended early: it was killed or cancelled, or ran out of memory, time or disk space. "
            f"The same command finishes the work. Its log is {self.log}."
        )


def _wiring() -> Wiring:
    wiring: Wiring = vars(snakemake.workflow)["WIRING"]
    return wiring


def _end_local_jobs() -> None:
    """Snakemake would wait for them to finish."""
    for process in list(shell._processes.values()):
        process.terminate()


class Watcher:
    """Shows the plan, each job's start and its progress, and keeps the failures."""

    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.failures: dict[tuple[str, str], str] = {}
        """The cause, by analysis and job."""
        self.errors: list[str] = []
        """Snakemake's own."""
        self.worked = self.interrupted = False
        self._running: dict[int, _Running] = {}
        self._over = threading.Event()

    def __enter__(self) -> "Watcher":
        logger.addFilter(self)
        threading.Thread(target=self._show_progress, daemon=True).start()
        self._listen()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        logger.removeFilter(self)

    def _listen(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        _end_local_jobs()
        raise KeyboardInterrupt

    def _show_progress(self) -> None:
        while not self._over.wait(1):
            if self.interrupted:
                _end_local_jobs()  # One may have been starting just then.
            for job in list(self._running.values()):
                latest = next((line for line in reversed(job.lines()) if line.startswith(PROGRESS)), "")
                if latest != job.shown:
                    job.shown = latest
                    print(f"{job.analysis}: {latest.removeprefix(PROGRESS)}", flush=True)

    def _started(self, event: dict[str, Any]) -> None:
        wildcards, rule = event["wildcards"], event["rule_name"]
        name = _wiring().names.get(wildcards.get("analysis"), "")
        label = f"{rule} {wildcards.get('shard', '')}".replace("_", " ").strip()
        self._running[event["jobid"]] = _Running(name, label, Path(next(iter(event["log"]), "")).resolve())
        if rule not in ("all", "tables", "settings", "provenance", "index"):
            again = self.failures.pop((name, label), None)
            self.worked = True
            if not _wiring().workflow.dryrun:
                print(f"{name}: {label}{', again' if again else ''} ...", flush=True)

    def filter(self, record: logging.LogRecord) -> bool:
        """Take note of a record, and say whether Snakemake may print it."""
        event = vars(record)
        match event.get("event"):
            case LogEvent.RUN_INFO if not self._running and not self.worked:
                self._listen()  # Snakemake's scheduler has just put in its own handler.
                for line in explanation(_wiring()):
                    print(line, flush=True)
            case LogEvent.JOB_INFO:
                self._started(event)
            case LogEvent.JOB_FINISHED:
                self._running.pop(event["job_id"], None)
            case LogEvent.JOB_ERROR:
                if job := self._running.pop(event["jobid"], None):
                    self.failures[job.analysis, job.label] = job.problem(event.get("rule_msg"))
            case _ if record.levelno >= logging.ERROR:
                cause = sys.exception()
                self.errors.append(str(cause) if isinstance(cause, QuadratError | OSError) else record.getMessage())
        return self.verbose
