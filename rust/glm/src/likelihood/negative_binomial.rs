//! The negative binomial with dispersion a = 1 / theta:
//!
//! l = sum over k < y of ln(1 + k a) + y eta - (y + theta) ln(1 + a mean).
//!
//! Every piece keeps its precision as a goes to zero, so the Poisson limit needs no special case.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat, WIDTH};

use super::Terms;
use super::weights::Weights;
use crate::family::frequencies;

/// Sums over k run term by term up to here, and by Stirling's series beyond.
const SMALL: usize = 8;

/// All that the first sum needs to know of the counts.
#[derive(Clone)]
pub struct Counts<S: Simd> {
    /// For k = 1, 2, ...: how many counts exceed k.
    exceeding: Vec<Lanes<S>>,
    /// The distinct counts above `SMALL` with their frequencies, and `SMALL` itself with minus their total.
    large: Vec<(Lanes<S>, Lanes<S>)>,
}

impl<S: Simd> Default for Counts<S> {
    fn default() -> Self {
        Self { exceeding: Vec::new(), large: Vec::new() }
    }
}

impl<S: Simd> Counts<S> {
    /// With no `weights`, each count has a weight of one.
    pub fn new(simd: S, y: &[Lanes<S>], weights: &[Lanes<S>], alike: bool) -> Self {
        let mut exceeding = [[0.0; WIDTH]; SMALL + 1];
        let mut large: Vec<[[f64; WIDTH]; 2]> = Vec::new();
        let mut above = Vec::new();
        for lane in 0..if alike { 1 } else { WIDTH } {
            above.clear();
            for (site, count) in y.iter().map(|y| y[lane]).enumerate().filter(|&(_, count)| count > 1.0) {
                let weight = weights.get(site).map_or(1.0, |weights| weights[lane]);
                exceeding[(count as usize - 1).min(SMALL)][lane] += weight;
                above.extend((count > SMALL as f64).then_some((count, weight)));
            }
            (0..SMALL).rev().for_each(|k| exceeding[k][lane] += exceeding[k + 1][lane]);
            for (position, distinct) in frequencies(&mut above).enumerate() {
                large.resize(large.len().max(position + 1), [[SMALL as f64; WIDTH], [0.0; WIDTH]]);
                (large[position][0][lane], large[position][1][lane]) = distinct;
            }
        }
        if !large.is_empty() {
            large.push([[SMALL as f64; WIDTH], exceeding[SMALL].map(|total| -total)]);
        }
        let load = |values: &[f64; WIDTH]| Lanes::from_fn(simd, |lane| values[if alike { 0 } else { lane }]);
        Self {
            exceeding: exceeding[1..SMALL].iter().take_while(|row| row.iter().any(|&n| n > 0.0)).map(load).collect(),
            large: large.iter().map(|[count, frequency]| (load(count), load(frequency))).collect(),
        }
    }
}

/// For x = a * mean or a * count.
struct Parts<S: Simd> {
    /// 1 / (1 + x)
    rest: Lanes<S>,
    /// u = x / (1 + x)
    share: Lanes<S>,
    /// 2 (ln(1 + x) - u) - u^2, which is of order u^3
    excess: Lanes<S>,
}

/// `log` is ln(1 + x).
#[inline(always)]
fn parts<S: Simd>(x: Lanes<S>, log: Lanes<S>) -> Parts<S> {
    let rest = (x + 1.0).recip();
    let share = x * rest;
    let square = share * share;
    let series = share.mul_add(1.0 / 3.0, 0.4).mul_add(share, 0.5).mul_add(share, 2.0 / 3.0) * (square * share);
    Parts { rest, share, excess: share.simd_lt(2e-3).select(series, (log - share).mul_sub(2.0, square)) }
}

