//! Runs one chain until it has enough effective draws, keeping a bounded number of them.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Kernel, Simd, dispatch};
use quadrat_base::matrix::Matrix;
use quadrat_base::{Control, Result, random};
use rayon::prelude::*;

use crate::Occurrences;
use crate::convergence::effective_size;
use crate::sampler::Sampler;

const PURPOSE: u64 = u64::from_le_bytes(*b"\0\0\0joint");
/// A chain's first fifth is warm-up, however long it grows.
const WARM_UP: usize = 5;
/// The first draws tune the step sizes. They must end within the warm-up.
const TUNING: usize = 100;
/// The bytes that a chain's kept draws may take, unless that leaves fewer than `FEWEST_KEPT`.
const MEMORY: usize = 384 << 20;
const FEWEST_KEPT: usize = 256;
/// Progress is counted in these parts of a chain.
const PARTS: usize = 1 << 24;

/// What a chain draws from, and when it stops.
#[derive(Clone, Copy)]
pub struct Settings {
    pub seed: u64,
    pub effective_draws: usize,
    pub max_draws: usize,
}

pub struct Chain {
    /// A row for each parameter of `Sampler::draw`, of its kept draws.
    pub traces: Matrix<f32>,
    /// The draws made, warm-up included.
    pub length: usize,
}

/// The chains with these numbers, or none if the correlation matrix of one became singular.
///
/// Each depends only on the data, the settings and its number.
pub fn run_chains(
    data: &Occurrences,
    settings: Settings,
    numbers: &[u64],
    control: &Control,
) -> Result<Option<Vec<Chain>>> {
    control.expect(numbers.len() * PARTS);
    numbers.par_iter().with_max_len(1).map(|&number| dispatch(Run { data, settings, number, control })).collect()
}

struct Run<'a> {
    data: &'a Occurrences<'a>,
    settings: Settings,
    number: u64,
    control: &'a Control,
}

impl Kernel for Run<'_> {
    type Output = Result<Option<Chain>>;
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        run_chain(simd, self)
    }
}

#[simd]
fn run_chain<S: Simd>(simd: S, run: Run) -> Result<Option<Chain>> {
    let Run { data, settings: Settings { seed, effective_draws, max_draws }, number, control } = run;
    let mut sampler = Sampler::new(simd, data, random::stream(seed, PURPOSE, number), control)?;
    let parameters = data.species * (data.species - 1 + data.covariates);
    let capacity = (MEMORY / (4 * parameters)).max(FEWEST_KEPT).min(8 * effective_draws);
    // Thinned draws cannot show more effective draws than they number.
    let wanted = effective_draws.min(capacity / 3) as f64;
    let mut kept = Kept { draws: Vec::new(), stride: 1, capacity };
    let tuning = TUNING.min(max_draws / WARM_UP);
    let mut next_check = 2 * tuning;
    let (mut length, mut expected, mut reported) = (0, max_draws, 0);
    loop {
        if !sampler.advance(length < tuning, control)? {
            return Ok(None);
        }
        length += 1;
        if length > tuning && length % kept.stride == 0 {
            kept.push(length, sampler.draw());
        }
        // Progress catches up when the forecast shortens, and slows down when it lengthens.
        let behind = (PARTS / expected * length).saturating_sub(reported);
        let parts = behind.max((PARTS - reported) / (expected + 1 - length));
        reported += parts;
        control.advance(parts)?;
        if length == next_check {
            let least = kept.least_effective_size();
            if least >= wanted || length == max_draws {
                control.advance(PARTS - reported)?;
                return Ok(Some(Chain { traces: kept.matrix(), length }));
            }
            // Growing by at least a fifth bounds the number of checks, and at most doubling the harm of a poor forecast.
            expected = ((length as f64 * (wanted / least).max(1.2)) as usize).min(max_draws);
            next_check = expected.min(2 * length);
        }
    }
}

/// Evenly spaced draws from after the warm-up, each with its place in the chain.
struct Kept {
    draws: Vec<(usize, Vec<f32>)>,
    stride: usize,
    capacity: usize,
}

impl Kept {
    fn push(&mut self, place: usize, draw: Vec<f32>) {
        self.draws.push((place, draw));
        if self.draws[0].0 <= place / WARM_UP {
            self.draws.remove(0);
        }
        if self.draws.len() > self.capacity {
            self.stride *= 2;
            self.draws.retain(|(place, _)| place % self.stride == 0);
        }
    }

    fn traces(&self) -> impl Iterator<Item = impl Iterator<Item = f32>> {
        (0..self.draws[0].1.len()).map(|parameter| self.draws.iter().map(move |(_, draw)| draw[parameter]))
    }

    fn least_effective_size(&self) -> f64 {
        let sizes = self.traces().map(|trace| effective_size(&trace.map(f64::from).collect::<Vec<_>>(), 1));
        sizes.fold(f64::INFINITY, f64::min)
    }

    fn matrix(&self) -> Matrix<f32> {
        Matrix { rows: self.draws[0].1.len(), columns: self.draws.len(), values: self.traces().flatten().collect() }
    }
}
