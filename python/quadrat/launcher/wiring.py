"""The plan as the rules see it: functions of a job's wildcards.

A stage's settings reach it in a file that is named by their digest. New settings are therefore a missing file, which
Snakemake notices even when it has lost its own records.
"""

from pathlib import Path
from typing import Any, ClassVar

from quadrat.base.errors import QuadratError, suggestion
from quadrat.config.analysis import Analysis
from quadrat.config.document import Document, read_document
from quadrat.launcher.engine import Workflow
from quadrat.pipeline.checks import checked_config
from quadrat.pipeline.plan import STATE, Plan, alias, as_record, digest
from quadrat.pipeline.provenance import checksum
from quadrat.pipeline.resources import Demand, demand, survey_size
from quadrat.stages.catalogue import STAGES

Wildcards = Any
"""Snakemake's own type, which it does not annotate."""


def _plan(workflow: Workflow, config: dict[str, Any]) -> Plan:
    if "launch" in config:
        return Plan.thawed(config["launch"])
    if workflow.is_module:
        given = {key: value for key, value in config.items() if key != "pathvars"}
        return Plan(checked_config(Document(Path("the module's config"), given, {})), Path.cwd())
    # The file is read again, because Snakemake's YAML turns `007` into 7 and overlooks a repeated key.
    path, overrides = workflow.config_source()
    document = read_document(path)
    content = document.content | overrides
    content.pop("pathvars", None)
    return Plan(checked_config(Document(path, content, document.lines)), path.absolute().parent)


class Wiring:
    """Made once by rules/common.smk. It writes nothing."""

    latest: ClassVar["Wiring"]
    """That of the pass which `quadrat run` is following."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow = Workflow(workflow)
        self.launched = "launch" in config
        self.plan = _plan(self.workflow, config)
        self.results = self.workflow.results
        self.folders = {name: name if self.workflow.is_module else alias(name) for name in self.plan.config.analyses}
        self.names = {folder: name for name, folder in self.folders.items()}
        self._digests: dict[tuple[str, str], str] = {}
        Wiring.latest = self

    def name(self, wildcards: Wildcards) -> str:
        if (folder := wildcards.analysis) not in self.names:
            raise QuadratError(f"There is no analysis '{folder}'. {suggestion(folder, self.names)}")
        return self.names[folder]

    def analysis(self, wildcards: Wildcards) -> Analysis:
        return self.plan.config.analyses[self.name(wildcards)]

    def current(self) -> dict[str, str]:
        """The folders of the analyses that are still in the run, by name."""
        return {name: folder for name, folder in self.folders.items() if name not in self.plan.failed}

    def _made_by_rules(self, name: str) -> dict[str, str]:
        """The input files that a rule makes, as when Quadrat is a module of another workflow."""
        files = self.plan.config.analyses[name].files()
        return {} if self.launched else {key: path for key, path in files.items() if self.workflow.makes(path)}

    def made_tables(self, wildcards: Wildcards) -> list[str]:
        """Every other table is tracked by its checksum, which a file's date cannot deceive."""
        return list(self._made_by_rules(self.name(wildcards)).values())

    def _checksums(self, name: str) -> dict[str, str]:
        made = self._made_by_rules(name)
        files = self.plan.config.analyses[name].files().items()
        return {path: self.plan.checksum(name, key) for key, path in files if key not in made}

    def provenance(self, wildcards: Wildcards, input: list[str]) -> str:
        """The content of provenance.json. Snakemake asks again once the tables that rules make are there."""
        made = {path: checksum(Path(path)) for path in input[1:]}
        return self.plan.provenance(name := self.name(wildcards), self._checksums(name) | made)

    def record(self, job: str, folder: str) -> str:
        """The content of the settings file of a stage, or of the check, the index or provenance."""
        if job == "index":
            return self.plan.index_record()
        name = self.names[folder]
        if job == "provenance":
            return self.plan.provenance(name, self._checksums(name))
        if job == "check":
            return as_record(self.plan.to_check(name))
        return self.plan.record(name, STAGES[job], self._checksums)

    def settings_file(self, job: str, folder: str) -> str:
        if (job, folder) not in self._digests:
            self._digests[job, folder] = digest(self.record(job, folder))
        return f"{self.results}/{folder}/work/settings/{job}/{self._digests[job, folder]}.json"

    def index_settings(self, _: Wildcards) -> str:
        return self.settings_file("index", STATE)

    def demand(self, wildcards: Wildcards, input: Any, like: str = "") -> Demand:
        """Of a job of the stage that it is `like`, or else of the one whose settings are among its inputs."""
        size = survey_size(self.results / wildcards.analysis / "survey/counts.csv")
        return demand(like or Path(input.settings).parent.name, self.analysis(wildcards), size)
