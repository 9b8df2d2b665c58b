//! The graphical lasso, with a penalty for each pair or along a path of common penalties. The diagonal is unpenalised.

use std::collections::BTreeMap;

use quadrat_base::lanes::{Kernel, Simd, WIDTH, dispatch};
use quadrat_base::matrix::{Matrix, Vector, add_scaled, dot};
use quadrat_base::{Control, Error, Result};
use rayon::prelude::*;

use crate::lasso::Lasso;

/// The least eigenvalue that a fitted covariance starts from. Nearer to singular, its inverse would be noise.
const MARGIN: f64 = 0.02;

fn unsettled() -> Error {
    Error::Input("The graphical lasso did not converge. Leave out species that duplicate others.".into())
}

/// The log determinant of the matrix with these entries, if it is positive definite.
fn ln_determinant<S: Simd>(simd: S, size: usize, entry: impl Fn(usize, usize) -> f64) -> Option<f64> {
    let (mut factor, mut row) = (Matrix::padded(simd, size, size, |_, _| 0.0), Vector::zeros(simd, size));
    simd.vectorize(
        #[inline(always)]
        || {
            // Row i of the upper factor is the matrix's, less multiples of the rows above it.
            let mut sum = 0.0;
            for i in 0..size {
                row.fill_with(size, |j| entry(i, j));
                for k in (0..i).filter(|&k| factor[[k, i]] != 0.0) {
                    add_scaled(&mut (*row)[i / WIDTH..], -factor[[k, i]], &factor.row(k)[i / WIDTH..]);
                }
                let pivot = Some(row[i]).filter(|&pivot| pivot > 0.0)?;
                (i..size).for_each(|j| factor[[i, j]] = row[j] * pivot.sqrt().recip());
                sum += pivot.ln();
            }
            Some(sum)
        },
    )
}

pub struct Solution {
    pub precision: Matrix,
    /// What had to be added to the target's diagonal: zero unless the penalties allow no clearly definite covariance.
    pub ridge: f64,
}

/// Fits a target that may be indefinite.
pub fn weighted(target: &Matrix, penalties: &Matrix, control: &Control) -> Result<Solution> {
    dispatch(Weighted { target, penalties, control })
}

struct Weighted<'a> {
    target: &'a Matrix,
    penalties: &'a Matrix,
    control: &'a Control,
}

impl Kernel for Weighted<'_> {
    type Output = Result<Solution>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let (size, Self { target, penalties, control }) = (self.target.rows, self);
        let definite = |lasso: &Lasso<S>, ridge: f64| {
            let entry = |i, j| if i == j { target.row(i)[i] + (ridge - MARGIN) } else { lasso.covariance[[i, j]] };
            ln_determinant(simd, size, entry).is_some()
        };
        // Start from the target shrunk by its penalties, with whatever ridge makes that definite.
        let shrunk = |i, j: usize| (target.row(i)[j].abs() - penalties.row(i)[j]).max(0.0).copysign(target.row(i)[j]);
        let (mut lasso, mut ridge) = (Lasso::new(simd, size, shrunk), 0.0);
        while !definite(&lasso, ridge) {
            control.check()?;
            ridge = if ridge < size as f64 { (2.0 * ridge).max(4.0 * MARGIN) } else { return Err(unsettled()) };
        }
        // Each rough solution is better conditioned than its start, which lets more of the ridge go.
        loop {
            (0..size).for_each(|i| lasso.covariance[[i, i]] = target.row(i)[i] + ridge);
            if ridge == 0.0 {
                break;
            }
            lasso.solve(target, penalties, 1e-3, control)?;
            let mut smaller = [0.0, 0.5, 0.75, 0.9].into_iter().map(|share| share * ridge);
            let Some(next) = smaller.find(|&next| definite(&lasso, next)) else { break };
            ridge = next;
        }
        let settled = lasso.solve(target, penalties, 1e-8, control)?;
        if settled { Ok(Solution { precision: lasso.precision(), ridge }) } else { Err(unsettled()) }
    }
}

/// The fits along a path of penalties.
pub struct Path {
    /// At each penalty.
    pub edges: Vec<usize>,
    pub criteria: Vec<f64>,
    /// At the first penalty with the least criterion.
    pub precision: Matrix,
}

