//! The correlations that the gradients leave, with their errors.

use quadrat_base::matrix::dot;

use super::Pairs;
use crate::pairs::place;

pub const NORMAL_975: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy)]
pub struct Link {
    pub correlation: f64,
    pub of_scores: f64,
    /// The standard error over 1 - C^2, which is the error's size in units of the error in C.
    pub error: f64,
}

impl Link {
    /// The standard error that gives a 95% interval its width.
    pub fn error_of(lower: f64, upper: f64) -> f64 {
        ((upper - lower) / (2.0 * NORMAL_975)).max(1e-12)
    }
}

pub struct Residual<'a> {
    pub pairs: &'a Pairs<'a>,
    /// For each species: the root of the variance that is its own, and of its information before and after the gradients
    /// are out.
    spread: Vec<f64>,
    before: Vec<f64>,
    after: Vec<f64>,
    /// What the gradients do to its errors: they take a shared part out, and their own estimates put some back.
    scale: Vec<f64>,
}

impl<'a> Residual<'a> {
    pub fn new(pairs: &'a Pairs<'a>) -> Self {
        let loadings = (0..pairs.kept.len()).map(|j| pairs.loadings.row(j));
        let own: Vec<_> = loadings.map(|row| 1.0 - dot(row, row)).collect();
        let kept = pairs.kept.iter().zip(&own).map(|(all, own)| all * own / (1.0 - all * (1.0 - own)));
        let roots = |values: &[f64]| values.iter().map(|value| value.sqrt()).collect();
        let (before, after): (Vec<_>, Vec<_>) = (roots(pairs.kept), kept.map(f64::sqrt).collect());
        let scale = (0..own.len()).map(|j| before[j] / after[j] / (1.0 - pairs.leverage[j]).sqrt()).collect();
        Self { pairs, spread: roots(&own), before, after, scale }
    }

    pub fn row(&self, a: usize) -> Vec<Link> {
        let Self { pairs, spread, before, after, scale } = self;
        let link = |b: usize| {
            if a == b {
                return Link { correlation: 1.0, of_scores: 1.0, error: 0.0 };
            }
            let pair = place(spread.len(), a, b);
            let whole = pairs.estimate[pair];
            let correlation = (whole - dot(pairs.loadings.row(a), pairs.loadings.row(b))) / (spread[a] * spread[b]);
            let (kept, left) = (before[a] * before[b], after[a] * after[b]);
            let error = Link::error_of(pairs.lower[pair], pairs.upper[pair]) / (1.0 - (whole * kept).powi(2));
            Link { correlation, of_scores: correlation.clamp(-0.999, 0.999) * left, error: error * scale[a] * scale[b] }
        };
        (0..spread.len()).map(link).collect()
    }

    /// The share of a pair's variance that comes from both species' values being coarse. No other pair has any of it.
    pub fn own_noise(&self, a: usize, b: usize) -> f64 {
        (1.0 - self.after[a].powi(2)) * (1.0 - self.after[b].powi(2))
    }

    /// How many sites a pair's error is known from. With gradients it rests on the loadings, which have only the
    /// information that the data keep.
    pub fn freedom(&self, a: usize, b: usize) -> f64 {
        let gradients = self.pairs.loadings.columns;
        let kept = if gradients > 0 { self.after[a] * self.after[b] } else { 1.0 };
        kept * self.pairs.observations - (1 + gradients) as f64
    }

    /// The error that holds between a pair's estimate and a value `excess` below it, over the error of its interval.
    ///
    /// The likelihood is known at both ends of the interval and at zero, and the error is interpolated between them.
    pub fn towards(&self, a: usize, b: usize, excess: f64) -> f64 {
        let (pair, excess) = (place(self.spread.len(), a, b), excess * self.spread[a] * self.spread[b]);
        let Pairs { estimate, lower, upper, variance, .. } = self.pairs;
        let (estimate, at_zero) = (estimate[pair], variance[pair].sqrt());
        let reach = if excess > 0.0 { estimate - lower[pair] } else { upper[pair] - estimate };
        let at_end = Link::error_of(-reach, reach);
        let share = if excess * estimate >= 0.0 { (excess.abs() - reach) / (estimate.abs() - reach) } else { 0.0 };
        (at_end + share.clamp(0.0, 1.0) * (at_zero - at_end)) / Link::error_of(lower[pair], upper[pair])
    }
}
