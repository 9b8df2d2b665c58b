//! The part of a fit that is finite.
//!
//! When a species is absent from a group, the likelihood is greatest where that group's mean is zero. Those
//! sites then add nothing to this model or to any larger one, and some columns become redundant without them.

use crate::family::Observations;
use crate::fit::Fit;
use crate::solver::basis::Basis;
use quadrat_base::matrix::{add_scaled, dot};

pub struct Support {
    /// The observed sites whose linear predictor is finite.
    pub sites: Vec<usize>,
    /// The columns that those sites determine.
    pub columns: Vec<usize>,
    /// Coefficients of those columns that give the fit's linear predictor at those sites.
    pub coefficients: Vec<f64>,
    /// Whether some observed sites were set aside.
    pub separated: bool,
    /// The directions in which the coefficients can move without those sites noticing.
    free: Vec<Vec<f64>>,
}

impl Support {
    pub fn new(basis: &Basis, data: Observations, fit: &Fit) -> Self {
        let observed = basis.observed(data);
        let unsure = |&site: &usize| {
            fit.family.is_unsure_at(fit.eta(basis, data, site)) || !fit.law(basis, data, site).is_sure_of(data.y[site])
        };
        let mut sites: Vec<_> = observed.iter().copied().filter(unsure).collect();
        let width = basis.matrix.columns;
        let mut support = Self {
            sites: observed,
            columns: (0..width).collect(),
            coefficients: Vec::new(),
            separated: false,
            free: Vec::new(),
        };
        let mut coefficients = fit.coefficients.clone();
        if sites.len() < data.y.len() {
            let (gram, factor) = basis.matrix.factor(&sites);
            support.columns.retain(|&column| factor.keeps(column));
            for column in (0..width).filter(|&column| !factor.keeps(column)) {
                let mut direction = factor.solve(gram.row(column));
                direction[column] = -1.0;
                let amount = coefficients[column];
                add_scaled(&mut coefficients, amount, &direction);
                support.free.push(direction);
            }
            // A steep but finite slope also makes the model sure. The other sites determine such a site.
            sites = support
                .sites
                .iter()
                .copied()
                .filter(|&site| unsure(&site) || support.determines(basis.matrix.row(site)))
                .collect();
            support.separated = sites.len() < support.sites.len();
            support.sites = sites;
        }
        support.coefficients = support.columns.iter().map(|&column| coefficients[column]).collect();
        support
    }

    /// Whether the finite part of the fit fixes this combination of the basis's coefficients.
    pub fn determines(&self, combination: &[f64]) -> bool {
        let size = dot(combination, combination).sqrt();
        self.free
            .iter()
            .all(|direction| dot(direction, combination).abs() <= 1e-8 * size * dot(direction, direction).sqrt())
    }
}