/// The sum over k, and its first two derivatives by a.
#[inline(always)]
fn rising<S: Simd>(counts: &Counts<S>, a: Lanes<S>, theta: Lanes<S>) -> [Lanes<S>; 3] {
    let [mut value, mut first, mut second] = [Lanes::splat(a.simd, 0.0); 3];
    for (k, &frequency) in (1..).map(f64::from).zip(&counts.exceeding) {
        let slope = a.mul_add(k, 1.0).recip() * k;
        value = lanes::ln_1p(a * k).mul_add(frequency, value);
        first = slope.mul_add(frequency, first);
        second -= slope * slope * frequency;
    }
    for &(y, frequency) in &counts.large {
        let log = lanes::ln_1p(a * y);
        let Parts { rest, share, excess } = parts(a * y, log);
        // Stirling's remainder at theta + y = 1 / v, and its derivatives by v.
        let v = a * rest;
        let (w, rest_2, slope) = (v * v, rest * rest, theta * share);
        let remainder = lanes::polynomial(w, &[1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0]) * v;
        let remainder_1 = lanes::polynomial(w, &[1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0]);
        let remainder_2 = lanes::polynomial(w, &[-1.0 / 60.0, 1.0 / 63.0, -1.0 / 40.0]) * v;
        let (half_below, curved) = (y - 0.5, theta * theta * excess);
        value += frequency * ((theta + half_below) * log - y + remainder);
        first += frequency * (slope * (half_below - slope * 0.5) - curved * 0.5 + remainder_1 * rest_2);
        second += frequency
            * (theta * curved - half_below * slope * slope
                + rest_2 * (remainder_2 * rest_2 - remainder_1 * slope * 2.0));
    }
    [value, first, second]
}

/// With a free dispersion, its derivatives are by ln(1 + a / unit).
#[simd]
pub fn terms<S: Simd, W: Weights<S>>(
    simd: S,
    (y, weights): (&[Lanes<S>], W),
    eta: &[Lanes<S>],
    (dispersion, unit): (Lanes<S>, Lanes<S>),
    counts: Option<&Counts<S>>,
    expected: bool,
    terms: &mut Terms<S>,
) {
    let a = dispersion.max(unit * 1e-13);
    let (theta, stretch, zero) = (a.recip(), a + unit, Lanes::splat(simd, 0.0));
    let [mut value, first, second] = if let Some(counts) = counts { rising(counts, a, theta) } else { [zero; 3] };
    let (score, weight) = (&mut terms.score[..y.len()], &mut terms.weight[..y.len()]);
    // A pass each for the means and the logarithms keeps each loop's constants in registers.
    for (mean, &eta) in weight.iter_mut().zip(eta) {
        *mean = lanes::exp(eta.min(300.0));
    }
    for (log, &mean) in score.iter_mut().zip(&*weight) {
        *log = lanes::ln_1p(a * mean);
    }
    let mut cross = terms.cross.get_mut(..y.len());
    let [mut excesses, mut pull, mut bend] = [zero; 3];
    for (site, (&y, &eta)) in y.iter().zip(eta).enumerate() {
        let (mean, log) = (weight[site], score[site]);
        let Parts { rest, share, excess } = parts(a * mean, log);
        value += weights.weigh(site, y.mul_sub(eta.min(300.0), (y + theta) * log));
        let damped = mean * rest;
        score[site] = weights.weigh(site, y.mul_sub(rest, damped));
        weight[site] = weights.weigh(site, if expected { damped } else { damped * rest * a.mul_add(y, 1.0) });
        if let Some(cross) = &mut cross {
            cross[site] = score[site] * damped * stretch;
            excesses += weights.weigh(site, excess);
            pull = weights.weigh(site, damped).mul_add(damped.mul_sub(0.5, y), pull);
            bend = weights.weigh(site, y * share).mul_add(share, bend);
        }
    }
    terms.value = value;
    if cross.is_some() {
        let first = (first + pull + theta * theta * excesses * 0.5) * stretch;
        let second = second + theta * theta * (bend - theta * excesses);
        terms.shape_score[0] = first;
        terms.shape_weight[0][1] = -(second * stretch * stretch + first);
    }
}
