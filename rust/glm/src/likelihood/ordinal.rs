//! The cumulative link model: class k has probability F(threshold_k - eta) - F(threshold_{k-1} - eta).

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat, WIDTH};

use super::Terms;
use super::binomial::curve;
use super::weights::Weights;
use crate::family::Link;

/// Renumbers each lane's classes to leave out those that it lacks, and returns the ones that it has.
pub fn close_gaps<S: Simd>(y: &mut [Lanes<S>], classes: usize) -> Vec<Vec<usize>> {
    let renumber = |lane: usize| {
        let mut present = vec![false; classes];
        y.iter().for_each(|y| present[y[lane] as usize] = true);
        let seen: Vec<_> = (0..classes).filter(|&class| present[class]).collect();
        y.iter_mut().for_each(|y| y[lane] = seen.partition_point(|&class| class < y[lane] as usize) as f64);
        seen
    };
    (0..WIDTH).map(renumber).collect()
}

/// The thresholds are a held first one and free later ones; `top` is each lane's highest class.
#[simd]
pub fn terms<S: Simd, W: Weights<S>>(
    simd: S,
    link: Link,
    (y, weights): (&[Lanes<S>], W),
    eta: &[Lanes<S>],
    (first, later, top): (Lanes<S>, &[Lanes<S>], Lanes<S>),
    terms: &mut Terms<S>,
) {
    let (zero, far) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1e100));
    let stride = terms.score.len();
    terms.value = zero;
    terms.shape_score.fill(zero);
    terms.shape_weight.fill([zero; 2]);
    for (site, (&y, &eta)) in y.iter().zip(eta).enumerate() {
        let (mut lower, mut upper) = (y.simd_eq(0.0).select(-far, first), first);
        for (class, &threshold) in (1..).map(f64::from).zip(later) {
            upper = y.simd_eq(class).select(threshold, upper);
            lower = y.simd_eq(class + 1.0).select(threshold, lower);
        }
        let (low, high) = (curve(link, lower - eta), curve(link, y.simd_eq(top).select(far, upper) - eta));
        // Crossed thresholds give no probability, which makes the solver step back.
        let chance = lower.simd_gt(eta).select(low.above - high.above, high.below - low.below);
        terms.value += chance.simd_gt(0.0).select(weights.weigh(site, lanes::ln(chance)), -far);
        let inverse = chance.max(1e-150).recip();
        let up = y.simd_eq(top).select(zero, high.density * inverse);
        let down = y.simd_eq(0.0).select(zero, low.density * inverse);
        let (rise, fall) = (weights.weigh(site, up), weights.weigh(site, down));
        let (both, upper_only, lower_only) = (rise * down, rise * (up - high.slope), fall * (down + low.slope));
        terms.score[site] = fall - rise;
        terms.weight[site] = (upper_only + lower_only - both * 2.0).max(0.0);
        for (k, (score, weight)) in terms.shape_score.iter_mut().zip(&mut terms.shape_weight).enumerate() {
            let (is_upper, is_lower) = (y.simd_eq(k as f64 + 1.0), y.simd_eq(k as f64 + 2.0));
            let own = is_upper.select(upper_only, is_lower.select(lower_only, zero));
            *score += is_upper.select(rise, is_lower.select(-fall, zero));
            weight[0] -= is_upper.select(both, zero);
            weight[1] += own;
            terms.cross[k * stride + site] = (is_upper | is_lower).select(both, zero) - own;
        }
    }
}
