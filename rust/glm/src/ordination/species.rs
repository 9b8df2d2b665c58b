//! The species' side of an ordination: a GLM on the sites repeated at their sigma points.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat, WIDTH};
use quadrat_base::{Control, Result};

use super::scores::{Change, Evidence, Scores};
use crate::family::tweedie;
use crate::family::{Family, Observations};
use crate::fit::fit;
use crate::likelihood::Likelihood;
use crate::solver::basis::Basis;
use crate::solver::design::Design;
use crate::solver::{Goal, Solver};
use quadrat_base::matrix::Matrix;

/// The standard deviation of a normal prior on each loading, on the link scale. It keeps a rare species' finite.
const LOADING_SPREAD: f64 = 3.0;
/// Rounds between estimates of a Tweedie's dispersion, which cost more than the rest of a round.
pub const REESTIMATE_EVERY: usize = 4;

pub struct Species<'a, S: Simd> {
    data: Observations<'a>,
    /// Each observed site, once for each of its points.
    rows: Vec<usize>,
    likelihood: Likelihood<S>,
    point: Vec<Lanes<S>>,
    covariates: usize,
    axes: usize,
    points: usize,
    /// The dispersion without latent variables.
    dispersion: f64,
    /// What a Tweedie's series adds to its log-likelihood.
    series: Lanes<S>,
}

impl<'a, S: Simd> Species<'a, S> {
    pub fn new(simd: S, family: Family, basis: &Basis, data: Observations<'a>, rule: &Matrix) -> Self {
        let (points, axes) = (rule.rows, rule.columns);
        let mut fit = fit(simd, family, basis, data, None);
        let rows: Vec<_> =
            basis.observed(data).into_iter().flat_map(|site| std::iter::repeat_n(site, points)).collect();
        let (mut likelihood, covariates) = (Likelihood::new(simd, family, data, &rows), fit.coefficients.len());
        fit.coefficients.resize(covariates + axes, 0.0);
        let point = likelihood.start(&fit.coefficients, &fit.shape);
        Self {
            data,
            rows,
            likelihood,
            point,
            covariates,
            axes,
            points,
            dispersion: fit.shape.dispersion,
            series: Lanes::splat(simd, 0.0),
        }
    }

    pub fn loadings(&self) -> &[Lanes<S>] {
        &self.point[self.covariates..][..self.axes]
    }

    /// Keeps the linear predictor as it was before the scores changed.
    pub fn compensate(&mut self, change: &Change<S>) {
        compensate(self.likelihood.simd, self, change);
    }

    /// Updates a dispersion that the solver holds, and returns the log-likelihood up to a constant.
    ///
    /// It keeps a hundredth of its first value, or the axes could come to copy one species.
    fn reestimate(&mut self, value: Lanes<S>, round: usize) -> Lanes<S> {
        let (likelihood, points) = (&mut self.likelihood, self.points as f64);
        let (simd, held, floor) = (likelihood.simd, likelihood.held, 0.01 * self.dispersion);
        match likelihood.family {
            Family::Gaussian | Family::Gamma => {
                let (values, ratios) = likelihood.profiled(value);
                likelihood.held = Lanes::from_fn(simd, |lane| (held[lane] * ratios[lane]).max(floor));
                Lanes::load_array(simd, values) / points
            }
            Family::Tweedie => {
                let kernel = value * held / points;
                if round.is_multiple_of(REESTIMATE_EVERY) {
                    let (positive, sites) = (tweedie::positive(self.data), likelihood.total_weight[0] / points);
                    for lane in 0..WIDTH {
                        let (dispersion, total) = tweedie::best_dispersion(
                            &positive,
                            sites,
                            kernel[lane],
                            likelihood.power[lane],
                            floor,
                            None,
                        );
                        (likelihood.held[lane], self.series[lane]) = (dispersion, total - kernel[lane] / dispersion);
                    }
                }
                kernel / likelihood.held + self.series
            }
            Family::NegativeBinomial { .. }
            | Family::Poisson
            | Family::Binomial(_)
            | Family::Ordinal { .. }
            | Family::ZeroInflated { .. }
            | Family::OrderedBeta { .. } => value / points,
        }
    }
}

