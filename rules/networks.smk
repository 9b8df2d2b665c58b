# The graphs, their nodes' measures and their comparison.


use rule job as network with:
    input:
        settings=settings("network"),
        tables=stored("counts.parquet", "species.parquet"),
        pairs=stored("correlation_pairs.parquet", "partial_pairs.parquet"),
        species=stored("correlation_species.parquet", "partial_species.parquet"),
    output:
        outputs("network", "correlation", "partial"),
    log:
        log_of("network"),
    params:
        contents=contents("network"),
        stale=made_by("joint", ["network/joint.graphml"]),


use rule job as network_with_joint with:
    input:
        **rules.network.input,
        joint=stored("joint_pairs.parquet"),
    output:
        outputs("network", "correlation", "partial", "joint"),
    log:
        log_of("network"),
    wildcard_constraints:
        analysis=having("joint"),
    params:
        contents=contents("network_with_joint"),


ruleorder: network_with_joint > network
