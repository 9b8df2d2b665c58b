//! The multivariate probit sampler, and the shortest paths of a network.

pub mod chain;
pub mod convergence;
mod hierarchy;
mod latent;
mod linear;
pub mod paths;
mod sampler;
mod truncated;
mod variates;

/// The data of the joint model: at least two species, each seen both present and absent.
pub struct Survey<'a> {
    pub sites: usize,
    pub species: usize,
    pub covariates: usize,
    /// Sites by species: 1 for present, -1 for absent and 0 for missing.
    pub signs: &'a [i8],
    /// Sites by covariates: the intercept, then standardised columns.
    pub design: &'a [f64],
}

impl Survey<'_> {
    fn prevalence(&self, j: usize) -> f64 {
        let count = |sign| self.signs[j..].iter().step_by(self.species).filter(|&&cell| cell == sign).count() as f64;
        count(1) / (count(1) + count(-1))
    }
}
