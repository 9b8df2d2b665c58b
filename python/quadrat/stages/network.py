"""The graphs, their nodes' measures and their comparison.

Settings: stages, the list of those of correlation, partial and joint that run.
Loads: work/counts.parquet, work/traits.parquet, and work/<stage>_pairs.parquet for each of those.
Writes: network/{<stage>.graphml, nodes.csv, graphs.csv, comparison.csv, summary.json, networks.svg, networks.pdf,
heat_maps.svg, heat_maps.pdf, agreement.svg, agreement.pdf}.
"""

from quadrat.networks.comparison import compare_networks
from quadrat.stages.job import Job


def run(job: Job) -> None:
    pairs = {stage: job.load(f"{stage}_pairs") for stage in job.settings["stages"]}
    result = compare_networks(pairs, job.load("counts"), job.load("traits"), threads=job.threads)
    for stage, network in result.networks.items():
        job.write_bytes(f"network/{stage}.graphml", network.graphml())
    job.write_table("network/nodes.csv", result.nodes)
    job.write_table("network/graphs.csv", result.graphs)
    job.write_table("network/comparison.csv", result.comparison)
    job.write_summary("network", result.summary())
    job.write_figure("network/networks", result.plot())
    job.write_figure("network/heat_maps", result.plot_heat_maps())
    job.write_figure("network/agreement", result.plot_agreement())
