# The joint model. A shard is one chain or several.


use rule job as joint_shard with:
    input:
        **handed("joint"),
    output:
        stored("joint_shard_{shard}.npz"),
    log:
        log_of("joint_shard_{shard}"),
    params:
        contents=contents("joint_shard"),
        function="run_shard --shard {shard}",


use rule job as joint with:
    input:
        **handed("joint"),
        shards=shards("joint"),
    output:
        outputs("joint"),
    log:
        log_of("joint"),
    params:
        contents=contents("joint"),
