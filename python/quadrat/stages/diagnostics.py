"""Whether the model's assumptions hold.

Settings: none.
Loads: work/counts.parquet, work/sites_model.parquet, work/model.npz.
Writes: diagnostics/{families, residuals, envelope, zeros, worst_species, worst_sites}.csv,
diagnostics/summary.json, and the figures diagnostics/{residuals, covariates}.
"""

from quadrat.models.diagnostics.result import diagnose
from quadrat.stages.job import Job
from quadrat.stages.stored_models import load_model


def run(job: Job) -> None:
    result = diagnose(load_model(job), seed=job.seed)
    for name in ("families", "residuals", "envelope", "zeros", "worst_species", "worst_sites"):
        job.write_table(f"diagnostics/{name}.csv", getattr(result, name))
    job.write_figure("diagnostics/residuals", result.plot())
    job.write_figure("diagnostics/covariates", result.plot_covariates())
    job.write_summary("diagnostics", result.summary())
