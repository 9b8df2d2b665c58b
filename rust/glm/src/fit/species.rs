//! Work on every species of a survey, in parallel.

use quadrat_base::lanes::{Kernel, Simd, dispatch};
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::family::cells::Cells;
use crate::family::{Family, Observations, Responses, Shape};
use crate::fit::estimates::{Estimate, estimates};
use crate::fit::fitted::Fitted;
use crate::fit::{Fit, fit_several, several};
use crate::likelihood::{CHUNK, Likelihood};
use crate::solver::Solver;
use crate::solver::basis::Basis;
use crate::solver::design::Design;
use quadrat_base::matrix::Matrix;

/// Combinations of the design's columns to estimate.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub combinations: &'a Matrix,
    /// Species by combinations: how far the log-likelihood falls at the ends of a profile interval; NaN for none.
    pub drops: &'a [f64],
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
}

/// Fits every species. With `held` shapes, a Tweedie's log-likelihood is given up to a constant.
pub fn fit_all(
    family: Family,
    design: &Matrix,
    responses: Responses,
    held: Option<&[Shape]>,
    wanted: Option<Wanted>,
    control: &Control,
) -> Result<Vec<Report>> {
    let (basis, size) = (Basis::new(design), several(family, held.is_some()));
    let all: Vec<_> = (0..responses.species()).map(|species| responses.observations(species)).collect();
    control.expect(all.len());
    let some = |(number, species): (usize, &[Observations])| {
        control.check()?;
        let held = held.map(|shapes| &shapes[number * size..][..species.len()]);
        let fits = dispatch(Several { family, basis: &basis, species, held });
        let report = |(k, (fit, &data)): (usize, _)| {
            let wanted =
                wanted.map(|all| Wanted { drops: &all.drops[(number * size + k) * all.combinations.rows..], ..all });
            let report = dispatch(One { basis: &basis, fitted: Fitted::of(&basis, data, fit), wanted, control })?;
            control.advance(1).map(|()| report)
        };
        fits.into_par_iter().zip(species).enumerate().map(report).collect::<Result<Vec<_>>>()
    };
    Ok(all.par_chunks(size).enumerate().map(some).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

struct Several<'a> {
    family: Family,
    basis: &'a Basis,
    species: &'a [Observations<'a>],
    held: Option<&'a [Shape]>,
}

impl Kernel for Several<'_> {
    type Output = Vec<Fit>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        fit_several(simd, self.family, self.basis, self.species, self.held)
    }
}

struct One<'a> {
    basis: &'a Basis,
    fitted: Fitted<'a>,
    wanted: Option<Wanted<'a>>,
    control: &'a Control,
}

impl Kernel for One<'_> {
    type Output = Result<Report>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let (data, Self { basis, fitted, wanted, control }) = (self.fitted.data, self);
        let (sites, width) = (basis.observed(data), basis.matrix.columns);
        let estimates = match wanted {
            Some(wanted) if fitted.fit.converged && !sites.is_empty() => {
                estimates(simd, basis, &fitted, wanted, control)?
            }
            other => vec![Estimate::UNKNOWN; other.map_or(0, |wanted| wanted.combinations.rows)],
        };
        Ok(Report {
            coefficients: basis.of_design(&fitted.fit.coefficients),
            separated: fitted.support.separated || has_open_threshold(simd, basis, &fitted),
            rank: if sites.len() == data.y.len() { width } else { basis.rank(&sites) },
            estimates,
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
    solver.evaluate(&design, &likelihood, &point);
    let used: Vec<_> = (0..point.len()).filter(|&a| solver.system.row(a)[a][0] > 0.0).collect();
    solver.system.solve(None);
    used.into_iter().any(|a| solver.system.factor(a).0[0] > 1e7)
}

/// Each cell's derivative by its linear predictor, and its weight: minus the second derivative or, if `expected`, the
/// mean of that. Both are zero where a cell is missing.
pub fn derivatives(cells: Cells, values: &[f64], expected: bool) -> Vec<[f64; 2]> {
    let (sites, mut found) = (cells.sites().max(1), vec![[0.0; 2]; values.len()]);
    found.par_chunks_mut(sites).enumerate().for_each(|(species, target)| {
        let own = species * sites..(species + 1) * sites;
        let data = Observations {
            y: &values[own.clone()],
            offset: &cells.eta[own],
            trials: cells.trials(species),
            weights: None,
        };
        dispatch(Derive { family: cells.family, shape: &cells.shapes[species], data, expected, target });
    });
    found
}

struct Derive<'a> {
    family: Family,
    shape: &'a Shape,
    data: Observations<'a>,
    expected: bool,
    target: &'a mut [[f64; 2]],
}

impl Kernel for Derive<'_> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        let Self { family, shape, data, expected, target } = self;
        let sites: Vec<_> = (0..data.y.len()).filter(|&site| !(data.y[site] + data.offset[site]).is_nan()).collect();
        let design = Design::whole(simd, &Matrix::zeros(data.y.len(), 0), &sites, 0);
        let mut likelihood = Likelihood::new(simd, family.holding(), data, &sites);
        let point = likelihood.start(&[], shape);
        let point = if expected { likelihood.hold_for_score(&point) } else { point };
        let mut chunks = sites.chunks(CHUNK);
        Solver::new(&design, &likelihood).visit(&design, &likelihood, &point, &mut |terms| {
            for (row, &site) in chunks.next().unwrap_or_default().iter().enumerate() {
                target[site] = [terms.score[row][0], terms.weight[row][0]];
            }
        });
    }
}
