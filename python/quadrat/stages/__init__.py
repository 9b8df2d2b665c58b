"""The workflow's stages. Each module has `run(job)`, which reads files, calls the library and writes files."""

STAGES = (
    "survey",
    "fit",
    "diagnostics",
    "test",
    "calibration",
    "correlation",
    "partial",
    "stability",
    "joint",
    "network",
    "ordination",
    "fourth_corner",
    "report",
)
DRAFT = ".quadrat-draft"
"""The suffix of a file that is still being written."""
PROGRESS, PROBLEM = "progress: ", "problem: "
"""How the lines of a job's log begin that the launcher shows to the user."""
