# Pairwise and partial correlations, and the stability of the partial network.


rule correlation:
    input:
        settings=tracked("correlation", "correlation"),
        tables=stored("counts.parquet", "sites_correlation.parquet"),
        model=fitted_model,
    output:
        written("correlation", "pairs.csv", "matrix.csv"),
        figures("correlation", "estimates"),
        stored("correlation_pairs.parquet", "correlation_species.parquet", "correlation.npz"),
    log:
        log_of("correlation"),
    conda:
        environment
    threads: threads_for("correlation")
    resources:
        mem_mb=memory_for("correlation"),
        runtime=minutes_for("correlation"),
    params:
        contents=contents("correlation"),
    shell:
        RUN


rule partial:
    input:
        settings=tracked("partial", "partial"),
        correlation=stored("correlation_species.parquet", "correlation.npz"),
    output:
        written("partial", "pairs.csv", "matrix.csv", "path.csv"),
        figures("partial", "estimates"),
        stored("partial_pairs.parquet"),
    log:
        log_of("partial"),
    conda:
        environment
    threads: threads_for("partial")
    resources:
        mem_mb=memory_for("partial"),
        runtime=minutes_for("partial"),
    params:
        contents=contents("partial"),
    shell:
        RUN


STABILITY_INPUTS = dict(
    settings=tracked("stability", "correlation", "partial", "stability", "test.blocks", "seed"),
    model=fitted_model,
    tables=stored("counts.parquet", "sites_stability.parquet"),
)


rule stability_shard:
    input:
        **STABILITY_INPUTS,
    output:
        stored("stability_shard_{shard}.npz"),
    log:
        log_of("stability_shard_{shard}"),
    conda:
        environment
    threads: threads_for("stability")
    resources:
        mem_mb=memory_for("stability"),
        runtime=minutes_for("stability"),
    params:
        contents=contents("stability_shard"),
    shell:
        RUN_SHARD


rule stability:
    input:
        **STABILITY_INPUTS,
        shards=shards("stability"),
    output:
        written("stability", "edges.csv", "centrality.csv", "dropping.csv"),
        figures("stability", "stability"),
    log:
        log_of("stability"),
    conda:
        environment
    threads: threads_for("stability")
    resources:
        mem_mb=memory_for("stability"),
        runtime=minutes_for("stability"),
    params:
        contents=contents("stability"),
    shell:
        RUN
