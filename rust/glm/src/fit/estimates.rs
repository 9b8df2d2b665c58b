//! Estimates of linear combinations of one species' coefficients: the coefficients themselves, or predictions.
//!
//! A finite one gets a standard error from the expected information. One that runs to infinity has none that
//! means anything, and gets the bounds of its profile likelihood instead.

use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdMask, WIDTH};
use quadrat_base::{Control, Result};

use crate::family::law::Law;
use crate::family::{Family, Shape};
use crate::fit::Fit;
use crate::fit::fitted::Fitted;
use crate::fit::species::Wanted;
use crate::fit::support::Support;
use crate::likelihood::Likelihood;
use crate::solver::basis::Basis;
use crate::solver::design::Design;
use crate::solver::{Goal, Solver};
use quadrat_base::matrix::{Cholesky, Matrix, dot};

/// The step of a central difference, at which its two errors are both near 1e-9.
const NUDGE: f64 = 1e-4;

/// It has a standard error, or else the bounds of its profile. What does not apply is NaN.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub std_error: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Estimate {
    pub const UNKNOWN: Self = Self { value: f64::NAN, std_error: f64::NAN, lower: f64::NAN, upper: f64::NAN };
}

/// The rows of `combinations` weigh the design's own columns. For predictions, one more column holds the offset,
/// which is not added.
pub fn estimates<S: Simd>(
    simd: S,
    basis: &Basis,
    fitted: &Fitted,
    Wanted { combinations, drops }: Wanted,
    control: &Control,
) -> Result<Vec<Estimate>> {
    let Fitted { fit, support, .. } = fitted;
    let covariance = Covariance::expected(simd, basis, fitted);
    let estimate = |row: usize| {
        control.check()?;
        let weights = basis.recipe.times(combinations.row(row));
        let (value, determined) = (dot(&weights, &fit.coefficients), support.determines(&weights));
        if let Some(found) = covariance.estimate(fit, support, &weights, combinations.row(row).get(weights.len())) {
            return Ok(found);
        }
        if drops[row].is_nan() {
            return Ok(Estimate::UNKNOWN);
        }
        let [lower, upper] = profile(simd, basis, fitted, &weights, drops[row]);
        let limit = match (lower.is_finite(), upper.is_finite()) {
            (true, true) if determined => value,
            (true, true) => f64::NAN,
            _ if determined && !matches!(fit.family, Family::Ordinal { .. }) => value,
            _ => lower + upper,
        };
        Ok(Estimate { value: limit, lower, upper, ..Estimate::UNKNOWN })
    };
    (0..combinations.rows).map(estimate).collect()
}

/// The inverse of the information in the finite part of a fit: its coefficients, its thresholds, and any others.
pub(crate) struct Covariance {
    pub factor: Cholesky,
    size: usize,
    /// The shape with each free threshold a little lower, and a little higher.
    nudged: Vec<[Shape; 2]>,
}

impl Covariance {
    /// `point` holds the free shapes of `likelihood`, of which `lane` is this species'.
    pub fn new<S: Simd>(information: &Matrix, likelihood: &Likelihood<S>, point: &[Lanes<S>], lane: usize) -> Self {
        let nudge = |a: usize, step: f64| {
            let mut moved = point.to_vec();
            moved[a] += step;
            likelihood.shape(&moved, lane)
        };
        let nudged = (0..likelihood.family.thresholds()).map(|a| [nudge(a, -NUDGE), nudge(a, NUDGE)]).collect();
        Self { factor: Cholesky::new(information, information.rows, 0.0, 0.0), size: information.rows, nudged }
    }

