# Pairwise and partial correlations, the stability of the partial network, and the comparison of groups.


use rule job as correlation with:
    input:
        **handed("correlation"),
        model=copula_model,
    output:
        outputs("correlation"),
    log:
        log_of("correlation"),
    params:
        contents=contents("correlation"),


use rule job as partial with:
    input:
        settings=settings("partial"),
        correlation=stored("correlation_species.parquet", "correlation.npz"),
    output:
        outputs("partial"),
    log:
        log_of("partial"),
    params:
        contents=contents("partial"),


use rule job as stability_shard with:
    input:
        **handed("stability"),
        model=copula_model,
    output:
        stored("stability_shard_{shard}.npz"),
    log:
        log_of("stability_shard_{shard}"),
    params:
        contents=contents("stability_shard"),
        function="run_shard --shard {shard}",


use rule job as stability with:
    input:
        **handed("stability"),
        model=copula_model,
        shards=shards("stability"),
    output:
        outputs("stability"),
    log:
        log_of("stability"),
    params:
        contents=contents("stability"),


use rule job as groups with:
    input:
        **handed("groups"),
        species=stored("species.parquet"),
        model=copula_model,
    output:
        outputs("groups"),
    log:
        log_of("groups"),
    params:
        contents=contents("groups"),
