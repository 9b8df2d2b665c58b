//! The multivariate probit sampler, and the shortest paths of a network.

pub mod paths;
