//! Polychoric, covariate-controlled and copula correlations of all pairs: the likelihood of two latent intervals.

use quadrat_base::lanes::{Kernel, Simd, dispatch};
use quadrat_base::{Control, Result, normal};

use crate::cells::{Cell, Cells};
use crate::condensed::ones;
use crate::draw::Draw;
use crate::likelihood::{Likelihood, Place, Value, extreme};
use crate::margin::{Interval, Margin, Sites};
use crate::pairs::{Pair, Pairwise, by_bands, place, variance};
use crate::profile::{Found, Profile};

/// Condensed sites are kept if the error that the last node shows would move a correlation by less than this.
const TOLERANCE: f64 = 1e-4;
/// This many species meet each other one while its intervals are in the cache.
const BAND: usize = 4;

#[derive(Clone, Copy)]
pub enum Thresholds {
    /// From the sites at which both species were observed.
    OfEachPair,
    Fitted {
        coefficients: usize,
    },
}

pub struct Survey<'a> {
    pub margins: &'a [Margin],
    pub thresholds: Thresholds,
    pub sites: Sites<'a>,
    /// For each pair, what dependence between sites multiplies its variance by.
    pub effects: Option<&'a [f64]>,
    /// A probability sample multiplies it further, by the ratio that its scores show (Rao and Scott 1981).
    pub draw: Option<Draw<'a>>,
    /// How far the log-likelihood falls at the ends of an interval.
    pub drop: f64,
}

/// The parts that the primary units have in one estimate's error.
#[derive(Clone, Default)]
pub struct Influence {
    /// Each unit's weighted scores, over the root of all sites' weighted squared scores.
    pub parts: Vec<f64>,
    /// Those squares over the likelihood's curvature, which is near one if the latent values are normal.
    pub misfit: f64,
    /// The likelihood-ratio statistic against another value, as if the sites were independent.
    pub statistic: f64,
}

impl Survey<'_> {
    pub fn correlate(&self, control: &Control) -> Result<Pairwise> {
        let pairs = self.each(control, None, Pair::UNKNOWN, |(pair, _)| pair)?;
        Ok(Pairwise { pairs, information: self.margins.iter().map(|own| own.information * own.sites).collect() })
    }

    /// For a survey with a `draw`, and another value for each pair. A pair without an estimate has no parts.
    pub fn influences(&self, others: &[f64], control: &Control) -> Result<Vec<Influence>> {
        self.each(control, Some(others), Influence::default(), |(_, influence)| influence)
    }

    fn each<T: Clone + Send>(
        &self,
        control: &Control,
        others: Option<&[f64]>,
        blank: T,
        keep: fn((Pair, Influence)) -> T,
    ) -> Result<Vec<T>> {
        let species = self.margins.len();
        by_bands((species, BAND), control, blank, |start, rows| {
            let mut room = Default::default();
            for second in start + 1..species {
                for (first, row) in (start..second).zip(rows.iter_mut()) {
                    let (margins, pair) =
                        ([&self.margins[first], &self.margins[second]], place(species, first, second));
                    let (effect, other) = (self.effects.map_or(1.0, |all| all[pair]), others.map(|all| all[pair]));
                    row[second - first - 1] =
                        keep(dispatch(Two { survey: self, margins, effect, other, room: &mut room }));
                }
                control.advance(rows.len().min(second - start))?;
            }
            Ok(())
        })
    }
}

/// Two species, and room for their likelihood.
struct Two<'a> {
    survey: &'a Survey<'a>,
    margins: [&'a Margin; 2],
    effect: f64,
    other: Option<f64>,
    room: &'a mut (Cells, Likelihood, Vec<Place>),
}

impl Kernel for Two<'_> {
    type Output = (Pair, Influence);

    fn run<S: Simd>(mut self, simd: S) -> Self::Output {
        let condensed = self.fit(simd, self.survey.draw.is_some());
        condensed.or_else(|| self.fit(simd, true)).expect("exact cells leave no doubt")
    }
}

