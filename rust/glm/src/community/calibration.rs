//! A community test, and the sums that its shortcuts read against chi-square, on many simulated surveys.

use std::ops::Range;

use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::community::exchange::Key;
use crate::community::{Observed, Statistic, Test};
use crate::family::simulation::Simulator;
use crate::family::{Family, Responses};
use quadrat_base::matrix::Matrix;

pub struct Study<'a> {
    pub simulator: Simulator<'a>,
    pub effect: Matrix,
    pub offset: &'a [f64],
    pub test: Test,
    pub resamples: usize,
    /// The families under which to sum likelihood ratios.
    pub shortcuts: Vec<Family>,
}

/// What the test made of one survey.
pub struct Simulated {
    pub p_value: f64,
    pub failed_fits: usize,
    pub varying_species: usize,
    pub shortcut_sums: Vec<f64>,
}

impl Study<'_> {
    pub fn run(&self, key: Key, surveys: Range<usize>, control: &Control) -> Result<Vec<Simulated>> {
        let (family, trials) = (self.simulator.cells.family, self.simulator.cells.trials);
        let ratios = Test { statistic: Statistic::LikelihoodRatio, ..self.test.clone() };
        let sum = |observed: &[Observed]| {
            observed.iter().map(|species| species.statistic).filter(|value| !value.is_nan()).sum::<f64>()
        };
        control.expect(surveys.len());
        let one = |number: usize| {
            let values = self.simulator.draw(&mut key.stream(number), &self.effect);
            let responses = Responses { values: &values, offset: self.offset, trials };
            let observed = self.test.observe(family, responses, control)?;
            let tally = self.test.tally(&observed, key.part(number), 0..self.resamples, &|_| control.check())?;
            let failed = tally.failed.iter().sum::<i64>() as usize
                + observed.iter().filter(|species| species.statistic.is_nan()).count();
            let varying = observed.iter().filter(|species| species.is_resampled()).count();
            let (_, p_value) =
                self.test.conclude(&observed, key.part(number), &tally.community, &|_| control.check())?;
            let mut row =
                Simulated { p_value, failed_fits: failed, varying_species: varying, shortcut_sums: Vec::new() };
            for &shortcut in &self.shortcuts {
                let known = shortcut == family && self.test.statistic == Statistic::LikelihoodRatio;
                row.shortcut_sums.push(if known {
                    sum(&observed)
                } else {
                    sum(&ratios.observe(shortcut, responses, control)?)
                });
            }
            control.advance(1).map(|()| row)
        };
        surveys.into_par_iter().map(one).collect()
    }
}
