"""`quadrat run`: bring the results up to date, and close with the findings."""

import json
from pathlib import Path

from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.launcher.launcher import Launcher, Outcome
from quadrat.pipeline.checks import load_config
from quadrat.pipeline.plan import Plan
from quadrat.stages.catalogue import STAGES
from quadrat.stages.declaration import left_out_note

MOST_ANALYSES = 10
"""The findings of more would scroll away unread. The index has them all."""


def _findings(folder: Path, stages: list[str]) -> list[str]:
    lines = []
    for stage in stages:
        if (path := folder / stage / "summary.json").exists():
            summary = json.loads(path.read_bytes())
            lines += [f"  {finding}" for finding in summary["findings"][: STAGES[stage].closing]]
            lines += [f"  Note: {caution}" for caution in summary["cautions"]]
    return list(dict.fromkeys(lines))


def _closing(outcome: Outcome, results: Path) -> list[str]:
    plan = outcome.plan
    failed = {name for name, _ in outcome.failures}
    finished = [name for name in plan.config.analyses if name not in failed]
    lines = [] if outcome.worked or failed else ["Everything is up to date."]
    for name in finished[:MOST_ANALYSES]:
        folder, stages = results / name, plan.stages(name)
        lines += ["", name, *_findings(folder, stages)]
        if left_out := plan.left_out(name):
            lines.append(f"  Note: {left_out_note(left_out)}")
        lines.append(f"  Files: {folder}")
        if "report" in stages:
            lines.append(f"  Report: {folder / 'report.html'}")
        present = [stage for stage in STAGES if (folder / stage).is_dir() or (folder / f"{stage}.html").exists()]
        if left := [stage for stage in present if stage not in stages]:
            lines.append(f"  Left from earlier runs, and not brought up to date: {', '.join(left)}")
    if len(finished) > MOST_ANALYSES:
        lines += ["", f"{len(finished) - MOST_ANALYSES} more analyses are in {results}."]
    if old := sorted(name for name in failed if name and (results / name / "report.html").exists()):
        lines += ["", f"The report is from an earlier run for {listing(old)}."]
    found = (path.parents[1].name for path in results.glob("[!.]*/work/settings"))
    if gone := sorted(name for name in found if name not in plan.config.analyses):
        lines += ["", f"No longer in the config, and not brought up to date: {listing(gone)} in {results}."]
    return lines


def run(config: Path, stages: list[str], results: Path, cores: int | None, slurm: bool, options: list[str]) -> None:
    for stage in stages:
        if stage not in STAGES:
            raise QuadratError(f"--stage {stage}: there is no such stage. {suggestion(stage, STAGES)}")
    plan = Plan(load_config(config), config.absolute().parent, tuple(stages))
    for stage in stages:
        if all(lacks := [STAGES[stage].lacks(analysis) for analysis in plan.config.analyses.values()]):
            raise QuadratError(f"{config}: --stage {stage} needs an analysis with {lacks[0]}.")
    outcome = Launcher(results, cores, slurm, options).run(plan)
    if not outcome.planned_only and (closing := _closing(outcome, results)):
        print("\n".join(closing))
    if outcome.failures:
        # Several jobs of an analysis often stop for one cause.
        causes = {(name, cause): job for (name, job), cause in sorted(outcome.failures.items(), reverse=True)}
        raise QuadratError(
            "\n".join(
                f"Analysis '{name}' failed at {job}: {cause}" if name else f"The {job} failed: {cause}"
                for (name, cause), job in sorted(causes.items())
            )
        )
