//! The Gaussian's, gamma's and Tweedie's dispersion, and the Tweedie's power.
//!
//! A plain fit's coefficients do not depend on the dispersion, so its likelihood holds that. A mixed model's do. The
//! parameters are ln(dispersion), and an angle whose sine takes the power from its least to its greatest.

use std::f64::consts::TAU;

use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat, WIDTH};

use crate::family::special::log_minus_digamma;
use crate::family::tweedie::{self, Normaliser, POWERS};
use crate::family::{Family, Observations};
use crate::likelihood::{Likelihood, gamma_normaliser};

const MIDDLE: f64 = (POWERS.0 + POWERS.1) / 2.0;
const HALF_RANGE: f64 = (POWERS.1 - POWERS.0) / 2.0;

pub struct Scales {
    pub count: usize,
    /// A Tweedie's positive values, for each species.
    positive: Vec<Vec<(f64, f64)>>,
    /// For each lane, the parameters that were last asked for, and the answer.
    last: [([f64; 2], [f64; 3]); WIDTH],
}

impl Scales {
    /// With `free` false there are none.
    pub fn new(family: Family, species: &[Observations], free: bool) -> Self {
        let count = usize::from(free) * if family == Family::Tweedie { 2 } else { usize::from(family.is_continuous()) };
        let positive = species.iter().filter(|_| count == 2).map(|&data| tweedie::positive(data)).collect();
        Self { count, positive, last: [([f64::NAN; 2], [0.0; 3]); WIDTH] }
    }

    /// The parameters of what `likelihood` holds.
    pub fn of<S: Simd>(&self, likelihood: &Likelihood<S>) -> Vec<Lanes<S>> {
        let angle = |lane: usize| ((likelihood.power[lane] - MIDDLE) / HALF_RANGE).clamp(-1.0, 1.0).asin();
        let dispersion = Lanes::from_fn(likelihood.simd, |lane| likelihood.held[lane].ln());
        [dispersion, Lanes::from_fn(likelihood.simd, angle)][..self.count].to_vec()
    }

    pub fn hold<S: Simd>(own: &[Lanes<S>], likelihood: &mut Likelihood<S>) {
        if let Some(dispersion) = own.first() {
            likelihood.held = Lanes::from_fn(likelihood.simd, |lane| dispersion[lane].exp());
        }
        if let Some(angle) = own.get(1) {
            likelihood.power = Lanes::from_fn(likelihood.simd, |lane| MIDDLE + HALF_RANGE * angle[lane].sin());
        }
    }

    /// The power's derivative by its angle.
    pub fn stretch<S: Simd>(angle: Lanes<S>) -> Lanes<S> {
        Lanes::from_fn(angle.simd, |lane| HALF_RANGE * angle[lane].cos())
    }

    /// What the log-likelihood has besides the solver's value and a constant, with its derivatives by ln(dispersion)
    /// and by the power.
    pub fn normaliser<S: Simd>(&mut self, likelihood: &Likelihood<S>) -> [Lanes<S>; 3] {
        for lane in 0..WIDTH {
            let (asked, n) = ([likelihood.held[lane], likelihood.power[lane]], likelihood.total_weight[lane]);
            if self.count == 0 || self.last[lane].0 == asked {
                continue;
            }
            let (t, shape) = (asked[0].ln(), asked[0].recip());
            let answer = if likelihood.family == Family::Gaussian {
                [-n / 2.0 * (TAU.ln() + t), -n / 2.0, 0.0]
            } else if likelihood.family == Family::Gamma {
                [n * gamma_normaliser(shape), -n * shape * log_minus_digamma(shape).0, 0.0]
            } else if let Some(positive) = self.positive.get(lane) {
                let [value, slope, _, by_power] = Normaliser::new(positive, asked[1]).at(t);
                [value, slope, by_power]
            } else {
                self.last[lane - 1].1
            };
            self.last[lane] = (asked, answer);
        }
        std::array::from_fn(|k| Lanes::from_fn(likelihood.simd, |lane| self.last[lane].1[k]))
    }
}

/// The derivative by the power of one site's term of a Tweedie's value, which its score and weight determine.
#[inline(always)]
pub fn by_power<S: Simd>(power: Lanes<S>, eta: Lanes<S>, score: Lanes<S>, weight: Lanes<S>) -> Lanes<S> {
    let (falling, rising) = (power - 1.0, -power + 2.0);
    let (seen, due) = (rising.mul_add(score, weight) / falling, (-falling).mul_add(score, weight) / rising);
    seen * (eta + falling.recip()) + due * (eta - rising.recip())
}
