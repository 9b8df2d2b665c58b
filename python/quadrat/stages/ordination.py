"""The latent-variable ordination.

Settings: ordination, model.
Loads: work/counts.parquet, work/sites_ordination.parquet.
Writes: ordination/{sites.csv, species.csv, summary.json}, and the figure ordination/biplot.
"""

from quadrat.design.formula.syntax import parse_formula
from quadrat.models.ordination import ordinate
from quadrat.stages.job import Job


def run(job: Job) -> None:
    model, own = job.settings["model"], job.settings["ordination"]
    colour = own["colour"] or next(iter(parse_formula(model["formula"]).columns), None)
    shared = {name: model[name] for name in ("family", "link", "offset", "trials")}
    counts, sites = job.load("counts"), job.load("sites_ordination")
    result = ordinate(counts, sites, **own | {"colour": colour}, **shared, seed=job.seed, threads=job.threads)
    job.write_table("ordination/sites.csv", result.sites)
    job.write_table("ordination/species.csv", result.species)
    job.write_figure("ordination/biplot", result.plot())
    job.write_summary("ordination", result.summary())
