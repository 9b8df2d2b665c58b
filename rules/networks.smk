# The graphs, their nodes' measures and their comparison.


rule network:
    input:
        settings=tracked("network"),
        tables=stored("counts.parquet", "traits.parquet"),
        pairs=stored("correlation_pairs.parquet", "partial_pairs.parquet"),
    output:
        written("network", "nodes.csv", "graphs.csv", "comparison.csv", "correlation.graphml", "partial.graphml"),
        figures("network", "networks", "heat_maps", "agreement"),
    log:
        log_of("network"),
    conda:
        environment
    threads: threads_for("network")
    resources:
        mem_mb=memory_for("network"),
        runtime=minutes_for("network"),
    params:
        contents=contents("network"),
        stale=stale_graph,
    shell:
        CLEAR_AND_RUN


use rule network as network_with_joint with:
    input:
        **rules.network.input,
        joint=stored("joint_pairs.parquet"),
    output:
        *rules.network.output,
        f"{FOLDER}/network/joint.graphml",
    wildcard_constraints:
        analysis=having("joint"),
    params:
        contents=contents("network_with_joint"),


ruleorder: network_with_joint > network
