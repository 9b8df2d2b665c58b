//! Work on every species of a survey, in parallel.

use quadrat_base::lanes::{Kernel, Simd, dispatch};
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::family::{Family, Observations, Responses, Shape};
use crate::fit::Fit;
use crate::fit::estimates::{Estimate, estimates};
use crate::fit::fitted::Fitted;
use crate::likelihood::Likelihood;
use crate::solver::Solver;
use crate::solver::basis::Basis;
use crate::solver::design::Design;
use quadrat_base::matrix::Matrix;

/// What to report beyond the fit.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Combinations of the design's columns to estimate.
    pub combinations: Option<&'a Matrix>,
    /// Each cell's score and weight.
    pub derivatives: bool,
}

pub struct Report {
    pub fit: Fit,
    /// Of the design's own columns.
    pub coefficients: Vec<f64>,
    /// The maximum is at infinity.
    pub separated: bool,
    /// The number of coefficients that the observed sites determine.
    pub rank: usize,
    pub estimates: Vec<Estimate>,
    /// The derivative by each site's linear predictor, and minus the second; zero where a cell is missing.
    pub derivatives: Vec<[f64; 2]>,
}

/// Fits every species. With `held` shapes, a Tweedie's log-likelihood is given up to a constant.
pub fn fit_all(
    family: Family,
    design: &Matrix,
    responses: Responses,
    held: Option<&[Shape]>,
    extras: Extras,
    control: &Control,
) -> Result<Vec<Report>> {
    let basis = Basis::new(design);
    control.expect(responses.species());
    let one = |species: usize| {
        let (data, held) = (responses.observations(species), held.map(|shapes| &shapes[species]));
        control.check()?;
        let fitted = dispatch(One { family, basis: &basis, data, held, extras, control })?;
        control.advance(1).map(|()| fitted)
    };
    (0..responses.species()).into_par_iter().map(one).collect()
}

struct One<'a> {
    family: Family,
    basis: &'a Basis,
    data: Observations<'a>,
    held: Option<&'a Shape>,
    extras: Extras<'a>,
    control: &'a Control,
}

impl Kernel for One<'_> {
    type Output = Result<Report>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { family, basis, data, held, extras, control } = self;
        let fitted = Fitted::new(simd, family, basis, data, held);
        let (sites, width) = (basis.observed(data.y), basis.matrix.columns);
        let estimates = match extras.combinations {
            Some(combinations) if fitted.fit.converged && !sites.is_empty() => {
                estimates(simd, basis, &fitted, combinations, control)?
            }
            other => vec![Estimate::UNKNOWN; other.map_or(0, |combinations| combinations.rows)],
        };
        let coefficient =
            |column: usize| (0..width).map(|k| basis.recipe.row(k)[column] * fitted.fit.coefficients[k]).sum();
        Ok(Report {
            coefficients: (0..width).map(coefficient).collect(),
            separated: fitted.support.separated || has_open_threshold(simd, basis, &fitted),
            rank: if sites.len() == data.y.len() { width } else { basis.rank(&sites) },
            estimates,
            derivatives: if extras.derivatives { derivatives(simd, basis, data, &fitted.fit) } else { Vec::new() },
            fit: fitted.fit,
        })
    }
}

/// An ordinal fit can run to infinity without being sure of any site, when the covariates split the classes in two.
fn has_open_threshold<S: Simd>(simd: S, basis: &Basis, fitted: &Fitted) -> bool {
    let (Family::Ordinal { .. }, support) = (fitted.fit.family, &fitted.support) else { return false };
    let design = Design::new(simd, &basis.matrix, &support.sites, &support.columns, 0);
    let (likelihood, point) = fitted.likelihood(simd, true);
    let mut solver = Solver::new(&design, &likelihood);
    solver.evaluate(&design, &likelihood, &point, None);
    let used: Vec<_> = (0..point.len()).filter(|&a| solver.system.row(a)[a][0] > 0.0).collect();
    solver.system.solve(None);
    used.into_iter().any(|a| solver.system.factor(a).0[0] > 1e7)
}

fn derivatives<S: Simd>(simd: S, basis: &Basis, data: Observations, fit: &Fit) -> Vec<[f64; 2]> {
    let sites = basis.observed(data.y);
    let design = Design::whole(simd, &basis.matrix, &sites, 0);
    let mut likelihood = Likelihood::new(simd, fit.family, data, &sites);
    let point = likelihood.start(&fit.coefficients, &fit.shape);
    let chunks = Solver::new(&design, &likelihood).remember(&design, &likelihood, &point);
    let mut found = vec![[0.0; 2]; data.y.len()];
    for (&site, (score, weight)) in
        sites.iter().zip(chunks.iter().flat_map(|terms| terms.score.iter().zip(&terms.weight)))
    {
        found[site] = [score[0], weight[0]];
    }
    found
}
