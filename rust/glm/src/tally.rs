//! Running counts of the resamples that reach the observed statistics. Counts from separate jobs simply add.

use quadrat_base::lanes::WIDTH;

/// A resample this close below a statistic ties with it. It is ten times the solver's greatest error.
const TIE: f64 = 1e-4;

pub struct Tally {
    pub observed: Vec<f64>,
    /// Resamples whose sum reaches the observed sum.
    pub community: u64,
    /// For each species, the resamples that reach its statistic.
    pub species: Vec<u64>,
    /// The same for the greatest statistic among this species and all that rank below it (Westfall and Young 1993).
    pub stepdown: Vec<u64>,
    /// For each species, the resamples whose fit failed. Each counts as reaching any statistic.
    pub failed: Vec<u64>,
    /// The species that have a statistic, weakest first.
    order: Vec<usize>,
    target: f64,
}

fn less_ties(statistic: f64, tolerance: f64) -> f64 {
    statistic * (1.0 - 1e-9) - tolerance
}

impl Tally {
    pub fn new(observed: Vec<f64>) -> Self {
        let mut order: Vec<_> = (0..observed.len()).filter(|&species| !observed[species].is_nan()).collect();
        order.sort_by(|&a, &b| observed[a].total_cmp(&observed[b]));
        let sum = order.iter().map(|&species| observed[species]).sum();
        let (zeros, target) = (vec![0; observed.len()], less_ties(sum, TIE * (1.0 + order.len() as f64 / 10.0)));
        Self { observed, community: 0, species: zeros.clone(), stepdown: zeros.clone(), failed: zeros, order, target }
    }

    /// Counts the `wanted` lanes of eight resamples, given each species' statistics in them.
    pub fn add(&mut self, statistics: impl Fn(usize) -> [f64; WIDTH], wanted: [bool; WIDTH]) {
        let reaching = |values: &[f64; WIDTH], target: f64| {
            (0..WIDTH).filter(|&lane| wanted[lane] & (values[lane] >= target)).count() as u64
        };
        let (mut sums, mut greatest) = ([0.0; WIDTH], [0.0; WIDTH]);
        for &species in &self.order {
            let values = statistics(species).map(|value| if value.is_nan() { f64::INFINITY } else { value.max(0.0) });
            for lane in 0..WIDTH {
                sums[lane] += values[lane];
                greatest[lane] = values[lane].max(greatest[lane]);
            }
            let target = less_ties(self.observed[species], TIE);
            self.species[species] += reaching(&values, target);
            self.stepdown[species] += reaching(&greatest, target);
            self.failed[species] += reaching(&values, f64::INFINITY);
        }
        self.community += reaching(&sums, self.target);
    }
}
