"""The joint model.

Settings: joint; the seed.
Loads: work/counts.parquet, work/sites_joint.parquet; with several shards, work/joint_shard_<number>.npz, which
`run_shard` writes.
Writes: joint/{pairs.csv, matrix.csv, partial.csv, environmental.csv, coefficients.csv, chains.csv, summary.json,
correlations.svg, correlations.pdf, convergence.svg, convergence.pdf}, work/joint_pairs.parquet.
"""

from quadrat.association.joint.chains import Chain, Occurrences
from quadrat.association.joint.result import JointModel
from quadrat.config.association import JointSettings
from quadrat.stages.job import Job


def _prepared(job: Job) -> tuple[Occurrences, JointSettings]:
    settings = JointSettings(**job.settings["joint"])
    return Occurrences.of(job.load("counts"), job.load("sites_joint"), settings.formula), settings


def run_shard(job: Job) -> None:
    (occurrences, settings), shards = _prepared(job), job.settings["joint"]["shards"]
    numbers = range(settings.chains * job.shard // shards, settings.chains * (job.shard + 1) // shards)
    chains = occurrences.sample(settings, job.seed, numbers, job.threads)
    traces = {f"traces_{place}": chain.traces for place, chain in enumerate(chains)}
    job.store_arrays(f"joint_shard_{job.shard}", lengths=[chain.length for chain in chains], **traces)


def _stored_chains(job: Job, shard: int) -> list[Chain]:
    stored = job.load_arrays(f"joint_shard_{shard}")
    return [Chain(stored[f"traces_{place}"], int(length)) for place, length in enumerate(stored["lengths"])]


def run(job: Job) -> None:
    (occurrences, settings), shards = _prepared(job), job.settings["joint"]["shards"]
    if shards == 1:
        chains = occurrences.sample(settings, job.seed, range(settings.chains), job.threads)
    else:
        chains = [chain for shard in range(shards) for chain in _stored_chains(job, shard)]
    model = JointModel.merged(occurrences, settings, chains, job.threads)
    job.store("joint_pairs", model.pairs)
    job.write_table("joint/pairs.csv", model.pairs)
    job.write_table("joint/matrix.csv", model.matrix, index=True)
    job.write_table("joint/partial.csv", model.partial)
    job.write_table("joint/environmental.csv", model.pairs[:0] if model.environmental is None else model.environmental)
    job.write_table("joint/coefficients.csv", model.coefficients)
    job.write_table("joint/chains.csv", model.chains)
    job.write_summary("joint", model.summary())
    job.write_figure("joint/correlations", model.plot())
    job.write_figure("joint/convergence", model.plot_convergence())