/// The path is cut into runs of this many penalties, whatever the number of threads, each warm-started within itself.
const RUN: usize = 10;

/// Fits a positive definite correlation matrix at each of the falling `penalties`, of which there must be some.
///
/// The criterion is minus twice the log-likelihood of `sites` observations, plus `edge_cost` for each edge.
pub fn path(target: &Matrix, penalties: &[f64], sites: f64, edge_cost: f64, control: &Control) -> Result<Path> {
    control.expect((1..=penalties.len()).sum());
    let run = |(number, penalties)| {
        Ok((number, dispatch(Run { target, penalties, first: number * RUN, sites, edge_cost, control })?))
    };
    // The dense end is the slow one, so it goes first.
    let runs: BTreeMap<_, _> = penalties.chunks(RUN).enumerate().rev().par_bridge().map(run).collect::<Result<_>>()?;
    let edges = runs.values().flat_map(|run| run.edges.clone()).collect();
    let criteria = runs.values().flat_map(|run| run.criteria.clone()).collect();
    let best = runs.into_values().min_by(|a, b| a.least().total_cmp(&b.least())).expect("a path has penalties");
    Ok(Path { edges, criteria, ..best })
}

impl Path {
    fn least(&self) -> f64 {
        self.criteria.iter().copied().fold(f64::INFINITY, f64::min)
    }
}

struct Run<'a> {
    target: &'a Matrix,
    penalties: &'a [f64],
    first: usize,
    sites: f64,
    edge_cost: f64,
    control: &'a Control,
}

impl Kernel for Run<'_> {
    type Output = Result<Path>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let (target, size) = (self.target, self.target.rows);
        let mut lasso = Lasso::new(simd, size, |i, j| f64::from(i == j));
        let mut previous = (0..size).flat_map(|i| &target.row(i)[..i]).fold(f64::MIN_POSITIVE, |a, r| a.max(r.abs()));
        let mut path = Path { edges: Vec::new(), criteria: Vec::new(), precision: Matrix::zeros(0, 0) };
        for (step, &penalty) in self.penalties.iter().enumerate() {
            // Moving towards the target in proportion keeps the covariance definite and within the new penalty.
            let share = (penalty / previous).min(1.0);
            let moved = |i, j| target.row(i)[j] + share * (lasso.covariance[[i, j]] - target.row(i)[j]);
            (lasso.covariance, previous) = (Matrix::padded(simd, size, size, moved), penalty);
            if !lasso.solve(target, &Matrix::from_fn(size, size, |_, _| penalty), 1e-5, self.control)? {
                return Err(unsettled());
            }
            let precision = lasso.precision();
            let edges = (0..size).flat_map(|i| &precision.row(i)[..i]).filter(|&&entry| entry != 0.0).count();
            let volume = ln_determinant(simd, size, |i, j| precision.row(i)[j]).ok_or_else(unsettled)?;
            let misfit = dot(&precision.values, &target.values) - volume;
            let criterion = self.sites * misfit + self.edge_cost * edges as f64;
            if criterion < path.least() {
                path.precision = precision;
            }
            path.edges.push(edges);
            path.criteria.push(criterion);
            self.control.advance(self.first + step + 1)?;
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solved(size: usize, target: &[f64], penalty: f64) -> Solution {
        let target = Matrix { rows: size, columns: size, values: target.to_vec() };
        weighted(&target, &Matrix::from_fn(size, size, |_, _| penalty), &Control::default()).unwrap()
    }

    #[test]
    fn two_species_have_their_correlation_shrunk_by_the_penalty() {
        let Solution { precision, ridge } = solved(2, &[1.0, 0.6, 0.6, 1.0], 0.1);
        assert!((precision.values[1] / precision.values[0] + 0.5).abs() < 1e-9 && ridge == 0.0);
    }

    #[test]
    fn an_impossible_target_gets_a_ridge() {
        let Solution { precision, ridge } = solved(3, &[1.0, 0.9, 0.9, 0.9, 1.0, -0.9, 0.9, -0.9, 1.0], 0.01);
        // The smallest eigenvalue within the penalties is 1 - 2 * 0.89.
        assert!((0.8..0.95).contains(&ridge) && precision.values[0] > 0.0, "{ridge}");
    }
}