    fn expected<S: Simd>(simd: S, basis: &Basis, fitted: &Fitted) -> Self {
        let design = Design::new(simd, &basis.matrix, &fitted.support.sites, &fitted.support.columns, 0);
        let (likelihood, point) = fitted.likelihood(simd, true);
        let mut solver = Solver::new(&design, &likelihood);
        solver.evaluate(&design, &likelihood, &point);
        let entry = |a: usize, b: usize| {
            solver.system.row(a).get(b).map_or(0.0, |sum| sum[0] * if a == b { 1.0 + 1e-13 } else { 1.0 })
        };
        Self::new(&Matrix::from_fn(point.len(), point.len(), entry), &likelihood, &point[design.width..], 0)
    }

    /// Its product with these weights, which are zero for the parameters that they do not reach.
    pub fn times(&self, mut weights: Vec<f64>) -> Vec<f64> {
        weights.resize(self.size, 0.0);
        self.factor.solve(&weights)
    }

    pub fn of(&self, weights: Vec<f64>) -> f64 {
        dot(&weights, &self.times(weights.clone())[..weights.len()])
    }

    /// The mean moves with each threshold too, which counts as the step in eta that would move it as far. Returns
    /// those steps, and the mean's own slope.
    pub fn threshold_weights(&self, fit: &Fit, eta: f64) -> (Vec<f64>, f64) {
        let mean = |shape: &Shape, step: f64| Law::new(fit.family, shape, eta + step, 1.0).mean;
        let total = (mean(&fit.shape, NUDGE) - mean(&fit.shape, -NUDGE)) / (2.0 * NUDGE);
        let slope = |[down, up]: &[Shape; 2]| (mean(up, 0.0) - mean(down, 0.0)) / (2.0 * NUDGE);
        (self.nudged.iter().map(|shapes| slope(shapes) / total).collect(), total)
    }

    /// Of a combination of the basis's coefficients, which is a prediction if it has an `offset`. None if it needs a
    /// profile.
    pub fn estimate(&self, fit: &Fit, support: &Support, weights: &[f64], offset: Option<&f64>) -> Option<Estimate> {
        let (value, determined) = (dot(weights, &fit.coefficients), support.determines(weights));
        let mut finite = support.finite(weights);
        let mean_has_shapes = fit.family.thresholds() > 0 || matches!(fit.family, Family::Ordinal { .. });
        if let Some(offset) = offset.filter(|_| mean_has_shapes) {
            let (steps, total) = self.threshold_weights(fit, value + offset);
            finite.extend(steps);
            let error = Some(self.of(finite).sqrt()).filter(|&error| determined && error < 100.0);
            let (value, std_error) =
                (if determined || total < 1e-6 { value } else { f64::NAN }, error.unwrap_or(f64::NAN));
            // An ordinal mean depends on the thresholds wherever it lies, so that no profile in eta alone bounds it.
            let settled = error.is_some() || matches!(fit.family, Family::Ordinal { .. });
            return settled.then_some(Estimate { value, std_error, ..Estimate::UNKNOWN });
        }
        let variance = self.of(finite);
        // An error of 100 on the link's scale, for columns of unit size, is that of a coefficient on its way to infinity.
        let known = determined && (fit.family == Family::Gaussian || variance < 1e4 * dot(weights, weights));
        known.then(|| Estimate { value, std_error: variance.sqrt(), ..Estimate::UNKNOWN })
    }
}

