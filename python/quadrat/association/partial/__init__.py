"""Each pair's correlation, with all other species held fixed."""
