"""Which stages each analysis has, and the settings that each stage is run with."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, assert_never

from quadrat.base.errors import QuadratError
from quadrat.config.analysis import ON_REQUEST, Analysis, Config
from quadrat.design.formula.syntax import parse_formula
from quadrat.pipeline.provenance import DIGITS, checksum, software
from quadrat.stages.catalogue import STAGES
from quadrat.stages.declaration import NAMING_COLUMNS, Stage

STATE = ".quadrat"
"""The folder, under the results, of what belongs to no analysis: the lock and Snakemake's own records."""
_PLAIN = re.compile(r"\w[\w.-]*", re.ASCII)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:DIGITS]


def as_record(settings: dict[str, Any], **more: Any) -> str:
    """Everything but its input files that a job's results depend on."""
    return json.dumps({"settings": settings, "software": software(), **more}, sort_keys=True, indent=1)


def alias(name: str) -> str:
    """What Snakemake calls an analysis's folder. It reads braces as wildcards, and clusters pass names through
    shells, so any name but a plain one is reached through a link."""
    return name if _PLAIN.fullmatch(name) else f".link-{digest(name)}"


def _is_configured(stage: Stage, analysis: Analysis) -> bool:
    """Whether it runs unless `--stage` says otherwise."""
    if stage.name in ON_REQUEST:
        return stage.name in analysis.model_fields_set
    return stage.skipped_with not in analysis.skip and not stage.lacks(analysis)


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
    single: tuple[str, ...] = ()
    """The analyses whose survey has proved to have one species."""

    def __post_init__(self) -> None:
        for name, analysis in self.config.analyses.items():
            for stage in (STAGES[each] for each in self.stages(name) if STAGES[each].unweighted):
                remedy = (
                    f"To describe the sample alone, put `{stage.unweighted}` in an analysis without weights or strata."
                )
                analysis.sampling.refuse_draw(f"{name}: the stage '{stage.name}'", remedy)

    @property
    def reporting(self) -> bool:
        return not self.requested or "report" in self.requested

    def stages(self, name: str) -> list[str]:
        """Those that run, in order."""
        left_out = self.left_out(name)
        return [stage for stage in self._wanted(name) if stage not in left_out]

    def left_out(self, name: str) -> list[str]:
        return [stage for stage in self._wanted(name) if STAGES[stage].paired] if name in self.single else []

    def _wanted(self, name: str) -> list[str]:
        """With those that they rest on."""
        analysis = self.config.analyses[name]
        wanted = {"survey", *(stage for stage in self.requested or ["report"] if not STAGES[stage].lacks(analysis))}
        for stage in reversed(STAGES.values()):
            if stage.name in wanted:
                wanted.update(stage.needs(analysis))
                wanted.update(other for other in stage.gathers if _is_configured(STAGES[other], analysis))
        return [stage for stage in STAGES if stage in wanted]

    def gathered(self, name: str, stage: Stage) -> list[str]:
        return [other for other in self.stages(name) if other in stage.gathers]

    def outputs(self, name: str, stages: Iterable[str]) -> list[str]:
        """The files that these stages write in the analysis's folder."""
        files = []
        for stage in (STAGES[each] for each in stages):
            files += stage.outputs(self.gathered(name, stage))
            if stage.drawn_apart and self.reporting:
                files += stage.figure_files()
        return files

    def sections(self, name: str, keys: Iterable[str]) -> dict[str, Any]:
        """The named sections and `section.key`s of an analysis, with their defaults filled in."""
        analysis = self.config.analyses[name]
        sampling = analysis.sampling.with_random(parse_formula(analysis.model.formula).groups)
        analysis = analysis.model_copy(update={"sampling": sampling})
        chosen: dict[str, Any] = {}
        for title, _, key in (key.partition(".") for key in keys):
            if (section := getattr(analysis, title)) is not None:
                chosen.setdefault(title, {}).update(section.model_dump(mode="json", include={key} if key else None))
        return chosen

    def resolved(self, name: str) -> dict[str, Any]:
        """The settings that shape this run's results. Shards do not."""
        sections = self.sections(name, [key for stage in self.stages(name) for key in STAGES[stage].settings])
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

    def record(self, name: str, stage: Stage, checksums: Callable[[str], dict[str, str]]) -> str:
        """The content of a stage's settings file."""
        settings, beside = self._declared(name, stage, checksums)
        return as_record(settings, **beside)

    def to_check(self, name: str) -> dict[str, Any]:
        """Each stage's settings, by its name. The check itself finds which stages the tables leave out."""
        whole = replace(self, single=())
        return {stage: whole._declared(name, STAGES[stage], lambda _: {})[0] for stage in whole.stages(name)}

    def _declared(
        self, name: str, stage: Stage, checksums: Callable[[str], dict[str, str]]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings and the facts that a stage declares."""
        settings, beside = self.sections(name, stage.settings), dict[str, Any]()
        for fact in stage.facts:
            match fact:
                case "seed":
                    beside[fact] = self.config.seed
                case "tables":
                    beside[fact] = checksums(name)
                case "columns":
                    settings |= self.sections(name, [*NAMING_COLUMNS, "test.permutations", "fourth_corner.traits"])
                case "stages":
                    settings[fact] = self.gathered(name, stage)
                case "page":
                    settings |= {"name": name, "config": self.resolved(name), "software": list(software().items())}
                    settings["left_out"] = self.left_out(name)
                case _:
                    assert_never(fact)
        return settings, beside

    def provenance(self, name: str, checksums: dict[str, str]) -> str:
        stages = self.stages(name)
        return as_record(self.resolved(name), analysis=name, seed=self.config.seed, stages=stages, sha256=checksums)

    def index_record(self) -> str:
        headlines = {
            name: None if name in self.failed else [stage for stage in self.stages(name) if STAGES[stage].headline]
            for name in self.config.analyses
        }
        return as_record({"analyses": headlines})

    def frozen(self) -> str:
        """The plan as a config for Snakemake, so that a job on a cluster never sees a later edit."""
        launch: dict[str, Any] = {"folder": str(self.folder), "requested": self.requested, "failed": self.failed}
        config = self.config.model_dump(mode="json", exclude_unset=True)
        launch |= {"config": config, "checksums": self.checksums, "single": self.single}
        return json.dumps({"launch": launch, "pathvars": {"results": ".."}})

    @classmethod
    def thawed(cls, launch: dict[str, Any]) -> "Plan":
        config = Config.model_validate(launch["config"])
        requested, failed = tuple(launch["requested"]), tuple(launch["failed"])
        return cls(config, Path(launch["folder"]), requested, failed, launch["checksums"], tuple(launch["single"]))
