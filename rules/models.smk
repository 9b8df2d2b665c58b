# A model for each species, whether its assumptions hold, and the size of its effects.


use rule job as fit with:
    input:
        **handed("fit"),
    output:
        outputs("fit"),
    log:
        log_of("fit"),
    params:
        contents=contents("fit"),
        stale=made_by("fit_figures", STAGES["fit"].figure_files()),


use rule job as diagnostics with:
    input:
        settings=settings("diagnostics"),
        model=MODEL,
    output:
        outputs("diagnostics"),
    log:
        log_of("diagnostics"),
    params:
        contents=contents("diagnostics"),


use rule job as effects with:
    input:
        settings=settings("effects"),
        model=MODEL,
    output:
        outputs("effects"),
    log:
        log_of("effects"),
    params:
        contents=contents("effects"),


rule fit_figures:
    input:
        settings=settings("fit"),
        tables=stored("fit_coefficients.parquet"),
    output:
        within(STAGES["fit"].figure_files()),
    log:
        log_of("fit_figures"),
    localrule: True
    conda:
        environment
    params:
        contents=contents("fit_figures"),
    shell:
        call("draw")
