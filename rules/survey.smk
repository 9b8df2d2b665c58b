# From the user's tables to clean and checked ones, and each stage's settings to a file.


# Freeze a stage's settings in a file named by their digest, in place of the one before.
rule settings:
    output:
        f"{FOLDER}/work/settings/{{stage}}/{{digest,[0-9a-f]+}}.json",
    log:
        f"{FOLDER}/work/settings/{{stage}}/{{digest}}.log",
    localrule: True
    conda:
        environment
    params:
        record=lambda wildcards: WIRING.record(wildcards.stage, wildcards.analysis),
    shell:
        """
        file={output:q}
        rm -f "${{file%/*}}"/????????????????.*
        printf '%s\\n' {params.record:q} 2>{log:q} >"$file.new"
        mv "$file.new" "$file"
        """


rule survey:
    input:
        settings=settings("survey"),
        tables=WIRING.made_tables,
    output:
        outputs("survey"),
        stored(*(f"sites_{stage.name}.parquet" for stage in HANDED_SITES)),
    log:
        log_of("survey"),
    localrule: True
    conda:
        environment
    params:
        # A function of `input` is not tracked, so the project can move.
        folder=lambda wildcards, input: str(PLAN.folder),
    shell:
        call("run", "--tables {params.folder:q}")


# Whatever any stage would refuse in these tables and settings.
rule check:
    input:
        settings=settings("check"),
        tables=stored("counts.parquet", "traits.parquet", "species.parquet", "permutations.parquet", "trials.parquet"),
        sites=stored(*(f"sites_{stage.name}.parquet" for stage in HANDED_SITES)),
    output:
        stored("checked"),
    log:
        stored("check.log"),
    priority: 1
    localrule: True
    conda:
        environment
    threads: lambda wildcards, input: WIRING.demand(wildcards, input, like="fit").threads
    params:
        contents=contents("check"),
    shell:
        call("run")


rule provenance:
    input:
        settings=settings("provenance"),
        tables=WIRING.made_tables,
    output:
        f"{FOLDER}/provenance.json",
    log:
        log_of("provenance"),
    localrule: True
    conda:
        environment
    params:
        record=WIRING.provenance,
    shell:
        """
        file={output:q}
        printf '%s\\n' {params.record:q} 2>{log:q} >"${{file%/*}}/work/provenance.new"
        mv "${{file%/*}}/work/provenance.new" "$file"
        """
