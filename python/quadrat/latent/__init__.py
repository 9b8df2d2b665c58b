"""Pairwise and partial correlations of the latent normal variables behind a survey."""
