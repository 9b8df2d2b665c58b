"""What Snakemake has decided to run, and why, in plain words."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from quadrat.launcher.wiring import Wiring
from quadrat.stages import STAGES

MOST_ANALYSES = 20
Job = Any


def stage_of(job: Job) -> str | None:
    """The stage that a job of Snakemake's belongs to, if any."""
    settings = job.input.get("settings")
    return stage if settings and (stage := Path(settings).parent.name) in STAGES else None


def _differences(old: Any, new: Any, place: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), (*place, key))
    elif old != new:
        before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
        values = f" from {before} to {after}" if len(before + after) < 80 else ""
        yield f"{'.'.join(place)} changed{values}"


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    if old["software"] != new["software"]:
        return ["the software changed"]
    if old.get("seed") != new.get("seed"):
        return ["the seed changed"]
    if "config" in new["settings"]:
        return []
    tables = [
        f"{path} changed"
        for path, new_sum in new.get("tables", {}).items()
        if old["tables"].get(path, new_sum) != new_sum
    ]
    return tables + list(_differences(old["settings"], new["settings"]))


def _why(wiring: Wiring, job: Job, stage: str) -> str:
    settings, reason = Path(job.input.settings), wiring.workflow.dag.reason(job)
    if not settings.exists():
        if not (earlier := next(settings.parent.glob("*.json"), None)):
            return "not run before"
        record = wiring.record(stage, job.wildcards.analysis)
        if changes := _changes(json.loads(earlier.read_bytes()), json.loads(record)):
            return "; ".join(changes[:3]) + f"; and {len(changes) - 3} more" * (len(changes) > 3)
    if reason.forced:
        return "forced, or left unfinished"
    if reason.updated_input_run:
        return "to follow from the above"
    if reason.missing_output:
        return "results are missing"
    return "what it rests on has changed"


def explanation(wiring: Wiring) -> list[str]:
    """A line for each analysis and reason, naming the stages."""
    jobs: dict[str, dict[str, Job]] = defaultdict(dict)
    for job in wiring.workflow.dag.needrun_jobs():
        if stage := stage_of(job):
            stages = jobs[wiring.name(job.wildcards)]
            # Of a stage's jobs, the one nearest the cause is the shard, or else the one that does not draw.
            stages[stage] = min(job, stages.get(stage, job), key=lambda j: ("shard" not in j.name, "figures" in j.name))
    lines = []
    for name in sorted(jobs)[:MOST_ANALYSES]:
        by_reason = defaultdict(list)
        for stage in filter(jobs[name].__contains__, STAGES):
            by_reason[_why(wiring, jobs[name][stage], stage)].append(stage)
        lines += [f"  {name}: {', '.join(stages)} ({why})" for why, stages in by_reason.items()]
    if len(jobs) > MOST_ANALYSES:
        lines.append(f"  and stages of {len(jobs) - MOST_ANALYSES} more analyses")
    return ["To run:", *lines] if lines else []
