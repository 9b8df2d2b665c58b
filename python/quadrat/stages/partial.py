"""The correlation of each pair of species, given all the others."""

from quadrat.association.partial.edges import check_settings
from quadrat.association.partial.neighbourhoods import check_gradients
from quadrat.association.partial.result import partial_correlate
from quadrat.config.association import PartialSettings
from quadrat.stages.correlation import load_correlations
from quadrat.stages.job import Job


def check(job: Job) -> None:
    settings, varying = PartialSettings(**job.settings["partial"]), job.load_arrays("varying")["species"]
    check_settings(settings, len(varying))
    if settings.hidden != "auto" and varying.sum() > 1:
        check_gradients(settings.hidden, int(varying.sum()))


def run(job: Job) -> None:
    job.write(partial_correlate(load_correlations(job), **job.settings["partial"], threads=job.threads))
