"""The calibration of the community test in plain sentences."""

from math import isnan

from quadrat.base.multiplicity import LEVEL
from quadrat.base.results import Summary
from quadrat.families.choice import FAMILIES
from quadrat.inference.calibration import SHORTCUT, Calibration
from quadrat.presentation.words.sampling import sampling_text


def procedure_title(procedure: str) -> str:
    titles = {name + SHORTCUT: family.title for name, family in FAMILIES.items()}
    return (titles | {"permutation": "permutation", "pit_trap": "PIT-trap"})[procedure]


def calibration_summary(result: Calibration) -> Summary:
    findings, cautions = [], []
    own = result.rates[result.rates["sites"] == result.sites]
    for term, rows in own.groupby("term", sort=False):
        ours, *shortcuts = rows[rows["effect"] == 0].to_dict("records")
        if isnan(ours["rejection_rate"]):
            findings.append(f"{term} is untestable on this design: it has too few replicates to reach 0.05.")
            continue
        others = " and ".join(f"{row['rejection_rate']:.1%} ({procedure_title(row['procedure'])})" for row in shortcuts)
        findings.append(
            f"Where {term} had no effect, the test found one in {ours['rejection_rate']:.1%} of simulated surveys "
            f"({ours['lower']:.1%} to {ours['upper']:.1%}; 5% is intended). "
            f"Chi-square shortcuts would give {others}."
        )
        if ours["lower"] > LEVEL:
            cautions.append(
                f"The test of {term} rejects too often on this design. Trust only a p-value well below 0.05."
            )
        power = rows[(rows["effect"] > 0) & (rows["procedure"] == ours["procedure"])]
        if len(power):
            found = ", ".join(
                f"{rate:.0%} at {effect:g}"
                for effect, rate in zip(power["effect"], power["rejection_rate"], strict=True)
            )
            findings.append(f"The power for {term} is {found}, by the SD of the species' slopes.")
    if failed := result.rates.drop_duplicates(["term", "sites", "effect"])["failed_fits"].sum():
        cautions.append(f"Failed fits in the simulations: {failed}. Each counted against significance.")
    dependence = "" if result.sampling.independent else f" and for {sampling_text(result.sampling)}"
    methods = (
        f"The test's level was checked on {result.settings.surveys:,} surveys for each term, simulated from the fitted "
        f"null model with a Gaussian copula for the species' correlation{dependence}, and each tested with up to "
        f"{result.settings.resamples:,} resamples."
    )
    return Summary(findings, cautions, methods)
