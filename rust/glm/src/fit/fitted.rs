//! One species' data with its fit, as later work starts from them.

use quadrat_base::lanes::{Lanes, Simd};

use crate::family::{Family, Observations, Shape};
use crate::fit::support::Support;
use crate::fit::{Fit, fit};
use crate::likelihood::Likelihood;
use crate::solver::basis::Basis;

pub struct Fitted<'a> {
    pub data: Observations<'a>,
    pub fit: Fit,
    pub support: Support,
}

impl<'a> Fitted<'a> {
    pub fn new<S: Simd>(simd: S, family: Family, basis: &Basis, data: Observations<'a>, held: Option<&Shape>) -> Self {
        Self::of(basis, data, fit(simd, family, basis, data, held))
    }

    pub fn of(basis: &Basis, data: Observations<'a>, fit: Fit) -> Self {
        Self { data, support: Support::new(basis, data, &fit), fit }
    }

    /// The likelihood of the finite part, and the fit as a point of it; `for_score`, with the expected information.
    pub fn likelihood<S: Simd>(&self, simd: S, for_score: bool) -> (Likelihood<S>, Vec<Lanes<S>>) {
        let mut likelihood = Likelihood::new(simd, self.fit.family, self.data, &self.support.sites);
        let point = likelihood.start(&self.support.coefficients, &self.fit.shape);
        let point = if for_score { likelihood.hold_for_score(&point) } else { point };
        (likelihood, point)
    }

    /// Every site's P(Y < y) and P(Y = y). A missing cell, or one that the model is sure of, could be anywhere.
    pub fn transforms(&self, basis: &Basis) -> Vec<(f64, f64)> {
        let mut transforms = vec![(0.0, 1.0); self.data.y.len()];
        for &site in &self.support.sites {
            let [below, at] =
                self.fit.law(basis, self.data, site).interval(self.data.y[site]).map(|tails| tails.0.exp());
            transforms[site] = (below, at - below);
        }
        transforms
    }
}
