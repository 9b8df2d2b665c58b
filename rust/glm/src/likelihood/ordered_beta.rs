//! Kubinec's (2023) ordered beta, for shares that may be exactly none or all.
//!
//! A share is above none with probability A = logistic(eta - low), and is all with probability B = logistic(eta - high).
//! Otherwise it is beta, with mean logistic(eta) and precision phi. Since A - B = A (1 - B) (1 - e^(low - high)), the
//! three classes make two logistic regressions and a term for the gap between the cut points.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Mask, Select, Simd, SimdBase, SimdFloat, SimdMask};
use quadrat_base::normal::LN_SQRT_2PI;

use super::Terms;
use super::binomial::{Curve, curve};
use super::weights::Weights;
use crate::family::Link;

/// Steps of the recurrence before Stirling's series, which is then good to twelve digits.
const SHIFT: u8 = 8;

/// The logarithm of the gamma function, its first two derivatives, and a product whose logarithm the first has yet to
/// lose. Divisions cost most here, and so are shared.
#[inline(always)]
fn gammas<S: Simd>(x: Lanes<S>) -> [Lanes<S>; 4] {
    let (mut product, mut slope, mut bend) = (x, x * 0.0 + 1.0, x * 0.0);
    for k in (1..SHIFT).map(f64::from) {
        let next = x + k;
        (product, slope, bend) = (product * next, slope.mul_add(next, product), bend.mul_add(next, slope + slope));
    }
    let z = x + f64::from(SHIFT);
    let (log, both) = (lanes::ln(z), (product * z).recip());
    let (v, first) = (both * product, both * z * slope);
    let second = first.mul_sub(first, both * z * bend);
    let series = |coefficients: &[f64; 5]| lanes::polynomial(v * v, coefficients);
    let remainder = series(&[1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0]) * v;
    [
        (z - 0.5) * log - z + LN_SQRT_2PI + remainder,
        log - v * 0.5 - series(&[1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0]) * v * v - first,
        v + v * v * (series(&[1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0]) * v + 0.5) + second,
        product,
    ]
}

/// The shapes are the two cut points and, if it is free, ln(1 / phi) less a constant. Values run from zero to `top`.
#[simd]
pub fn terms<S: Simd, W: Weights<S>>(
    simd: S,
    (y, weights): (&[Lanes<S>], W),
    eta: &[Lanes<S>],
    ([low, high], tied, phi, top): ([Lanes<S>; 2], Mask<S>, Lanes<S>, f64),
    expected: bool,
    terms: &mut Terms<S>,
) {
    let (zero, one, stride) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0), terms.score.len());
    let ([whole, whole_1, whole_2, product], per_top) = (gammas(phi), top.recip());
    let whole = whole - lanes::ln(product);
    let high = tied.select(low, high);
    // Where they are tied, all that belongs to the second cut point goes to the first.
    let joined = |a: Lanes<S>, b: Lanes<S>| [tied.select(a + b, a), tied.select(zero, b)];
    let [mut value, mut between, mut low_score, mut high_score, mut low_weight, mut high_weight] = [zero; 6];
    let (mut phi_score, mut phi_weight) = (zero, zero);
    for (site, (&y, &eta)) in y.iter().zip(eta).enumerate() {
        let (none, all, weight) = (y.simd_eq(0.0), y.simd_eq(top), weights.weigh(site, one));
        let (a, inside) = (curve(Link::Logit, eta - low), !(none | all));
        // Most species never reach full cover, which then has no chance to rounding.
        let b = if ((eta - high).simd_gt(-34.0) | all).any_true() {
            curve(Link::Logit, eta - high)
        } else {
            Curve { below: zero, above: one, density: zero, slope: one }
        };
        let mut chance = none.select(a.above, all.select(b.below, a.below * b.above));
        let scores =
            [all.select(zero, none.select(-a.below, a.above)), none.select(zero, all.select(b.above, -b.below))];
        let [lower, upper] = if expected {
            [a.density * b.above * weight, b.density * a.below * weight]
        } else {
            [all.select(zero, a.density * weight), none.select(zero, b.density * weight)]
        };
        (low_score, high_score) = (low_score - scores[0] * weight, high_score - scores[1] * weight);
        (low_weight, high_weight) = (low_weight + lower, high_weight + upper);
        (terms.score[site], terms.weight[site]) = ((scores[0] + scores[1]) * weight, lower + upper);
        let mut cross = zero;
        if expected || inside.any_true() {
            let (mean, own) = (curve(Link::Logit, eta.max(-100.0).min(100.0)), inside.select(weight, zero));
            let (alpha, beta, rate) = (mean.below * phi, mean.above * phi, mean.density * phi);
            let ([first, first_1, first_2, first_product], [second, second_1, second_2, second_product]) =
                (gammas(alpha), gammas(beta));
            let (share, rest) = (inside.select(y * per_top, one), inside.select((-y + top) * per_top, one));
            let (ln_share, ln_rest) = (lanes::ln(share), lanes::ln(rest));
            chance = inside.select((chance * first_product * second_product).max(1e-300), chance);
            value += own * (whole - first - second + (alpha - 1.0) * ln_share + (beta - 1.0) * ln_rest);
            let (u, v, information) = (ln_share - first_1, ln_rest - second_1, rate * rate * (first_2 + second_2));
            let (score, pull) = (rate * (u - v), phi * whole_1 + alpha * u + beta * v);
            terms.score[site] += own * score;
            terms.weight[site] += if expected {
                weight * a.below * b.above * -lanes::exp_m1(low - high) * information
            } else {
                own * (information - score * mean.slope)
            };
            cross = own * (score - rate * (alpha * first_2 - beta * second_2));
            (between, phi_score) = (between + own, phi_score - own * pull);
            phi_weight -= own * (pull + phi * phi * whole_2 - alpha * alpha * first_2 - beta * beta * second_2);
        }
        value += weight * lanes::ln(chance);
        let [lower, upper] = joined(lower, upper);
        for (k, own) in [-lower, -upper, cross].into_iter().enumerate().take(terms.shape_score.len()) {
            terms.cross[k * stride + site] = own;
        }
    }
    // Crossed cut points give no probability, which makes the solver step back.
    let (gap, any) = ((high - low).max(1e-100), between.simd_gt(0.0));
    let slope = lanes::exp_m1(gap).recip();
    let bend = any.select(between * slope * (slope + 1.0), zero);
    terms.value = (high.simd_gt(low) | tied).select(value + between * lanes::ln(-lanes::exp_m1(-gap)), one * -1e100);
    let ([low_score, high_score], [low_weight, high_weight]) =
        (joined(low_score, high_score), joined(low_weight, high_weight));
    let scores = [low_score - between * slope, high_score + between * slope, phi_score];
    let information = [[zero, low_weight + bend], [-bend, high_weight + bend], [zero, phi_weight]];
    terms.shape_score.iter_mut().zip(scores).for_each(|(own, score)| *own = score);
    terms.shape_weight.iter_mut().zip(information).for_each(|(own, weight)| *own = weight);
}
