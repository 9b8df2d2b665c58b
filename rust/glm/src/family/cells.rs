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
    /// The law of a cell, with `shift` added to its linear predictor.
    pub fn law(&self, species: usize, site: usize, shift: f64) -> Law<'a> {
        Law::new(
            self.family,
            &self.shapes[species],
            self.eta[species * self.trials.len() + site] + shift,
            self.trials[site],
        )
    }

    /// Two numbers for each cell, from its law and its position in the table; NaN where eta is.
    pub fn map(&self, control: &Control, each: impl Fn(Law, usize) -> [f64; 2] + Sync) -> Result<[Vec<f64>; 2]> {
        let sites = self.trials.len();
        let (mut first, mut second) = (vec![f64::NAN; self.eta.len()], vec![f64::NAN; self.eta.len()]);
        control.expect(self.shapes.len());
        let columns = first.par_chunks_mut(sites).zip(second.par_chunks_mut(sites));
        columns.enumerate().try_for_each(|(species, (first, second))| {
            for site in (0..sites).filter(|site| !self.eta[species * sites + site].is_nan()) {
                [first[site], second[site]] = each(self.law(species, site, 0.0), species * sites + site);
            }
            control.advance(1)
        })?;
        Ok([first, second])
    }
}
