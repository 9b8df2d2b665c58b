//! The Tweedie distribution as a Poisson number j of gamma amounts, summed over j (Dunn and Smyth 2005).

use crate::family::special::{Tails, gamma_tails, lgamma, ln_complement, ln_sum, log_minus_digamma};
use crate::family::{Observations, Shape, frequencies};

/// The powers allowed. Towards 1 the density becomes a comb, which rounded values would favour without limit.
pub const POWERS: (f64, f64) = (1.05, 1.95);

/// Up to this j, a series is summed term by term.
const NEAR: f64 = 400.0;

/// Visits the j that matter in a log-concave series, given a j near its peak and the peak's width.
///
/// A wide peak is sampled at a stride, which is exact to rounding for a bell-shaped sum. Returns the stride.
fn series(centre: f64, width: f64, mut ln_term: impl FnMut(f64) -> f64) -> f64 {
    let (centre, stride) = (centre.round().max(1.0), (width / 2.0).floor().max(1.0));
    let mut most = f64::NEG_INFINITY;
    for (mut j, step) in [(centre, stride), (centre - stride, -stride)] {
        while j >= 1.0 {
            let term = ln_term(j);
            most = most.max(term);
            if term < most - 32.0 || !term.is_finite() {
                break;
            }
            j += step;
        }
    }
    stride
}

/// The number of amounts that is most likely at this total.
fn likeliest(y: f64, dispersion: f64, power: f64) -> f64 {
    y.powf(2.0 - power) / (dispersion * (2.0 - power))
}

pub fn tails(y: f64, mean: f64, &Shape { dispersion, power, .. }: &Shape) -> Tails {
    let rate = likeliest(mean, dispersion, power);
    if y == 0.0 {
        return (-rate, ln_complement(-rate));
    }
    let (each, scale) = ((2.0 - power) / (power - 1.0), dispersion * (power - 1.0) * mean.powf(power - 1.0));
    let (centre, upper, ln_rate) = (likeliest(y, dispersion, power), y > mean, rate.ln());
    let mut sum = f64::NEG_INFINITY;
    let stride = series(centre, (centre * (power - 1.0)).sqrt(), |j| {
        let amounts = gamma_tails(j * each, y / scale);
        let term = j * ln_rate - rate - lgamma(j + 1.0) + if upper { amounts.1 } else { amounts.0 };
        sum = ln_sum(sum, term);
        term
    });
    let tail = if upper { sum + stride.ln() } else { ln_sum(sum + stride.ln(), -rate) };
    if upper { (ln_complement(tail), tail) } else { (tail, ln_complement(tail)) }
}

/// The distinct positive values, in order, with their frequencies.
pub fn positive(data: Observations) -> Vec<(f64, f64)> {
    let sites = (0..data.y.len()).filter(|&site| data.has(site) && data.y[site] > 0.0);
    frequencies(&mut sites.map(|site| (data.y[site], data.weight(site))).collect::<Vec<_>>()).collect()
}

/// The part of one species' log-likelihood that does not depend on its means, at one power.
pub struct Normaliser {
    power: f64,
    /// For each distinct positive value: the likeliest j at unit dispersion, its logarithm, and its frequency.
    scales: Vec<(f64, f64, f64)>,
    /// From j = 1 on, as far as they have been needed.
    known: Vec<Coefficient>,
}

/// The series is a power series, and this describes its jth coefficient.
#[derive(Clone, Copy)]
struct Coefficient {
    ln: f64,
    /// j digamma(j each), through which it depends on the power.
    digamma: f64,
    /// It over the one before, and the inverse of that.
    ratios: [f64; 2],
}

impl Coefficient {
    fn new(j: f64, each: f64, before: f64) -> Self {
        let ln = -lgamma(j + 1.0) - lgamma(j * each);
        let (digamma, ratio) = ((j * each).ln() - log_minus_digamma(j * each).0, (ln - before).exp());
        Self { ln, digamma: j * digamma, ratios: [ratio, ratio.recip()] }
    }
}

impl Normaliser {
    pub fn new(positive: &[(f64, f64)], power: f64) -> Self {
        let scales = positive.iter().map(|&(y, frequency)| (likeliest(y, 1.0, power), y.ln(), frequency)).collect();
        Self { power, scales, known: Vec::new() }
    }

