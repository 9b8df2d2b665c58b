//! Block coordinate descent for the graphical lasso (Friedman, Hastie and Tibshirani 2008).
//!
//! It maximises the determinant of a covariance matrix that stays within each entry's penalty of the target, one row
//! at a time; a row's problem is a lasso regression of that species on the others. The covariance must start positive
//! definite and within the penalties, and then remains so. The target itself need not be definite.

use quadrat_base::lanes::{Lanes, Simd, SimdBase};
use quadrat_base::matrix::{Matrix, Vector, add_scaled, dot};
use quadrat_base::random::stream;
use quadrat_base::{Control, Result};
use rand::seq::SliceRandom;

/// Limits that only a problem without a solution should reach.
const MOST_SWEEPS: usize = 500;
const MOST_PASSES: usize = 1000;
const ORDERS: usize = 16;

pub struct Lasso<S: Simd> {
    simd: S,
    pub covariance: Matrix<Lanes<S>>,
    /// Row j holds the coefficients of species j on the others.
    slopes: Matrix<Lanes<S>>,
    /// Fixed shuffles of the species. Descent in one order crawls when all species share a factor.
    orders: [Vec<usize>; ORDERS],
}

impl<S: Simd> Lasso<S> {
    pub fn new(simd: S, size: usize, covariance: impl Fn(usize, usize) -> f64) -> Self {
        let slopes = Matrix::padded(simd, size, size, |_, _| 0.0);
        let (mut orders, mut random) = (std::array::from_fn(|_| Vec::from_iter(0..size)), stream(0, 0, 0));
        orders.iter_mut().for_each(|order| order.shuffle(&mut random));
        Self { simd, covariance: Matrix::padded(simd, size, size, covariance), slopes, orders }
    }

    /// Sweeps until no covariance moves by more than `tolerance`, and says whether that happened.
    pub fn solve(&mut self, target: &Matrix, penalties: &Matrix, tolerance: f64, control: &Control) -> Result<bool> {
        let (simd, size) = (self.simd, target.rows);
        let inverses: Vec<f64> = (0..size).map(|j| self.covariance[[j, j]].recip()).collect();
        let mut fitted = Vector::zeros(simd, size);
        // Early sweeps need not solve their regressions more exactly than the covariance is known.
        let mut accuracy = 1e-3f64.max(tolerance);
        for sweep in 0..MOST_SWEEPS {
            let mut largest = 0f64;
            for place in 0..size {
                control.check()?;
                let j = self.orders[sweep % ORDERS][place];
                largest = largest.max(simd.vectorize(
                    #[inline(always)]
                    || self.update(j, sweep, [target.row(j), penalties.row(j), &inverses], accuracy, &mut fitted),
                ));
            }
            if largest <= tolerance && accuracy <= tolerance {
                return Ok(true);
            }
            accuracy = accuracy.min(0.1 * largest).max(tolerance);
        }
        Ok(false)
    }

    /// Solves species j's regression, stores the covariances that it implies, and returns their largest change.
    ///
    /// `rows` are its targets, its penalties, and the inverse of every species' variance.
    #[inline(always)]
    fn update(&mut self, j: usize, sweep: usize, rows: [&[f64]; 3], accuracy: f64, fitted: &mut Vector<S>) -> f64 {
        let ([target, penalties, inverses], Self { simd, covariance, slopes, orders }) = (rows, self);
        fitted.fill(Lanes::splat(*simd, 0.0));
        for k in 0..slopes.rows {
            if slopes[[j, k]] != 0.0 {
                add_scaled(fitted, slopes[[j, k]], covariance.row(k));
            }
        }
        for pass in 0..MOST_PASSES {
            let mut largest = 0f64;
            for &k in &orders[(sweep + pass) % ORDERS] {
                let (old, residual) = (slopes[[j, k]], target[k] - fitted[k]);
                if (old == 0.0 && residual.abs() <= penalties[k]) || k == j {
                    continue;
                }
                let free = old + residual * inverses[k];
                let slope = (free.abs() - penalties[k] * inverses[k]).max(0.0).copysign(free);
                add_scaled(fitted, slope - old, covariance.row(k));
                largest = largest.max((slope - old).abs());
                slopes[[j, k]] = slope;
            }
            // A rough solution is kept only if it leaves the species some variance of its own.
            if largest <= accuracy && (pass > 100 || dot(slopes.row(j), fitted) < covariance[[j, j]]) {
                break;
            }
        }
        fitted[j] = covariance[[j, j]];
        let mut largest = 0f64;
        for k in 0..slopes.rows {
            largest = largest.max((fitted[k] - covariance[[j, k]]).abs());
            covariance[[k, j]] = fitted[k];
        }
        covariance.row_mut(j).copy_from_slice(fitted);
        largest
    }

    /// The inverse of the covariance, with exact zeros where either regression has one.
    pub fn precision(&self) -> Matrix {
        let Self { covariance, slopes, .. } = self;
        let diagonal: Vec<f64> =
            (0..slopes.rows).map(|j| (covariance[[j, j]] - dot(slopes.row(j), covariance.row(j))).recip()).collect();
        Matrix::from_fn(slopes.rows, slopes.rows, |i, j| match (slopes[[i, j]], slopes[[j, i]]) {
            _ if i == j => diagonal[i],
            (0.0, _) | (_, 0.0) => 0.0,
            (forward, backward) => -0.5 * (forward * diagonal[i] + backward * diagonal[j]),
        })
    }
}
