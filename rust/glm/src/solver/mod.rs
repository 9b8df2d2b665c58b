//! The one solver: a `search` over a likelihood and a design, on eight independent fits at a time.
//!
//! A lane's result depends on that lane alone.

pub mod basis;
pub mod design;
pub mod search;
pub mod system;

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat};

use crate::likelihood::{CHUNK, Likelihood, Terms};
use crate::solver::design::Design;
pub use crate::solver::search::{Goal, Maximum};
use crate::solver::search::{Search, Surface};
use crate::solver::system::System;

/// The error in log-likelihood at which a reported fit is finished.
pub const EXACT: f64 = 1e-11;
/// The same for a resample. The last predicted gain is added without being checked.
pub const RESAMPLE: f64 = 5e-6;

/// Working space for one size of problem; nothing is allocated while it runs.
pub struct Solver<S: Simd> {
    pub system: System<S>,
    /// The precision of a normal prior on each coefficient, if there is one.
    pub penalty: Vec<f64>,
    terms: Terms<S>,
    eta: Vec<Lanes<S>>,
    search: Search<S>,
}

impl<S: Simd> Solver<S> {
    pub fn new(design: &Design<S>, likelihood: &Likelihood<S>) -> Self {
        let (simd, size, chunk) =
            (likelihood.simd, design.width + likelihood.shapes, likelihood.y.len().clamp(1, CHUNK));
        let mut skyline = design.skyline.clone();
        skyline.resize(size, 0);
        Self {
            system: System::new(simd, skyline),
            penalty: Vec::new(),
            terms: Terms::new(simd, chunk, likelihood.shapes),
            eta: vec![Lanes::splat(simd, 0.0); chunk],
            search: Search::new(simd, size),
        }
    }

    fn on<'a>(&'a mut self, design: &'a Design<S>, likelihood: &'a Likelihood<S>) -> (Model<'a, S>, &'a mut Search<S>) {
        let Self { system, penalty, terms, eta, search } = self;
        (Model { design, likelihood, system, penalty, terms, eta }, search)
    }

    /// Moves `point`, the coefficients and then the free shape parameters, to the maximum.
    pub fn maximise(
        &mut self,
        design: &Design<S>,
        likelihood: &Likelihood<S>,
        point: &mut [Lanes<S>],
        goal: Goal<S>,
    ) -> Maximum<S> {
        let (mut model, search) = self.on(design, likelihood);
        search.maximise(&mut model, point, goal)
    }

    /// The log-likelihood at `point`, leaving its gradient and information in `system`.
    pub fn evaluate(&mut self, design: &Design<S>, likelihood: &Likelihood<S>, point: &[Lanes<S>]) -> Lanes<S> {
        evaluate(likelihood.simd, &mut self.on(design, likelihood).0, point)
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
            derive(likelihood.simd, design, likelihood, chunk, point, &mut self.eta, &mut self.terms);
            visitor(&self.terms);
        }
    }
}

struct Model<'a, S: Simd> {
    design: &'a Design<S>,
    likelihood: &'a Likelihood<S>,
    system: &'a mut System<S>,
    penalty: &'a [f64],
    terms: &'a mut Terms<S>,
    eta: &'a mut [Lanes<S>],
}

impl<S: Simd> Surface<S> for Model<'_, S> {
    #[inline(always)]
    fn evaluate(&mut self, point: &[Lanes<S>]) -> (Lanes<S>, Lanes<S>) {
        let value = evaluate(self.likelihood.simd, self, point);
        (value, self.system.solve(self.ends_in_dispersion().then(|| point[point.len() - 1])))
    }

    fn step(&self) -> &[Lanes<S>] {
        &self.system.gradient
    }

    fn scale(&self) -> Lanes<S> {
        self.likelihood.scale()
    }

    fn ends_in_dispersion(&self) -> bool {
        self.likelihood.frees_dispersion()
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
fn evaluate<S: Simd>(simd: S, model: &mut Model<S>, point: &[Lanes<S>]) -> Lanes<S> {
    let Model { design, likelihood, system, penalty, terms, eta } = model;
    let mut value = Lanes::splat(simd, 0.0);
    system.clear();
    system.negligible = (likelihood.scale() * likelihood.scale()).recip() * 1e-15;
    for chunk in 0..likelihood.y.len().div_ceil(CHUNK) {
        derive(simd, design, likelihood, chunk, point, eta, terms);
        design.accumulate(simd, chunk, terms, system);
        value += terms.value;
    }
    for (a, (&precision, &coefficient)) in penalty.iter().zip(point).enumerate() {
        value -= coefficient * coefficient * (precision / 2.0);
        system.gradient[a] -= coefficient * precision;
        system.row(a)[a] += precision;
    }
    value
}
