"""The graphs, their nodes' measures and their comparison."""

from quadrat.networks.comparison import compare_networks
from quadrat.stages.job import Job


def run(job: Job) -> None:
    pairs = {stage: job.load(f"{stage}_pairs") for stage in job.settings["stages"]}
    result = compare_networks(pairs, job.load("counts"), job.load("traits"), threads=job.threads)
    for stage, network in result.networks.items():
        job.write_bytes(f"network/{stage}.graphml", network.graphml())
    job.write(result)