impl Two<'_> {
    /// None if condensing the sites left the estimate in doubt.
    fn fit<S: Simd>(&mut self, simd: S, exact: bool) -> Option<(Pair, Influence)> {
        let (survey, [first, second], (gathered, likelihood, places)) = (self.survey, self.margins, &mut *self.room);
        simd.vectorize(
            #[inline(always)]
            || gathered.gather(simd, [first, second], &survey.sites, exact),
        );
        let (cells, sites) = (&gathered.cells, gathered.sites as f64);
        let (own, coefficients) = match survey.thresholds {
            Thresholds::OfEachPair => (Some([0, 1].map(|side| classes(cells, side, self.margins[side]))), 1),
            Thresholds::Fitted { coefficients } => (None, coefficients),
        };
        let intervals = own.as_ref().map_or([&first.intervals, &second.intervals], |own| own.each_ref());
        let two = |[a, b]: [u32; 2]| (&intervals[0][a as usize], &intervals[1][b as usize]);
        // Bartlett's correction, for the degrees of freedom that the margins use up.
        let bartlett = 1.0 - (coefficients as f64 + 1.5) / first.sites.min(second.sites);
        let varies = |side: usize| cells.iter().any(|cell| cell.codes[side] != cells[0].codes[side]);
        if first.information * second.information == 0.0 || bartlett <= 0.0 || !varies(0) || !varies(1) {
            return Some((Pair { sites, ..Pair::UNKNOWN }, Influence::default()));
        }

        let load = |likelihood: &mut Likelihood, cells: &[Cell], places: &mut Vec<Place>| {
            likelihood.clear();
            places.clear();
            places.extend(
                cells.iter().map(|cell| likelihood.add(two(cell.codes).0, two(cell.codes).1, cell.weight, cell.doubt)),
            );
        };
        load(likelihood, cells, places);
        likelihood.rough = !gathered.condensed.is_empty();
        let extremes = [false, true].map(|positive| limit(gathered, self.margins, two, positive));
        let mut profile = Profile::new(simd, likelihood, extremes);
        let (Found { value: mut estimate, doubt }, mut support) = profile.estimate(survey.drop);
        if doubt > TOLERANCE {
            return None;
        }
        let (mut effect, mut influence) = (self.effect, Influence::default());
        if let Some(draw) = survey.draw {
            let ratio;
            (ratio, influence) = drawn(
                draw,
                &survey.sites,
                self.margins,
                gathered,
                profile.likelihood.slopes(simd, estimate.atanh(), places),
            );
            effect *= ratio;
        }
        // Margins fitted to a species seen once or twice can make its matches seem rarer than shuffling allows.
        let most = most_evidence(sites, first.distinctive.min(second.distinctive));
        let worth = (bartlett / effect).min(most / profile.height());
        let mut statistic = 2.0 * profile.height() * worth;
        if !shows_sign(cells.iter().map(|cell| two(cell.codes)), estimate > 0.0) {
            (estimate, support, statistic) = (0.0, 0.0, 0.0);
        }
        // Estimating the latent scales adds to the variance: by the factor 1 + r^2 for points, and none for 0/1 data.
        let scales = first.scale_information * second.information.min(1.0)
            + second.scale_information * first.information.min(1.0);
        let widening = 1.0 + 0.5 * scales * estimate * estimate;
        if let Some(other) = self.other {
            let fall = profile.height() - profile.likelihood.at(simd, other.clamp(-0.999, 0.999).atanh()).level;
            return Some((Pair::UNKNOWN, Influence { statistic: 2.0 * fall * bartlett / widening, ..influence }));
        }
        let drop = survey.drop * widening / worth;
        let [lower, upper] = [-1.0, 1.0].map(|side| match profile.end(side, drop, None) {
            rough if rough.doubt > TOLERANCE => {
                gathered.gather(simd, [first, second], &survey.sites, true);
                load(profile.likelihood, &gathered.cells, places);
                profile.end(side, drop, Some(rough.value))
            }
            found => found,
        });
        let information = sites * bartlett / effect * first.information * second.information;
        let pair = Pair {
            estimate,
            lower: lower.value.min(estimate),
            upper: upper.value.max(estimate),
            p_value: 2.0 * normal::cdf(-statistic.sqrt()),
            variance: variance(estimate, 2.0 * support * worth, information),
            effect,
            sites,
        };
        Some((pair, influence))
    }
}

/// The log-likelihood at a correlation of 1 or -1: from the nodes where they are to be trusted, or else from the sites.
fn limit<'a>(
    gathered: &Cells,
    [first, second]: [&Margin; 2],
    two: impl Fn([u32; 2]) -> (&'a Interval, &'a Interval),
    positive: bool,
) -> f64 {
    let site = |(codes, weight)| (two(codes).0, two(codes).1, weight);
    let every = gathered.cells.iter().map(|cell| (cell.codes, cell.weight));
    let doubts = gathered.cells[gathered.plain..].iter().map(|cell| (cell.codes, cell.doubt));
    // Two nodes may be impossible together although no site has both.
    let rough = extreme(every.clone().map(site), positive);
    if rough.is_finite() && extreme(doubts.map(site), positive).abs() < 10.0 * TOLERANCE {
        return rough;
    }
    let others = ones(&gathered.condensed).map(|site| ([first.codes[site], second.codes[site]], 1.0));
    extreme(every.take(gathered.plain).chain(others).map(site), positive)
}

/// What a probability sample multiplies a pair's variance by, from each cell's slope at the estimate.
fn drawn(
    draw: Draw,
    sites: &Sites,
    [first, second]: [&Margin; 2],
    gathered: &Cells,
    (value, slopes): (Value, Vec<f64>),
) -> (f64, Influence) {
    let (mut parts, mut squares, mut twice) = (vec![0.0; draw.stratum.len()], f64::MIN_POSITIVE, 0.0);
    gathered.each_site([first, second], sites, |site, cell| {
        parts[draw.unit[site]] += sites.weight(site) * slopes[cell];
        squares += sites.weight(site) * slopes[cell].powi(2);
        twice += (sites.weight(site) * slopes[cell]).powi(2);
    });
    parts.iter_mut().for_each(|part| *part /= squares.sqrt());
    // The few sites with two rare species may happen to have small weights, which lowers both the estimate and its
    // variance. So the weights cost at least what they would cost unrelated species.
    let expected = first.weight_of_scores * second.weight_of_scores / first.weight_of_sites;
    let ratio = draw.variance(&parts) * (expected * squares / twice).max(1.0);
    let influence = Influence { parts, misfit: squares / -value.curvature, statistic: 0.0 };
    (if ratio > 1e-9 && ratio.is_finite() { ratio } else { expected }, influence)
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
fn classes(cells: &[Cell], side: usize, margin: &Margin) -> Vec<Interval> {
    let mut counts = vec![0.0; margin.intervals.len()];
    cells.iter().for_each(|cell| counts[cell.codes[side] as usize] += cell.weight);
    Interval::of_classes(&counts)
}
