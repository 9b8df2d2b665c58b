"""The joint species distribution model: a Bayesian multivariate probit."""
