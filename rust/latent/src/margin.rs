//! One species' observations, each an interval of a standard normal variable.

use std::collections::HashMap;

use quadrat_base::normal;

/// An interval this narrow is taken as a point, since its probability would be lost in rounding.
const NARROW: f64 = 1e-3;
/// Beyond this an end counts as infinite, and a whole interval as a point.
const FAR: f64 = 7.0;
pub const MISSING: u32 = u32::MAX;

/// An interval, or a point if its ends are equal.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub lower: f64,
    pub upper: f64,
    /// The distribution function at each end.
    pub shares: [f64; 2],
    pub ln_probability: f64,
    /// The expected latent value.
    pub score: f64,
}

impl Interval {
    pub fn new(lower: f64, upper: f64) -> Self {
        if upper - lower < NARROW || lower > FAR - 1.0 || upper < 1.0 - FAR {
            let nearest = 0f64.max(lower).min(upper);
            let at = if upper - lower < 1.0 / FAR { lower.midpoint(upper) } else { nearest + nearest.recip() };
            let at = at.clamp(-FAR, FAR);
            return Self { lower: at, upper: at, shares: [normal::cdf(at); 2], ln_probability: 0.0, score: at };
        }
        let lower = if lower < -FAR { f64::NEG_INFINITY } else { lower };
        let upper = if upper > FAR { f64::INFINITY } else { upper };
        let shares = [normal::cdf(lower), normal::cdf(upper)];
        let probability = if lower > 0.0 { normal::cdf(-lower) - normal::cdf(-upper) } else { shares[1] - shares[0] };
        let score = (normal::pdf(lower) - normal::pdf(upper)) / probability;
        Self { lower, upper, shares, ln_probability: probability.ln(), score }
    }

    /// The intervals of ordered classes that hold these numbers of sites.
    pub fn of_classes(counts: &[f64]) -> Vec<Self> {
        let total: f64 = counts.iter().sum();
        let (mut below, mut upper) = (0.0, f64::NEG_INFINITY);
        let next = |count: &f64| {
            let lower = upper;
            below += count;
            upper = normal::quantile(below / total);
            if *count > 0.0 { Self::new(lower, upper) } else { Self::new(0.0, 0.0) }
        };
        counts.iter().map(next).collect()
    }

    pub fn is_point(&self) -> bool {
        self.lower == self.upper
    }

    /// The expected value of (Z^2 - 1) / sqrt(2), which is the score of the latent scale.
    fn spread(&self) -> f64 {
        let moment = |x: f64| if x.is_finite() { x * normal::pdf(x) } else { 0.0 };
        let excess = if self.is_point() {
            self.score * self.score - 1.0
        } else {
            (moment(self.lower) - moment(self.upper)) / self.ln_probability.exp()
        };
        excess * std::f64::consts::FRAC_1_SQRT_2
    }
}

/// The distinct intervals of a species, and which of them each site falls in.
pub struct Margin {
    pub intervals: Vec<Interval>,
    pub codes: Vec<u32>,
    /// Sites at which the species was observed.
    pub sites: f64,
    /// Those that are not in its lowest class, or not in its highest, whichever are fewer.
    pub distinctive: f64,
    /// The mean and variance of the scores. The variance is the share of information on location that is kept.
    pub mean: f64,
    pub information: f64,
    /// The share of information on scale that is kept: one for points, and none for two classes.
    pub scale_information: f64,
}

impl Margin {
    /// From the ends of each site's interval, which are NaN at a missing cell.
    pub fn of_intervals(lower: &[f64], upper: &[f64]) -> Self {
        let mut intervals = Vec::new();
        let mut known = HashMap::new();
        let code = |(&lower, &upper): (&f64, &f64)| {
            if lower.is_nan() || upper.is_nan() {
                return MISSING;
            }
            *known.entry((lower.to_bits(), upper.to_bits())).or_insert_with(|| {
                intervals.push(Interval::new(lower, upper));
                intervals.len() as u32 - 1
            })
        };
        let codes = lower.iter().zip(upper).map(code).collect();
        Self::new(intervals, codes)
    }

    /// From each site's class, numbered in order from zero, or negative at a missing cell.
    pub fn of_classes(classes: &[i8]) -> Self {
        let codes: Vec<u32> = classes.iter().map(|&class| u32::try_from(class).unwrap_or(MISSING)).collect();
        let number = classes.iter().max().map_or(0, |&top| usize::try_from(top).map_or(0, |top| top + 1));
        Self::new(Interval::of_classes(&tally(&codes, number)), codes)
    }

    fn new(intervals: Vec<Interval>, codes: Vec<u32>) -> Self {
        let counts = tally(&codes, intervals.len());
        let sites: f64 = counts.iter().sum();
        let (mut sums, mut raised, mut lowered) = ([0.0; 5], 0.0, 0.0);
        for (interval, count) in intervals.iter().zip(counts) {
            raised += count * f64::from(interval.lower.is_finite());
            lowered += count * f64::from(interval.upper.is_finite());
            let (score, spread) = (interval.score, interval.spread());
            for (sum, term) in sums.iter_mut().zip([score, spread, score * score, score * spread, spread * spread]) {
                *sum += term * count / sites;
            }
        }
        let [mean, spread, squares, products, spreads] = sums;
        let (information, covariance) = (squares - mean * mean, products - mean * spread);
        let scale_information = (spreads - spread * spread - covariance * covariance / information).clamp(0.0, 1.0);
        // Less than a tenth of one site's worth is left when the covariates predict the species perfectly.
        let information = if information * sites > 0.1 { information } else { 0.0 };
        Self {
            intervals,
            codes,
            sites,
            distinctive: raised.min(lowered).max(1.0),
            mean,
            information,
            scale_information,
        }
    }
}

fn tally(codes: &[u32], number: usize) -> Vec<f64> {
    let mut counts = vec![0.0; number];
    codes.iter().filter(|&&code| code != MISSING).for_each(|&code| counts[code as usize] += 1.0);
    counts
}
