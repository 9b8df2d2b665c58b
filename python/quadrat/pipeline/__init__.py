"""What stands between the config and Snakemake: the plan of a run, its resources and its provenance."""