#[simd]
fn compensate<S: Simd>(_: S, species: &mut Species<S>, change: &Change<S>) {
    let (coefficients, rest) = species.point.split_at_mut(species.covariates);
    let loadings = &mut rest[..species.axes];
    for (coefficient, shift) in coefficients.iter_mut().zip(&change.shift) {
        *coefficient += shift[loadings.len()];
        for (loading, &shift) in loadings.iter().zip(shift) {
            *coefficient = loading.mul_add(shift, *coefficient);
        }
    }
    for b in (0..loadings.len()).rev() {
        loadings[b] *= change.scale[b][b];
        for a in 0..b {
            loadings[b] = loadings[a].mul_add(change.scale[a][b], loadings[b]);
        }
    }
}

/// Refits these species at the current scores, and sums what they then say about each site.
#[simd]
pub fn update<S: Simd>(
    simd: S,
    group: &mut [Species<S>],
    basis: &Basis,
    scores: &Scores<S>,
    round: usize,
    control: &Control,
) -> Result<Evidence<S>> {
    let (zero, points, stride) = (Lanes::splat(simd, 0.0), scores.rule.rows, scores.stride());
    let mut evidence = Evidence { value: zero, sums: vec![zero; scores.means.len() * stride] };
    // Species with the same observed sites share a design.
    let mut shared: Option<(Vec<usize>, Design<S>, Solver<S>)> = None;
    for species in group {
        control.check()?;
        shared.take_if(|(rows, ..)| *rows != species.rows);
        let (rows, design, solver) = shared.get_or_insert_with(|| {
            let mut design = Design::whole(simd, &basis.matrix, &species.rows, scores.axes);
            species
                .rows
                .iter()
                .enumerate()
                .for_each(|(row, &site)| scores.point(site, row % points, design.moving(row)));
            let solver = Solver::new(&design, &species.likelihood);
            (species.rows.clone(), design, solver)
        });
        if scores.unknowns > scores.axes {
            for (offset, &site) in species.likelihood.offset.iter_mut().zip(rows.iter()) {
                *offset = scores.means[site][scores.axes] + species.data.offset[site];
            }
        }
        let unit = if species.likelihood.family == Family::Gaussian { species.dispersion } else { 1.0 };
        solver.penalty = vec![0.0; species.covariates];
        solver.penalty.resize(design.width, points as f64 / (unit * LOADING_SPREAD.powi(2)));
        solver.maximise(design, &species.likelihood, &mut species.point, Goal::within(1e-4));
        let (mut slopes, mut value) = (species.loadings().to_vec(), zero);
        slopes.resize(scores.unknowns, zero + 1.0);
        let mut cells = rows.iter();
        solver.visit(design, &species.likelihood, &species.point, &mut |terms| {
            value += terms.value;
            add_sites(simd, &terms.score, &terms.weight, &mut cells, &slopes, points, &mut evidence.sums);
        });
        evidence.value += species.reestimate(value, round);
        for &loading in species.loadings() {
            evidence.value -= loading * loading * (0.5 / (unit * LOADING_SPREAD.powi(2)));
        }
    }
    Ok(evidence)
}

/// Adds a chunk's derivatives, averaged over each site's points, to the sums of the next `sites`.
#[simd]
fn add_sites<S: Simd>(
    simd: S,
    scores: &[Lanes<S>],
    weights: &[Lanes<S>],
    sites: &mut std::slice::Iter<usize>,
    slopes: &[Lanes<S>],
    points: usize,
    sums: &mut [Lanes<S>],
) {
    let (zero, stride) = (Lanes::splat(simd, 0.0), slopes.len() * (slopes.len() + 3) / 2);
    let (mut score, mut weight) = (zero, zero);
    let chunk = &sites.as_slice()[..scores.len().min(sites.len())];
    for (row, &site) in sites.take(chunk.len()).enumerate() {
        (score, weight) =
            (scores[row].mul_add(1.0 / points as f64, score), weights[row].mul_add(1.0 / points as f64, weight));
        if chunk.get(row + 1) != Some(&site) {
            for (a, &slope) in slopes.iter().enumerate() {
                let sums = &mut sums[site * stride + a * (a + 3) / 2..][..a + 2];
                sums[0] = score.mul_add(slope, sums[0]);
                for (sum, &other) in sums[1..].iter_mut().zip(slopes) {
                    *sum = (weight * slope).mul_add(other, *sum);
                }
            }
            (score, weight) = (zero, zero);
        }
    }
}
