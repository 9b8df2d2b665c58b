# The pattern of the rules that compute, and that a cluster runs. Each of them adds its files.


rule job:
    log:
        "<results>/.quadrat/logs/job.log",
    conda:
        environment
    threads: lambda wildcards, input: WIRING.demand(wildcards, input).threads
    resources:
        mem_mb=lambda wildcards, input, attempt: WIRING.demand(wildcards, input).megabytes(attempt),
        runtime=lambda wildcards, input, threads, attempt: WIRING.demand(wildcards, input).minutes(threads, attempt),
    params:
        function="run",
        # What other jobs made from the results that this one replaces.
        stale=[],
    shell:
        CLEAR_AND_CALL
