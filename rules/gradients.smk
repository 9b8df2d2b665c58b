# The ordination, and the test of traits by environment.


use rule job as ordination with:
    input:
        **handed("ordination"),
    output:
        outputs("ordination"),
    log:
        log_of("ordination"),
    params:
        contents=contents("ordination"),


use rule job as fourth_corner with:
    input:
        **handed("fourth_corner"),
        traits=stored("traits.parquet"),
        permutations=stored("permutations.parquet"),
    output:
        outputs("fourth_corner"),
    log:
        log_of("fourth_corner"),
    params:
        contents=contents("fourth_corner"),
