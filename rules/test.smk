# The community test, and its error rate and power on surveys like the user's.


use rule job as test_shard with:
    input:
        **handed("test"),
        permutations=stored("permutations.parquet"),
    output:
        stored("test_shard_{shard}.npz"),
    log:
        log_of("test_shard_{shard}"),
    params:
        contents=contents("test_shard"),
        function="run_shard --shard {shard}",


use rule job as test with:
    input:
        **handed("test"),
        permutations=stored("permutations.parquet"),
        shards=shards("test"),
    output:
        outputs("test"),
    log:
        log_of("test"),
    params:
        contents=contents("test"),
        stale=made_by("test_figures", STAGES["test"].figure_files()),


use rule job as calibration_shard with:
    input:
        **handed("calibration"),
        permutations=stored("permutations.parquet"),
    output:
        stored("calibration_shard_{shard}.npz"),
    log:
        log_of("calibration_shard_{shard}"),
    params:
        contents=contents("calibration_shard"),
        function="run_shard --shard {shard}",


use rule job as calibration with:
    input:
        **handed("calibration"),
        permutations=stored("permutations.parquet"),
        shards=shards("calibration"),
    output:
        outputs("calibration"),
    log:
        log_of("calibration"),
    params:
        contents=contents("calibration"),


use rule fit_figures as test_figures with:
    input:
        settings=settings("test"),
        tables=stored("test_terms.parquet", "test_species.parquet"),
    output:
        within(STAGES["test"].figure_files()),
    log:
        log_of("test_figures"),
    params:
        contents=contents("test_figures"),
