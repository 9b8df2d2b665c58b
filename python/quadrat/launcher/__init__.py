"""The command line, and the running of Snakemake."""
