//! The scalar random draws of the sampler.

use quadrat_base::random::Stream;
use rand::RngExt;
use rand_distr::{ChiSquared, Exp1, StandardNormal};

pub fn normal(stream: &mut Stream) -> f64 {
    stream.sample(StandardNormal)
}

pub fn chi_squared(degrees: usize, stream: &mut Stream) -> f64 {
    stream.sample(ChiSquared::new(degrees as f64).expect("at least two species"))
}

/// Metropolis's rule, for the logarithm of the acceptance ratio.
pub fn accept(ln_ratio: f64, stream: &mut Stream) -> bool {
    ln_ratio >= 0.0 || stream.sample::<f64, _>(Exp1) > -ln_ratio
}
