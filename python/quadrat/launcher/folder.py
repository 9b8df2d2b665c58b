"""Care of the results folder: one run at a time, and no harm to files that Quadrat did not write."""

import fcntl
import shutil
import sys
from pathlib import Path
from typing import BinaryIO

from quadrat.base.errors import QuadratError, listing
from quadrat.launcher.reasons import explanation
from quadrat.launcher.wiring import Wiring
from quadrat.pipeline.plan import STATE, Plan
from quadrat.stages import DRAFT

GENERATOR = b'<meta name="generator" content="Quadrat">'
_held: list[BinaryIO] = []


def lock(results: Path) -> BinaryIO:
    """Hold the folder until the returned file is closed. The system lets go when the process ends, however it ends."""
    (results / STATE).mkdir(parents=True, exist_ok=True)
    file = (results / STATE / "lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise QuadratError(
            f"Another run is writing to {results}. Wait for it to end, or choose another folder with --out."
        ) from None
    return file


def prepare(results: Path, folders: dict[str, str]) -> None:
    """Link the analyses that go by an alias, and clear away what a killed job left half written."""
    for name, folder in folders.items():
        link = results / folder
        if folder != name:
            (results / name).mkdir(exist_ok=True)
            if not link.exists():
                link.symlink_to(name, target_is_directory=True)
            elif not link.is_symlink():
                raise QuadratError(f"{link} was a link to '{name}', and has been copied as a folder. Delete it.")
    for folder in (*folders, STATE):
        for draft in (results / folder / "work").glob(f"*{DRAFT}"):
            draft.unlink(missing_ok=True)


def _is_ours(path: Path, settings: Path) -> bool:
    """`settings` is the folder of the job that writes it, which is there if that job has ever run."""
    if path.suffix == ".html":
        with path.open("rb") as page:
            return GENERATOR in page.read(500)  # The tag is among the first lines.
    return settings.is_dir()


def refuse_to_overwrite(wiring: Wiring) -> None:
    """Stop before Snakemake clears the way for a job, if that would remove an input or a stranger's file."""
    plan = wiring.plan
    tables = {(plan.folder / path).resolve() for one in plan.config.analyses.values() for path in one.files().values()}
    foreign = []
    for job in wiring.workflow.pending():
        for file in job.outputs:
            if (path := Path(file)).exists():
                known = wiring.workflow.remembers(file) or _is_ours(path, job.settings.parent)
                if not known or path.resolve() in tables:
                    foreign.append(path.resolve())
    _refuse(foreign)


def refuse_strangers(plan: Plan, results: Path) -> None:
    """In a folder that is new to `quadrat run`, look at the second pass's files before the first writes anything."""
    if (results / STATE / ".snakemake").exists():
        return
    planned = {results / "index.html": results / STATE / "work/settings/index"} if plan.reporting else {}
    for name in plan.config.analyses:
        outputs = {stage: plan.outputs(name, [stage]) for stage in plan.stages(name)}
        for job, files in (outputs | {"provenance": ["provenance.json"]}).items():
            planned |= {results / name / file: results / name / "work/settings" / job for file in files}
    _refuse([path for path, settings in planned.items() if path.exists() and not _is_ours(path, settings)])


def _refuse(foreign: list[Path]) -> None:
    if foreign:
        raise QuadratError(
            f"Results would replace {listing(sorted(foreign), 3)}: inputs, or files that Quadrat did not write. "
            "Move them, or choose another folder with --out."
        )


def before_jobs(wiring: Wiring) -> None:
    """Snakemake calls this once it knows what to run. `quadrat run` has taken the lock by then."""
    if not wiring.launched:
        _held.append(lock(wiring.results))
        prepare(wiring.results, wiring.folders)
        # What `quadrat run` has on record about these results is about to be untrue.
        shutil.rmtree(wiring.results / STATE / ".snakemake/metadata", ignore_errors=True)
        print(*explanation(wiring), sep="\n", file=sys.stderr)
    wiring.workflow.forget_params()
    wiring.workflow.secure_submission()
    refuse_to_overwrite(wiring)
