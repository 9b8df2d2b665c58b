//! A standard normal held above a bound, through the share of its mass that lies above a value.

use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat, SimdMask};
use quadrat_base::normal;

/// Chebyshev fit of quantile(p) / (2p - 1) in (sqrt(2.4^2 - ln(4p(1 - p))) - 3.6) / 1.2, after Giles (2011).
const QUANTILE: [f64; 28] = [
    3.5595588037279056,
    2.2596767479627977,
    -0.22253740160576757,
    0.04562471998230276,
    0.06675428285339967,
    -0.11521356665398712,
    0.09271170246493096,
    -0.02634365180228978,
    -0.03299445076750577,
    0.050125021900405346,
    -0.028374233791250196,
    -0.003611804670364497,
    0.020639155919850185,
    -0.017338934992169798,
    0.004331200542895074,
    0.005828818132743307,
    -0.00866155741303893,
    0.005876670539562057,
    0.0003498915591210645,
    -0.0057079998077824694,
    0.00438557500352285,
    0.0013969680959624896,
    -0.0032686709559389534,
    0.0005236204181398666,
    0.0010790633303778513,
    -0.00039539379732949395,
    -0.00014549493789672852,
    7.251330784388951e-05,
];
/// The fit holds while 4p(1 - p) is above this.
const FITTED: f64 = 3.2e-8;
/// Beyond this many standard deviations a bound is as good as none, and tails still have full precision.
pub const FAR: f64 = 30.0;

/// The probability that a standard normal exceeds -`margin`.
#[inline(always)]
pub fn mass<S: Simd>(margin: Lanes<S>) -> Lanes<S> {
    normal::cdf_lanes(margin.max(-FAR).min(FAR))
}

/// The value that a standard normal exceeds with probability `tail`.
#[inline(always)]
pub fn exceeded<S: Simd>(tail: Lanes<S>) -> Lanes<S> {
    let product = tail.mul_add(-4.0, 4.0) * tail;
    let root = (-lanes::ln(product) + 2.4 * 2.4).sqrt();
    let x = root.mul_add(1.0 / 1.2, -3.0);
    // Low and high powers apart, for shorter chains of dependent instructions.
    let (halves, square) = (QUANTILE.as_chunks::<14>().0, x * x);
    let sixth = square * square * square;
    let fit = lanes::polynomial(x, &halves[1]).mul_add(sixth * sixth * square, lanes::polynomial(x, &halves[0]));
    let value = fit * tail.mul_add(-2.0, 1.0);
    let fitted = product.simd_gt(FITTED);
    if fitted.all_true() { value } else { fitted.select(value, Lanes::load_array(tail.simd, far(tail.to_array()))) }
}

#[cold]
fn far(tails: [f64; lanes::WIDTH]) -> [f64; lanes::WIDTH] {
    tails.map(|tail| -normal::quantile(tail.clamp(f64::MIN_POSITIVE, 1.0 - f64::EPSILON)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use quadrat_base::lanes::{Kernel, dispatch};

    struct Compare;
    impl Kernel for Compare {
        type Output = ();
        fn run<S: Simd>(self, simd: S) {
            for step in -2900..700 {
                let tail = normal::cdf(f64::from(step) / 100.0);
                assert!((exceeded(Lanes::splat(simd, tail))[5] + normal::quantile(tail)).abs() < 1e-11, "{tail}");
            }
        }
    }

    #[test]
    fn the_fitted_quantile_matches_wichuras() {
        dispatch(Compare);
    }
}
