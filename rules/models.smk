# A model for each species, and whether its assumptions hold.


rule fit:
    input:
        settings=tracked("fit", "model"),
        tables=stored("counts.parquet", "sites_model.parquet"),
    output:
        written("fit", "species.csv", "coefficients.csv"),
    log:
        log_of("fit"),
    conda:
        environment
    threads: threads_for("fit")
    resources:
        mem_mb=memory_for("fit"),
        runtime=minutes_for("fit"),
    shell:
        RUN


rule diagnostics:
    input:
        settings=tracked("diagnostics", "model"),
        tables=rules.fit.input.tables,
        model=rules.fit.output,
    output:
        written("diagnostics", "families.csv", "residuals.csv"),
    log:
        log_of("diagnostics"),
    conda:
        environment
    threads: threads_for("diagnostics")
    resources:
        mem_mb=memory_for("diagnostics"),
        runtime=minutes_for("diagnostics"),
    shell:
        RUN


rule fit_figures:
    input:
        **rules.fit.input,
        results=rules.fit.output,
    output:
        figures("fit", "coefficients"),
    log:
        log_of("fit_figures"),
    localrule: True
    conda:
        environment
    shell:
        DRAW
