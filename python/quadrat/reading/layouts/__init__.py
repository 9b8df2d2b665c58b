"""From a grid of cells to a table of sites by species."""
