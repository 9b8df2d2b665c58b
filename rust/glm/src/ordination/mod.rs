//! A GLM with latent site variables (Hui and others 2015), by a Gaussian variational approximation.
//!
//! Each site's latent variables get a normal distribution, represented by a few sigma points. Given those,
//! each species is an ordinary GLM on the sites repeated at their points, which the solver fits. Given the
//! species, each site takes a Newton step. The lanes run eight starts at once, and the best is returned.

mod scores;
mod species;

use quadrat_base::lanes::{Kernel, Lanes, Simd, SimdBase, WIDTH, dispatch};
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::family::{Family, Responses};
use crate::solver::basis::Basis;
use quadrat_base::matrix::Matrix;
use scores::Scores;
use species::Species;

const MAX_ROUNDS: usize = 2000;
/// Species are summed in this many groups, whatever the threads, so that the result does not depend on them.
const GROUPS: usize = 8;

pub struct Ordination {
    pub scores: Matrix,
    pub covariance: Matrix,
    pub site_effect: Vec<f64>,
    pub loadings: Matrix,
    pub converged: bool,
    /// Where each start ended: its scores, and how far its bound is below the best.
    pub ends: Vec<(Matrix, f64)>,
}

pub struct Ordinate<'a> {
    pub family: Family,
    pub responses: Responses<'a>,
    pub design: &'a Matrix,
    /// By site: the starting scores of the first lane, then of the second, and so on.
    pub starts: &'a Matrix,
    /// Equally weighted points by axes, which stand for a standard normal.
    pub rule: &'a Matrix,
    pub site_effects: bool,
    pub control: &'a Control,
}

impl Ordinate<'_> {
    pub fn fit(self) -> Result<Ordination> {
        dispatch(self)
    }
}

impl Kernel for Ordinate<'_> {
    type Output = Result<Ordination>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { family, responses, design, starts, rule, site_effects, control } = self;
        let basis = Basis::new(design);
        let mut scores = Scores::new(simd, &basis, starts, rule, site_effects);
        let prepare = |j| control.check().map(|()| Species::new(simd, family, &basis, responses.observations(j), rule));
        let mut species = (0..responses.species()).into_par_iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let (group, tolerance) = (species.len().div_ceil(GROUPS), 2e-5 * (responses.sites + species.len()) as f64);
        let (mut bounds, mut best, mut calm) = (Lanes::splat(simd, f64::NEG_INFINITY), 0, 0);
        for round in 0..MAX_ROUNDS {
            // The rounds needed are not known, so progress assumes a usual number and then keeps a few in hand.
            control.expect(if round == 0 { 100 } else { usize::from(round >= 80) });
            control.advance(1)?;
            let update = |group: &mut [Species<S>]| species::update(simd, group, &basis, &scores, round, control);
            let evidence = species.par_chunks_mut(group).map(update).collect::<Result<Vec<_>>>()?;
            let last = bounds;
            bounds = scores.update(evidence, last - tolerance);
            let change = scores.standardise(&basis);
            species.iter_mut().for_each(|one| one.compensate(&change));
            best = (0..WIDTH)
                .fold(0, |best, lane| if bounds[lane] > bounds[best].max(f64::MIN) + tolerance { lane } else { best });
            // A start that lags may still be on its way past the leader.
            let moving =
                |lane: usize| (bounds[lane] - last[lane]).abs() > tolerance.max((bounds[best] - bounds[lane]) / 100.0);
            calm = if (0..WIDTH).any(moving) { 0 } else { calm + 1 };
            if calm > species::REESTIMATE_EVERY {
                break;
            }
        }
        Ok(Ordination {
            scores: scores.means(best, 0..scores.axes),
            covariance: scores.covariances(best),
            site_effect: scores.means(best, scores.axes..scores.axes + 1).values,
            loadings: Matrix::from_fn(species.len(), scores.axes, |j, axis| species[j].loadings()[axis][best]),
            converged: calm > species::REESTIMATE_EVERY && bounds[best].is_finite(),
            ends: (0..WIDTH).map(|lane| (scores.means(lane, 0..scores.axes), bounds[best] - bounds[lane])).collect(),
        })
    }
}
