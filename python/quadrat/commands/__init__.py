"""The subcommands of `quadrat`."""
