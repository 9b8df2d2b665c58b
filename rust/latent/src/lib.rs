//! Latent correlations and the graphical lasso.
