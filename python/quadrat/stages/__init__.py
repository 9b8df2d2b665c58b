"""The workflow's stages. Each is declared in `catalogue`, and has a module whose `run(job)` calls the library, and
whose `check(job)` makes the first of those calls: the ones that can refuse the tables or the settings."""

DRAFT = ".quadrat-draft"
"""The suffix of a file that is still being written."""
PROGRESS, PROBLEM, FAULT = "progress: ", "problem: ", "fault: "
"""How the lines of a job's log begin that are meant for the launcher."""
