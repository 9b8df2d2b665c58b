# The ordination, and the test of traits by environment.


rule ordination:
    input:
        settings=tracked("ordination", "model", "ordination", "seed"),
        tables=stored("counts.parquet", "sites_ordination.parquet"),
    output:
        written("ordination", "sites.csv", "species.csv"),
        figures("ordination", "biplot"),
    log:
        log_of("ordination"),
    conda:
        environment
    threads: threads_for("ordination")
    resources:
        mem_mb=memory_for("ordination"),
        runtime=minutes_for("ordination"),
    params:
        contents=contents("ordination"),
    shell:
        RUN


rule fourth_corner:
    input:
        settings=tracked("fourth_corner", "model", "test.blocks", "test.series", "fourth_corner", "seed"),
        tables=stored("counts.parquet", "sites_test.parquet", "traits.parquet"),
    output:
        written("fourth_corner", "pairs.csv", "coefficients.csv", "overall.csv"),
        figures("fourth_corner", "coefficients"),
    log:
        log_of("fourth_corner"),
    conda:
        environment
    threads: threads_for("fourth_corner")
    resources:
        mem_mb=memory_for("fourth_corner"),
        runtime=minutes_for("fourth_corner"),
    params:
        contents=contents("fourth_corner"),
    shell:
        RUN
