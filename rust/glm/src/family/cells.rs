//! A fitted model's distribution for every cell of a survey.

use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::family::law::Law;
use crate::family::{Family, Shape};

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub family: Family,
    /// One species after another.
    pub eta: &'a [f64],
    pub trials: &'a [f64],
    pub shapes: &'a [Shape],
}

impl<'a> Cells<'a> {
    fn law(&self, species: usize, site: usize) -> Law<'a> {
        Law::new(self.family, &self.shapes[species], self.eta[species * self.trials.len() + site], self.trials[site])
    }

    /// A few numbers for each cell, from its law and its position in the table; NaN where eta is.
    pub fn map<const N: usize>(
        &self,
        control: &Control,
        each: impl Fn(Law, usize) -> [f64; N] + Sync,
    ) -> Result<Vec<[f64; N]>> {
        let (sites, mut found) = (self.trials.len(), vec![[f64::NAN; N]; self.eta.len()]);
        control.expect(self.shapes.len());
        found.par_chunks_mut(sites).enumerate().try_for_each(|(species, found)| {
            for site in (0..sites).filter(|site| !self.eta[species * sites + site].is_nan()) {
                found[site] = each(self.law(species, site), species * sites + site);
            }
            control.advance(1)
        })?;
        Ok(found)
    }
}
