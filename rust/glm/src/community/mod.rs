//! The community test of one term: the species' statistics, and how often resamples reach them.

pub mod calibration;
mod correction;
pub mod exchange;
mod pit_trap;
mod predictor;
mod refit;
mod resampler;
pub mod tally;

use std::ops::Range;

use quadrat_base::lanes::{Kernel, Simd, WIDTH, dispatch};
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::community::correction::correction;
use crate::community::exchange::{Exchange, Key};
use crate::community::pit_trap::Trap;
use crate::community::predictor::{Columns, Predictor};
use crate::community::resampler::Resampler;
use crate::community::tally::{Ladder, Tally};
use crate::family::{Family, Observations, Responses};
use crate::fit::fit;
use crate::fit::fitted::Fitted;
use crate::solver::basis::Basis;
use quadrat_base::matrix::Matrix;

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Permutation,
    PitTrap,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Statistic {
    LikelihoodRatio,
    Score,
}

/// Everything about a test but the survey, so that it is built once for many simulated ones.
#[derive(Clone)]
pub struct Test {
    pub null: Basis,
    pub full: Basis,
    pub predictor: Predictor,
    pub exchange: Exchange,
    pub scheme: Scheme,
    pub statistic: Statistic,
}

/// One species before any resampling.
pub struct Observed<'a> {
    pub null: Fitted<'a>,
    /// The tested columns that can improve its fit. With none, its statistic is zero in every resample.
    pub columns: Vec<usize>,
    /// NaN if a fit failed.
    pub statistic: f64,
}

/// Eight consecutive resamples.
enum Batch {
    Permuted(Columns),
    /// The batch's number, and in each resample the unit whose residuals each unit takes.
    Drawn(usize, [Vec<u32>; WIDTH]),
}

/// Records units of progress, and fails if the work is to stop.
pub type Advance<'a> = &'a (dyn Fn(usize) -> Result<()> + Sync);

impl Observed<'_> {
    pub fn is_resampled(&self) -> bool {
        !self.statistic.is_nan() && !self.columns.is_empty()
    }
}

impl Test {
    pub fn new(null: &Matrix, tested: &Matrix, exchange: Exchange, scheme: Scheme, statistic: Statistic) -> Self {
        let both = null.beside(tested);
        let basis = Basis::new(null);
        let predictor = Predictor::new(&basis.matrix, &Basis::added(&both, null.columns), &exchange);
        Self { null: basis, full: Basis::new(&both), predictor, exchange, scheme, statistic }
    }

    /// The tested columns as observed.
    pub fn unmoved(&self) -> Columns {
        self.predictor.columns(&self.exchange, |_, unit| unit)
    }

    /// A species that was not recorded in some group has fewer degrees of freedom, and must not regain them when
    /// the groups are permuted. A continuous one needs a residual left to measure its spread by.
    fn useful_columns(&self, Fitted { data, fit, support }: &Fitted) -> Vec<usize> {
        let (observed, width) = (self.null.observed(data.y), self.predictor.width());
        let mut columns: Vec<_> = (0..width).collect();
        if observed.len() < data.y.len() {
            let (unmoved, first) = (self.unmoved(), self.null.matrix.columns);
            let both =
                self.null.matrix.beside(&Matrix::from_fn(data.y.len(), width, |site, k| unmoved[site * width + k][0]));
            let (_, factor) = both.factor(&observed);
            columns.retain(|column| factor.keeps(first + column));
        }
        let varies = |values: &[f64]| observed.iter().any(|&site| values[site] != values[observed[0]]);
        let spent = observed.len() <= support.columns.len() + columns.len() || !(varies(data.y) || varies(data.offset));
        if support.sites.is_empty() || (spent && fit.family.is_continuous()) {
            columns.clear();
        }
        columns
    }

