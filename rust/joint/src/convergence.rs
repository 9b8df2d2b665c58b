//! Posterior summaries, with the rank-normalised R-hat and effective sizes of Vehtari and others (2021).

use quadrat_base::lanes::WIDTH;
use quadrat_base::matrix::dot;
use quadrat_base::normal::quantile;
use quadrat_base::{Control, Result};
use rayon::prelude::*;

pub struct Summary {
    pub mean: f64,
    /// The 2.5% and 97.5% quantiles.
    pub lower: f64,
    pub upper: f64,
    pub r_hat: f64,
    pub ess_bulk: f64,
    pub ess_tail: f64,
}

/// Summarises each parameter. `traces` is parameters by chains by draws, with an even number of draws.
pub fn summarise(traces: &[f32], chains: usize, draws: usize, control: &Control) -> Result<Vec<Summary>> {
    let size = chains * draws;
    // Blom's normal score of every whole and half rank, since ties share their mean rank.
    let scores: Vec<f64> =
        (0..2 * size).map(|twice| quantile((twice as f64 / 2.0 + 0.625) / (size as f64 + 0.25))).collect();
    traces.par_chunks(size).map(|trace| control.check().map(|()| summary(trace, 2 * chains, &scores))).collect()
}

fn summary(trace: &[f32], halves: usize, scores: &[f64]) -> Summary {
    let mut sorted = in_order(trace);
    let at = |share: f64| {
        let place = share * (sorted.len() - 1) as f64;
        let (below, above) = (sorted[place as usize].0, sorted[place.ceil() as usize].0);
        below + place.fract() * (above - below)
    };
    let [lower, low, median, high, upper] = [0.025, 0.05, 0.5, 0.95, 0.975].map(at);
    let mean = trace.iter().map(|&value| f64::from(value)).sum::<f64>() / trace.len() as f64;
    let bulk = normal_scores(&sorted, scores);
    // The distances from the median are two sorted runs, which a stable sort merges in one pass.
    sorted[..trace.len() / 2].reverse();
    sorted.iter_mut().for_each(|(value, _)| *value = (*value - median).abs());
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let r_hat = r_hat(&bulk, halves).max(r_hat(&normal_scores(&sorted, scores), halves));
    let tail = |bound: f64| {
        let below: Vec<f64> = trace.iter().map(|&value| f64::from(f64::from(value) <= bound)).collect();
        effective_size(&below, halves)
    };
    Summary { mean, lower, upper, r_hat, ess_bulk: effective_size(&bulk, halves), ess_tail: tail(low).min(tail(high)) }
}

/// The values in ascending order, each with its place in the trace. Whole-number keys sort fastest.
fn in_order(trace: &[f32]) -> Vec<(f64, usize)> {
    let key = |value: f32| if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 31 };
    let mut keys: Vec<u64> = trace.iter().zip(0..).map(|(&value, place)| u64::from(key(value)) << 32 | place).collect();
    keys.sort_unstable();
    keys.iter().map(|&key| key as u32 as usize).map(|place| (trace[place].into(), place)).collect()
}

fn normal_scores(sorted: &[(f64, usize)], scores: &[f64]) -> Vec<f64> {
    let (mut normal, mut rank) = (vec![0.0; sorted.len()], 0);
    for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
        ties.iter().for_each(|&(_, place)| normal[place] = scores[2 * rank + ties.len() - 1]);
        rank += ties.len();
    }
    normal
}

/// Chains of equal length, each less its own mean.
struct Centred {
    values: Vec<f64>,
    length: usize,
    /// The mean variance within a chain, and the estimate of the posterior's, which adds that between them.
    within: f64,
    total: f64,
}

impl Centred {
    fn new(values: &[f64], chains: usize) -> Self {
        let length = values.len() / chains;
        let mut values = values.to_vec();
        let mut means = Vec::with_capacity(chains);
        for chain in values.chunks_mut(length) {
            let mean = chain.iter().sum::<f64>() / length as f64;
            chain.iter_mut().for_each(|value| *value -= mean);
            means.push(mean);
        }
        let grand = means.iter().sum::<f64>() / chains as f64;
        let between = means.iter().map(|mean| (mean - grand).powi(2)).sum::<f64>() / (chains - 1).max(1) as f64;
        let squares = lagged_products(&values, 0);
        let (within, total) = (squares / (values.len() - chains) as f64, squares / values.len() as f64 + between);
        Self { values, length, within, total }
    }

    fn autocorrelation(&self, lag: usize) -> f64 {
        let sum: f64 = self.values.chunks(self.length).map(|chain| lagged_products(chain, lag)).sum();
        if lag == 0 { 1.0 } else { 1.0 - (self.within - sum / self.values.len() as f64) / self.total }
    }
}

/// The sum of the products of values that are `lag` apart.
fn lagged_products(values: &[f64], lag: usize) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (values[..values.len() - lag].as_chunks::<WIDTH>(), values[lag..].as_chunks());
    dot(a, b) + dot(a_rest, b_rest)
}

fn r_hat(values: &[f64], chains: usize) -> f64 {
    let Centred { within, total, .. } = Centred::new(values, chains);
    if total > 0.0 { (total / within).sqrt() } else { 1.0 }
}

/// The effective size of chains of equal length, by Geyer's (1992) initial monotone sequence.
pub fn effective_size(values: &[f64], chains: usize) -> f64 {
    let (centred, size) = (Centred::new(values, chains), values.len() as f64);
    if centred.total == 0.0 {
        return size;
    }
    let (mut time, mut bound) = (-1.0, f64::INFINITY);
    for lag in (0..centred.length - 1).step_by(2) {
        let even = centred.autocorrelation(lag);
        bound = bound.min(even + centred.autocorrelation(lag + 1));
        if bound <= 0.0 {
            time += even.max(0.0);
            break;
        }
        time += 2.0 * bound;
    }
    // As in Stan, anticorrelated draws count for at most log10(size) each, beyond which the estimate is unstable.
    size / time.max(size.log10().recip())
}
