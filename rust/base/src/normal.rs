//! The standard normal distribution, accurate far into the tails.

use crate::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat};

pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_8;

pub fn pdf(x: f64) -> f64 {
    (-0.5 * x * x - LN_SQRT_2PI).exp()
}

pub fn cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2)
}

/// Chebyshev fit of (x + 5) Q(x) / pdf(x) in (x - 5) / (x + 5), for x >= 0.
const MILLS: [f64; 22] = [
    1.9280810471531566,
    -1.6678665951889602,
    1.241547061574112,
    -0.785911075546513,
    0.41364471572283257,
    -0.17325473408858127,
    0.052125502566804774,
    -0.00750328279751953,
    -0.001999963221976319,
    0.001365858972460602,
    -0.00014882715858108018,
    -0.0001247347706242904,
    4.1797125108612746e-05,
    9.972185047784481e-06,
    -6.911540871716396e-06,
    -8.312058543802341e-07,
    1.0518405364537404e-06,
    9.084093631967981e-08,
    -1.4317350442869585e-07,
    -1.3040741682711164e-08,
    1.2401133980442927e-08,
    1.3515990755087705e-09,
];

fn horner(x: f64, coefficients: &[f64]) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, c| sum * x + c)
}

/// Mills' ratio, the upper tail over the density, for x >= 0.
pub fn mills(x: f64) -> f64 {
    horner(1.0 - 10.0 / (x + 5.0), &MILLS) / (x + 5.0)
}

pub fn ln_cdf(x: f64) -> f64 {
    if x < 0.0 { mills(-x).ln() - 0.5 * x * x - LN_SQRT_2PI } else { (-cdf(-x)).ln_1p() }
}

/// The quantile, by Wichura's algorithm AS 241 (1988).
pub fn quantile(p: f64) -> f64 {
    const ABOVE: [f64; 8] = [
        3.387_132_872_796_366_5,
        133.141_667_891_784_38,
        1_971.590_950_306_551_3,
        13_731.693_765_509_46,
        45_921.953_931_549_87,
        67_265.770_927_008_7,
        33_430.575_583_588_13,
        2_509.080_928_730_122_7,
    ];
    const BELOW: [f64; 8] = [
        1.0,
        42.313_330_701_600_91,
        687.187_007_492_057_9,
        5_394.196_021_424_751,
        21_213.794_301_586_597,
        39_307.895_800_092_71,
        28_729.085_735_721_943,
        5_226.495_278_852_854,
    ];
    let q = p - 0.5;
    if q.abs() <= 0.425 {
        let r = 0.180625 - q * q;
        q * horner(r, &ABOVE) / horner(r, &BELOW)
    } else {
        tail_quantile(p.min(1.0 - p).ln()).copysign(q)
    }
}

/// The quantile of e^ln_p, which may be far below the smallest float.
pub fn quantile_of_ln(ln_p: f64) -> f64 {
    if ln_p < -3.0 {
        -tail_quantile(ln_p)
    } else if ln_p > -0.5 {
        -quantile(-ln_p.exp_m1())
    } else {
        quantile(ln_p.exp())
    }
}

/// The positive x whose upper tail is e^ln_tail, for tails below 0.075.
fn tail_quantile(ln_tail: f64) -> f64 {
    const ABOVE: [f64; 8] = [
        1.423_437_110_749_683_5,
        4.630_337_846_156_546,
        5.769_497_221_460_691,
        3.647_848_324_763_204_5,
        1.270_458_252_452_368_4,
        0.241_780_725_177_450_6,
        0.022_723_844_989_269_184,
        7.745_450_142_783_414e-4,
    ];
    const BELOW: [f64; 8] = [
        1.0,
        2.053_191_626_637_759,
        1.676_384_830_183_803_8,
        0.689_767_334_985_1,
        0.148_103_976_427_480_08,
        0.015_198_666_563_616_457,
        5.475_938_084_995_345e-4,
        1.050_750_071_644_416_9e-9,
    ];
    let r = (-ln_tail).sqrt();
    if r <= 5.0 {
        return horner(r - 1.6, &ABOVE) / horner(r - 1.6, &BELOW);
    }
    let start = r * std::f64::consts::SQRT_2;
    if start.is_finite() { (0..5).fold(start, |x, _| x + (ln_cdf(-x) - ln_tail) * mills(x)) } else { start }
}

#[inline(always)]
pub fn pdf_lanes<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    lanes::exp((x * x).mul_add(-0.5, -LN_SQRT_2PI))
}

/// Mills' ratio for x >= 0.
#[inline(always)]
pub fn mills_lanes<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let inverse = (x + 5.0).recip();
    lanes::polynomial(inverse.mul_add(-10.0, 1.0), &MILLS) * inverse
}

#[inline(always)]
pub fn cdf_lanes<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let tail = pdf_lanes(x) * mills_lanes(x.abs());
    x.simd_lt(0.0).select(tail, -tail + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::{Kernel, dispatch};

    #[test]
    fn quantiles_invert_the_distribution_function() {
        for step in -3700..300 {
            let x = f64::from(step) / 100.0;
            assert!((quantile(cdf(x)) - x).abs() < 1e-13, "{x}");
        }
        for x in [-3000.0, -40.0, -7.0, -2.0, -0.1, 0.5, 9.0] {
            assert!((quantile_of_ln(ln_cdf(x)) / x - 1.0).abs() < 1e-13, "{x}");
        }
        assert_eq!((quantile(0.0), quantile(1.0)), (f64::NEG_INFINITY, f64::INFINITY));
    }

    struct Compare;
    impl Kernel for Compare {
        type Output = ();
        fn run<S: Simd>(self, simd: S) {
            for step in -300..80 {
                let x = f64::from(step) / 10.0;
                assert!((cdf_lanes(Lanes::splat(simd, x))[0] / cdf(x) - 1.0).abs() < 1e-12, "{x}");
            }
        }
    }

    #[test]
    fn lanes_match_the_error_function() {
        dispatch(Compare);
    }
}
