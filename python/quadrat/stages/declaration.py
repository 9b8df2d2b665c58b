"""What a stage says of itself. The plan, the rules, its site columns, provenance and the report follow from it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from quadrat.presentation.report.chapters import Chapter
from quadrat.stages.cost import Cost, Problem

if TYPE_CHECKING:
    from quadrat.config.analysis import Analysis

NAMING_COLUMNS = (
    *("model.formula", "model.offset", "model.trials", "test.blocks", "test.series", "test.pairwise"),
    *("sampling.blocks", "sampling.random", "sampling.series", "sampling.coordinates"),
    *("sampling.weights", "sampling.strata"),
    *("correlation.formula", "joint.formula", "ordination.formula", "ordination.colour", "groups.by"),
)
"""The settings that name site columns. A stage that is given one is handed its columns too."""


def left_out_note(stages: Sequence[str]) -> str:
    return f"The survey has one species, so the stages that compare species are left out: {', '.join(stages)}."


@dataclass(frozen=True)
class Stage:
    name: str
    settings: tuple[str, ...] = ()
    """The sections and `section.key`s that it is given. It runs again for them, and provenance records them."""
    facts: tuple[Literal["seed", "tables", "columns", "stages", "page"], ...] = ()
    """What else it is given and runs again for: the seed; the input tables' checksums; the settings that say what each
    stage is handed; the stages that it gathers; the analysis's name, config and software."""
    guard: str = ""
    """The setting of a formula. The stage is also handed the columns that may show a sampling that was not stated."""

    skipped_with: str = ""
    """The entry of `skip` that leaves it out."""
    lacks: Callable[["Analysis"], str | None] = lambda _: None
    """What an analysis would need in order to have the stage."""
    unweighted: str = ""
    """The section that asks for it, if it cannot allow for weights or strata. An analysis with both is refused."""
    paired: bool = False
    """It compares species, and so is left out for a survey of one."""
    needs: Callable[["Analysis"], Sequence[str]] = lambda _: ()
    """The stages that must run first, besides `survey`."""
    gathers: tuple[str, ...] = ()
    """The stages whose results it takes in, where the analysis has them."""
    cost: Callable[[Problem], Cost] = lambda _: Cost(0, 0)

    tables: dict[str, str | None] = field(default_factory=dict)
    """Captions by the name of the result's table and its file. The report shows those that have one, in this order."""
    figures: dict[str, str | None] = field(default_factory=dict)
    """Likewise. The first is the result's `plot()`, and any other its `plot_<name>()`."""
    drawn_apart: bool = False
    """Its figures are left to its module's `draw(job)`, which runs only for the report."""
    kept: tuple[str, ...] = ()
    """The tables that later jobs load, as `<stage>_<table>`."""
    files: tuple[str, ...] = ()
    """Whatever else it writes in the analysis's folder."""
    file_for_each: str = ""
    """The pattern of a file that it writes for each stage that it gathers."""

    chapter: Chapter | None = None
    closing: int | None = 1
    """How many of its findings close the run; None for all."""
    headline: bool = False
    """Its findings are on the index page."""

    @property
    def columns(self) -> list[str]:
        """Those of its settings that name site columns."""
        return [key for key in NAMING_COLUMNS if key in self.settings or key.partition(".")[0] in self.settings]

    def figure_files(self) -> list[str]:
        return [f"{self.name}/{stem}.{kind}" for stem in self.figures for kind in ("svg", "pdf")]

    def outputs(self, gathered: Iterable[str] = ()) -> list[str]:
        """What `run` writes in the analysis's folder."""
        files = [f"{self.name}/{stem}.csv" for stem in self.tables]
        if self.chapter:
            files.append(f"{self.name}/summary.json")
        if not self.drawn_apart:
            files += self.figure_files()
        if self.file_for_each:
            files += map(self.file_for_each.format, gathered)
        return [*files, *(f"work/{self.name}_{stem}.parquet" for stem in self.kept), *self.files]
