# A model for each species, and whether its assumptions hold.


rule fit:
    input:
        settings=tracked("fit", "model"),
        tables=stored("counts.parquet", "sites_model.parquet"),
    output:
        written("fit", "species.csv", "coefficients.csv"),
        stored("model.npz", "coefficients.parquet"),
    log:
        log_of("fit"),
    conda:
        environment
    threads: threads_for("fit")
    resources:
        mem_mb=memory_for("fit"),
        runtime=minutes_for("fit"),
    params:
        contents=contents("fit"),
        stale=stale_figures("fit_figures"),
    shell:
        CLEAR_AND_RUN


rule diagnostics:
    input:
        settings=tracked("diagnostics", "seed"),
        model=MODEL,
    output:
        written(
            "diagnostics",
            "families.csv",
            "residuals.csv",
            "envelope.csv",
            "zeros.csv",
            "worst_species.csv",
            "worst_sites.csv",
        ),
        figures("diagnostics", "residuals", "covariates"),
    log:
        log_of("diagnostics"),
    conda:
        environment
    threads: threads_for("diagnostics")
    resources:
        mem_mb=memory_for("diagnostics"),
        runtime=minutes_for("diagnostics"),
    params:
        contents=contents("diagnostics"),
    shell:
        RUN


rule fit_figures:
    input:
        settings=tracked("fit"),
        tables=stored("coefficients.parquet"),
    output:
        figures("fit", "coefficients"),
    log:
        log_of("fit_figures"),
    localrule: True
    conda:
        environment
    params:
        contents=contents("fit_figures"),
    shell:
        DRAW
