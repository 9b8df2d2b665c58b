//! The community test of one term: the species' statistics, and how often resamples reach them.

use std::ops::Range;

use quadrat_base::lanes::{Kernel, Lanes, Simd, WIDTH, dispatch};
use quadrat_base::{Control, Result};
use rand::RngExt;
use rayon::prelude::*;

use crate::basis::Basis;
use crate::correction::correction;
use crate::exchange::{Exchange, Key};
use crate::family::{Family, Observations, Survey};
use crate::fit::{Fit, fit};
use crate::likelihood::Likelihood;
use crate::matrix::Matrix;
use crate::predictor::{Columns, Predictor};
use crate::resampler::Resampler;
use crate::support::Support;
use crate::tally::{Ladder, Tally};

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Permutation,
    /// Each site takes another's probability integral transform, freshly jittered, and turns it into a value at its
    /// own null mean (Warton, Thibaut and Wang 2017).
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

/// One species under the null model.
pub struct Null<'a> {
    pub data: Observations<'a>,
    pub fit: Fit,
    pub support: Support,
}

/// Eight consecutive resamples.
enum Batch {
    Permuted(Columns),
    /// The batch's number, and in each resample the site whose residuals each site takes.
    Drawn(usize, [Vec<u32>; WIDTH]),
}

/// Records units of progress, and fails if the work is to stop.
pub type Advance<'a> = &'a (dyn Fn(usize) -> Result<()> + Sync);

impl Null<'_> {
    /// The likelihood of the sites that can still tell models apart, and the null fit as a point of it.
    pub fn likelihood<S: Simd>(&self, simd: S, statistic: Statistic) -> (Likelihood<S>, Vec<Lanes<S>>) {
        let mut likelihood = Likelihood::new(simd, self.fit.family, self.data, &self.support.sites);
        let point = likelihood.start(&self.support.coefficients, &self.fit.shape);
        let point = if statistic == Statistic::Score { likelihood.hold_for_score(&point) } else { point };
        (likelihood, point)
    }

    /// Every site's P(Y < y) and P(Y = y). A missing cell, or one that the model is sure of, could be anywhere.
    pub fn transforms(&self, basis: &Basis) -> Vec<(f64, f64)> {
        let mut transforms = vec![(0.0, 1.0); self.data.y.len()];
        for &site in &self.support.sites {
            let [below, at] =
                self.fit.law(basis, self.data, site).interval(self.data.y[site]).map(|tails| tails.0.exp());
            transforms[site] = (below, at - below);
        }
        transforms
    }

    /// Whether any larger model could fit better.
    pub fn can_improve(&self) -> bool {
        let (sites, data) = (&self.support.sites, self.data);
        let continuous = matches!(self.fit.family, Family::Gaussian | Family::Gamma);
        let varies = |values: &[f64]| sites.iter().any(|&site| values[site] != values[sites[0]]);
        !sites.is_empty()
            && !(continuous && (sites.len() <= self.support.columns.len() || !(varies(data.y) || varies(data.offset))))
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

    /// Each species' null fit and its statistic, which is NaN if a fit failed.
    pub fn observe<'s>(&self, family: Family, survey: Survey<'s>, control: &Control) -> Result<Vec<(Null<'s>, f64)>> {
        let observe = |species| {
            control.check().map(|()| dispatch(Observe { test: self, family, data: survey.observations(species) }))
        };
        (0..survey.species()).into_par_iter().map(observe).collect()
    }

    /// Counts how often the resamples with these numbers reach the observed statistics.
    ///
    /// Memory holds one block of resamples at a time, whatever their number.
    pub fn tally(
        &self,
        observed: &[(Null, f64)],
        key: Key,
        resamples: Range<usize>,
        advance: Advance,
    ) -> Result<Tally> {
        let mut tally = Tally::new(observed.iter().map(|pair| pair.1).collect());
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
            let of_species = |(species, (null, statistic)): (usize, &(Null, f64))| {
                let skip = statistic.is_nan() || !null.can_improve();
                let run = |batches: &[Batch]| match skip {
                    true => Ok(vec![[0.0; WIDTH]; batches.len()]),
                    false => dispatch(Resample { test: self, null, jitter: key.part(species), batches, advance }),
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
    pub fn work(observed: &[(Null, f64)], resamples: &Range<usize>) -> usize {
        let batches = resamples.end.div_ceil(WIDTH) - resamples.start / WIDTH;
        batches * observed.iter().filter(|(null, statistic)| !statistic.is_nan() && null.can_improve()).count()
    }

    /// The correction factor and the p-value, from all of a test's resamples.
    ///
    /// Permutation is exact, and needs no correction, if sites that trade places are alike under the null model.
    pub fn conclude(
        &self,
        observed: &[(Null, f64)],
        key: Key,
        ladder: &Ladder,
        advance: Advance,
    ) -> Result<(f64, f64)> {
        let mixed =
            |(null, _): &(Null, f64)| self.exchange.mixes(null.data.offset) || self.exchange.mixes(null.data.trials);
        let inexact = self.predictor.has_nuisance || observed.first().is_some_and(mixed);
        let corrected = self.scheme == Scheme::Permutation && inexact && ladder.resamples() > 0;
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
        let drawn = |lane: usize| self.exchange.sites_of(&self.exchange.bootstrap(key, number * WIDTH + lane));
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
    type Output = (Null<'s>, f64);

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { test, family, data } = self;
        let smaller = fit(simd, family, &test.null, data, None);
        let null = Null { data, support: Support::new(&test.null, data, &smaller), fit: smaller };
        let statistic = if !null.fit.converged {
            f64::NAN
        } else if !null.can_improve() {
            0.0
        } else if test.statistic == Statistic::Score {
            Resampler::new(simd, test, &null).statistics(&test.unmoved())[0]
        } else {
            // A Tweedie keeps the null's shape. That leaves out its series, so the null is measured the same way.
            let held = (family == Family::Tweedie).then_some(&null.fit.shape);
            let larger = fit(simd, family, &test.full, data, held);
            let again = held.map(|_| fit(simd, family, &test.null, data, held));
            let gain = larger.log_likelihood - again.as_ref().unwrap_or(&null.fit).log_likelihood;
            if larger.converged { (2.0 * gain).max(0.0) } else { f64::NAN }
        };
        (null, statistic)
    }
}

struct Resample<'a> {
    test: &'a Test,
    null: &'a Null<'a>,
    jitter: Key,
    batches: &'a [Batch],
    advance: Advance<'a>,
}

impl Kernel for Resample<'_> {
    type Output = Result<Vec<[f64; WIDTH]>>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { test, null, jitter, batches, advance } = self;
        let mut resampler = Resampler::new(simd, test, null);
        let (unmoved, transforms) = if test.scheme == Scheme::PitTrap {
            (test.unmoved(), null.transforms(&test.null))
        } else {
            Default::default()
        };
        let statistics = |batch: &Batch| {
            advance(0)?;
            Ok(match batch {
                Batch::Permuted(columns) => resampler.statistics(columns),
                Batch::Drawn(number, sources) => {
                    let mut random = jitter.stream(*number);
                    resampler.redraw(|lane, site| {
                        let (below, mass) = transforms[sources[lane][site] as usize];
                        below + mass * random.random::<f64>()
                    });
                    resampler.statistics(&unmoved)
                }
            })
        };
        let found: Result<Vec<_>> = batches.iter().map(statistics).collect();
        advance(batches.len()).and(found)
    }
}
