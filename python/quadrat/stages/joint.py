"""The joint model.

Settings: joint; the seed.
Loads: work/counts.parquet, work/sites_joint.parquet; with several shards, work/joint_shard_<number>.npz, which
`run_shard` writes.
Writes: joint/{pairs.csv, matrix.csv, partial.csv, environmental.csv, coefficients.csv, chains.csv, summary.json,
correlations.svg, correlations.pdf, convergence.svg, convergence.pdf}, work/joint_pairs.parquet.
"""

from quadrat.association.joint.chains import Chain, Plan, Presences
from quadrat.association.joint.result import JointModel
from quadrat.stages.job import Job


def _prepared(job: Job) -> tuple[Presences, Plan]:
    settings = job.settings["joint"]
    plan = Plan(settings["chains"], settings["effective_draws"], settings["max_draws"], job.seed)
    return Presences.of(job.load("counts"), job.load("sites_joint"), settings["formula"]), plan


def run_shard(job: Job) -> None:
    (presences, plan), shards = _prepared(job), job.settings["joint"]["shards"]
    numbers = range(plan.chains * job.shard // shards, plan.chains * (job.shard + 1) // shards)
    chains = presences.sample(plan, numbers, job.threads)
    traces = {f"traces_{place}": chain.traces for place, chain in enumerate(chains)}
    job.store_arrays(f"joint_shard_{job.shard}", lengths=[chain.length for chain in chains], **traces)


def _stored_chains(job: Job, shard: int) -> list[Chain]:
    stored = job.load_arrays(f"joint_shard_{shard}")
    return [Chain(stored[f"traces_{place}"], int(length)) for place, length in enumerate(stored["lengths"])]


def run(job: Job) -> None:
    (presences, plan), shards = _prepared(job), job.settings["joint"]["shards"]
    if shards == 1:
        chains = presences.sample(plan, range(plan.chains), job.threads)
    else:
        chains = [chain for shard in range(shards) for chain in _stored_chains(job, shard)]
    model = JointModel.merged(presences, plan, chains, job.threads)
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
