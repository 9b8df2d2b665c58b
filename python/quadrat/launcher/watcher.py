"""Follows one pass of Snakemake, and tells the user what matters."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quadrat.launcher import engine
from quadrat.launcher.reasons import explanation
from quadrat.launcher.wiring import Wiring
from quadrat.stages import FAULT, PROBLEM, PROGRESS

BOOKKEEPING = ("all", "tables", "settings", "check", "provenance", "index")
"""The rules whose jobs the user is not told of."""


@dataclass
class _Running:
    analysis: str
    label: str
    log: Path
    shown: str = ""

    def said(self, mark: str) -> str:
        """The job's log from the last line that has this mark; nothing if none has."""
        try:
            _, found, rest = f"\n{self.log.read_text(errors='replace')}".rpartition(f"\n{mark}")
        except OSError:  # The job has no log, or none yet.
            return ""
        return rest.rstrip("\n") if found else ""

    def problem(self, from_cluster: str | None) -> str:
        if problem := self.said(PROBLEM):
            return problem
        if fault := self.said(FAULT):
            return f"A fault in Quadrat ({fault.splitlines()[0]}). Please report it, with {self.log}."
        if from_cluster:
            return f"{from_cluster.splitlines()[0]} Once that is mended, the same command finishes the work."
        return (
            "The job ended early: it was killed or cancelled, or ran out of memory, time or disk space. "
            f"The same command finishes the work. Its log is {self.log}."
        )


class Watcher:
    """Shows the plan, each job's start and its progress, and keeps the failures."""

    def __init__(self, command: engine.Command) -> None:
        self.command = command
        self.failures: dict[tuple[str, str], str] = {}
        """The cause, by analysis and job."""
        self.errors: list[str] = []
        """Snakemake's own."""
        self.worked = self.interrupted = False
        self._running: dict[int, _Running] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        over = threading.Event()
        threading.Thread(target=self._show_progress, args=[over], daemon=True).start()
        self._catch_signals()
        try:
            with engine.listening(self, self.command.verbose):
                yield
        finally:
            over.set()

    def _catch_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        engine.end_local_jobs()
        raise KeyboardInterrupt

    def _show_progress(self, over: threading.Event) -> None:
        while not over.wait(1):
            if self.interrupted:
                engine.end_local_jobs()  # One may have been starting just then.
            for job in list(self._running.values()):
                if (latest := job.said(PROGRESS).partition("\n")[0]) != job.shown:
                    job.shown = latest
                    print(f"{job.analysis}: {latest}", flush=True)

    def planned(self) -> None:
        if not self._running and not self.worked:  # A dry run states its plan twice.
            self._catch_signals()  # Snakemake's scheduler has just put in its own handler.
            for line in explanation(Wiring.latest):
                print(line, flush=True)

    def started(self, job: int, rule: str, wildcards: dict[str, str], log: Path) -> None:
        name = Wiring.latest.names.get(wildcards.get("analysis", ""), "")
        label = f"{rule} {wildcards.get('shard', '')}".replace("_", " ").strip()
        self._running[job] = _Running(name, label, log)
        if rule not in BOOKKEEPING:
            again = self.failures.pop((name, label), None)
            self.worked = True
            if not self.command.dry_run:
                print(f"{name}: {label}{', again' if again else ''} ...", flush=True)

    def finished(self, job: int) -> None:
        self._running.pop(job, None)

    def failed(self, job: int, from_cluster: str | None) -> None:
        if running := self._running.pop(job, None):
            self.failures[running.analysis, running.label] = running.problem(from_cluster)

    def erred(self, message: str) -> None:
        self.errors.append(message)
