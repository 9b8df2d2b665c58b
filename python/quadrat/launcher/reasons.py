"""What Snakemake has decided to run, and why, in plain words."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from quadrat.launcher.engine import Pending
from quadrat.launcher.wiring import Wiring
from quadrat.stages.catalogue import STAGES

MOST_ANALYSES, MOST_CHANGES, LONGEST_VALUES = 20, 3, 80
"""So that the plan fits on a screen, and each reason on a line or two."""


def _differences(old: Any, new: Any, place: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), (*place, key))
    elif old != new:
        before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
        values = f" from {before} to {after}" if len(before + after) < LONGEST_VALUES else ""
        yield f"{'.'.join(place)} changed{values}"


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    if old["software"] != new["software"]:
        return ["the software changed"]
    if old.get("seed") != new.get("seed"):
        return ["the seed changed"]
    if "config" in new["settings"]:
        return []  # A change to the whole config is named at the stage that it is for.
    tables = [
        f"{path} changed"
        for path, new_sum in new.get("tables", {}).items()
        if old["tables"].get(path, new_sum) != new_sum
    ]
    return tables + list(_differences(old["settings"], new["settings"]))


def _why(wiring: Wiring, job: Pending) -> str:
    if not job.settings.exists():
        if not (earlier := next(job.settings.parent.glob("*.json"), None)):
            return "not run before"
        record = wiring.record(job.settings.parent.name, job.wildcards["analysis"])
        changes = _changes(json.loads(earlier.read_bytes()), json.loads(record))
        if len(changes) > MOST_CHANGES:
            changes[MOST_CHANGES:] = [f"and {len(changes) - MOST_CHANGES} more"]
        if changes:
            return "; ".join(changes)
    if job.forced:
        return "forced, or left unfinished"
    if job.follows:
        return "to follow from the above"
    return "results are missing" if job.missing else "what it rests on has changed"


def explanation(wiring: Wiring) -> list[str]:
    """A line for each analysis and reason, naming the stages."""
    jobs: dict[str, dict[str, Pending]] = defaultdict(dict)
    # Of a stage's jobs, the one nearest the cause follows no other, or else is a shard.
    for job in sorted(wiring.workflow.pending(), key=lambda job: (job.follows, "shard" not in job.wildcards)):
        if (stage := job.settings.parent.name) in STAGES:
            jobs[wiring.names[job.wildcards["analysis"]]].setdefault(stage, job)
    lines = []
    for name in sorted(jobs)[:MOST_ANALYSES]:
        by_reason = defaultdict(list)
        for stage in filter(jobs[name].__contains__, STAGES):
            by_reason[_why(wiring, jobs[name][stage])].append(stage)
        lines += [f"  {name}: {', '.join(stages)} ({why})" for why, stages in by_reason.items()]
    if len(jobs) > MOST_ANALYSES:
        lines.append(f"  and stages of {len(jobs) - MOST_ANALYSES} more analyses")
    return ["To run:", *lines] if lines else []
