//! The binomial family, and the links that it shares with the ordinal one.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat};
use quadrat_base::normal;

use super::Terms;
use super::weights::Weights;
use crate::family::Link;

/// A link's distribution at one point.
pub struct Curve<S: Simd> {
    pub below: Lanes<S>,
    pub above: Lanes<S>,
    pub density: Lanes<S>,
    /// The derivative of the density's logarithm.
    pub slope: Lanes<S>,
}

/// Beyond the ends used here a tail is under 1e-140. They keep products of two tails among the normal floats.
#[inline(always)]
pub fn curve<S: Simd>(link: Link, x: Lanes<S>) -> Curve<S> {
    let negative = x.simd_lt(0.0);
    let (tail, density, slope) = match link {
        Link::Logit => {
            let odds = lanes::exp(-x.abs().min(330.0));
            let body = (odds + 1.0).recip();
            (odds * body, odds * body * body, (odds * body - body).copysign(-x))
        }
        Link::Probit => {
            let distance = x.abs().min(25.5);
            let density = normal::pdf_lanes(distance);
            (density * normal::mills_lanes(distance), density, distance.copysign(-x))
        }
        Link::Cloglog => {
            let rate = lanes::exp(x.max(-330.0).min(5.8));
            let above = lanes::exp(-rate);
            return Curve { below: -lanes::exp_m1(-rate), above, density: rate * above, slope: -rate + 1.0 };
        }
    };
    let body = -tail + 1.0;
    Curve { below: negative.select(tail, body), above: negative.select(body, tail), density, slope }
}

#[simd]
pub fn terms<S: Simd, W: Weights<S>>(
    simd: S,
    link: Link,
    (y, weights): (&[Lanes<S>], W),
    trials: Option<&[Lanes<S>]>,
    eta: &[Lanes<S>],
    expected: bool,
    terms: &mut Terms<S>,
) {
    let mut value = Lanes::splat(simd, 0.0);
    let sites = y.iter().zip(eta).zip(terms.score.iter_mut().zip(&mut terms.weight)).enumerate();
    if link == Link::Logit && trials.is_none() {
        // Presences: each unweighted site multiplies the likelihood by at most two, so one logarithm serves them all.
        let mut product = Lanes::splat(simd, 1.0);
        for (site, ((&y, &eta), (score, weight))) in sites {
            let odds = lanes::exp(-eta.abs());
            let (body, surprise) = ((odds + 1.0).recip(), eta.simd_lt(0.0).select(y, y - 1.0));
            let tail = odds * body;
            if W::EVEN {
                product = product.mul_add(odds, product);
            } else {
                value -= weights.weigh(site, lanes::ln_1p(odds));
            }
            value = weights.weigh(site, surprise).mul_add(eta, value);
            *score = weights.weigh(site, surprise + eta.simd_lt(0.0).select(-tail, tail));
            *weight = weights.weigh(site, tail * body);
        }
        value -= lanes::ln(product);
    } else {
        for (site, ((&y, &eta), (score, weight))) in sites {
            let Curve { below, above, density, slope } = curve(link, eta);
            let failures = if let Some(trials) = trials { trials[site] - y } else { -y + 1.0 };
            let own = match trials {
                Some(_) => y * lanes::ln(below) + failures * lanes::ln(above),
                None => lanes::ln(y * below + failures * above),
            };
            value += weights.weigh(site, own);
            let ratio = density / (below * above);
            let (up, down) = (ratio * above, ratio * below);
            *score = weights.weigh(site, y * up - failures * down);
            let observed = y * up * (up - slope) + failures * down * (down + slope);
            *weight = weights.weigh(site, if expected { (y + failures) * ratio * density } else { observed.max(0.0) });
        }
    }
    terms.value = value;
}
