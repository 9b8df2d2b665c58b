//! The multivariate probit sampler.
