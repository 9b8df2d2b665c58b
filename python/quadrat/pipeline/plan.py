"""Which stages each analysis has, and the settings that each stage is run with."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from quadrat.base.errors import QuadratError
from quadrat.config.analysis import ON_REQUEST, Analysis, Config
from quadrat.design.formula.syntax import parse_formula
from quadrat.pipeline.provenance import checksum, software
from quadrat.stages import STAGES

STATE = ".quadrat"
"""The folder, under the results, of what belongs to no analysis: the lock and Snakemake's own records."""
_PLAIN = re.compile(r"\w[\w.-]*", re.ASCII)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def as_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, indent=1)


def alias(name: str) -> str:
    """What Snakemake calls an analysis's folder. It reads braces as wildcards, and clusters pass names through
    shells, so any name but a plain one is reached through a link."""
    return name if _PLAIN.fullmatch(name) else f".link-{digest(name)}"


def lack(stage: str, analysis: Analysis) -> str | None:
    """What the analysis would need in order to have the stage."""
    if stage in ("test", "calibration") and not parse_formula(analysis.model.formula).terms:
        return "a covariate to test, as in `model: {formula: ~ treatment}`"
    if stage == "fourth_corner" and not analysis.traits:
        return "a table of traits, as in `traits: traits.csv`"
    return None


def configured_stages(analysis: Analysis) -> set[str]:
    """The stages that run unless `--stage` says otherwise."""
    stages = {"survey", "report", *analysis.model_fields_set.intersection(ON_REQUEST)}
    if "models" not in analysis.skip:
        stages |= {"fit", "diagnostics"} | (set() if lack("test", analysis) else {"test"})
    if "networks" not in analysis.skip:
        stages |= {"correlation", "partial", "network"}
    if analysis.traits:
        stages.add("fourth_corner")
    return stages


def _with_needs(stages: set[str], analysis: Analysis) -> list[str]:
    """The stages and those that they rest on, in order."""
    configured = configured_stages(analysis)
    stages = stages | {"survey"} | (configured if "report" in stages else set())
    if "network" in stages:
        stages |= configured & {"joint"}
    if stages & {"network", "stability", "partial"}:
        stages |= {"partial", "correlation"}
    if "diagnostics" in stages or ("correlation" in stages and analysis.correlation.measure == "copula"):
        stages.add("fit")
    return [stage for stage in STAGES if stage in stages]


@dataclass(frozen=True)
class Plan:
    """A validated config, and what is wanted of it."""

    config: Config
    folder: Path
    """The folder that the config's paths start from."""
    requested: tuple[str, ...] = ()
    """The stages named by `--stage`."""
    failed: tuple[str, ...] = ()
    """The analyses that an earlier pass of this run could not finish."""
    checksums: dict[str, str] = field(default_factory=dict)
    """Of the input files, by path, as far as they have been needed."""

    @property
    def reporting(self) -> bool:
        return not self.requested or "report" in self.requested

    def stages(self, name: str) -> list[str]:
        analysis = self.config.analyses[name]
        wanted = {stage for stage in self.requested or ["report"] if not lack(stage, analysis)}
        return _with_needs(wanted, analysis)

    def sections(self, name: str, keys: Iterable[str]) -> dict[str, Any]:
        """The named sections and `section.key`s of an analysis, with their defaults filled in."""
        analysis = self.config.analyses[name]
        chosen: dict[str, Any] = {}
        for title, _, key in (key.partition(".") for key in keys):
            if (section := getattr(analysis, title)) is not None:
                chosen.setdefault(title, {}).update(section.model_dump(mode="json", include={key} if key else None))
        return chosen

    def resolved(self, name: str) -> dict[str, Any]:
        """The settings that shape this run's results. Shards do not."""
        stages = self.stages(name)
        titles = ["survey", "sites", "traits", *["model"] * bool({"fit", "test"}.intersection(stages))]
        sections = self.sections(name, titles + [stage for stage in stages if stage in Analysis.model_fields])
        return {
            title: {key: value for key, value in section.items() if key != "shards"}
            for title, section in sections.items()
        }

    def checksum(self, name: str, key: str) -> str:
        """Of the file that the analysis names under `key`."""
        path = self.config.analyses[name].files()[key]
        if path not in self.checksums:
            try:
                self.checksums[path] = checksum(self.folder / path)
            except OSError as error:
                raise QuadratError(
                    f"Cannot read '{path}', named by analyses.{name}.{key}: {error.strerror}. "
                    f"Paths start from the config's folder, {self.folder}."
                ) from None
        return self.checksums[path]

    def record(self, settings: dict[str, Any], **more: Any) -> str:
        """Everything but its input files that a job's results depend on."""
        return as_json({"settings": settings, "software": software(), **more})

    def frozen(self) -> str:
        """The plan as a config for Snakemake, so that a job on a cluster never sees a later edit."""
        launch: dict[str, Any] = {"folder": str(self.folder), "requested": self.requested, "failed": self.failed}
        config = self.config.model_dump(mode="json", exclude_unset=True)
        launch |= {"config": config, "checksums": self.checksums}
        return json.dumps({"launch": launch, "pathvars": {"results": ".."}})

    @classmethod
    def thawed(cls, launch: dict[str, Any]) -> "Plan":
        config = Config.model_validate(launch["config"])
        requested, failed = tuple(launch["requested"]), tuple(launch["failed"])
        return cls(config, Path(launch["folder"]), requested, failed, launch["checksums"])
