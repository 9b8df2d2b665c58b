//! The PIT-trap (Warton, Thibaut and Wang 2017): each site takes another's probability integral transform,
//! freshly jittered, to be turned into a value at its own null mean.

use quadrat_base::lanes::WIDTH;
use quadrat_base::normal;
use quadrat_base::random::Stream;
use rand::RngExt;

use crate::community::exchange::Exchange;
use crate::fit::fitted::Fitted;
use crate::solver::basis::Basis;

/// One species' transforms.
pub struct Trap<'a> {
    y: &'a [f64],
    transforms: Vec<(f64, f64)>,
    exchange: &'a Exchange,
}

impl<'a> Trap<'a> {
    pub fn new(null: &Fitted<'a>, basis: &Basis, exchange: &'a Exchange) -> Self {
        Self { y: null.data.y, transforms: null.transforms(basis), exchange }
    }

    /// Each site's transform in eight resamples, given the donor of each unit in them.
    pub fn draw(&self, donors: &[Vec<u32>; WIDTH], random: &mut Stream) -> Vec<[f64; WIDTH]> {
        let Exchange { unit, members, .. } = self.exchange;
        let mut jittered = |site: usize| self.transforms[site].0 + self.transforms[site].1 * random.random::<f64>();
        if members.len() == unit.len() {
            // If the donor's cell is missing, the next resample's donor steps in. It is the same for all species,
            // which keeps them correlated.
            let donor = |lane: usize, own: usize| {
                let of = |next: usize| members[donors[(lane + next) % WIDTH][own] as usize][0];
                (0..WIDTH).map(of).find(|&site| !self.y[site].is_nan()).unwrap_or_else(|| of(0))
            };
            return unit.iter().map(|&own| std::array::from_fn(|lane| jittered(donor(lane, own)))).collect();
        }
        // Blocks of unequal size cannot trade sites. They trade the means of their normal scores instead.
        let mut chances = vec![[0.0; WIDTH]; unit.len()];
        for (lane, donors) in donors.iter().enumerate() {
            let scores: Vec<_> =
                (0..unit.len()).map(|site| normal::quantile(jittered(site).clamp(1e-13, 1.0 - 1e-13))).collect();
            let mean = |sites: &Vec<usize>| {
                let seen = sites.iter().filter(|&&site| !self.y[site].is_nan());
                seen.clone().map(|&site| scores[site]).sum::<f64>() / seen.count().max(1) as f64
            };
            let means: Vec<_> = members.iter().map(mean).collect();
            for ((chance, &own), score) in chances.iter_mut().zip(unit).zip(&scores) {
                chance[lane] = normal::cdf(score - means[own] + means[donors[own] as usize]);
            }
        }
        chances
    }
}
