//! A negative binomial count that a constant share of the sites cannot have at all.
//!
//! Let r be the chance that a site could, given its value: one, unless that is zero. The derivatives are those of the
//! negative binomial with weights r, and the information loses r (1 - r) g g', where g is the score that a zero would
//! have if it were known to be a count's, less its score if it were not (Louis 1982).

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat};

use super::binomial::curve;
use super::negative_binomial::{self, Counts, Dispersion, parts};
use super::weights::Weights;
use super::{CHUNK, Terms};
use crate::family::Link;

/// The shapes are the log odds of that share, and then the dispersion if it is free.
#[simd]
pub fn terms<S: Simd, W: Weights<S>>(
    simd: S,
    (y, weights): (&[Lanes<S>], W),
    eta: &[Lanes<S>],
    (odds, dispersion): (Lanes<S>, Dispersion<S>),
    counts: Option<&Counts<S>>,
    expected: bool,
    terms: &mut Terms<S>,
) {
    let (zero, one, stride) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0), terms.score.len());
    let (extra, a) = (curve(Link::Logit, odds), dispersion.floored());
    let (theta, mut could, mut lost) = (a.recip(), [zero; CHUNK], [[zero; 3]; CHUNK]);
    let [mut value, mut score, mut total] = [zero; 3];
    for (site, (&y, &eta)) in y.iter().zip(eta).enumerate() {
        let (mean, weight, none) = (lanes::exp(eta.min(300.0)), weights.weigh(site, one), y.simd_eq(0.0));
        let log = lanes::ln_1p(a * mean);
        let (own, counted) = (parts(a * mean, log), lanes::exp((-theta * log).max(-300.0)) * extra.above);
        let (chance, damped) = (counted + extra.below, mean * own.rest);
        let r = none.select(counted / chance, one);
        could[site] = weight * r;
        value += weight * (lanes::ln(none.select(chance, extra.above)) + none.select(r * theta * log, zero));
        (score, total) = (score + weight * (extra.above - r), total + weight);
        let doubt = if expected { extra.below * counted / chance } else { none.select(r * extra.below / chance, zero) };
        let by_dispersion = (theta * theta * own.excess + damped * damped) * (a + dispersion.unit) * 0.5;
        lost[site] = [weight * doubt, -damped, by_dispersion];
    }
    negative_binomial::terms(simd, (y, &could[..]), eta, dispersion, counts, false, terms);
    terms.value += value;
    (terms.shape_score[0], terms.shape_weight[0][1]) = (score, total * extra.density);
    if dispersion.free {
        terms.shape_weight[1][0] = zero;
    }
    for (site, &[doubt, by_eta, by_dispersion]) in lost[..y.len()].iter().enumerate() {
        let complete = if expected { weights.weigh(site, -by_eta * extra.above) } else { terms.weight[site] };
        (terms.weight[site], terms.cross[site]) = (complete - doubt * by_eta * by_eta, doubt * by_eta);
        terms.shape_weight[0][1] -= doubt;
        if dispersion.free {
            terms.cross[stride + site] -= doubt * by_eta * by_dispersion;
            terms.shape_weight[1][0] += doubt * by_dispersion;
            terms.shape_weight[1][1] -= doubt * by_dispersion * by_dispersion;
        }
    }
}
