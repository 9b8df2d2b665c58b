//! Eight numbers at a time, on the widest instructions that the processor has.
//!
//! A kernel is generic over `S: Simd` and marked `#[simd]`; small helpers are `#[inline(always)]`.
//! The width is eight on every processor, so sums run in the same order everywhere.

pub use fearless_simd::{Level, prelude::*};

pub const WIDTH: usize = 8;
pub type Lanes<S> = fearless_simd::f64x8<S>;
pub type Mask<S> = fearless_simd::mask64x8<S>;

/// A computation to be compiled once for each instruction set.
pub trait Kernel {
    type Output;
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

/// Runs `kernel` with AVX-512, AVX2 or the target's baseline.
///
/// `QUADRAT_SIMD=avx2` or `baseline` caps the choice, for equal bytes across unlike machines.
pub fn dispatch<K: Kernel>(kernel: K) -> K::Output {
    let level = Level::new();
    #[cfg(target_arch = "x86_64")]
    {
        static CAP: std::sync::LazyLock<String> =
            std::sync::LazyLock::new(|| std::env::var("QUADRAT_SIMD").unwrap_or_default());
        match (CAP.as_str(), level.as_avx512(), level.as_avx2()) {
            ("baseline", ..) | (_, _, None) => kernel.run(level.as_sse2().expect("x86-64 has SSE2")),
            ("avx2", _, Some(simd)) | (_, None, Some(simd)) => kernel.run(simd),
            (_, Some(simd), _) => kernel.run(simd),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    fearless_simd::dispatch!(level, simd => kernel.run(simd))
}

/// The polynomial with these coefficients, constant first, as two interleaved Horner chains.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: &[f64; N]) -> Lanes<S> {
    let square = x * x;
    let mut chains = [Lanes::splat(x.simd, coefficients[N - 1]), Lanes::splat(x.simd, coefficients[N - 2])];
    for k in 2..N {
        chains[k % 2] = chains[k % 2].mul_add(square, coefficients[N - 1 - k]);
    }
    chains[N % 2].mul_add(x, chains[(N + 1) % 2])
}

const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding 1.5 * 2^52 rounds to a whole number and leaves it in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// Splits e^x into 2^k and e^r - 1, with x held to the range of normal results.
#[inline(always)]
fn exp_parts<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    // Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2.
    const TAIL: [f64; 10] = [
        0.500_000_000_000_000_1,
        0.166_666_666_666_666_69,
        0.041_666_666_666_624_13,
        0.008_333_333_333_330_062,
        0.001_388_888_891_721_371_7,
        0.000_198_412_698_630_536_18,
        2.480_152_129_595_437_6e-5,
        2.755_726_845_999_706_4e-6,
        2.762_008_844_540_974_6e-7,
        2.510_038_549_551_032e-8,
    ];
    let x = x.max(-708.0).min(709.0);
    let shifted = x.mul_add(std::f64::consts::LOG2_E, ROUNDER);
    let k = shifted - ROUNDER;
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x));
    (Lanes::from_bits((shifted.to_bits() + 1023) << 52), polynomial(r, &TAIL).mul_add(r * r, r))
}

/// e^x, saturating at e^-708 and e^709.
#[inline(always)]
pub fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (scale, rest) = exp_parts(x);
    rest.mul_add(scale, scale)
}

/// e^x - 1, accurate near zero.
#[inline(always)]
pub fn exp_m1<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (scale, rest) = exp_parts(x);
    rest.mul_add(scale, scale - 1.0)
}

/// The k and 2^-k that bring a positive, normal x into [1 / sqrt(2), sqrt(2)).
#[inline(always)]
fn octave<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let biased = (x.to_bits() + (1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits())) >> 52;
    let k = Lanes::from_bits(biased | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    (k, Lanes::from_bits(((biased ^ 2047) - 1) << 52))
}

/// ln(2^k (1 + f)) for 1 + f within a factor sqrt(2) of one.
#[inline(always)]
fn ln_reduced<S: Simd>(k: Lanes<S>, f: Lanes<S>) -> Lanes<S> {
    // Chebyshev fit of (2 atanh(s) / s - 2) / s^2 in s^2.
    const TAIL: [f64; 7] = [
        0.666_666_666_666_667,
        0.399_999_999_998_994_44,
        0.285_714_286_260_032_7,
        0.222_222_111_302_598_78,
        0.181_828_894_556_749_47,
        0.153_317_106_182_107_73,
        0.146_165_854_248_886_23,
    ];
    let s = f / (f + 2.0);
    let square = s * s;
    k.mul_add(std::f64::consts::LN_2, s * polynomial(square, &TAIL).mul_add(square, 2.0))
}

/// The natural logarithm of a positive, normal number below 2^1022.
#[inline(always)]
pub fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (k, scale) = octave(x);
    ln_reduced(k, x.mul_sub(scale, 1.0))
}

/// ln(1 + x) for x > -1, accurate near zero.
#[inline(always)]
pub fn ln_1p<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (k, scale) = octave(x + 1.0);
    ln_reduced(k, x.mul_add(scale, scale - 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Compare;
    impl Kernel for Compare {
        type Output = ();
        fn run<S: Simd>(self, simd: S) {
            let close = |ours: Lanes<S>, truth: f64| assert!((ours[3] - truth).abs() <= 1e-15 * truth.abs(), "{truth}");
            for step in -7000..7000 {
                let (x, positive) = (f64::from(step) * 0.1001, (f64::from(step) * 0.01).exp());
                close(exp(Lanes::splat(simd, x)), x.exp());
                close(exp_m1(Lanes::splat(simd, -positive)), (-positive).exp_m1());
                close(ln(Lanes::splat(simd, x.exp())), x.exp().ln());
                close(ln_1p(Lanes::splat(simd, positive)), positive.ln_1p());
            }
        }
    }

    #[test]
    fn elementary_functions_match_the_standard_library() {
        dispatch(Compare);
    }
}
