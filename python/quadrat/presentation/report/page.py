"""Fills the templates. Every value is escaped, so that a name is never markup."""

from base64 import b64encode
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from quadrat.base.results import Summary
from quadrat.presentation.report.chapters import Chapter
from quadrat.presentation.report.networks import SIDE, Drawing
from quadrat.presentation.report.tables import Table


@dataclass(frozen=True)
class Figure:
    caption: str
    file: str
    svg: bytes

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{b64encode(self.svg).decode()}"


@dataclass(frozen=True)
class Part:
    """What the page shows of one stage."""

    stage: str
    chapter: Chapter
    summary: Summary
    figures: list[Figure]
    tables: list[Table]
    folded: list[Table]
    drawings: list[Drawing]


def _render(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("quadrat.presentation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values).encode()


def unblocked_caution(chapter: Chapter) -> str:
    return (
        f"The sites are not independent, but {chapter.unblocked} treat them so, and are too confident. "
        "The community test and the correlations do not."
    )


def _given(section: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if value not in (None, [], {})}


def report_page(
    name: str, parts: list[Part], config: dict[str, Any], seed: int, software: dict[str, str], checksum: str
) -> bytes:
    settings = {"seed": seed, "analyses": {name: {title: _given(section) for title, section in config.items()}}}
    topics = groupby(parts, lambda part: part.chapter.topic or part.stage)
    return _render(
        "report.html",
        title=name,
        parts=parts,
        side=SIDE,
        methods=[" ".join(part.summary.methods for part in group) for _, group in topics],
        references=sorted(
            {work for part in parts for work in part.summary.references}, key=lambda w: (w.casefold(), w)
        ),
        settings=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None),
        seed=seed,
        software=software,
        checksum=checksum,
    )


def index_page(findings: dict[str, list[str] | None]) -> bytes:
    """Links to the reports. An analysis that failed has no findings, and no link to a report that may be old."""
    return _render("index.html", title="Analyses", findings=findings)
