//! Refits one species' model, from its null fit, on eight resamples at a time.

use quadrat_base::lanes::{Lanes, Select, Simd, SimdBase, SimdMask, WIDTH};

use crate::likelihood::Likelihood;
use crate::solver::design::Design;
use crate::solver::{Goal, Maximum, RESAMPLE, Solver};

/// A model with a solver, and a second solver for the negative binomial's Poisson limit.
pub struct Refit<S: Simd> {
    pub design: Design<S>,
    pub likelihood: Likelihood<S>,
    pub point: Vec<Lanes<S>>,
    solver: Solver<S>,
    start: Vec<Lanes<S>>,
    limit: Option<Limit<S>>,
}

struct Limit<S: Simd> {
    likelihood: Likelihood<S>,
    solver: Solver<S>,
    start: Vec<Lanes<S>>,
    point: Vec<Lanes<S>>,
}

impl<S: Simd> Refit<S> {
    pub fn new(design: Design<S>, likelihood: Likelihood<S>) -> Self {
        let limit = (likelihood.frees_dispersion() && likelihood.shapes == 1).then(|| {
            let likelihood = likelihood.poisson();
            Limit { solver: Solver::new(&design, &likelihood), likelihood, start: Vec::new(), point: Vec::new() }
        });
        Self {
            solver: Solver::new(&design, &likelihood),
            design,
            likelihood,
            point: Vec::new(),
            start: Vec::new(),
            limit,
        }
    }

    /// Starts later fits from a point of a smaller model, with zero for the coefficients that it lacks.
    ///
    /// Call it again when the values change. `poisson` holds that model's coefficients at the Poisson limit, if known.
    pub fn start_from(&mut self, point: &[Lanes<S>], poisson: Option<&[Lanes<S>]>) {
        let (coefficients, shape) = point.split_at(point.len() - self.likelihood.shapes);
        self.start = coefficients.to_vec();
        self.start.resize(self.design.width, Lanes::splat(self.likelihood.simd, 0.0));
        if let Some(limit) = &mut self.limit {
            limit.start = self.start.clone();
            limit.start.iter_mut().zip(poisson.unwrap_or_default()).for_each(|(own, &known)| *own = known);
            limit.point.clear();
            limit.likelihood.y.clone_from(&self.likelihood.y);
        }
        self.start.extend(shape);
    }

    /// Where the last search for a Poisson peak ended, if there was one.
    pub fn poisson_point(&self) -> Option<&[Lanes<S>]> {
        self.limit.as_ref().and_then(|limit| limit.point.get(..self.design.width))
    }

    /// Each lane's log-likelihood at its maximum, up to a constant; NaN where the fit failed.
    pub fn maximise(&mut self) -> [f64; WIDTH] {
        self.point.clone_from(&self.start);
        let goal = Goal::within(RESAMPLE);
        let mut maximum = self.solver.maximise(&self.design, &self.likelihood, &mut self.point, goal);
        self.try_poisson_peak(&mut maximum);
        let values = self.likelihood.profiled(maximum.value).0;
        std::array::from_fn(|lane| if maximum.converged.test(lane) { values[lane] } else { f64::NAN })
    }

    /// A resample must get the higher of two peaks in theta, as the observed statistic does.
    fn try_poisson_peak(&mut self, maximum: &mut Maximum<S>) {
        let Some(limit) = &mut self.limit else { return };
        let (simd, width) = (self.likelihood.simd, self.design.width);
        let far = self.point[width].simd_gt(0.5) | !maximum.converged;
        if !far.any_true() {
            return;
        }
        let to_beat = far.select(maximum.value - 1.0, Lanes::splat(simd, f64::INFINITY));
        limit.point.clone_from(&limit.start);
        let goal = Goal { tolerance: 1e-2, to_beat: Some(to_beat) };
        let poisson = limit.solver.maximise(&self.design, &limit.likelihood, &mut limit.point, goal);
        let rival = poisson.value.simd_gt(to_beat);
        if rival.any_true() {
            limit.point.push(Lanes::splat(simd, 0.0));
            let goal = Goal::within(RESAMPLE);
            let other = self.solver.maximise(&self.design, &self.likelihood, &mut limit.point, goal);
            let better = rival & other.converged & other.value.simd_gt(maximum.value);
            *maximum =
                Maximum { value: better.select(other.value, maximum.value), converged: maximum.converged | better };
            self.point.iter_mut().zip(&limit.point).for_each(|(own, &other)| *own = better.select(other, *own));
        }
    }

    /// Rao's score statistic at the start. The likelihood must have been through `hold_for_score`.
    pub fn score(&mut self) -> [f64; WIDTH] {
        let value = self.solver.evaluate(&self.design, &self.likelihood, &self.start);
        let (gain, ratios) = (self.solver.system.solve(None), self.likelihood.profiled(value).1);
        std::array::from_fn(|lane| 2.0 * gain[lane] / ratios[lane])
    }
}
