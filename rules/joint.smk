# The joint model. A shard is one chain or several.


JOINT_INPUTS = dict(
    settings=tracked("joint", "joint", "seed"),
    tables=stored("counts.parquet", "sites_joint.parquet"),
)


rule joint_shard:
    input:
        **JOINT_INPUTS,
    output:
        stored("joint_shard_{shard}.npz"),
    log:
        log_of("joint_shard_{shard}"),
    conda:
        environment
    threads: threads_for("joint")
    resources:
        mem_mb=memory_for("joint"),
        runtime=minutes_for("joint"),
    params:
        contents=contents("joint_shard"),
    shell:
        RUN_SHARD


rule joint:
    input:
        **JOINT_INPUTS,
        shards=shards("joint"),
    output:
        written(
            "joint", "pairs.csv", "matrix.csv", "partial.csv", "environmental.csv", "coefficients.csv", "chains.csv"
        ),
        figures("joint", "correlations", "convergence"),
        stored("joint_pairs.parquet"),
    log:
        log_of("joint"),
    conda:
        environment
    threads: threads_for("joint")
    resources:
        mem_mb=memory_for("joint"),
        runtime=minutes_for("joint"),
    params:
        contents=contents("joint"),
    shell:
        RUN