/// The values of the combination at which the likelihood has fallen by `drop`, with the dispersion held.
fn profile<S: Simd>(simd: S, basis: &Basis, Fitted { data, fit, .. }: &Fitted, weights: &[f64], drop: f64) -> [f64; 2] {
    // Solving the combination for one coefficient turns that column into an offset.
    let merit = |column: usize| weights[column].abs() * if column < basis.intercept { 4.0 } else { 1.0 };
    let pivot = (0..weights.len()).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(0);
    let (x, sites) = (&basis.matrix, basis.observed(*data));
    let rest = Matrix::from_fn(x.rows, x.columns, |site, column| {
        let share = weights[column] / weights[pivot];
        x.row(site)[column] - if share.abs() > 1e-12 { share * x.row(site)[pivot] } else { 0.0 }
    });
    let design = Design::whole(simd, &rest, &sites, 0);
    let mut likelihood = Likelihood::new(simd, fit.family.holding(), *data, &sites);
    let start = likelihood.start(&fit.coefficients, &fit.shape);
    let mut solver = Solver::new(&design, &likelihood);
    // Each lane starts on the line through two known maxima, as the path of maxima soon becomes straight.
    let mut maxima = |from: f64, to: f64, [a, b]: [&Trial; 2]| -> Vec<Trial> {
        let at = Lanes::from_fn(simd, |lane| from + (to - from) * (lane + 1) as f64 / WIDTH as f64);
        for (offset, &site) in likelihood.offset.iter_mut().zip(&sites) {
            *offset = at * x.row(site)[pivot] + data.offset[site];
        }
        let along = (at - a.at) * if a.at == b.at { 0.0 } else { 1.0 / (b.at - a.at) };
        let mut point: Vec<_> = a.point.iter().zip(&b.point).map(|(a, b)| along * (b - a) + *a).collect();
        let maximum = solver.maximise(&design, &likelihood, &mut point, Goal::within(1e-5));
        let trial = |lane: usize| Trial {
            at: at[lane],
            value: if maximum.converged.test(lane) { maximum.value[lane] } else { f64::NAN },
            point: point.iter().map(|value| value[lane]).collect(),
        };
        (0..WIDTH).map(trial).collect()
    };
    let centre = dot(weights, &fit.coefficients) / weights[pivot];
    let fitted = Trial { at: centre, value: 0.0, point: start.iter().map(|value| value[0]).collect() };
    let top = maxima(centre, centre, [&fitted, &fitted]).swap_remove(0);
    let [a, b] = [-1.0, 1.0].map(|side| bound(&top, side, drop, &mut maxima) * weights[pivot]);
    [a.min(b), a.max(b)]
}

/// The maximum with the combination held `at` a value. Its `value` is NaN if the solver failed.
#[derive(Clone)]
struct Trial {
    at: f64,
    value: f64,
    point: Vec<f64>,
}

/// Walks outwards in doubling strides until the likelihood has fallen, and then closes in.
///
/// A failed fit is never taken for a fall, so it can only widen the interval.
fn bound(top: &Trial, side: f64, drop: f64, maxima: &mut impl FnMut(f64, f64, [&Trial; 2]) -> Vec<Trial>) -> f64 {
    let (target, mut stride, mut rounds) = (top.value - drop, 1.0, 0);
    let (mut behind, mut inner, mut outer) = (top.clone(), top.clone(), None::<Trial>);
    // A fit that ran very far out leaves a bracket that three rounds do not close.
    let is_wide = |inner: &Trial, outer: &Trial| (outer.at - inner.at).abs() > 0.01 * (10.0 + outer.at.abs());
    while rounds < 3 || (rounds < 12 && outer.as_ref().is_some_and(|outer| is_wide(&inner, outer))) {
        if outer.is_none() && stride > 60.0 + 3.0 * top.at.abs() {
            break;
        }
        let to = outer.as_ref().map_or(inner.at + side * stride, |outer| outer.at);
        let trials = maxima(inner.at, to, [&inner, outer.as_ref().unwrap_or(&behind)]);
        let inside = trials.iter().take_while(|trial| trial.value >= target).count();
        if inside > 0 {
            behind = std::mem::replace(&mut inner, trials[inside - 1].clone());
        }
        match trials.get(inside) {
            Some(trial) if trial.value < target => (outer, rounds) = (Some(trial.clone()), rounds + 1),
            _ if outer.is_some() => break,
            Some(_) if inside == 0 => break,
            _ => stride *= 2.0,
        }
    }
    outer.map_or(side * f64::INFINITY, |outer| {
        inner.at + (outer.at - inner.at) * (inner.value - target) / (inner.value - outer.value)
    })
}
