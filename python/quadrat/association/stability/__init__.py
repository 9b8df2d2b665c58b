"""How far a partial network depends on the sites that were sampled."""
