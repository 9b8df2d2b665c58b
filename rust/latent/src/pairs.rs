//! What is estimated for each pair of species, and the order in which pairs are listed.

use quadrat_base::{Control, Result};
use rayon::prelude::*;

/// How far the log-likelihood falls at the ends of a 95% interval: half the chi-square quantile.
pub(crate) const INTERVAL_DROP: f64 = 1.920_729_410_347_062;

/// The latent correlation of two species.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
    pub p_value: f64,
    /// The squared estimate over the likelihood-ratio statistic.
    pub variance: f64,
    /// That variance over what independent sites of equal weight would give.
    pub effect: f64,
    /// Sites at which both were observed.
    pub sites: f64,
}

impl Pair {
    /// A pair about whose correlation the data say nothing.
    pub(crate) const UNKNOWN: Self = Self {
        estimate: f64::NAN,
        lower: f64::NAN,
        upper: f64::NAN,
        p_value: f64::NAN,
        variance: f64::NAN,
        effect: 1.0,
        sites: 0.0,
    };
}

/// Every pair, in the order (0, 1), (0, 2), ..., (1, 2), ...
pub struct Pairwise {
    pub pairs: Vec<Pair>,
    /// For each species, the sum of squares of its expected latent values; zero if it has no correlations.
    pub information: Vec<f64>,
}

/// r^2 / G^2, or its limit where both are mostly rounding. `information` is that of the pair under independence.
pub(crate) fn variance(estimate: f64, statistic: f64, information: f64) -> f64 {
    if statistic > 1e-6 && estimate != 0.0 { estimate * estimate / statistic } else { information.recip() }
}

/// Calls `fill(j, rows)` in parallel for bands of `height` species from `j` on. In a species' row, the pairs with
/// later species follow in order.
pub(crate) fn by_bands<T: Clone + Send>(
    (species, height): (usize, usize),
    control: &Control,
    blank: T,
    fill: impl Fn(usize, &mut [&mut [T]]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let mut pairs = vec![blank; species * species.saturating_sub(1) / 2];
    control.expect(pairs.len());
    let mut rest = pairs.as_mut_slice();
    let mut rows: Vec<_> = (1..species).rev().map_while(|length| rest.split_off_mut(..length)).collect();
    rows.chunks_mut(height).enumerate().par_bridge().try_for_each(|(band, rows)| fill(band * height, rows))?;
    Ok(pairs)
}

/// Where the pair of two different species is listed.
pub(crate) fn place(species: usize, a: usize, b: usize) -> usize {
    let (first, second) = (a.min(b), a.max(b));
    first * (2 * species - first - 3) / 2 + second - 1
}

/// What dependence between sites multiplies the variance of each pair of species `first` by, in order.
pub(crate) fn effects_of(effects: Option<&[f64]>, species: usize, first: usize) -> impl Fn(usize) -> f64 {
    move |later| effects.map_or(1.0, |effects| effects[place(species, first, first + 1 + later)])
}
