"""What `quadrat init` proposes for tables that have no config yet."""
