//! Gamma and beta functions. Tails are logarithms, so that an outlier keeps a finite residual.

pub use libm::lgamma;

/// ln P(X <= x) and ln P(X > x).
pub type Tails = (f64, f64);

/// ln(1 - e^x) for x <= 0.
pub fn ln_complement(x: f64) -> f64 {
    if x > -0.7 { (-x.min(0.0).exp_m1()).ln() } else { (-x.exp()).ln_1p() }
}

/// ln(e^a + e^b)
pub fn ln_sum(a: f64, b: f64) -> f64 {
    if a.min(b) == f64::NEG_INFINITY { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// ln x - digamma(x) and its derivative, by recurrence and then the asymptotic series.
pub fn log_minus_digamma(x: f64) -> (f64, f64) {
    let (mut z, mut value, mut slope) = (x, 0.0, 0.0);
    while z < 8.0 {
        let inverse = 1.0 / z;
        (z, value, slope) = (z + 1.0, value + inverse, slope - inverse * inverse);
    }
    let (v, w) = (1.0 / z, 1.0 / (z * z));
    value += (x * v).ln() + v / 2.0 + w * (1.0 / 12.0 - w * (1.0 / 120.0 - w * (1.0 / 252.0 - w / 240.0)));
    slope += 1.0 / x - v - w / 2.0 - w * v * (1.0 / 6.0 - w * (1.0 / 30.0 - w * (1.0 / 42.0 - w / 30.0)));
    (value, slope)
}

/// first + a_1 / (b_1 + a_2 / (b_2 + ...)), by Lentz's method.
fn continued_fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let nonzero = |x: f64| if x.abs() < 1e-300 { 1e-300 } else { x };
    let mut value = nonzero(first);
    let (mut above, mut below) = (value, 0.0);
    for k in 1..10_000_000 {
        let (a, b) = term(f64::from(k));
        (above, below) = (nonzero(b + a / above), 1.0 / nonzero(b + a * below));
        value *= above * below;
        if (above * below - 1.0).abs() < 1e-15 || value.is_nan() {
            break;
        }
    }
    value
}

/// The tails of a gamma variable of unit scale (DLMF 8.7.1 and 8.9.2).
pub fn gamma_tails(shape: f64, x: f64) -> Tails {
    if x <= 0.0 {
        return (f64::NEG_INFINITY, 0.0);
    }
    let front = shape * x.ln() - x - lgamma(shape);
    if x < shape + 1.0 {
        let (mut term, mut sum, mut k) = (1.0, 1.0, shape);
        while term > 1e-16 * sum {
            k += 1.0;
            term *= x / k;
            sum += term;
        }
        let lower = front + (sum / shape).ln();
        (lower, ln_complement(lower))
    } else {
        let upper = front - continued_fraction(x + 1.0 - shape, |k| (k * (shape - k), x + 1.0 - shape + 2.0 * k)).ln();
        (ln_complement(upper), upper)
    }
}

/// The tails of a beta variable at x, given as ln x and ln(1 - x) (DLMF 8.17.22).
pub fn beta_tails(a: f64, b: f64, (ln_x, ln_rest): Tails) -> Tails {
    let lower = |a: f64, b: f64, ln_x: f64, ln_rest: f64| {
        let x = ln_x.exp();
        let fraction = continued_fraction(1.0, |k| {
            let m = (k / 2.0).floor();
            let above = if k == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
            (above * x / ((a + k - 1.0) * (a + k)), 1.0)
        });
        a * ln_x + b * ln_rest + lgamma(a + b) - lgamma(a) - lgamma(b) - (a * fraction).ln()
    };
    if ln_x.exp() < (a + 1.0) / (a + b + 2.0) {
        let tail = lower(a, b, ln_x, ln_rest);
        (tail, ln_complement(tail))
    } else {
        let tail = lower(b, a, ln_rest, ln_x);
        (ln_complement(tail), tail)
    }
}
