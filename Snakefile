# Quadrat: community tests and association networks from raw survey tables.
#
# `quadrat run` launches this workflow. It also runs under plain `snakemake`, and as a module of another workflow.

if "analyses" not in config and "launch" not in config:

    configfile: "config/config.yaml"


include: "rules/common.smk"
include: "rules/job.smk"
include: "rules/survey.smk"
include: "rules/models.smk"
include: "rules/test.smk"
include: "rules/correlations.smk"
include: "rules/joint.smk"
include: "rules/networks.smk"
include: "rules/gradients.smk"
include: "rules/report.smk"


rule all:
    input:
        every_settings_file(),
        in_every_analysis(lambda name: [*PLAN.outputs(name, PLAN.stages(name)), "provenance.json", "work/checked"]),
        [WIRING.index_settings, *rules.index.output] if PLAN.reporting else [],


rule tables:
    """Read the tables and check the stages: the first pass of `quadrat run`."""
    input:
        every_settings_file("survey", "check"),
        in_every_analysis(lambda name: [*PLAN.outputs(name, ["survey"]), "work/checked"]),


onstart:
    before_jobs(WIRING)
