"""A page for each analysis, and one that links them."""


rule report:
    localrule: True
    input:
        settings=tracked("report"),
        results=reported,
    output:
        report(f"{FOLDER}/report.html", category="Reports", labels={"analysis": "{analysis}"}),
    log:
        log_of("report"),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule index:
    localrule: True
    input:
        settings=WIRING.index_settings,
        reports=in_every_analysis(lambda stages: rules.report.output),
    output:
        "<results>/index.html",
    log:
        "<results>/.quadrat/logs/index.log",
    conda:
        ENVIRONMENT
    shell:
        RUN
