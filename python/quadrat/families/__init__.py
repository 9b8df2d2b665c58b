"""One class for each family, which knows all that is particular to it."""
