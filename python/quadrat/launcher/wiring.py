"""The plan as the rules see it: functions of a job's wildcards.

A stage's settings reach it in a file that is named by their digest. New settings are therefore a missing file, which
Snakemake notices even when it has lost its own records.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from quadrat.base.errors import QuadratError, suggestion
from quadrat.config.analysis import Analysis
from quadrat.config.document import Document, read_document
from quadrat.config.load import validated
from quadrat.pipeline.plan import STATE, Plan, alias, digest
from quadrat.pipeline.provenance import checksum
from quadrat.pipeline.resources import Demand, demand, survey_size

Workflow = Any
Wildcards = Any
"""Snakemake's own types, which it does not annotate."""
FOLDER = "<results>/{analysis}"
NETWORKS = ("correlation", "partial", "joint")


def _plan(workflow: Workflow, config: dict[str, Any]) -> Plan:
    if "launch" in config:
        return Plan.thawed(config["launch"])
    if not workflow.modifier.is_main_snakefile():
        given = {key: value for key, value in config.items() if key != "pathvars"}
        return Plan(validated(Document(Path("the module's config"), given, {})), Path.cwd())
    # The file is read again, because Snakemake's YAML turns `007` into 7 and overlooks a repeated key.
    document = read_document(path := Path(workflow.configfiles[-1]))
    content = document.content | dict(workflow.config_settings.config)
    content.pop("pathvars", None)
    return Plan(validated(Document(path, content, document.lines)), path.absolute().parent)


class Wiring:
    """Made once by rules/common.smk. It writes nothing."""

    def __init__(self, workflow: Workflow, config: dict[str, Any]) -> None:
        self.workflow = workflow
        self.launched = "launch" in config
        self.plan = _plan(workflow, config)
        self.results = Path(workflow.pathvars.apply("<results>"))
        analyses = self.plan.config.analyses
        linked = workflow.modifier.is_main_snakefile()
        self.folders = {name: alias(name) if linked else name for name in analyses}
        self.names = {folder: name for name, folder in self.folders.items()}
        self._tracked: dict[str, tuple[str, ...]] = {}
        self._digests: dict[tuple[str, str], str] = {}

    def name(self, wildcards: Wildcards) -> str:
        if wildcards.analysis not in self.names:
            known = self.names
            raise QuadratError(f"There is no analysis '{wildcards.analysis}'. {suggestion(wildcards.analysis, known)}")
        return self.names[wildcards.analysis]

    def analysis(self, wildcards: Wildcards) -> Analysis:
        return self.plan.config.analyses[self.name(wildcards)]

    def stages(self, wildcards: Wildcards) -> list[str]:
        return self.plan.stages(self.name(wildcards))

    def current(self) -> list[str]:
        """The analyses that are still in the run."""
        return [name for name in self.folders if name not in self.plan.failed]

    def _made_by_rules(self, name: str) -> dict[str, str]:
        """The input files that a rule makes, as when Quadrat is a module of another workflow."""
        if self.launched:
            return {}
        files = self.plan.config.analyses[name].files().items()
        return {key: path for key, path in files if any(rule.is_producer(path) for rule in self.workflow.rules)}

    def made_tables(self, wildcards: Wildcards) -> list[str]:
        """Every other table is tracked by its checksum, which a file's date cannot deceive."""
        return list(self._made_by_rules(self.name(wildcards)).values())

    def _checksums(self, name: str) -> dict[str, str]:
        made = self._made_by_rules(name)
        files = self.plan.config.analyses[name].files().items()
        return {path: self.plan.checksum(name, key) for key, path in files if key not in made}

    def _provenance(self, name: str, checksums: dict[str, str]) -> str:
        plan = self.plan
        return plan.record(
            plan.resolved(name), analysis=name, seed=plan.config.seed, stages=plan.stages(name), sha256=checksums
        )

    def provenance(self, wildcards: Wildcards, input: list[str]) -> str:
        """The content of provenance.json. Snakemake asks again once the tables that rules make are there."""
        made = {path: checksum(Path(path)) for path in input[1:]}
        return self._provenance(name := self.name(wildcards), self._checksums(name) | made)

    def record(self, stage: str, folder: str) -> str:
        """The content of a stage's settings file."""
        plan = self.plan
        if stage == "index":
            stages = {name: None if name in plan.failed else plan.stages(name) for name in self.folders}
            return plan.record({"analyses": stages})
        name = self.names[folder]
        if stage == "provenance":
            return self._provenance(name, self._checksums(name))
        keys = self._tracked[stage]
        settings = plan.sections(name, [key for key in keys if key != "seed"])
        if stage == "survey":
            return plan.record(settings, tables=self._checksums(name))
        if stage == "network":
            settings["stages"] = [other for other in plan.stages(name) if other in NETWORKS]
        if stage == "report":
            settings = {"name": name, "stages": plan.stages(name), "config": plan.resolved(name)}
        return plan.record(settings, **{"seed": plan.config.seed} if "seed" in keys else {})

    def settings_file(self, stage: str, folder: str) -> str:
        if (stage, folder) not in self._digests:
            self._digests[stage, folder] = digest(self.record(stage, folder))
        return f"{self.results}/{folder}/work/settings/{stage}/{self._digests[stage, folder]}.json"

    def tracked(self, stage: str, *keys: str) -> Callable[[Wildcards], str]:
        """Declare the sections, `section.key`s and `seed` that a stage is given, and so runs again for."""
        self._tracked.setdefault(stage, keys)
        return lambda wildcards: self.settings_file(stage, self.folders[self.name(wildcards)])

    def index_settings(self, _: Wildcards) -> str:
        return self.settings_file("index", STATE)

    def shards(self, stage: str) -> Callable[[Wildcards], list[str]]:
        """The files of a stage's shards; none when one job does all the work."""

        def files(wildcards: Wildcards) -> list[str]:
            count = getattr(self.analysis(wildcards), stage).shards
            return [f"{FOLDER}/work/{stage}_shard_{shard}.npz" for shard in range(count) if count > 1]

        return files

    def demand(self, stage: str, wildcards: Wildcards) -> Demand:
        size = survey_size(self.results / wildcards.analysis / "survey/counts.csv")
        return demand(stage, self.analysis(wildcards), size)
