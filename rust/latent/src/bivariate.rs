//! How a corner probability P(X < h, Y < k) of the standard bivariate normal changes with its correlation.
//!
//! By Plackett's identity the derivative in the correlation is the density at (h, k). In z = atanh(correlation) it is
//!
//! ```text
//! exp(-(h^2 + k^2) / 4 - (h + k)^2 e^(-2z) / 8 - (h - k)^2 e^(2z) / 8) / (2 pi cosh z),
//! ```
//!
//! which is smooth and log-concave on the whole line. So a search starts from independence, where the probability
//! is a product, and carries it along by a short Gauss-Legendre rule over each step.

use quadrat_base::lanes::{self, Lanes, Simd, SimdBase, SimdFloat};

/// The longest step in z that one rule integrates, to about twelve digits.
pub const LONGEST_STEP: f64 = 0.45;

/// Nodes and weights on [0, 1].
pub const EIGHT_POINTS: [(f64, f64); 8] = [
    (0.019_855_071_751_231_884, 0.050_614_268_145_188_13),
    (0.101_666_761_293_186_63, 0.111_190_517_226_687_24),
    (0.237_233_795_041_835_5, 0.156_853_322_938_943_64),
    (0.408_282_678_752_175_1, 0.181_341_891_689_181),
    (0.591_717_321_247_825, 0.181_341_891_689_181),
    (0.762_766_204_958_164_5, 0.156_853_322_938_943_64),
    (0.898_333_238_706_813_4, 0.111_190_517_226_687_24),
    (0.980_144_928_248_768_1, 0.050_614_268_145_188_13),
];
const FIVE_POINTS: [(f64, f64); 5] = [
    (0.046_910_077_030_668_02, 0.118_463_442_528_094_64),
    (0.230_765_344_947_158_45, 0.239_314_335_249_683_15),
    (0.5, 0.284_444_444_444_444_33),
    (0.769_234_655_052_841_5, 0.239_314_335_249_683_15),
    (0.953_089_922_969_331_9, 0.118_463_442_528_094_64),
];
const THREE_POINTS: [(f64, f64); 3] =
    [(0.112_701_665_379_258_3, 5.0 / 18.0), (0.5, 8.0 / 18.0), (0.887_298_334_620_741_7, 5.0 / 18.0)];
const FOUR_POINTS: [(f64, f64); 4] = [
    (0.069_431_844_202_973_71, 0.173_927_422_568_726_93),
    (0.330_009_478_207_571_87, 0.326_072_577_431_273_07),
    (0.669_990_521_792_428_1, 0.326_072_577_431_273_07),
    (0.930_568_155_797_026_3, 0.173_927_422_568_726_93),
];
const TWO_POINTS: [(f64, f64); 2] = [(0.211_324_865_405_187_13, 0.5), (0.788_675_134_594_812_9, 0.5)];

/// The shortest rule that is accurate over a step of this length: to about seven digits if `rough`.
pub fn rule(step: f64, rough: bool) -> &'static [(f64, f64)] {
    match step.abs() {
        ..0.03 if rough => &TWO_POINTS,
        ..0.15 if rough => &THREE_POINTS,
        _ if rough => &FIVE_POINTS,
        ..0.004 => &TWO_POINTS,
        ..0.08 => &FOUR_POINTS,
        _ => &EIGHT_POINTS,
    }
}

/// Eight corners. With u = e^z, the derivative of each probability is `kernel` times u / (pi (1 + u^2)).
#[derive(Clone, Copy)]
pub struct Corner<S: Simd> {
    level: Lanes<S>,
    sum: Lanes<S>,
    difference: Lanes<S>,
}

impl<S: Simd> Corner<S> {
    /// Probabilities are counted in units of e^ln_unit.
    #[inline(always)]
    pub fn new(h: Lanes<S>, k: Lanes<S>, ln_unit: Lanes<S>) -> Self {
        Self {
            level: (h * h + k * k) * -0.25 - ln_unit,
            sum: (h + k) * (h + k) * -0.125,
            difference: (h - k) * (h - k) * -0.125,
        }
    }

    /// The exponential factor, given u^2 and its inverse. It is kept clear of subnormal numbers, which are slow.
    #[inline(always)]
    pub fn kernel(&self, square: Lanes<S>, inverse: Lanes<S>) -> Lanes<S> {
        lanes::exp(self.sum.mul_add(inverse, self.difference.mul_add(square, self.level)).max(-250.0))
    }

    /// The derivative in z of the kernel's logarithm.
    #[inline(always)]
    pub fn growth(&self, square: Lanes<S>, inverse: Lanes<S>) -> Lanes<S> {
        (self.difference * square - self.sum * inverse) * 2.0
    }
}
