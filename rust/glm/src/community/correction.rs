//! A bias correction for the permutation test with nuisance covariates.
//!
//! Permuting a term breaks its ties to the null model's columns. With sparse counts that changes how much each
//! species can overfit, and the sum over species adds up those small differences. So both the real term and a
//! permuted one are fitted to surveys drawn from the null model, and the difference of their mean statistics is
//! added to the resamples. It is the first moment of the fast double bootstrap (Davidson and MacKinnon 2007).

use quadrat_base::lanes::{Kernel, Simd, WIDTH, dispatch};
use quadrat_base::{Result, normal};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::community::exchange::Key;
use crate::community::predictor::Columns;
use crate::community::resampler::Resampler;
use crate::community::tally::Ladder;
use crate::community::{Advance, Observed, Test};
use crate::family::simulation::shared_variance;
use crate::fit::fitted::Fitted;
use quadrat_base::matrix::add_scaled;

/// The most surveys to draw for one species, in batches of eight.
const MOST_BATCHES: usize = 128;

/// Sums over drawn surveys and species, of the real term's statistic, the permuted one's, and their squared difference.
type Sums = [f64; 3];

/// The observed sum over the corrected one. Surveys are drawn until its error matters less than the resampling's.
pub fn correction(test: &Test, observed: &[Observed], key: Key, ladder: &Ladder, advance: Advance) -> Result<f64> {
    let settled = |low: f64, middle: f64, high: f64| {
        let [low, middle, high] = [low, middle, high].map(|factor| ladder.reaching(factor) as f64);
        // Within the resampling error, or more loosely where p is large and decides nothing.
        let p = middle / ladder.resamples() as f64;
        high - low <= 2.0 * ((middle + 1.0) * (1.0 - p)).sqrt() + 0.1 * p * middle
    };
    if settled(0.0, 1.0, f64::INFINITY) {
        return Ok(1.0);
    }
    let (key, unmoved) = (key.part(usize::MAX), test.unmoved());
    let species: Vec<_> = observed.iter().enumerate().filter(|(_, species)| species.is_resampled()).collect();
    let most = (ladder.resamples() as usize / 64).clamp(4, MOST_BATCHES);
    let total: f64 = species.iter().map(|(_, species)| species.statistic).sum();
    let (mut sums, mut done) = ([0.0; 3], 0);
    loop {
        let batches = done..(2 * done).max(1).min(most);
        let draw = |&(position, species): &(usize, &Observed)| {
            dispatch(Draws {
                test,
                species,
                unmoved: &unmoved,
                key: key.part(position),
                batches: batches.clone(),
                advance,
            })
        };
        for own in species.par_iter().map(draw).collect::<Result<Vec<_>>>()? {
            (0..3).for_each(|k| sums[k] += own[k]);
        }
        done = batches.end;
        if sums[1] < 1e-3 {
            return Ok(1.0);
        }
        let factor = |errors: f64| {
            let excess = (sums[0] - sums[1] + errors * sums[2].sqrt()) / sums[1];
            factor(excess, sums[1] / (done * WIDTH) as f64 / total.max(1e-9), test.exchange.blocked)
        };
        if done == most || settled(factor(-1.0), factor(0.0), factor(1.0)) {
            return Ok(factor(0.0));
        }
    }
}

/// From the real term's `excess` as a share of the permuted one's mean, and that `mean` as a share of the observed sum.
fn factor(excess: f64, mean: f64, blocked: bool) -> f64 {
    // A shortfall comes from the cells of a factorial that a species lacks. Surveys drawn from its fit lack those
    // cells and lose more, which shows the shortfall about twice over.
    let excess = excess.max(excess / 2.0);
    let shifted = 1.0 / (1.0 - excess * mean).max(0.5);
    // Block effects also put the two statistics on different scales, which matters most in the upper tail.
    if blocked { shifted.max(1.0 + excess) } else { shifted }.clamp((-0.5_f64).exp(), 0.5_f64.exp())
}

struct Draws<'a> {
    test: &'a Test,
    species: &'a Observed<'a>,
    unmoved: &'a Columns,
    key: Key,
    batches: std::ops::Range<usize>,
    advance: Advance<'a>,
}

impl Kernel for Draws<'_> {
    type Output = Result<Sums>;

    /// Each species draws on its own, which leaves the means as they are and lets their errors cancel.
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { test, species, unmoved, key, batches, advance } = self;
        let (exchange, mut resampler, mut sums) = (&test.exchange, Resampler::new(simd, test, species), [0.0; 3]);
        let blocks = blocks(test, &species.null);
        let own = (1.0 - blocks.iter().map(|(_, spread)| spread * spread).sum::<f64>()).sqrt();
        for batch in batches {
            advance(0)?;
            let mut random = key.stream(batch);
            let mut shared = vec![[0.0; WIDTH]; if blocks.is_empty() { 0 } else { exchange.unit.len() }];
            for (groups, spread) in &blocks {
                for sites in groups {
                    let effect: [f64; WIDTH] = std::array::from_fn(|_| random.sample(StandardNormal));
                    sites.iter().for_each(|&site| add_scaled(&mut shared[site], *spread, &effect));
                }
            }
            resampler.redraw(|lane, site| match shared.get(site) {
                Some(effect) => normal::cdf(effect[lane] + own * random.sample::<f64, _>(StandardNormal)),
                None => random.random(),
            });
            let units: [_; WIDTH] = std::array::from_fn(|_| exchange.shuffled(&mut random));
            let real = resampler.statistics(unmoved);
            let permuted =
                resampler.statistics(&test.predictor.columns(exchange, |lane, unit| units[lane][unit] as usize));
            for (real, permuted) in real.into_iter().zip(permuted).filter(|pair| !(pair.0 + pair.1).is_nan()) {
                sums = [sums[0] + real, sums[1] + permuted, sums[2] + (real - permuted).powi(2)];
            }
        }
        Ok(sums)
    }
}

/// Each level of blocks, with the spread of its effects on this species.
fn blocks(test: &Test, null: &Fitted) -> Vec<(Vec<Vec<usize>>, f64)> {
    let levels = test.exchange.blocks();
    if levels.is_empty() {
        return Vec::new();
    }
    let middle = |(below, mass): (f64, f64)| normal::quantile((below + mass / 2.0).clamp(1e-6, 1.0 - 1e-6));
    let scores: Vec<_> = null.transforms(&test.null).into_iter().map(middle).collect();
    let mut outer = 0.0;
    let spread = |groups: Vec<Vec<usize>>| {
        let within = shared_variance(&scores, &groups).clamp(outer, 0.95);
        (groups, (within - std::mem::replace(&mut outer, within)).sqrt())
    };
    levels.into_iter().map(spread).collect()
}
