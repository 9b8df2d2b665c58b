//! The PIT-trap (Warton, Thibaut and Wang 2017): each site takes another's probability integral transform, freshly
//! jittered, and turns it into a value at its own null mean. Both models are then fitted again.

use quadrat_base::lanes::{Kernel, Lanes, Simd, SimdBase, WIDTH, dispatch};
use quadrat_base::matrix::Matrix;
use quadrat_base::{Control, Result};
use rand::RngExt;
use rayon::prelude::*;

use super::draws::Key;
use super::refit::Refit;
use crate::family::law::Law;
use crate::family::{Family, Responses};
use crate::fit::fitted::Fitted;
use crate::solver::basis::Basis;
use crate::solver::design::Design;

#[derive(Clone, Copy, PartialEq)]
pub enum Statistic {
    LikelihoodRatio,
    Score,
}

pub struct Trap<'a> {
    pub family: Family,
    pub responses: Responses<'a>,
    pub null: &'a Matrix,
    pub tested: &'a Matrix,
    pub statistic: Statistic,
    /// Resamples by sites, in whole batches of eight: the site whose transform each takes.
    pub donors: &'a [u32],
    /// The number of the first batch.
    pub first: usize,
    pub key: Key,
    pub control: &'a Control,
}

impl Trap<'_> {
    /// For each species, its observed statistic and then that of each resample; NaN where a fit failed.
    pub fn statistics(&self) -> Result<Vec<Vec<f64>>> {
        let (basis, added) = (Basis::new(self.null), Basis::added(&self.null.beside(self.tested), self.null.columns));
        let one = |species| dispatch(One { trap: self, basis: &basis, added: &added, species });
        (0..self.responses.species()).into_par_iter().map(one).collect()
    }
}

struct One<'a> {
    trap: &'a Trap<'a>,
    basis: &'a Basis,
    added: &'a Matrix,
    species: usize,
}

impl Kernel for One<'_> {
    type Output = Result<Vec<f64>>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { trap, basis, added, species } = self;
        let (data, sites) = (trap.responses.observations(species), added.rows);
        let null = Fitted::new(simd, trap.family, basis, data, None);
        let (support, observed) = (&null.support, basis.observed(data));
        // A continuous species needs a residual left to measure its spread by.
        let varies = |values: &[f64]| observed.iter().any(|&site| values[site] != values[observed[0]]);
        let spent = observed.len() <= support.columns.len() + added.columns || !(varies(data.y) || varies(data.offset));
        if !null.fit.converged || support.sites.is_empty() || (spent && trap.family.is_continuous()) {
            return Ok(vec![if null.fit.converged { 0.0 } else { f64::NAN }; 1 + trap.donors.len() / sites]);
        }
        let refit = |moving: usize, for_score: bool| {
            let design = Design::new(simd, &basis.matrix, &support.sites, &support.columns, moving);
            Refit::new(design, null.likelihood(simd, for_score).0)
        };
        let (mut smaller, mut larger) = (refit(0, false), refit(added.columns, trap.statistic == Statistic::Score));
        for (row, &site) in support.sites.iter().enumerate() {
            larger
                .design
                .moving(row)
                .iter_mut()
                .zip(added.row(site))
                .for_each(|(x, &own)| *x = Lanes::splat(simd, own));
        }
        let mut compare = |smaller: &mut Refit<S>| {
            let start = smaller.likelihood.start(&support.coefficients, &null.fit.shape);
            smaller.start_from(&start, None);
            let before = smaller.maximise();
            larger.likelihood.clone_from(&smaller.likelihood);
            let found = match trap.statistic {
                Statistic::Score => {
                    let point = larger.likelihood.hold_for_score(&smaller.point);
                    larger.start_from(&point, None);
                    larger.score()
                }
                Statistic::LikelihoodRatio => {
                    larger.start_from(&smaller.point, smaller.poisson_point());
                    let after = larger.maximise();
                    std::array::from_fn(|lane| 2.0 * (after[lane] - before[lane]))
                }
            };
            (0..WIDTH).map(move |lane| if before[lane].is_nan() { f64::NAN } else { found[lane] })
        };
        let mut found: Vec<_> = compare(&mut smaller).take(1).collect();
        let laws: Vec<Law> = support.sites.iter().map(|&site| null.fit.law(basis, data, site)).collect();
        let transforms = null.transforms(basis);
        for (number, donors) in trap.donors.chunks(WIDTH * sites).enumerate() {
            trap.control.check()?;
            let mut random = trap.key.part(species).stream(trap.first + number);
            for ((y, law), &site) in smaller.likelihood.y.iter_mut().zip(&laws).zip(&support.sites) {
                for lane in 0..WIDTH {
                    // If the donor's cell is missing, the next resample's donor steps in. It is the same for all
                    // species, which keeps them correlated.
                    let of = |next: usize| donors[(lane + next) % WIDTH * sites + site] as usize;
                    let donor = (0..WIDTH).map(of).find(|&donor| data.has(donor)).unwrap_or_else(|| of(0));
                    let (below, mass) = transforms[donor];
                    y[lane] = law.quantile(below + mass * random.random::<f64>());
                }
            }
            smaller.likelihood.summarise(false);
            found.extend(compare(&mut smaller));
        }
        Ok(found)
    }
}