    /// Its value, its two derivatives by t = ln(dispersion), and its first by the power. They are means and variances
    /// over j.
    pub fn at(&mut self, t: f64) -> [f64; 4] {
        let (rising, falling, precision) = (2.0 - self.power, self.power - 1.0, (-t).exp());
        let (each, ln_falling, mut sums) = (rising / falling, falling.ln(), [0.0; 4]);
        let base = (1.0 + each) * t + rising.ln() + each * ln_falling;
        for k in 0..self.scales.len() {
            let (scale, ln_y, frequency) = self.scales[k];
            let centre = (scale * precision).round().max(1.0);
            let (peak, moments) = self.moments(each, each * ln_y - base, centre);
            let [_, away, square, digamma] = moments.map(|sum| sum / moments[0]);
            let by_power = ((t + ln_falling - ln_y) / falling - each) / falling + rising.recip();
            sums[0] += frequency * (peak + moments[0].ln() - ln_y);
            sums[1] -= frequency * (1.0 + each) * (centre + away);
            sums[2] += frequency * (1.0 + each).powi(2) * (square - away * away);
            sums[3] += frequency * ((centre + away) * by_power + digamma / (falling * falling));
        }
        sums
    }

    /// The logarithm of the term at `centre` of the series in e^x; and in units of that, the sums of the terms times 1,
    /// j - centre, its square, and their `digamma`.
    fn moments(&mut self, each: f64, x: f64, centre: f64) -> (f64, [f64; 4]) {
        let mut sums = [0.0; 4];
        let mut add = |share: f64, away: f64, digamma: f64| {
            sums.iter_mut().zip([1.0, away, away * away, digamma]).for_each(|(sum, own)| *sum += share * own);
        };
        if centre > NEAR || centre.is_nan() {
            let peak = centre * x + Coefficient::new(centre, each, 0.0).ln;
            let stride = series(centre, (centre / (1.0 + each)).sqrt(), |j| {
                let own = Coefficient::new(j, each, 0.0);
                add((j * x + own.ln - peak).exp(), j - centre, own.digamma);
                j * x + own.ln
            });
            return (peak + stride.ln(), sums);
        }
        // Each term is a multiple of its neighbour. Those beyond nine deviations are below the rounding.
        let (middle, z) = (centre as usize - 1, x.exp());
        while self.known.len() < middle + 24 + (9.0 * centre.sqrt()) as usize {
            let before = self.known.last().map_or(0.0, |last| last.ln);
            self.known.push(Coefficient::new(self.known.len() as f64 + 1.0, each, before));
        }
        let mut share = 1.0;
        add(share, 0.0, self.known[middle].digamma);
        for (away, own) in (1..).map(f64::from).zip(&self.known[middle + 1..]) {
            share *= z * own.ratios[0];
            add(share, away, own.digamma);
            if share < 1e-14 {
                break;
            }
        }
        let (mut share, inverse) = (1.0, z.recip());
        for (away, pair) in (1..).map(f64::from).zip(self.known[..=middle].windows(2).rev()) {
            share *= inverse * pair[1].ratios[1];
            add(share, -away, pair[0].digamma);
            if share < 1e-14 {
                break;
            }
        }
        (centre * x + self.known[middle].ln, sums)
    }
}

/// The best dispersion above `floor` at one power, and the log-likelihood there.
///
/// `kernel` is the solver's value at unit dispersion, and `sites` is the total weight, with the zeros'. The search
/// starts `near` a dispersion, if one is known.
pub fn best_dispersion(
    positive: &[(f64, f64)],
    sites: f64,
    kernel: f64,
    power: f64,
    floor: f64,
    near: Option<f64>,
) -> (f64, f64) {
    let mut normaliser = Normaliser::new(positive, power);
    let total: f64 = normaliser.scales.iter().map(|&(scale, _, frequency)| scale * frequency).sum();
    let mut at = |t: f64| {
        let (own, [value, slope, bend, _]) = (kernel * (-t).exp(), normaliser.at(t));
        [value + own, slope - own, bend + own]
    };
    let present: f64 = positive.iter().map(|pair| pair.1).sum();
    // An exact fit has no finite maximum, so the dispersion has a floor.
    let floor = (1e-6 * total / present).max(floor).ln();
    let deviance = -2.0 * (kernel + total / (power - 1.0));
    let mut t = near.unwrap_or(2.0 * deviance / (sites + present)).max(1e-300).ln().max(floor);
    let (mut here, mut limit) = (at(t), 1.0);
    for _ in 0..100 {
        let step = (here[1] / (-here[2]).max(1e-9)).clamp(-limit, limit).max(floor - t);
        // The error of a parabola is of third order, so a short step can be taken unseen.
        if step.abs() < 3e-3 && here[2] < 0.0 && step.abs().powi(3) * -here[2] < 1e-6 {
            return ((t + step).exp(), here[0] + step * (here[1] + step * here[2] / 2.0));
        } else if (step * here[1]).abs() < 1e-9 {
            break;
        }
        let there = at(t + step);
        if there[0] >= here[0] { (t, here) = (t + step, there) } else { limit = step.abs() / 3.0 }
    }
    (t.exp(), here[0])
}
