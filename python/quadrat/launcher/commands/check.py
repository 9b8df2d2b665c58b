"""`quadrat check`: validate a config, and show how its tables and design were understood."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import pandas as pd

from quadrat.base.errors import QuadratError, listing
from quadrat.base.runtime import available_threads
from quadrat.config.analysis import Analysis
from quadrat.config.document import read_document
from quadrat.config.models import TestSettings
from quadrat.config.unconfirmed import as_guessed, unconfirmed
from quadrat.families.choice import Choice, choose_family
from quadrat.inference.community import Layout
from quadrat.launcher.guesses.proposal import as_term
from quadrat.models.model import Model
from quadrat.pipeline.checks import checked_config
from quadrat.pipeline.plan import Plan
from quadrat.presentation.words.sampling import (
    draw_text,
    replicates_text,
    sampling_cautions,
    sampling_text,
    untestable_text,
)
from quadrat.reading.survey import Survey
from quadrat.stages.check import Rehearsal, check_stages
from quadrat.stages.declaration import left_out_note
from quadrat.stages.fit import fitted_model, specified_model
from quadrat.stages.survey import run as read_tables

_MOST_COLUMNS, _MOST_LEVELS = 60, 6
"""So that a table's columns fit on a screen, and a factor's levels on a line."""


def check(config_path: Path) -> Iterator[str]:
    """A report on each analysis. Guesses are shown as they stand, which helps to judge them, and are then refused."""
    document = read_document(config_path)
    try:
        plan = Plan(checked_config(as_guessed(document)), config_path.parent.resolve())
        for number, name in enumerate(plan.config.analyses):
            try:
                with contextlib.chdir(config_path.parent):
                    lines = list(_report(plan, name))
            except QuadratError as error:
                raise QuadratError(f"{name}: {error}") from None
            yield "\n  ".join([f"\n{name}" if number else name, *lines])
    except QuadratError as error:
        raise QuadratError("\n".join(filter(None, [str(error), unconfirmed(document)]))) from None
    if message := unconfirmed(document):
        raise QuadratError(message)


def _report(plan: Plan, name: str) -> Iterator[str]:
    analysis = plan.config.analyses[name]
    whole = Rehearsal("check", Path(), plan.to_check(name), plan.config.seed, available_threads())
    read_tables(whole.of("survey"))
    check_stages(whole)
    survey = cast(Survey, whole.results["survey"])
    plan = replace(plan, single=(name,) if survey.counts.shape[1] == 1 else ())
    stages = plan.stages(name)

    summary = survey.summary()
    yield summary.findings[0]
    yield f"Layout: {survey.layout}."
    yield f"Sites: {listing(survey.counts.index)}."
    yield f"Species: {listing(survey.counts.columns)}; the last is '{survey.counts.columns[-1]}'."
    yield f"Totals of the sites: {_spread(survey.totals)}; {int((survey.totals == 0).sum()):,} empty."
    yield from _family(analysis, survey, fitted_model(whole.of("fit")).choice if "fit" in stages else None)
    yield from _columns("Covariates", survey.sites)
    yield from _columns("Traits", whole.load("traits"))
    if tested := [stage for stage in ("test", "calibration", "fourth_corner") if stage in stages]:
        job = whole.of(tested[0])
        yield from _terms(
            Layout.of(specified_model(job), TestSettings(**job.settings["test"]), job.permutations(), None)
        )
    else:
        if "fit" in stages and ((fitted := fitted_model(whole.of("fit"))).draw or fitted.stated.relative):
            yield from _sampling(fitted)
        yield "Terms: none, so nothing is tested."
    yield from (f"Note: {sentence}" for sentence in summary.findings[1:])
    if left_out := plan.left_out(name):
        yield f"Note: {left_out_note(left_out)}"
    yield from (f"Caution: {sentence}" for sentence in summary.cautions)
    yield f"Stages: {', '.join(stages)}."


def _spread(column: pd.Series) -> str:
    return f"{column.min():.7g} to {column.max():.7g}, median {column.median():.7g}"


def _family(analysis: Analysis, survey: Survey, fitted: Choice | None) -> Iterator[str]:
    choice = fitted or choose_family(survey.counts)
    if analysis.model.family != "auto" or analysis.model.trials:
        yield f"Family: {analysis.model.family.replace('auto', 'binomial')}, as set."
        return
    yield f"Family: {choice.family}, because {choice.reason}."
    if choice.looks_like_classes:
        yield "Caution: the values look like classes. If they are, set `family: ordinal` under `model`."


def _columns(title: str, table: pd.DataFrame) -> Iterator[str]:
    shown = table.iloc[:, :_MOST_COLUMNS]
    if not shown.empty:
        yield f"{title}:"
    width = max((len(as_term(name)) for name in shown.columns), default=0)
    for name, column in shown.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            sizes = column.value_counts(sort=False)
            levels = [f"{level!s:.30} ({size})" for level, size in sizes.iloc[:_MOST_LEVELS].items()]
            if len(sizes) > _MOST_LEVELS:
                levels.append("...")
            text = f"factor, {len(sizes)} {'level' if len(sizes) == 1 else 'levels'}: {', '.join(levels)}"
        else:
            text = f"number, {_spread(column)}" if column.notna().any() else "empty"
        if missing := int(column.isna().sum()):
            text += f"; {missing:,} missing"
        yield f"  {as_term(str(name)):{width}}  {text}"
    if table.shape[1] > _MOST_COLUMNS:
        yield f"  and {table.shape[1] - _MOST_COLUMNS:,} more"


def _sampling(model: Model) -> Iterator[str]:
    parts = [] if model.sampling.independent else [sampling_text(model.sampling)]
    parts += [draw_text(model.draw)] if model.draw else []
    parts += ["relative, so only each site's shares count"] if model.stated.relative else []
    if parts:
        yield f"Sampling: {'; '.join(parts)}."


def _terms(layout: Layout) -> Iterator[str]:
    model, terms = layout.model, [each for each in layout.hypotheses if not each.pair]
    yield from _sampling(model)
    yield f"Terms of {model.formula}, and what counts as a replicate:"
    width = max(len(each.term.name) for each in terms)
    for each in terms:
        if (test := layout.tests.get(each)) is None:
            text = "untestable: the other terms determine it"
        elif test.pieces.given is not None:
            text = f"as {layout.settings.permutations} says"
        else:
            text = replicates_text(test) if test.testable else f"untestable: {untestable_text(test)}"
        yield f"  {each.term.name:{width}}  {text}"
    yield from (f"Caution: {sentence}" for sentence in sampling_cautions(model.sampling))
