//! The one solver: Newton's method with a line search, on eight independent fits at a time.
//!
//! A lane's result depends on that lane alone. Where the maximum is at infinity, as when a species is absent
//! from a group, the solver follows the likelihood until no more is to be gained.

pub mod basis;
pub mod design;
pub mod system;

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Mask, Select, Simd, SimdBase, SimdFloat, SimdMask};

use crate::likelihood::{CHUNK, Likelihood, Terms};
use crate::solver::design::Design;
use crate::solver::system::System;

/// The error in log-likelihood at which a reported fit is finished.
pub const EXACT: f64 = 1e-11;
/// The same for a resample. The last predicted gain is added without being checked.
pub const RESAMPLE: f64 = 5e-6;
const MAX_STEPS: usize = 300;
/// The first step changes no coefficient by more than this.
const RADIUS: f64 = 12.0;
/// The multiple of a Newton step to take on the way to infinity.
const STRIDE: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Maximum<S: Simd> {
    pub value: Lanes<S>,
    pub converged: Mask<S>,
}

/// How far to go.
#[derive(Clone, Copy)]
pub struct Goal<S: Simd> {
    pub tolerance: f64,
    /// Give up on a lane once it plainly cannot reach this value.
    pub to_beat: Option<Lanes<S>>,
}

impl<S: Simd> Goal<S> {
    pub fn within(tolerance: f64) -> Self {
        Self { tolerance, to_beat: None }
    }
}

/// Working space for one size of problem; nothing is allocated while it runs.
pub struct Solver<S: Simd> {
    simd: S,
    pub system: System<S>,
    /// The precision of a normal prior on each coefficient, if there is one.
    pub penalty: Vec<f64>,
    terms: Terms<S>,
    eta: Vec<Lanes<S>>,
    trial: Vec<Lanes<S>>,
    step: Vec<Lanes<S>>,
}

impl<S: Simd> Solver<S> {
    pub fn new(design: &Design<S>, likelihood: &Likelihood<S>) -> Self {
        let (simd, size, chunk) =
            (likelihood.simd, design.width + likelihood.shapes, likelihood.y.len().clamp(1, CHUNK));
        let (mut skyline, zero) = (design.skyline.clone(), Lanes::splat(simd, 0.0));
        skyline.resize(size, 0);
        Self {
            simd,
            system: System::new(simd, skyline),
            penalty: Vec::new(),
            terms: Terms::new(simd, chunk, likelihood.shapes),
            eta: vec![zero; chunk],
            trial: vec![zero; size],
            step: vec![zero; size],
        }
    }

    /// Moves `point`, the coefficients and then the free shape parameters, to the maximum.
    pub fn maximise(
        &mut self,
        design: &Design<S>,
        likelihood: &Likelihood<S>,
        point: &mut [Lanes<S>],
        goal: Goal<S>,
    ) -> Maximum<S> {
        maximise(self.simd, self, design, likelihood, point, goal)
    }

    /// The log-likelihood at `point`, leaving its gradient and information in `system`.
    pub fn evaluate(&mut self, design: &Design<S>, likelihood: &Likelihood<S>, point: &[Lanes<S>]) -> Lanes<S> {
        self.trial.copy_from_slice(point);
        evaluate(self.simd, self, design, likelihood)
    }

    /// Shows each chunk's derivatives at `point` to `visitor`.
    pub fn visit(
        &mut self,
        design: &Design<S>,
        likelihood: &Likelihood<S>,
        point: &[Lanes<S>],
        visitor: &mut dyn FnMut(&Terms<S>),
    ) {
        for chunk in 0..likelihood.y.len().div_ceil(CHUNK) {
            derive(self.simd, design, likelihood, chunk, point, &mut self.eta, &mut self.terms);
            visitor(&self.terms);
        }
    }
}

#[simd]
fn derive<S: Simd>(
    _: S,
    design: &Design<S>,
    likelihood: &Likelihood<S>,
    chunk: usize,
    point: &[Lanes<S>],
    eta: &mut [Lanes<S>],
    terms: &mut Terms<S>,
) {
    let (coefficients, shape) = point.split_at(design.width);
    let sites = chunk * CHUNK..likelihood.y.len().min((chunk + 1) * CHUNK);
    design.predict(chunk, &likelihood.offset[sites.clone()], coefficients, eta);
    likelihood.terms(sites, eta, shape, terms);
}

