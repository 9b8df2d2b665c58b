"""Correlations of the latent normal variables behind each two species."""
