//! The distribution of one cell under a fitted model: its latent interval, its moments and its quantiles.

use quadrat_base::normal;

use crate::family::special::{Tails, beta_tails, gamma_tails, ln_complement, ln_sum};
use crate::family::tweedie;
use crate::family::{Family, Link, Shape};

const NOTHING: Tails = (f64::NEG_INFINITY, 0.0);
const EVERYTHING: Tails = (0.0, f64::NEG_INFINITY);

impl Link {
    pub fn tails(self, x: f64) -> Tails {
        match self {
            _ if x == f64::NEG_INFINITY => NOTHING,
            _ if x == f64::INFINITY => EVERYTHING,
            Self::Logit => (-ln_sum(0.0, -x), -ln_sum(0.0, x)),
            Self::Probit => (normal::ln_cdf(x), normal::ln_cdf(-x)),
            Self::Cloglog => (if x < -40.0 { x } else { ln_complement(-x.exp()) }, -x.min(700.0).exp()),
        }
    }

    pub fn density(self, x: f64) -> f64 {
        match self {
            Self::Logit => 0.25 / (x / 2.0).cosh().powi(2),
            Self::Probit => normal::pdf(x),
            Self::Cloglog => (x.min(700.0) - x.exp()).exp(),
        }
    }

    pub fn quantile(self, p: f64) -> f64 {
        match self {
            Self::Logit => (p / (1.0 - p)).ln(),
            Self::Probit => normal::quantile(p),
            Self::Cloglog => (-(-p).ln_1p()).ln(),
        }
    }
}

impl Family {
    /// A quick answer for most cells: whether no law with this linear predictor `is_sure_of` any value.
    pub fn is_unsure_at(self, eta: f64) -> bool {
        match self {
            Self::Gaussian | Self::Gamma => true,
            Self::Poisson | Self::NegativeBinomial { .. } => eta > -16.0,
            Self::Binomial(_) => (-5.0..2.5).contains(&eta),
            Self::Ordinal { .. } | Self::Tweedie => false,
        }
    }
}

/// The standard normal value with these tails.
pub fn normal_score((lower, upper): Tails) -> f64 {
    if lower < upper { normal::quantile_of_ln(lower) } else { -normal::quantile_of_ln(upper) }
}

/// The Dunn-Smyth residual that lies the share `jitter` of the way through a latent interval.
pub fn residual(lower: f64, upper: f64, jitter: f64) -> f64 {
    if lower == upper || lower.is_nan() {
        return lower;
    }
    let jitter = jitter.clamp(1e-16, 1.0 - 1e-16);
    let tail = |sign: f64| {
        let ends = [lower, upper].map(|end| Link::Probit.tails(sign * end).0);
        ln_sum(ends[0] + (-jitter).ln_1p(), ends[1] + jitter.ln())
    };
    if lower + upper > 0.0 { -normal::quantile_of_ln(tail(-1.0)) } else { normal::quantile_of_ln(tail(1.0)) }
}

#[derive(Clone, Copy)]
pub struct Law<'a> {
    family: Family,
    shape: &'a Shape,
    eta: f64,
    trials: f64,
    pub mean: f64,
    /// For counts: P(0), and the a and b of P(k + 1) = P(k) (a + b k) / (k + 1).
    recurrence: [f64; 3],
}

