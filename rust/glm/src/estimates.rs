//! Estimates of linear combinations of one species' coefficients: the coefficients themselves, or predictions.
//!
//! A finite one gets a standard error from the expected information. One that runs to infinity has none that
//! means anything, and gets the bounds of its profile likelihood instead.

use quadrat_base::lanes::{Lanes, Simd, SimdBase, WIDTH};
use quadrat_base::{Control, Result};

use crate::basis::Basis;
use crate::design::Design;
use crate::family::Family;
use crate::fitted::Fitted;
use crate::likelihood::Likelihood;
use crate::matrix::{Cholesky, Matrix, dot};
use crate::solver::{Goal, Solver};

/// Half the 95% point of chi-square on one degree of freedom.
const DROP: f64 = 1.920_729_410_347_062;

/// The estimate, its standard error, and its profile bounds. What does not apply is NaN.
pub type Estimate = [f64; 4];

/// The rows of `combinations` weigh the design's own columns. For predictions, one more column holds the offset,
/// which is not added.
pub fn estimates<S: Simd>(
    simd: S,
    basis: &Basis,
    fitted: &Fitted,
    combinations: &Matrix,
    control: &Control,
) -> Result<Vec<Estimate>> {
    let Fitted { fit, support, .. } = fitted;
    let covariance = Covariance::new(simd, basis, fitted);
    let estimate = |row: usize| {
        control.check()?;
        let weights = basis.recipe.times(combinations.row(row));
        let (value, determined) = (dot(&weights, &fit.coefficients), support.determines(&weights));
        let mut finite: Vec<_> = support.columns.iter().map(|&column| weights[column]).collect();
        if let (Family::Ordinal { link, .. }, Some(offset)) = (fit.family, combinations.row(row).get(weights.len())) {
            // The mean class moves with eta, and against each threshold by that threshold's density.
            let density = |threshold: f64| link.density(threshold - value - offset);
            let total: f64 = fit.shape.thresholds.iter().map(|&threshold| density(threshold)).sum();
            let share = |free: &f64| {
                fit.shape.thresholds.iter().filter(|&threshold| threshold == free).count() as f64 * density(*free)
                    / total
            };
            finite.extend(covariance.thresholds.iter().map(|free| -share(free)));
            let error = Some(covariance.of(finite).sqrt()).filter(|&error| determined && error < 100.0);
            let known = determined || total < 1e-6;
            return Ok([if known { value } else { f64::NAN }, error.unwrap_or(f64::NAN), f64::NAN, f64::NAN]);
        }
        let variance = covariance.of(finite);
        if determined && (fit.family == Family::Gaussian || variance < 1e4 * dot(&weights, &weights)) {
            return Ok([value, variance.sqrt(), f64::NAN, f64::NAN]);
        }
        let [lower, upper] = profile(simd, basis, fitted, &weights);
        let limit = match (lower.is_finite(), upper.is_finite()) {
            (true, true) => {
                if determined {
                    value
                } else {
                    f64::NAN
                }
            }
            _ if determined && !matches!(fit.family, Family::Ordinal { .. }) => value,
            _ => lower + upper,
        };
        Ok([limit, f64::NAN, lower, upper])
    };
    (0..combinations.rows).map(estimate).collect()
}

/// The inverse of the information in the finite part of a fit.
struct Covariance {
    factor: Cholesky,
    size: usize,
    /// The free thresholds of an ordinal fit, which follow its coefficients.
    thresholds: Vec<f64>,
}

impl Covariance {
    fn new<S: Simd>(simd: S, basis: &Basis, fitted: &Fitted) -> Self {
        let design = Design::new(simd, &basis.matrix, &fitted.support.sites, &fitted.support.columns, 0);
        let (likelihood, point) = fitted.likelihood(simd, true);
        let mut solver = Solver::new(&design, &likelihood);
        solver.evaluate(&design, &likelihood, &point, None);
        let entry = |a: usize, b: usize| {
            solver.system.row(a).get(b).map_or(0.0, |sum| sum[0] * if a == b { 1.0 + 1e-13 } else { 1.0 })
        };
        let (size, thresholds) = (point.len(), point[design.width..].iter().map(|free| free[0]).collect());
        Self { factor: Cholesky::new(&Matrix::from_fn(size, size, entry), size, 0.0, 0.0), size, thresholds }
    }

