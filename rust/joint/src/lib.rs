//! The multivariate probit sampler.

pub mod chain;
pub mod convergence;
mod hierarchy;
mod inverse;
mod latent;
mod sampler;
mod truncated;
mod variates;

/// The data of the joint model: at least two species, each seen both present and absent.
pub struct Occurrences<'a> {
    pub sites: usize,
    pub species: usize,
    pub covariates: usize,
    /// Sites by species: 1 for present, -1 for absent and 0 for missing.
    pub signs: &'a [i8],
    /// Sites by covariates: the intercept, then standardised columns.
    pub design: &'a [f64],
}

impl Occurrences<'_> {
    fn prevalence(&self, j: usize) -> f64 {
        let count = |sign| self.signs[j..].iter().step_by(self.species).filter(|&&cell| cell == sign).count() as f64;
        count(1) / (count(1) + count(-1))
    }
}
