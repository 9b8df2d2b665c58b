# The community test, and its error rate and power on surveys like the user's.


TEST_INPUTS = dict(
    settings=tracked("test", "model", "test", "seed"),
    tables=stored("counts.parquet", "sites_test.parquet", "permutations.parquet"),
)


rule test_shard:
    input:
        **TEST_INPUTS,
    output:
        stored("test_shard_{shard}.npz"),
    log:
        log_of("test_shard_{shard}"),
    conda:
        environment
    threads: threads_for("test")
    resources:
        mem_mb=memory_for("test"),
        runtime=minutes_for("test"),
    params:
        contents=contents("test_shard"),
    shell:
        RUN_SHARD


rule test:
    input:
        **TEST_INPUTS,
        shards=shards("test"),
    output:
        written("test", "terms.csv", "species.csv", "pairwise.csv", "pairwise_species.csv"),
        stored("test_terms.parquet", "test_species.parquet"),
    log:
        log_of("test"),
    conda:
        environment
    threads: threads_for("test")
    resources:
        mem_mb=memory_for("test"),
        runtime=minutes_for("test"),
    params:
        contents=contents("test"),
        stale=stale_figures("test_figures"),
    shell:
        CLEAR_AND_RUN


CALIBRATION_INPUTS = dict(
    settings=tracked(
        "calibration",
        "model",
        "calibration",
        "seed",
        *(f"test.{key}" for key in ("terms", "scheme", "statistic", "blocks", "series", "composition")),
    ),
    tables=stored("counts.parquet", "sites_test.parquet", "permutations.parquet"),
)


rule calibration_shard:
    input:
        **CALIBRATION_INPUTS,
    output:
        stored("calibration_shard_{shard}.npz"),
    log:
        log_of("calibration_shard_{shard}"),
    conda:
        environment
    threads: threads_for("calibration")
    resources:
        mem_mb=memory_for("calibration"),
        runtime=minutes_for("calibration"),
    params:
        contents=contents("calibration_shard"),
    shell:
        RUN_SHARD


rule calibration:
    input:
        **CALIBRATION_INPUTS,
        shards=shards("calibration"),
    output:
        written("calibration", "rates.csv"),
        figures("calibration", "rates"),
    log:
        log_of("calibration"),
    conda:
        environment
    threads: threads_for("calibration")
    resources:
        mem_mb=memory_for("calibration"),
        runtime=minutes_for("calibration"),
    params:
        contents=contents("calibration"),
    shell:
        RUN


rule test_figures:
    input:
        settings=tracked("test"),
        tables=stored("test_terms.parquet", "test_species.parquet"),
    output:
        figures("test", "species"),
    log:
        log_of("test_figures"),
    localrule: True
    conda:
        environment
    params:
        contents=contents("test_figures"),
    shell:
        DRAW
