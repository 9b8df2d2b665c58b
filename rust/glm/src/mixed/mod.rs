//! Models with random effects, or with a prior on the coefficients: eight species at a time.
//!
//! The solver's search runs twice over: on the `modes` of the effects, inside a search on `laplace`'s approximation.

mod draws;
pub mod errors;
mod laplace;
pub mod layout;
mod modes;
mod scales;
mod sparse;

use quadrat_base::lanes::{Kernel, Lanes, Select, Simd, SimdBase, SimdMask, WIDTH, dispatch};
use quadrat_base::matrix::Matrix;
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::family::{Family, Observations, Responses, Shape};
use crate::fit::{Fit, constant};
use crate::likelihood::{Likelihood, in_lanes};
use crate::solver::Goal;
use crate::solver::search::Search;
use laplace::Laplace;
pub use laplace::Prior;
use layout::{Layout, Random};
use scales::Scales;

/// The error in L at which a fit is finished: some way above that of its differences.
const FINISHED: f64 = 1e-8;
/// A root this small is taken for zero.
const ZERO: f64 = 1e-3;
/// Where a root starts again, if zero proves to be a saddle.
const RESTART: f64 = 0.2;

/// Each species' parameters. The coefficients are of the design's own columns.
#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    pub coefficients: &'a Matrix,
    pub shapes: &'a [Shape],
    /// The lower triangles, by rows, of the roots of each term's covariance.
    pub roots: &'a Matrix,
}

/// A Gaussian species must be in units of about its residual deviation.
pub struct Mixed<'a> {
    family: Family,
    responses: Responses<'a>,
    layout: Layout,
    prior: Option<Prior>,
    to_basis: Matrix,
}

pub struct Found {
    /// Its coefficients are of the design's own columns.
    pub fit: Fit,
    pub roots: Vec<f64>,
    /// The random part of each site's linear predictor.
    pub effects: Vec<f64>,
}

impl<'a> Mixed<'a> {
    /// The rows of a `prior` weigh the design's own columns.
    pub fn new(
        family: Family,
        responses: Responses<'a>,
        design: &Matrix,
        terms: &[Random],
        prior: Option<Prior>,
    ) -> Result<Self> {
        let layout = Layout::new(design, terms)?;
        let prior = prior.map(|Prior { rows, means }| {
            let values = (0..rows.rows).flat_map(|row| layout.basis.recipe.times(rows.row(row))).collect();
            Prior { rows: Matrix { values, ..rows }, means }
        });
        let family = if prior.is_some() { family.holding() } else { family };
        Ok(Self { family, responses, to_basis: layout.basis.inverse_recipe(design), layout, prior })
    }

    pub fn fit(&self, start: Parameters, control: &Control) -> Result<Vec<Found>> {
        self.in_batches(start, &Maximise, control)
    }

    fn in_batches<W: Work>(&self, at: Parameters, work: &W, control: &Control) -> Result<Vec<W::Each>> {
        // A batch takes as long as its slowest species, and the rare ones are the slow ones.
        let mut order: Vec<_> = (0..self.responses.species()).collect();
        order.sort_by_cached_key(|&j| self.responses.observations(j).y.iter().filter(|&&y| y > 0.0).count());
        control.expect(order.len());
        let batch = |species: &[usize]| {
            control.check()?;
            let found = dispatch(Prepare { mixed: self, at, species, work });
            control.advance(found.len()).map(|()| found)
        };
        let batches = order.par_chunks(WIDTH).with_max_len(1).map(batch).collect::<Result<Vec<_>>>()?;
        let mut found: Vec<_> = order.into_iter().zip(batches.into_iter().flatten()).collect();
        found.sort_by_key(|pair| pair.0);
        Ok(found.into_iter().map(|pair| pair.1).collect())
    }
}

/// Something to do with each batch.
trait Work: Sync {
    type Each: Send;

    fn on<S: Simd>(&self, batch: Batch<S>) -> Vec<Self::Each>;
}

/// Up to eight species, at a point.
struct Batch<'a, S: Simd> {
    mixed: &'a Mixed<'a>,
    species: &'a [usize],
    data: Vec<Observations<'a>>,
    laplace: Laplace<'a, S>,
    point: Vec<Lanes<S>>,
}

struct Prepare<'a, W> {
    mixed: &'a Mixed<'a>,
    at: Parameters<'a>,
    species: &'a [usize],
    work: &'a W,
}

