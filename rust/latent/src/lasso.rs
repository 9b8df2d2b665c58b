//! Block coordinate descent for the graphical lasso (Friedman, Hastie and Tibshirani 2008).
//!
//! It maximises the determinant of a covariance matrix that stays within each entry's penalty of the target, one row
//! at a time; a row's problem is a lasso regression of that species on the others. The covariance must start positive
//! definite and within the penalties, and then remains so. The target itself need not be definite.

use quadrat_base::lanes::Simd;
use quadrat_base::random::stream;
use quadrat_base::{Control, Result};
use rand::seq::SliceRandom;

use crate::square::{Square, add_scaled, dot};

const MOST_SWEEPS: usize = 500;
const MOST_PASSES: usize = 1000;
const ORDERS: usize = 16;

#[derive(Clone)]
pub struct Lasso {
    pub covariance: Square,
    /// Row j holds the coefficients of species j on the others.
    pub slopes: Square,
}

impl Lasso {
    pub fn new(covariance: Square) -> Self {
        Self { slopes: Square::from_fn(covariance.size, |_, _| 0.0), covariance }
    }

    /// Sweeps until no covariance moves by more than `tolerance`, and says whether that happened.
    pub fn solve<S: Simd>(
        &mut self,
        simd: S,
        [target, penalties]: [&Square; 2],
        tolerance: f64,
        control: &Control,
    ) -> Result<bool> {
        let size = target.size;
        let inverses: Vec<f64> = (0..size).map(|j| self.covariance[j][j].recip()).collect();
        let orders = orders(size);
        let mut fitted = vec![0.0; target.stride];
        // Early sweeps need not solve their regressions more exactly than the covariance is known.
        let mut accuracy = 1e-3f64.max(tolerance);
        for sweep in 0..MOST_SWEEPS {
            let mut largest = 0f64;
            for &j in &orders[sweep % ORDERS] {
                control.check()?;
                let (target, penalties) = (&target[j], &penalties[j]);
                let row = Regression { species: j, target, penalties, inverses: &inverses, orders: &orders, sweep };
                largest = largest.max(simd.vectorize(
                    #[inline(always)]
                    || self.update(simd, &row, accuracy, &mut fitted),
                ));
            }
            if largest <= tolerance && accuracy <= tolerance {
                return Ok(true);
            }
            accuracy = accuracy.min(0.1 * largest).max(tolerance);
        }
        Ok(false)
    }

    /// Solves one species' regression, stores the covariances that it implies, and returns their largest change.
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, row: &Regression, accuracy: f64, fitted: &mut [f64]) -> f64 {
        let (j, size) = (row.species, self.covariance.size);
        let slopes = &mut self.slopes[j];
        fitted.fill(0.0);
        for (k, &slope) in slopes.iter().enumerate() {
            if slope != 0.0 {
                add_scaled(simd, fitted, slope, &self.covariance[k]);
            }
        }
        for pass in 0..MOST_PASSES {
            let mut largest = 0f64;
            for &k in &row.orders[(row.sweep + pass) % ORDERS] {
                let residual = row.target[k] - fitted[k];
                if (slopes[k] == 0.0 && residual.abs() <= row.penalties[k]) || k == j {
                    continue;
                }
                let free = slopes[k] + residual * row.inverses[k];
                let slope = (free.abs() - row.penalties[k] * row.inverses[k]).max(0.0).copysign(free);
                add_scaled(simd, fitted, slope - slopes[k], &self.covariance[k]);
                largest = largest.max((slope - slopes[k]).abs());
                slopes[k] = slope;
            }
            // A rough solution is kept only if it leaves the species some variance of its own.
            if largest <= accuracy && (pass > 100 || dot(simd, slopes, fitted) < self.covariance[j][j]) {
                break;
            }
        }
        fitted[j] = self.covariance[j][j];
        let mut largest = 0f64;
        for (k, &value) in fitted[..size].iter().enumerate() {
            largest = largest.max((value - self.covariance[j][k]).abs());
            self.covariance[k][j] = value;
        }
        self.covariance[j].copy_from_slice(fitted);
        largest
    }

    /// The inverse of the covariance, with exact zeros where either regression has one.
    pub fn precision<S: Simd>(&self, simd: S) -> Square {
        let Self { covariance, slopes } = self;
        let diagonal: Vec<f64> =
            (0..slopes.size).map(|j| (covariance[j][j] - dot(simd, &slopes[j], &covariance[j])).recip()).collect();
        Square::from_fn(slopes.size, |i, j| match (slopes[i][j], slopes[j][i]) {
            _ if i == j => diagonal[i],
            (0.0, _) | (_, 0.0) => 0.0,
            (forward, backward) => -0.5 * (forward * diagonal[i] + backward * diagonal[j]),
        })
    }
}

/// One species' row of the problem, and the inverse of every species' variance.
struct Regression<'a> {
    species: usize,
    target: &'a [f64],
    penalties: &'a [f64],
    inverses: &'a [f64],
    orders: &'a [Vec<usize>],
    sweep: usize,
}

/// Fixed shuffles of the species. Descent in one order crawls when all species share a factor.
fn orders(size: usize) -> Vec<Vec<usize>> {
    let mut random = stream(0, 0, 0);
    let shuffled = |_| {
        let mut order: Vec<usize> = (0..size).collect();
        order.shuffle(&mut random);
        order
    };
    (0..ORDERS).map(shuffled).collect()
}
