# A page for each analysis, and one that links them.


rule report:
    input:
        settings=settings("report"),
        results=reported,
    output:
        report(f"{FOLDER}/report.html", category="Reports", labels={"analysis": "{analysis}"}),
    log:
        log_of("report"),
    localrule: True
    conda:
        environment
    params:
        contents=contents("report"),
    shell:
        call("run")


rule index:
    input:
        settings=WIRING.index_settings,
        reports=in_every_analysis(lambda name: ["report.html"]),
    output:
        "<results>/index.html",
    log:
        "<results>/.quadrat/logs/index.log",
    localrule: True
    conda:
        environment
    params:
        contents=contents("index"),
    shell:
        call("run")
