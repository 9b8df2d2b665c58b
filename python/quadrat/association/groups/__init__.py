"""Whether the networks of groups of sites differ."""
