"""The models and their tests in plain sentences."""

from typing import TYPE_CHECKING

from quadrat.base.errors import listing
from quadrat.base.multiplicity import LEVEL
from quadrat.base.results import Summary
from quadrat.presentation.words.references import BELL, BINDER, DUNN, KUBINEC, MULLER, SATTERTHWAITE, WANG
from quadrat.presentation.words.sampling import draw_text, sampling_cautions, sampling_text

if TYPE_CHECKING:
    from quadrat.models.diagnostics.result import Diagnostics
    from quadrat.models.model import Model

_STATUSES = {
    "failed": "The fit failed for {}, which leaves no estimates",
    "separated": "The covariates fully predict some absences or presences of {}, so some coefficients are infinite",
    "unidentified": "Missing cells leave some coefficients undetermined for {}",
    "exact": "The model fits {} exactly, which leaves no spread to estimate",
    "absent": "Never seen, and so adding nothing: {}",
    "constant": "The same at every site, and so adding nothing: {}",
    "no_data": "Every cell is missing for {}",
}


def p_text(p: float) -> str:
    """Enough digits that a p-value near 0.05 is not rounded on to it."""
    return f"p = {p:.3g}" if 0.04 < p < 0.06 else f"p = {p:.2g}" if p >= 1e-4 else f"p = {p:.1e}"


def depth_cautions(model: "Model") -> list[str]:
    settled = model.depths is None or model.depths.converged
    return [] if settled else ["The sites' totals did not converge, so the results are approximate."]


def _variance_finding(model: "Model") -> str:
    parts = [
        f"{group if term == 'Intercept' else f'{term} by {group}'} {own.median():.2g} (zero for {(own == 0).sum():,})"
        for (group, term), own in model.variances.dropna(subset="sd").groupby(["group", "term"], sort=False)["sd"]
    ]
    return f"The random effects' median standard deviations over the species: {'; '.join(parts) or 'none'}."


def model_summary(model: "Model") -> Summary:
    settings, family, status = model.settings, model.family.title, model.species.set_index("species")["status"]
    why = f", chosen because {model.choice.reason}" if model.choice else ""
    sites, species = model.counts.shape
    findings = [f"Fitted {species:,} species at {sites:,} sites with the {family} family{why}."]
    cautions = [
        f"{text.format(f'{len(names)} species ({listing(names, 3)})')}."
        for kind, text in _STATUSES.items()
        if len(names := status.index[status == kind])
    ]
    if model.choice and model.choice.looks_like_classes:
        cautions.insert(
            0, "The values stop at a small number, as classes do. If they are classes, set `family: ordinal`."
        )
    cautions += [*sampling_cautions(sampling := model.sampling), *depth_cautions(model)]
    given = {"offset": settings.offset, "trials": settings.trials if model.cell_trials is None else "for each cell"}
    extras = "".join(f"; {name} {value}" for name, value in given.items() if value)
    methods = (
        f"A generalised linear {'mixed ' if model.random else ''}model was fitted to each species (Wang et al. 2012), "
        f"with the {family} family, the {model.family.link} link and the formula {settings.formula}{extras}."
    )
    sentences, references = [methods, model.family.shape_methods], [WANG]
    if model.family.name == "ordered_beta":
        sentences.append("The ordered beta has exact zeros and full cover (Kubinec 2023).")
        references.append(KUBINEC)
    if model.random:
        findings.append(_variance_finding(model))
        sentences.append("The random effects were integrated out by Laplace's approximation, for maximum likelihood.")
    if model.stated.relative:
        sentences.append("Each site had a free total, so coefficients compare a species with the typical one.")
    if model.stated.weights:
        sentences.append("Every likelihood was weighted by the sites' sampling weights (pseudo-maximum likelihood).")
    sentences.append("Intervals are 95% Wald intervals, or profile-likelihood intervals where an estimate is infinite.")
    if model.draw:
        sentences.append(
            f"They allow for {sampling_text(sampling)}, by Taylor linearisation (Binder 1983) and Student's t; "
            f"{draw_text(model.draw)}."
        )
        references.append(BINDER)
    elif model.random:
        sentences.append(
            "They use Student's t on Satterthwaite's (1946) degrees of freedom, and allow for the variances being "
            f"estimated beside the coefficients. Where the species showed more dependence in {sampling_text(sampling)} "
            "than the random effects explain, a sandwich estimate (Bell and McCaffrey 2002) widened them."
        )
        references += [SATTERTHWAITE, BELL]
    elif not sampling.independent:
        patterns = " and smooth patterns (Müller and Watson 2022)" if sampling.axes else ""
        sentences.append(
            f"They allow for {sampling_text(sampling)}, by a sandwich estimate with small-sample degrees of freedom "
            f"(Bell and McCaffrey 2002){patterns}."
        )
        references += [BELL, MULLER] if sampling.axes else [BELL]
    return Summary(findings, cautions, " ".join(filter(None, sentences)), references)


def diagnostics_summary(result: "Diagnostics") -> Summary:
    from quadrat.models.diagnostics.residuals import SIMULATIONS
    from quadrat.models.diagnostics.rivals import Fault
    from quadrat.presentation.words.correlogram import correlogram_summary

    findings, cautions = [], []
    for name, one in result.judged.items():
        family = one.model.family
        title = family.title if name == family.name else f"{family.title} {family.link}"
        sentence = f"The {title} family is " + (f"not adequate: {one.verdict}" if one.fault else "adequate")
        if one.fault in (None, Fault.WIDE, Fault.NARROW):
            sentence += f" (residual SD {one.spread:.2f}, where 1 is ideal)"
        if one.fault and one.model is result.model:
            cautions.append(f"{sentence}. Treat its results with care.")
        else:
            findings.append(f"{sentence}.")
    if len(names := result.zeros["species"][result.zeros["q_value"] <= LEVEL]):
        cautions.append(f"The model misjudges the absences of {len(names)} species: {listing(names, 3)}.")
    methods = (
        f"The fit was checked with randomised quantile residuals (Dunn and Smyth 1996), against an envelope from "
        f"{SIMULATIONS} surveys that were simulated from the model and refitted."
    )
    if result.model.stated.weights:
        methods += " Their spread, their quantiles and the zeros were weighted by the sampling weights."
        cautions.append(
            "With sampling weights there is no AIC and no test of the zeros, and the verdicts and the envelope are "
            "rough. The plots of residuals show the sample, whose selection can bend them though the model is right."
        )
    alike = correlogram_summary(result)
    return Summary(findings + alike.findings, cautions + alike.cautions, f"{methods} {alike.methods}".strip(), [DUNN])
