"""A model for each species: its fit and diagnostics, the ordination and the fourth corner."""
