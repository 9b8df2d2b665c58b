//! Polychoric, covariate-controlled and copula correlations of all pairs: the likelihood of two latent intervals.

use quadrat_base::lanes::{Kernel, Simd, dispatch};
use quadrat_base::{Control, Result, normal};
use rayon::prelude::*;

use crate::likelihood::{Likelihood, extreme};
use crate::margin::{Interval, MISSING, Margin};
use crate::pairs::{INTERVAL_DROP, Pair, Pairwise, by_rows, variance};
use crate::profile::Profile;

/// Correlations of ordered classes, given as a run of `sites` codes for each species, negative where missing.
pub fn polychoric(classes: &[i8], sites: usize, control: &Control) -> Result<Pairwise> {
    let margins: Vec<_> = classes.par_chunks(sites).map(Margin::of_classes).collect();
    correlate(&margins, Thresholds::OfEachPair, control)
}

/// Correlations of intervals from models with this many coefficients, given as a run of `sites` for each species.
pub fn fitted(lower: &[f64], upper: &[f64], sites: usize, coefficients: usize, control: &Control) -> Result<Pairwise> {
    let margin = |(lower, upper)| control.check().map(|()| Margin::of_intervals(lower, upper));
    let margins = lower.par_chunks(sites).zip(upper.par_chunks(sites)).map(margin).collect::<Result<Vec<_>>>()?;
    correlate(&margins, Thresholds::Fitted { coefficients }, control)
}

#[derive(Clone, Copy)]
enum Thresholds {
    /// From the sites at which both species were observed.
    OfEachPair,
    Fitted {
        coefficients: usize,
    },
}

fn correlate(margins: &[Margin], thresholds: Thresholds, control: &Control) -> Result<Pairwise> {
    let pairs = by_rows(margins.len(), control, |first, row| {
        let mut likelihood = Likelihood::default();
        for (pair, second) in row.iter_mut().zip(&margins[first + 1..]) {
            *pair = dispatch(Two { margins: [&margins[first], second], thresholds, likelihood: &mut likelihood });
            control.advance(1)?;
        }
        Ok(())
    })?;
    Ok(Pairwise { pairs, information: margins.iter().map(|margin| margin.information * margin.sites).collect() })
}

/// Two species, and room for their likelihood.
struct Two<'a> {
    margins: [&'a Margin; 2],
    thresholds: Thresholds,
    likelihood: &'a mut Likelihood,
}

impl Two<'_> {
    /// The intervals' numbers and how many sites have them: a table where that is shorter than the list of sites.
    fn cells(&self) -> Vec<([u32; 2], f64)> {
        let [first, second] = self.margins;
        let sites = first.codes.iter().zip(&second.codes).filter(|&(&a, &b)| a != MISSING && b != MISSING);
        let width = second.intervals.len();
        if first.intervals.len() * width > 4 * first.codes.len() {
            let mut cells = Vec::with_capacity(first.codes.len());
            cells.extend(sites.map(|(&a, &b)| ([a, b], 1.0)));
            return cells;
        }
        let mut table = vec![0u32; first.intervals.len() * width];
        sites.for_each(|(&a, &b)| table[a as usize * width + b as usize] += 1);
        let filled = table.into_iter().enumerate().filter(|&(_, count)| count > 0);
        filled.map(|(cell, count)| ([(cell / width) as u32, (cell % width) as u32], f64::from(count))).collect()
    }
}