impl<W: Work> Kernel for Prepare<'_, W> {
    type Output = Vec<W::Each>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { mixed, at, species, work } = self;
        let (layout, prior) = (&mixed.layout, mixed.prior.as_ref());
        let data: Vec<_> = species.iter().map(|&j| mixed.responses.observations(j)).collect();
        let mut likelihood = Likelihood::of_species(simd, mixed.family, &data, &layout.sites);
        let coefficients: Vec<_> = species.iter().map(|&j| mixed.to_basis.times(at.coefficients.row(j))).collect();
        let starts: Vec<_> =
            coefficients.iter().map(Vec::as_slice).zip(species.iter().map(|&j| &at.shapes[j])).collect();
        let mut point = likelihood.start_each(&starts);
        let root = |a: usize| in_lanes(simd, data.len(), |k| at.roots.row(species[k])[a]);
        let (roots, scales): (Vec<_>, _) =
            ((0..at.roots.columns).map(root).collect(), Scales::new(mixed.family, &data, prior.is_none()));
        let between = roots.iter().copied().filter(|_| prior.is_none()).chain(scales.of(&likelihood));
        point.splice(layout.coefficients()..layout.coefficients(), between);
        let laplace = Laplace::new(layout, likelihood, scales, roots, prior);
        work.on(Batch { mixed, species, data, laplace, point })
    }
}

impl<S: Simd> Batch<'_, S> {
    /// One lane of the point at which `laplace` was last settled, with the basis's coefficients.
    fn fit(&self, lane: usize) -> Fit {
        let likelihood = &self.laplace.modes.likelihood;
        Fit {
            family: likelihood.family,
            coefficients: self.point[..self.mixed.layout.coefficients()].iter().map(|own| own[lane]).collect(),
            shape: likelihood.shape(&self.point, lane),
            log_likelihood: f64::NAN,
            converged: true,
        }
    }

    /// For each species, A u at the sites in their own order.
    fn effects(&self, u: &[Lanes<S>]) -> Vec<Vec<f64>> {
        let layout = &self.mixed.layout;
        let mut effects = vec![vec![0.0; layout.sites.len()]; self.data.len()];
        for (cell, rows) in layout.cells.iter().enumerate() {
            let part = self.laplace.modes.part(cell, u);
            for (lane, own) in effects.iter_mut().enumerate() {
                layout.sites[rows.clone()].iter().for_each(|&site| own[site] = part[lane]);
            }
        }
        effects
    }
}

struct Maximise;

impl Work for Maximise {
    type Each = Found;

    fn on<S: Simd>(&self, mut batch: Batch<S>) -> Vec<Found> {
        let (layout, Batch { laplace, point, .. }) = (&batch.mixed.layout, &mut batch);
        let (simd, width) = (laplace.modes.likelihood.simd, layout.coefficients());
        let mut search = Search::new(simd, point.len());
        let mut maximum = search.maximise(laplace, point, Goal::within(FINISHED));
        // L is even in a root, so zero is always stationary. Its slope just beside zero says whether it is a maximum.
        let diagonal = (0..laplace.free_roots()).filter(|&k| layout.roots[k][0] == layout.roots[k][1]);
        let small: Vec<_> = diagonal.map(|k| (width + k, point[width + k].abs().simd_lt(RESTART / 4.0))).collect();
        if small.iter().any(|(_, small)| small.any_true()) {
            let (mut beside, one) = (point.clone(), Lanes::splat(simd, 1.0));
            for &(k, small) in &small {
                beside[k] = small.select(point[k].abs() * 2.0 + 5.0 * ZERO, point[k]);
            }
            let (slopes, mut again) = (laplace.gradient(&beside).1, false);
            for &(k, small) in &small {
                let saddle = small & slopes[k].simd_gt(laplace::NOISE);
                point[k] = saddle.select(one * RESTART, point[k].abs().simd_lt(ZERO).select(one * 0.0, point[k]));
                again |= saddle.any_true();
            }
            if again {
                maximum = search.maximise(laplace, point, Goal::within(FINISHED));
            }
        }
        laplace.settle(point);
        let found = |(lane, effects)| {
            let (mut fit, data) = (batch.fit(lane), batch.data[lane]);
            fit.coefficients = layout.basis.of_design(&fit.coefficients);
            fit.log_likelihood = maximum.value[lane] + constant(fit.family, data, &layout.basis.observed(data));
            fit.converged = maximum.converged.test(lane);
            Found { fit, roots: batch.laplace.roots.iter().map(|root| root[lane]).collect(), effects }
        };
        batch.effects(&batch.laplace.u).into_iter().enumerate().map(found).collect()
    }
}
