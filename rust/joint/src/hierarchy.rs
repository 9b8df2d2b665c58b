//! The normal prior that the species' coefficients of one covariate share, with its unknown mean and spread.

use quadrat_base::lanes::{Lanes, Simd};
use quadrat_base::matrix::{Matrix, Vector, add_scaled, dot, scale};
use quadrat_base::random::Stream;

use crate::inverse::Spare;
use crate::variates::{accept, chi_squared, normal};

/// The mean is normal and the spread half-normal, with these standard deviations.
const MEAN_SCALE: f64 = 2.5;
const SPREAD_SCALE: f64 = 1.0;

#[derive(Clone, Copy)]
pub struct Hierarchy {
    pub mean: f64,
    pub spread: f64,
}

impl Hierarchy {
    #[inline(always)]
    pub fn ln_density(&self, coefficient: f64) -> f64 {
        -0.5 * ((coefficient - self.mean) / self.spread).powi(2)
    }

    /// Draws the mean and spread given the coefficients.
    pub fn draw<S: Simd>(&mut self, coefficients: &Vector<S>, species: usize, stream: &mut Stream) {
        let values = (0..species).map(|j| coefficients[j]);
        let variance = (species as f64 / self.spread.powi(2) + MEAN_SCALE.powi(-2)).recip();
        self.mean = variance * values.clone().sum::<f64>() / self.spread.powi(2) + variance.sqrt() * normal(stream);
        // The proposal is the posterior under a flat prior.
        let proposal = values.map(|value| (value - self.mean).powi(2)).sum::<f64>() / chi_squared(species - 1, stream);
        if accept((self.spread.powi(2) - proposal) / (2.0 * SPREAD_SCALE * SPREAD_SCALE), stream) {
            self.spread = proposal.sqrt();
        }
    }

    /// Draws them again with the coefficients' standard scores held, which frees a chain whose spread is near zero
    /// (Yu and Meng 2011). The likelihood is normal around `estimates`, with precision `weight * precision`.
    #[inline(always)]
    pub fn interweave<S: Simd>(
        &mut self,
        coefficients: &mut Vector<S>,
        (estimates, weight, precision): (&Vector<S>, f64, &Matrix<Lanes<S>>),
        [ones, scores, by_ones, by_scores]: &mut Spare<S>,
        stream: &mut Stream,
    ) {
        let species = precision.rows;
        ones.fill_with(species, |_| 1.0);
        scores.fill_with(species, |j| (coefficients[j] - self.mean) / self.spread);
        by_ones.set_product(precision, ones);
        by_scores.set_product(precision, scores);
        // A regression on two columns, with the spread allowed either sign.
        let first = weight * dot(by_ones, ones) + MEAN_SCALE.powi(-2);
        let cross = weight * dot(by_ones, scores);
        let second = weight * dot(by_scores, scores) + SPREAD_SCALE.powi(-2) - cross * cross / first;
        let (on_ones, on_scores) = (weight * dot(by_ones, estimates), weight * dot(by_scores, estimates));
        let spread = (on_scores - cross / first * on_ones) / second + normal(stream) / second.sqrt();
        let mean = (on_ones - cross * spread) / first + normal(stream) / first.sqrt();
        coefficients.copy_from_slice(ones);
        scale(coefficients, mean);
        add_scaled(coefficients, spread, scores);
        *self = Self { mean, spread: spread.abs() };
    }
}