    fn of(&self, mut weights: Vec<f64>) -> f64 {
        weights.resize(self.size, 0.0);
        dot(&weights, &self.factor.solve(&weights))
    }
}

/// The values of the combination at which the likelihood has fallen by `DROP`, with the dispersion held.
fn profile<S: Simd>(simd: S, basis: &Basis, Fitted { data, fit, .. }: &Fitted, weights: &[f64]) -> [f64; 2] {
    // Solving the combination for one coefficient turns that column into an offset.
    let merit = |column: usize| weights[column].abs() * if column < basis.intercept { 4.0 } else { 1.0 };
    let pivot = (0..weights.len()).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(0);
    let (x, sites) = (&basis.matrix, basis.observed(data.y));
    let rest = Matrix::from_fn(x.rows, x.columns, |site, column| {
        let share = weights[column] / weights[pivot];
        x.row(site)[column] - if share.abs() > 1e-12 { share * x.row(site)[pivot] } else { 0.0 }
    });
    let design = Design::whole(simd, &rest, &sites, 0);
    let mut likelihood = Likelihood::new(simd, fit.family.holding(), *data, &sites);
    let start = likelihood.start(&fit.coefficients, &fit.shape);
    let mut solver = Solver::new(&design, &likelihood);
    let mut values_at = |trials: [f64; WIDTH], point: &mut [Lanes<S>]| {
        for (offset, &site) in likelihood.offset.iter_mut().zip(&sites) {
            *offset = Lanes::load_array(simd, trials) * x.row(site)[pivot] + data.offset[site];
        }
        solver.maximise(&design, &likelihood, point, Goal::within(1e-5)).value
    };
    let centre = dot(weights, &fit.coefficients) / weights[pivot];
    let far = 60.0 + 3.0 * centre.abs();
    let scan = [-far, -far / 3.0, -far / 8.0, 0.0, 0.0, far / 8.0, far / 3.0, far].map(|away| centre + away);
    let mut scanned = start.clone();
    let values = values_at(scan, &mut scanned);
    let target = values[3] - DROP;
    let bounds = [[3, 2, 1, 0], [4, 5, 6, 7]].map(|side| {
        let Some(outside) = side.iter().position(|&lane| values[lane] < target) else {
            return (scan[side[3]] - centre) * f64::INFINITY;
        };
        let of_lane = |point: &[Lanes<S>], lane: usize| {
            point.iter().map(|value| Lanes::splat(simd, value[lane])).collect::<Vec<_>>()
        };
        let [mut inner, mut outer] = [side[outside - 1], side[outside]].map(|lane| (scan[lane], values[lane]));
        let mut from = of_lane(&scanned, side[outside - 1]);
        for _ in 0..3 {
            let trials = std::array::from_fn(|lane| inner.0 + (outer.0 - inner.0) * (lane + 1) as f64 / 9.0);
            let mut point = from.clone();
            let values = values_at(trials, &mut point);
            let inside = (0..WIDTH).take_while(|&lane| values[lane] >= target).count();
            if inside > 0 {
                (inner, from) = ((trials[inside - 1], values[inside - 1]), of_lane(&point, inside - 1));
            }
            if inside < WIDTH {
                outer = (trials[inside], values[inside]);
            }
        }
        inner.0 + (outer.0 - inner.0) * (inner.1 - target) / (inner.1 - outer.1)
    });
    let [a, b] = bounds.map(|bound| bound * weights[pivot]);
    [a.min(b), a.max(b)]
}