impl<'a> Law<'a> {
    pub fn new(family: Family, shape: &'a Shape, eta: f64, trials: f64) -> Self {
        let poisson = matches!(family, Family::NegativeBinomial { .. }) && shape.dispersion == 0.0;
        let family = if poisson { Family::Poisson } else { family };
        let mut law = Self { family, shape, eta, trials, mean: eta.clamp(-600.0, 600.0).exp(), recurrence: [0.0; 3] };
        match family {
            Family::Poisson => law.recurrence = [(-law.mean).exp(), law.mean, 0.0],
            Family::NegativeBinomial { .. } => {
                let x = shape.dispersion * law.mean;
                law.recurrence = [(-x.ln_1p() / shape.dispersion).exp(), law.mean / (1.0 + x), x / (1.0 + x)];
            }
            Family::Binomial(link) => {
                let (success, failure) = link.tails(eta);
                let odds = (success - failure).exp();
                (law.mean, law.recurrence) = (trials * success.exp(), [(trials * failure).exp(), trials * odds, -odds]);
            }
            Family::Ordinal { link, .. } => law.mean = law.classes(link).map(|(k, chance)| k * chance).sum(),
            Family::Gaussian => law.mean = eta,
            Family::Tweedie | Family::Gamma => {}
        }
        law
    }

    /// Each class's number and its probability.
    fn classes(&self, link: Link) -> impl Iterator<Item = (f64, f64)> {
        let ends = self.shape.thresholds.iter().map(|threshold| threshold - self.eta).chain([f64::INFINITY]);
        ends.zip(0..).scan(0.0, move |up_to, (end, class)| {
            let below = std::mem::replace(up_to, link.tails(end).0.exp());
            Some((f64::from(class), *up_to - below))
        })
    }

    pub fn variance(&self) -> f64 {
        let (mean, dispersion) = (self.mean, self.shape.dispersion);
        match self.family {
            Family::Poisson => mean,
            Family::NegativeBinomial { .. } => mean * (1.0 + dispersion * mean),
            Family::Binomial(link) => mean * link.tails(self.eta).1.exp(),
            Family::Ordinal { link, .. } => self.classes(link).map(|(k, chance)| (k - mean).powi(2) * chance).sum(),
            Family::Tweedie => dispersion * mean.powf(self.shape.power),
            Family::Gamma => dispersion * mean * mean,
            Family::Gaussian => dispersion,
        }
    }

    /// ln P(Y <= y) and ln P(Y > y).
    pub fn tails(&self, y: f64) -> Tails {
        let (mean, dispersion, swap) = (self.mean, self.shape.dispersion, |(a, b): Tails| (b, a));
        match self.family {
            Family::Gaussian => Link::Probit.tails((y - mean) / dispersion.sqrt()),
            _ if y < 0.0 => NOTHING,
            Family::Poisson => swap(gamma_tails(y + 1.0, mean)),
            Family::NegativeBinomial { .. } => {
                let x = dispersion * mean;
                beta_tails(1.0 / dispersion, y + 1.0, (-x.ln_1p(), -x.recip().ln_1p()))
            }
            Family::Binomial(_) if y >= self.trials => EVERYTHING,
            Family::Binomial(link) if self.trials == 1.0 => swap(link.tails(self.eta)),
            Family::Binomial(link) => swap(beta_tails(y + 1.0, self.trials - y, link.tails(self.eta))),
            Family::Ordinal { link, .. } => {
                self.shape.thresholds.get(y as usize).map_or(EVERYTHING, |threshold| link.tails(threshold - self.eta))
            }
            Family::Tweedie => tweedie::tails(y, mean, self.shape),
            Family::Gamma => gamma_tails(1.0 / dispersion, y / (mean * dispersion)),
        }
    }

    /// The tails just below y and at y.
    pub fn interval(&self, y: f64) -> [Tails; 2] {
        let at = self.tails(y);
        let has_mass = self.family.is_discrete() || (self.family == Family::Tweedie && y == 0.0);
        [if has_mass { self.tails(y - 1.0) } else { at }, at]
    }

    /// Whether the model is all but sure of this value. A fit on its way to infinity stops four digits beyond this.
    pub fn is_sure_of(&self, y: f64) -> bool {
        match self.family {
            Family::Gaussian | Family::Gamma => false,
            Family::Binomial(_) => (y - self.mean).abs() < 1e-7 && (y == 0.0 || y == self.trials),
            Family::Ordinal { .. } => (y - self.mean).abs() < 1e-7 && self.variance() < 1e-7,
            Family::Tweedie => y == 0.0 && self.tails(0.0).0 > -1e-7,
            Family::Poisson | Family::NegativeBinomial { .. } => y == 0.0 && self.mean < 1e-7,
        }
    }