impl Kernel for Two<'_> {
    type Output = Pair;

    fn run<S: Simd>(self, simd: S) -> Pair {
        let [first, second] = self.margins;
        let cells = self.cells();
        let (mut sites, mut products) = (0.0, 0.0);
        for &([a, b], count) in &cells {
            let scores = [first.intervals[a as usize].score, second.intervals[b as usize].score];
            sites += count;
            products += count * (scores[0] - first.mean) * (scores[1] - second.mean);
        }
        let (own, coefficients) = match self.thresholds {
            Thresholds::OfEachPair => (Some([0, 1].map(|side| classes(&cells, side, self.margins[side]))), 1),
            Thresholds::Fitted { coefficients } => (None, coefficients),
        };
        let intervals = own.as_ref().map_or([&first.intervals, &second.intervals], |own| own.each_ref());
        let observations =
            || cells.iter().map(|&([a, b], count)| (&intervals[0][a as usize], &intervals[1][b as usize], count));
        // Bartlett's correction, for the degrees of freedom that the margins use up.
        let freedom = 1.0 - (coefficients as f64 + 1.5) / first.sites.min(second.sites);
        let varies = |side: usize| cells.iter().any(|cell| cell.0[side] != cells[0].0[side]);
        if first.information * second.information == 0.0 || freedom <= 0.0 || !varies(0) || !varies(1) {
            return Pair { sites, ..Pair::UNKNOWN };
        }

        self.likelihood.clear();
        observations().for_each(|(a, b, count)| self.likelihood.add(a, b, count));
        let extremes = [false, true].map(|positive| {
            let terms = observations().map(|(a, b, count)| Some(count * extreme(a, b, positive)?));
            terms.sum::<Option<f64>>().unwrap_or(f64::NEG_INFINITY)
        });
        let mut profile = Profile::new(|z| self.likelihood.at(simd, z), extremes);
        let (mut estimate, mut support) = profile.estimate(INTERVAL_DROP);
        // Margins fitted to a species seen once or twice can make its matches seem rarer than shuffling allows.
        let weight = freedom.min(most_evidence(sites, first.distinctive.min(second.distinctive)) / profile.height());
        let mut statistic = 2.0 * profile.height() * weight;
        if !shows_sign(observations().map(|(a, b, _)| (a, b)), estimate > 0.0) {
            (estimate, support, statistic) = (0.0, 0.0, 0.0);
        }
        // Estimating the latent scales adds to the variance: by the factor 1 + r^2 for points, and none for 0/1 data.
        let scales = first.scale_information * second.information.min(1.0)
            + second.scale_information * first.information.min(1.0);
        let drop = INTERVAL_DROP * (1.0 + 0.5 * scales * estimate * estimate) / weight;
        Pair {
            estimate,
            lower: profile.end(-1.0, drop).min(estimate),
            upper: profile.end(1.0, drop).max(estimate),
            p_value: 2.0 * normal::cdf(-statistic.sqrt()),
            variance: variance(
                estimate,
                2.0 * support * weight,
                sites * freedom * first.information * second.information,
            ),
            score_correlation: products / (first.information * first.sites * second.information * second.sites).sqrt(),
            sites,
        }
    }
}

/// The log-likelihood ratio whose p-value is that of one placement of the distinctive sites among all.
fn most_evidence(sites: f64, distinctive: f64) -> f64 {
    let ln_placements = libm::lgamma(sites + 1.0) - libm::lgamma((sites - distinctive).max(0.0) + 1.0);
    0.5 * normal::quantile_of_ln(-ln_placements - std::f64::consts::LN_2).powi(2)
}

/// Whether both cells that a correlation of this sign would fill hold a site, such as one with both species present.
///
/// Otherwise fewer sites were seen there than any model expects. Yet under covariates the likelihood can peak on that
/// side, by fitting the joint absences of two rare species that live apart.
fn shows_sign<'a>(mut sites: impl Iterator<Item = (&'a Interval, &'a Interval)>, positive: bool) -> bool {
    let mut seen = [false; 2];
    sites.any(|(a, b)| {
        let [same, other] = if positive { [b.lower, b.upper] } else { [b.upper, b.lower] };
        seen[0] |= a.lower.is_finite() && same.is_finite();
        seen[1] |= a.upper.is_finite() && other.is_finite();
        seen == [true; 2]
    })
}

/// The intervals of one species' classes, from its margin of a pair's table.
fn classes(cells: &[([u32; 2], f64)], side: usize, margin: &Margin) -> Vec<Interval> {
    let mut counts = vec![0.0; margin.intervals.len()];
    cells.iter().for_each(|(codes, count)| counts[codes[side] as usize] += count);
    Interval::of_classes(&counts)
}
