//! The graphical lasso, with a penalty for each pair or along a path of common penalties. The diagonal is unpenalised.

use quadrat_base::lanes::{Kernel, Simd, dispatch};
use quadrat_base::{Control, Error, Result};
use rayon::prelude::*;

use crate::lasso::Lasso;
use crate::square::{Square, dot};

/// The least eigenvalue that a fitted covariance starts from. Nearer to singular, its inverse would be noise.
const MARGIN: f64 = 0.02;

fn square(values: &[f64]) -> Square {
    let size = values.len().isqrt();
    Square::from_fn(size, |i, j| values[i * size + j])
}

fn flat(square: &Square) -> Vec<f64> {
    (0..square.size).flat_map(|i| &square[i][..square.size]).copied().collect()
}

fn unsettled() -> Error {
    Error::Input("The graphical lasso did not converge. Leave out species that duplicate others.".into())
}

/// The precision matrix for a target that may be indefinite, and what had to be added to the target's diagonal.
///
/// The addition is zero unless the penalties allow no clearly positive definite covariance.
pub fn weighted(target: &[f64], penalties: &[f64], control: &Control) -> Result<(Vec<f64>, f64)> {
    dispatch(Weighted { target: square(target), penalties: square(penalties), control })
}

struct Weighted<'a> {
    target: Square,
    penalties: Square,
    control: &'a Control,
}

impl Kernel for Weighted<'_> {
    type Output = Result<(Vec<f64>, f64)>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { target, penalties, control } = self;
        let shifted = |matrix: &Square, by: f64| {
            Square::from_fn(matrix.size, |i, j| if i == j { target[i][i] + by } else { matrix[i][j] })
        };
        let definite = |matrix: &Square, ridge: f64| shifted(matrix, ridge - MARGIN).ln_determinant(simd).is_some();

        // Start from the target shrunk by its penalties, with whatever ridge makes that definite.
        let start =
            Square::from_fn(target.size, |i, j| (target[i][j].abs() - penalties[i][j]).max(0.0).copysign(target[i][j]));
        let mut ridge = 0.0;
        while !definite(&start, ridge) {
            control.check()?;
            ridge = if ridge < target.size as f64 { (2.0 * ridge).max(4.0 * MARGIN) } else { return Err(unsettled()) };
        }
        // Each solution is better conditioned than its start, which lets more of the ridge go.
        let mut lasso = Lasso::new(shifted(&start, ridge));
        while ridge > 0.0 {
            lasso.solve(simd, [&target, &penalties], 1e-3, control)?;
            let mut smaller = [0.0, 0.5, 0.75, 0.9].into_iter().map(|share| share * ridge);
            let Some(next) = smaller.find(|&next| definite(&lasso.covariance, next)) else { break };
            ridge = next;
            lasso.covariance = shifted(&lasso.covariance, ridge);
        }
        let settled = lasso.solve(simd, [&target, &penalties], 1e-8, control)?;
        if settled { Ok((flat(&lasso.precision(simd)), ridge)) } else { Err(unsettled()) }
    }
}

/// The fits along a path of penalties.
pub struct Path {
    /// For each penalty, the number of edges and the information criterion.
    pub steps: Vec<(usize, f64)>,
    /// The precision matrix at the first step with the least criterion.
    pub precision: Vec<f64>,
}

/// The path is cut into runs of this many penalties, whatever the number of threads, each warm-started within itself.
const RUN: usize = 10;

/// Fits a positive definite correlation matrix at each of the falling `penalties`.
///
/// The criterion is minus twice the log-likelihood of `sites` observations, plus `edge_cost` for each edge.
pub fn path(correlations: &[f64], penalties: &[f64], sites: f64, edge_cost: f64, control: &Control) -> Result<Path> {
    let target = square(correlations);
    control.expect((1..=penalties.len()).sum());
    let run = |(number, penalties)| {
        dispatch(Run { target: &target, penalties, first: number * RUN, sites, edge_cost, control })
    };
    // The dense end is the slow one, so it goes first.
    let runs = penalties.chunks(RUN).enumerate().rev().par_bridge().map(|item| Ok((item.0, run(item)?)));
    let mut runs = runs.collect::<Result<Vec<_>>>()?;
    runs.sort_by_key(|run| run.0);
    let steps = runs.iter().flat_map(|run| run.1.steps.clone()).collect();
    let best = runs.into_iter().map(|run| run.1).min_by(|a, b| a.least().total_cmp(&b.least()));
    Ok(Path { steps, precision: best.map(|path| path.precision).unwrap_or_default() })
}

impl Path {
    fn least(&self) -> f64 {
        self.steps.iter().map(|step| step.1).fold(f64::INFINITY, f64::min)
    }
}

struct Run<'a> {
    target: &'a Square,
    penalties: &'a [f64],
    first: usize,
    sites: f64,
    edge_cost: f64,
    control: &'a Control,
}

impl Kernel for Run<'_> {
    type Output = Result<Path>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let (target, size) = (self.target, self.target.size);
        let mut lasso = Lasso::new(Square::from_fn(size, |i, j| f64::from(i == j)));
        let mut previous = (0..size).flat_map(|i| &target[i][..i]).fold(f64::MIN_POSITIVE, |top, r| top.max(r.abs()));
        let mut path = Path { steps: Vec::new(), precision: Vec::new() };
        for (step, &penalty) in self.penalties.iter().enumerate() {
            // Moving towards the target in proportion keeps the covariance definite and within the new penalty.
            let share = (penalty / previous).min(1.0);
            lasso.covariance =
                Square::from_fn(size, |i, j| target[i][j] + share * (lasso.covariance[i][j] - target[i][j]));
            previous = penalty;
            if !lasso.solve(simd, [target, &Square::from_fn(size, |_, _| penalty)], 1e-5, self.control)? {
                return Err(unsettled());
            }
            let precision = lasso.precision(simd);
            let edges = (0..size).flat_map(|i| &precision[i][..i]).filter(|&&entry| entry != 0.0).count();
            let misfit =
                dot(simd, &precision.values, &target.values) - precision.ln_determinant(simd).ok_or_else(unsettled)?;
            let criterion = self.sites * misfit + self.edge_cost * edges as f64;
            if criterion < path.least() {
                path.precision = flat(&precision);
            }
            path.steps.push((edges, criterion));
            self.control.advance(self.first + step + 1)?;
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_species_have_their_correlation_shrunk_by_the_penalty() {
        let (precision, ridge) = weighted(&[1.0, 0.6, 0.6, 1.0], &[0.0, 0.1, 0.1, 0.0], &Control::default()).unwrap();
        assert!((precision[1] / precision[0] + 0.5).abs() < 1e-9 && ridge == 0.0);
    }

    #[test]
    fn an_impossible_target_gets_a_ridge() {
        let target = [1.0, 0.9, 0.9, 0.9, 1.0, -0.9, 0.9, -0.9, 1.0];
        let (precision, ridge) = weighted(&target, &[0.01; 9], &Control::default()).unwrap();
        // The smallest eigenvalue within the penalties is 1 - 2 * 0.89.
        assert!((0.8..0.95).contains(&ridge) && precision[0] > 0.0, "{ridge}");
    }
}