#[simd]
fn evaluate<S: Simd>(simd: S, solver: &mut Solver<S>, design: &Design<S>, likelihood: &Likelihood<S>) -> Lanes<S> {
    let Solver { system, penalty, terms, eta, trial, .. } = solver;
    let mut value = Lanes::splat(simd, 0.0);
    system.clear();
    system.negligible = (likelihood.scale() * likelihood.scale()).recip() * 1e-15;
    for chunk in 0..likelihood.y.len().div_ceil(CHUNK) {
        derive(simd, design, likelihood, chunk, trial, eta, terms);
        design.accumulate(simd, chunk, terms, system);
        value += terms.value;
    }
    for (a, (&precision, &coefficient)) in penalty.iter().zip(trial.iter()).enumerate() {
        value -= coefficient * coefficient * (precision / 2.0);
        system.gradient[a] -= coefficient * precision;
        system.row(a)[a] += precision;
    }
    value
}

#[simd]
fn maximise<S: Simd>(
    simd: S,
    solver: &mut Solver<S>,
    design: &Design<S>,
    likelihood: &Likelihood<S>,
    point: &mut [Lanes<S>],
    goal: Goal<S>,
) -> Maximum<S> {
    let (one, last) = (Lanes::splat(simd, 1.0), point.len() - 1);
    let (mut best, mut gain, mut reach) = (one * -1e99, one * f64::INFINITY, one);
    let (mut length, mut radius, per_scale) = (one, one * RADIUS, likelihood.scale().recip());
    let mut doubt = gain;
    let (mut active, mut hopeless) = (Mask::splat(simd, true), Mask::splat(simd, false));
    solver.trial.copy_from_slice(point);
    solver.step.fill(one * 0.0);
    for _ in 0..MAX_STEPS {
        let value = evaluate(simd, solver, design, likelihood);
        let new_gain = solver.system.solve(likelihood.frees_dispersion().then(|| solver.trial[last]));
        let accepted =
            active & value.simd_ge(best - best.abs().mul_add(1e-14, 1e-13)) & new_gain.simd_lt(f64::INFINITY);
        let mut new_reach = one * 1e-300;
        for (k, (step, &new)) in solver.step.iter_mut().zip(&solver.system.gradient).enumerate() {
            point[k] = accepted.select(solver.trial[k], point[k]);
            *step = accepted.select(new, *step);
            new_reach = new_reach.max(new.abs());
        }
        // On the way to infinity each full step gains 1/e of the last. Seeing that, stride further.
        let crawling = new_gain.simd_gt(gain * 0.3) & new_gain.simd_lt(gain * 0.5) & new_gain.simd_lt(0.1);
        let stride = crawling.select(one * STRIDE, one);
        radius = accepted.select(radius.max(length * reach * 2.0), (length * reach * 0.3).max(1.0));
        reach = accepted.select(new_reach * per_scale, reach);
        length = accepted.select(stride.min(radius / reach), length * 0.3);
        (best, gain) = (accepted.select(value, best), accepted.select(new_gain, gain));
        if let Some(target) = goal.to_beat {
            hopeless |= active & gain.mul_add(8.0, best).simd_lt(target);
        }
        // The predicted gain is wrong by a share of about a third of the largest change in a linear predictor.
        doubt = gain * (reach * 3.0).min(1.0);
        active &= doubt.simd_ge(goal.tolerance) & (length * reach).simd_gt(1e-12) & !hopeless;
        // A finished lane takes its last step only if that is short enough to trust unseen.
        let travel = active.select(length, reach.simd_lt(0.01).select(one, one * 0.0));
        for ((trial, &from), &step) in solver.trial.iter_mut().zip(point.iter()).zip(&solver.step) {
            *trial = step.mul_add(travel, from);
        }
        if likelihood.frees_dispersion() {
            solver.trial[last] = solver.trial[last].max(0.0);
        }
        if !active.any_true() {
            break;
        }
    }
    // Rounding in a large likelihood can hide the last gains from the line search.
    let converged = doubt.simd_lt(best.abs().mul_add(1e-13, RESAMPLE.max(goal.tolerance))) & best.simd_gt(-1e99);
    for (point, &trial) in point.iter_mut().zip(&solver.trial) {
        *point = (converged & !active).select(trial, *point);
    }
    Maximum { value: converged.select(best + gain, best), converged: converged | hopeless }
}
