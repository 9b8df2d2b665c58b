//! Newton's method with a line search, on eight independent problems at a time.
//!
//! Where the maximum is at infinity, as when a species is absent from a group, it follows the likelihood until no more
//! is to be gained.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Mask, Select, Simd, SimdBase, SimdFloat, SimdMask};

use super::RESAMPLE;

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

/// A function to maximise.
pub trait Surface<S: Simd> {
    const MAX_STEPS: usize = 300;

    /// The value at `point`, and the gain that a quadratic predicts for Newton's step from there.
    fn evaluate(&mut self, point: &[Lanes<S>]) -> (Lanes<S>, Lanes<S>);
    /// That step.
    fn step(&self) -> &[Lanes<S>];
    /// A typical size of the parameters.
    fn scale(&self) -> Lanes<S>;
    /// Whether the last parameter is bounded below by zero.
    fn ends_in_dispersion(&self) -> bool;
}

/// Working space for one number of parameters.
pub struct Search<S: Simd> {
    simd: S,
    trial: Vec<Lanes<S>>,
    step: Vec<Lanes<S>>,
}

impl<S: Simd> Search<S> {
    pub fn new(simd: S, size: usize) -> Self {
        let zeros = vec![Lanes::splat(simd, 0.0); size];
        Self { simd, trial: zeros.clone(), step: zeros }
    }

    /// Moves `point` to the maximum.
    pub fn maximise(&mut self, surface: &mut impl Surface<S>, point: &mut [Lanes<S>], goal: Goal<S>) -> Maximum<S> {
        maximise(self.simd, self, surface, point, goal)
    }
}

#[simd]
fn maximise<S: Simd, F: Surface<S>>(
    simd: S,
    search: &mut Search<S>,
    surface: &mut F,
    point: &mut [Lanes<S>],
    goal: Goal<S>,
) -> Maximum<S> {
    let (one, last) = (Lanes::splat(simd, 1.0), point.len().saturating_sub(1));
    let (mut best, mut gain, mut reach) = (one * -1e99, one * f64::INFINITY, one);
    let (mut length, mut radius, per_scale) = (one, one * RADIUS, surface.scale().recip());
    let mut doubt = gain;
    let (mut active, mut hopeless) = (Mask::splat(simd, true), Mask::splat(simd, false));
    search.trial.copy_from_slice(point);
    search.step.fill(one * 0.0);
    for _ in 0..F::MAX_STEPS {
        let (value, new_gain) = surface.evaluate(&search.trial);
        let accepted =
            active & value.simd_ge(best - best.abs().mul_add(1e-14, 1e-13)) & new_gain.simd_lt(f64::INFINITY);
        let mut new_reach = one * 1e-300;
        for (k, (step, &new)) in search.step.iter_mut().zip(surface.step()).enumerate() {
            point[k] = accepted.select(search.trial[k], point[k]);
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
        for ((trial, &from), &step) in search.trial.iter_mut().zip(point.iter()).zip(&search.step) {
            *trial = step.mul_add(travel, from);
        }
        if surface.ends_in_dispersion() {
            search.trial[last] = search.trial[last].max(0.0);
        }
        if !active.any_true() {
            break;
        }
    }
    // Rounding in a large likelihood can hide the last gains from the line search.
    let converged = doubt.simd_lt(best.abs().mul_add(1e-13, RESAMPLE.max(goal.tolerance))) & best.simd_gt(-1e99);
    for (point, &trial) in point.iter_mut().zip(&search.trial) {
        *point = (converged & !active).select(trial, *point);
    }
    Maximum { value: converged.select(best + gain, best), converged: converged | hopeless }
}