    /// The least y with P(Y <= y) >= u.
    pub fn quantile(&self, u: f64) -> f64 {
        let u = u.clamp(1e-13, 1.0 - 1e-13);
        let [mut chance, a, b] = self.recurrence;
        if chance > 1e-250 && self.mean < 1000.0 {
            let mut left = u;
            for k in (0..20_000).map(f64::from) {
                left -= chance;
                chance *= (a + b * k) / (k + 1.0);
                if left <= 0.0 || chance <= 0.0 {
                    return k;
                }
            }
        }
        match self.family {
            Family::Gaussian => self.mean + self.shape.dispersion.sqrt() * normal::quantile(u),
            Family::Ordinal { link, .. } => {
                let latent = self.eta + link.quantile(u);
                self.shape.thresholds.partition_point(|&threshold| threshold < latent) as f64
            }
            Family::Binomial(_) if self.trials == 1.0 => f64::from(u > 1.0 - self.mean),
            Family::Gamma => self.search(u, 0.0),
            Family::Poisson | Family::NegativeBinomial { .. } | Family::Binomial(_) | Family::Tweedie => {
                match self.tails(0.0).0.exp() {
                    zero if u <= zero => 0.0,
                    zero => self.search(u, zero),
                }
            }
        }
    }

    /// Finds a positive quantile by Anderson and Bjorck's method, given the chance of `zero`. Among positive values, the
    /// normal score is nearly linear in ln y.
    fn search(&self, u: f64, zero: f64) -> f64 {
        let value = |log: f64| if self.family.is_discrete() { log.exp().floor() } else { log.exp() };
        let (positive, score) = (1.0 - zero, normal::quantile((u - zero) / (1.0 - zero)));
        let miss = |log: f64| {
            let (lower, upper) = self.tails(value(log));
            let tails = (((lower.exp() - zero).max(0.0) / positive).ln(), upper - positive.ln());
            normal_score(tails).clamp(-40.0, 40.0) - score
        };
        // The log-normal with the same mean and variance.
        let square = ((self.variance() / self.mean / self.mean).ln_1p() + positive.ln()).clamp(1e-12, 9.0);
        let (guess, spread) = ((self.mean / positive).ln() - square / 2.0 + square.sqrt() * score, square.sqrt());
        let mut near = (guess, miss(guess));
        let (mut far, mut stride) =
            (near, -spread * (1.2 * near.1.abs()).clamp(0.01, 2.0).copysign(if near.1 < 0.0 { -1.0 } else { 1.0 }));
        while (far.1 < 0.0) == (near.1 < 0.0) {
            if far.0.abs() > 600.0 {
                return value(far.0.clamp(-600.0, 600.0));
            }
            (near, far, stride) = (far, (far.0 + stride, miss(far.0 + stride)), 2.0 * stride);
        }
        for _ in 0..200 {
            let (low, high) = (value(near.0.min(far.0)), value(near.0.max(far.0)));
            if self.family.is_discrete() && high - low <= 1.0 {
                return high;
            } else if !self.family.is_discrete() && far.1.abs() < 1e-7 {
                break;
            }
            // Steps are flat between whole numbers, so a discrete search stays clear of the ends.
            let margin = if self.family.is_discrete() { 0.05 } else { 0.0 };
            let next = far.0 + (near.0 - far.0) * (far.1 / (far.1 - near.1)).clamp(margin, 1.0 - margin);
            let found = (next, miss(next));
            near = if (found.1 < 0.0) == (far.1 < 0.0) {
                (near.0, near.1 * Some(1.0 - found.1 / far.1).filter(|&share| share > 0.0).unwrap_or(0.5))
            } else {
                far
            };
            far = found;
        }
        value(far.0)
    }
}