    pub fn observe<'s>(
        &self,
        family: Family,
        responses: Responses<'s>,
        control: &Control,
    ) -> Result<Vec<Observed<'s>>> {
        let observe = |species| {
            control.check().map(|()| dispatch(Observe { test: self, family, data: responses.observations(species) }))
        };
        (0..responses.species()).into_par_iter().map(observe).collect()
    }

    /// Counts how often the resamples with these numbers reach the observed statistics.
    ///
    /// Memory holds one block of resamples at a time, whatever their number.
    pub fn tally(&self, observed: &[Observed], key: Key, resamples: Range<usize>, advance: Advance) -> Result<Tally> {
        let mut tally = Tally::new(observed.iter().map(|species| species.statistic).collect());
        let widest = (self.exchange.unit.len() * self.predictor.width()).max(observed.len());
        let block = ((1 << 18) / widest).clamp(4, 128);
        let (first, end) = (resamples.start / WIDTH, resamples.end.div_ceil(WIDTH));
        for start in (first..end).step_by(block) {
            let batches: Vec<_> =
                (start..end.min(start + block)).into_par_iter().map(|number| self.batch(key, number)).collect();
            // With few species, each one's batches are split as well, so that no thread waits long for the last.
            let pieces = if rayon::current_num_threads() > 1 {
                (12 * rayon::current_num_threads()).div_ceil(observed.len())
            } else {
                1
            };
            let piece = batches.len().div_ceil(pieces).max(8);
            let of_species = |(position, species): (usize, &Observed)| {
                let run = |batches: &[Batch]| match !species.is_resampled() {
                    true => Ok(vec![[0.0; WIDTH]; batches.len()]),
                    false => dispatch(Resample { test: self, species, jitter: key.part(position), batches, advance }),
                };
                Ok(batches.par_chunks(piece).map(run).collect::<Result<Vec<_>>>()?.concat())
            };
            let statistics = observed.par_iter().enumerate().map(of_species).collect::<Result<Vec<_>>>()?;
            for (position, number) in (start..start + batches.len()).enumerate() {
                let wanted = std::array::from_fn(|lane| resamples.contains(&(number * WIDTH + lane)));
                tally.add(|species| statistics[species][position], wanted);
            }
        }
        Ok(tally)
    }

    /// The units of progress that `tally` reports.
    pub fn work(observed: &[Observed], resamples: &Range<usize>) -> usize {
        let batches = resamples.end.div_ceil(WIDTH) - resamples.start / WIDTH;
        batches * observed.iter().filter(|species| species.is_resampled()).count()
    }

    /// The correction factor and the p-value, from all of a test's resamples. It is NaN if nothing could move.
    ///
    /// Permutation is exact, and needs no correction, if sites that trade places are alike under the null model.
    pub fn conclude(&self, observed: &[Observed], key: Key, ladder: &Ladder, advance: Advance) -> Result<(f64, f64)> {
        let mixed = |Observed { null, .. }: &Observed| {
            self.exchange.mixes(null.data.offset) || self.exchange.mixes(null.data.trials)
        };
        let inexact = self.predictor.has_nuisance || observed.first().is_some_and(mixed);
        let corrected = self.scheme == Scheme::Permutation && inexact && ladder.resamples() > 0;
        if self.scheme == Scheme::Permutation && self.predictor.is_stuck() {
            return Ok((1.0, f64::NAN));
        }
        let factor = if corrected { correction(self, observed, key, ladder, advance)? } else { 1.0 };
        Ok((factor, (1 + ladder.reaching(factor)) as f64 / (1 + ladder.resamples()) as f64))
    }

    /// The tested columns in these batches of resamples, for a statistic that is computed elsewhere.
    pub fn permuted(&self, key: Key, batches: Range<usize>) -> Vec<Columns> {
        batches.into_par_iter().map(|number| self.moved(key, number)).collect()
    }

    fn moved(&self, key: Key, number: usize) -> Columns {
        let sources: [_; WIDTH] = std::array::from_fn(|lane| self.exchange.permutation(key, number * WIDTH + lane));
        self.predictor.columns(&self.exchange, |lane, unit| sources[lane][unit] as usize)
    }

    fn batch(&self, key: Key, number: usize) -> Batch {
        let drawn = |lane: usize| self.exchange.bootstrap(key, number * WIDTH + lane);
        match self.scheme {
            Scheme::Permutation => Batch::Permuted(self.moved(key, number)),
            Scheme::PitTrap => Batch::Drawn(number, std::array::from_fn(drawn)),
        }
    }
}

struct Observe<'t, 's> {
    test: &'t Test,
    family: Family,
    data: Observations<'s>,
}

impl<'s> Kernel for Observe<'_, 's> {
    type Output = Observed<'s>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { test, family, data } = self;
        let null = Fitted::new(simd, family, &test.null, data, None);
        let mut species = Observed { columns: test.useful_columns(&null), null, statistic: 0.0 };
        let null = &species.null;
        species.statistic = if !null.fit.converged {
            f64::NAN
        } else if species.columns.is_empty() {
            0.0
        } else if test.statistic == Statistic::Score {
            Resampler::new(simd, test, &species).statistics(&test.unmoved())[0]
        } else {
            // A Tweedie keeps the null's shape. That leaves out its series, so the null is measured the same way.
            let held = (family == Family::Tweedie).then_some(&null.fit.shape);
            let larger = fit(simd, family, &test.full, data, held);
            let again = held.map(|_| fit(simd, family, &test.null, data, held));
            let gain = larger.log_likelihood - again.as_ref().unwrap_or(&null.fit).log_likelihood;
            if larger.converged { (2.0 * gain).max(0.0) } else { f64::NAN }
        };
        species
    }
}

struct Resample<'a> {
    test: &'a Test,
    species: &'a Observed<'a>,
    jitter: Key,
    batches: &'a [Batch],
    advance: Advance<'a>,
}

impl Kernel for Resample<'_> {
    type Output = Result<Vec<[f64; WIDTH]>>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { test, species, jitter, batches, advance } = self;
        let (mut resampler, mut trap) = (Resampler::new(simd, test, species), None);
        let statistics = |batch: &Batch| {
            advance(0)?;
            Ok(match batch {
                Batch::Permuted(columns) => resampler.statistics(columns),
                Batch::Drawn(number, donors) => {
                    let (trap, unmoved) = trap
                        .get_or_insert_with(|| (Trap::new(&species.null, &test.null, &test.exchange), test.unmoved()));
                    let chances = trap.draw(donors, &mut jitter.stream(*number));
                    resampler.redraw(|lane, site| chances[site][lane]);
                    resampler.statistics(unmoved)
                }
            })
        };
        let found: Result<Vec<_>> = batches.iter().map(statistics).collect();
        advance(batches.len()).and(found)
    }
}
