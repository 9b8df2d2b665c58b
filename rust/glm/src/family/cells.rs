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
    /// One value per site, or one per cell.
    pub trials: &'a [f64],
    pub shapes: &'a [Shape],
}

impl<'a> Cells<'a> {
    pub fn sites(&self) -> usize {
        self.eta.len() / self.shapes.len().max(1)
    }

    pub fn trials(&self, species: usize) -> &'a [f64] {
        &self.trials[species * self.sites() % self.trials.len()..][..self.sites()]
    }

    /// A few numbers for each cell, from its law and its position in the table; NaN where eta is.
    pub fn map<const N: usize>(
        &self,
        control: &Control,
        each: impl Fn(Law, usize) -> [f64; N] + Sync,
    ) -> Result<Vec<[f64; N]>> {
        let (sites, mut found) = (self.sites().max(1), vec![[f64::NAN; N]; self.eta.len()]);
        control.expect(self.shapes.len());
        found.par_chunks_mut(sites).enumerate().try_for_each(|(species, found)| {
            let trials = self.trials(species);
            for site in (0..sites).filter(|site| !self.eta[species * sites + site].is_nan()) {
                let cell = species * sites + site;
                found[site] = each(Law::new(self.family, &self.shapes[species], self.eta[cell], trials[site]), cell);
            }
            control.advance(1)
        })?;
        Ok(found)
    }
}
