"""The page that links the analyses. It is given the headline stages of each, or None for one that failed."""

from quadrat.presentation.report.page import index_page
from quadrat.stages.job import Job


def run(job: Job) -> None:
    findings = {
        name: stages and [line for stage in stages for line in job.read_summary(f"../{name}/{stage}").findings]
        for name, stages in job.settings["analyses"].items()
    }
    job.write_bytes("../index.html", index_page(findings))
