"""Mixed models beside glmmTMB and GPBoost: their speed, and whether they reach the same maximum.

python benchmarks/mixed.py [--cases FOLDER] [--peer-species N] [--large]
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import Case, best_time, load_case, print_table, run_r, time_and_memory
from mixed_coverage import Plots

import quadrat
from quadrat.design.formula.syntax import parse_formula

FAMILIES = {
    "binomial": ("binomial", "bernoulli_logit"),
    "poisson": ("poisson", "poisson"),
    "negative_binomial": ("nbinom2", "negative_binomial"),
    "zero_inflated": ("nbinom2, ziformula = ~1", None),
    "ordered_beta": ("ordbeta, start = list(psi = c(-1, 1))", None),
    "tweedie": ("tweedie", "tweedie"),
    "gamma": ("Gamma(link = 'log')", "gamma"),
    "gaussian": ("gaussian", "gaussian"),
}
GLMMTMB = """
sites[] <- lapply(sites, function(x) if (is.factor(x)) factor(x, sort(levels(x), method = "radix")) else x)
one <- function(y) {{
  sites$y <- y
  time <- seconds(model <- try(suppressWarnings(glmmTMB(y {formula}, sites, family = {family})), silent = TRUE))
  if (inherits(model, "try-error")) return(c(time, rep(NA, {width})))
  deviations <- unlist(lapply(VarCorr(model)$cond, attr, "stddev"))
  c(time, -model$fit$objective, fixef(model)$cond, suppressWarnings(sqrt(diag(vcov(model)$cond))), sort(deviations))
}}
invisible(one(counts[[1]]))
lapply(counts, one)
"""


def glmmtmb(case, model, species):
    """A row for each species: seconds, log-likelihood, coefficients, their errors, and the sorted deviations."""
    top, width = (
        getattr(model.family, "top", 1),
        1 + 2 * len(model.design.columns) + len(model.variances) // len(model.species),
    )
    code = GLMMTMB.format(formula=case.formula, family=FAMILIES[model.family.name][0], width=width)
    counts = case.counts[species] / top
    if not (found := run_r(code, ["glmmTMB"], counts=counts, sites=case.sites)):
        return np.full((len(species), 1 + width), np.nan)
    found = np.reshape(found, (len(species), -1))
    found[:, 1] -= np.log(top) * ((counts > 0) & (counts < 1)).sum().to_numpy()
    return found


def gpboost(case, model, species):
    """Its mean seconds for a species, on two threads and with standard errors. It has no mass at both ends."""
    try:
        import gpboost
    except ImportError:
        return np.nan
    likelihood = FAMILIES[model.family.name][1] or FAMILIES["tweedie"][1]
    groups, start = np.column_stack([part.group for part in model.random]), time.perf_counter()
    for name in species:
        try:
            peer = gpboost.GPModel(group_data=groups, likelihood=likelihood, num_parallel_threads=2)
            peer.fit(y=case.counts[name].to_numpy(float), X=model.design.matrix)
            peer.get_coef(std_err=True)
        except gpboost.basic.GPBoostError:
            return np.nan
    return (time.perf_counter() - start) / len(species)


def fitted(case):
    model = quadrat.fit(case.counts, case.sites, threads=2, **case.settings["model"])
    _ = model.coefficients, model.variances
    return model


def compared(case, peer_species):
    case = replace(case, sites=case.sites[parse_formula(case.formula).all_columns])
    model, ours = fitted(case), best_time(lambda: fitted(case), 5)
    varying = case.counts.columns[model.informative]
    species = varying[np.unique(np.linspace(0, len(varying) - 1, peer_species).round().astype(int))]
    theirs, width = glmmtmb(case, model, species), len(model.design.columns)
    table = model.species.set_index("species").loc[species]
    gain = table["log_likelihood"].to_numpy() - theirs[:, 1]
    same = (np.abs(gain) < 1e-3) & (table["status"] == "ok").to_numpy()

    def own(frame, column):
        return frame.set_index("species").loc[species, column].to_numpy().reshape(len(species), -1)

    errors = (
        np.abs(own(model.coefficients, "estimate") - theirs[:, 2 : 2 + width]) / theirs[:, 2 + width : 2 + 2 * width]
    )
    deviations = np.abs(np.sort(own(model.variances, "sd")) - theirs[:, 2 + 2 * width :])
    slow, other = theirs[:, 0].mean() * len(varying), gpboost(case, model, species) * len(varying)
    return {
        "Survey": case.name,
        "Family": model.family.name,
        "Quadrat (s)": ours,
        "glmmTMB (s)": slow,
        "Ratio": slow / ours,
        "GPBoost (s)": other,
        "Ratio, GPBoost": other / ours,
        "Same, higher, lower": f"{(np.abs(gain) < 1e-3).sum()}, {(gain >= 1e-3).sum()}, {(gain <= -1e-3).sum()}",
        "Failed: ours, theirs": f"{(model.species['status'] == 'failed').sum()}, {np.isnan(theirs[:, 1]).sum()}",
        "Coefficients (SE)": f"{np.nanmax(errors[same], initial=0):.0e}",
        "Deviations": f"{np.nanmax(deviations[same], initial=0):.0e}",
    }


def simulated():
    for family in FAMILIES:
        counts, sites, _ = Plots(family, 20, 6, 24).draw(np.random.default_rng(1))
        yield Case("simulated", counts, sites, None, {"model": {"formula": "~ arm + x + (1 | plot)", "family": family}})


def large():
    for formula in ("(1 | plot)", "(1 + x | plot)", "(1 | plot) + (1 | year)"):
        code = (
            f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
            "import numpy as np, quadrat; from mixed_coverage import Plots\n"
            "counts, sites, _ = Plots('negative_binomial', 5000, 20, 32).draw(np.random.default_rng(1))\n"
            "sites['year'] = np.arange(len(sites)) % 20\n"
            f"quadrat.fit(counts, sites, '~ arm + x + {formula}', threads=2).coefficients"
        )
        seconds, peak = time_and_memory([sys.executable, "-c", code])
        yield {
            "100,000 sites in 5,000 plots, 32 species": formula.replace("|", "\\|"),
            "Seconds": seconds,
            "Peak MB": peak,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder of cases whose formulas have random effects")
    parser.add_argument("--peer-species", type=int, default=24, help="the peers' times are scaled up from so many")
    parser.add_argument("--large", action="store_true")
    given = parser.parse_args()
    cases = map(load_case, sorted(given.cases.iterdir())) if given.cases else simulated()
    print_table(large() if given.large else (compared(case, given.peer_species) for case in cases))
