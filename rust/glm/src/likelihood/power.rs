//! The families whose variance is a power of the mean: Gaussian, Poisson, Tweedie and gamma.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Simd, SimdBase, SimdFloat};

use super::Terms;
use super::weights::Weights;
use crate::family::Family;
use crate::family::special::{lgamma, log_minus_digamma};

/// How the variance grows with the mean.
#[derive(Clone, Copy)]
pub enum Variance<S: Simd> {
    Constant,
    Mean,
    Power(Lanes<S>),
    Square,
}

/// The gamma and Gaussian values are minus half the deviance over the dispersion.
#[simd]
pub fn terms<S: Simd, W: Weights<S>>(
    simd: S,
    variance: Variance<S>,
    (y, weights): (&[Lanes<S>], W),
    eta: &[Lanes<S>],
    dispersion: Lanes<S>,
    expected: bool,
    terms: &mut Terms<S>,
) {
    let (mut value, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
    let precision = if let Variance::Mean = variance { one } else { dispersion.recip() };
    let power = if let Variance::Power(power) = variance { power } else { one };
    let (falling, rising) = (power - 1.0, -power + 2.0);
    let (per_falling, per_rising) = (falling.recip(), rising.recip());
    let sites = y.iter().zip(eta).zip(terms.score.iter_mut().zip(&mut terms.weight));
    for (site, ((&y, &eta), (score, weight))) in sites.enumerate() {
        let [own, slope, curvature] = match variance {
            Variance::Mean => {
                let mean = lanes::exp(eta);
                [y.mul_sub(eta, mean), y - mean, mean]
            }
            Variance::Power(_) => {
                let (seen, due) = (y * lanes::exp(-falling * eta), lanes::exp(rising * eta));
                let curvature = if expected { due } else { falling * seen + rising * due };
                [-(seen * per_falling + due * per_rising), seen - due, curvature]
            }
            Variance::Square => {
                let log_ratio = lanes::ln(y) - eta;
                let surplus = lanes::exp_m1(log_ratio);
                [log_ratio - surplus, surplus, if expected { one } else { surplus + 1.0 }]
            }
            Variance::Constant => [(y - eta) * (y - eta) * -0.5, y - eta, one],
        };
        value += weights.weigh(site, own);
        (*score, *weight) = (weights.weigh(site, slope * precision), weights.weigh(site, curvature * precision));
    }
    terms.value = value * precision;
}

/// See `Likelihood::profiled`; `n` is the sites' total weight. The gamma's omitted constant is minus the sum of ln y.
pub fn profiled(family: Family, value: f64, dispersion: f64, n: f64) -> (f64, f64) {
    // An exact fit has no finite maximum. The floor keeps its statistic large, finite and the same each time.
    let ratio = (-2.0 * value / n).max(1e-10);
    match family {
        Family::Gaussian => (-n / 2.0 * ((std::f64::consts::TAU * ratio * dispersion).ln() + 1.0), ratio),
        Family::Gamma => {
            // Solves ln(shape) - digamma(shape) = gap, from Minka's (2002) approximation.
            let gap = ratio * dispersion / 2.0;
            let start = (3.0 - gap + ((gap - 3.0).powi(2) + 24.0 * gap).sqrt()) / (12.0 * gap);
            let shape = (0..2).fold(start, |shape, _| {
                let (here, slope) = log_minus_digamma(shape);
                1.0 / (1.0 / shape + (here - gap) / (shape * shape * slope))
            });
            let stirling = match shape > 1e4 {
                true => 0.5 * (shape / std::f64::consts::TAU).ln() - 1.0 / (12.0 * shape),
                false => shape * shape.ln() - shape - lgamma(shape),
            };
            (n * (stirling - shape * gap), 1.0 / (shape * dispersion))
        }
        Family::NegativeBinomial { .. }
        | Family::Poisson
        | Family::Binomial(_)
        | Family::Ordinal { .. }
        | Family::Tweedie => (value, 1.0),
    }
}
