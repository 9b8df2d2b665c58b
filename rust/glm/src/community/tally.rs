//! Running counts of the resamples that reach the observed statistics. Counts from separate jobs simply add.

use quadrat_base::lanes::WIDTH;

/// A resample this close below a statistic ties with it. It is ten times the solver's greatest error.
const TIE: f64 = 1e-4;

/// The factors that a `Ladder` tells apart are e^(k STEP), for k from -RUNGS to RUNGS.
const STEP: f64 = 2.5e-4;
const RUNGS: usize = 2000;

/// The resamples, counted by the least factor that would raise their sum to the observed one.
#[derive(Clone)]
pub struct Ladder {
    /// One count for each factor, and one for the resamples that need more than any.
    pub counts: Vec<i64>,
}

impl Default for Ladder {
    fn default() -> Self {
        Self { counts: vec![0; 2 * RUNGS + 2] }
    }
}

impl Ladder {
    fn add(&mut self, sum: f64, (least, most): (f64, f64)) {
        // A tie is as a rule the observed model again, so it counts whatever the factor.
        let rung = if (least..=most).contains(&sum) {
            0.0
        } else {
            ((least.max(0.0) / sum).ln() / STEP).ceil() + RUNGS as f64
        };
        self.counts[(rung as usize).min(2 * RUNGS + 1)] += 1;
    }

    pub fn merge(&mut self, counts: &[i64]) {
        self.counts.iter_mut().zip(counts).for_each(|(own, other)| *own += other);
    }

    pub fn resamples(&self) -> i64 {
        self.counts.iter().sum()
    }

    /// The resamples whose sum, times `factor`, reaches the observed one.
    pub fn reaching(&self, factor: f64) -> i64 {
        let rung = (factor.max(0.0).ln() / STEP).round() + RUNGS as f64;
        self.counts[..=(rung as usize).min(2 * RUNGS)].iter().sum()
    }
}

pub struct Tally {
    pub observed: Vec<f64>,
    pub community: Ladder,
    /// For each species, the resamples that reach its statistic.
    pub species: Vec<i64>,
    /// The same for the greatest statistic among this species and all that rank below it (Westfall and Young 1993).
    pub stepdown: Vec<i64>,
    /// For each species, the resamples whose fit failed. Each counts as reaching any statistic.
    pub failed: Vec<i64>,
    /// The species that have a statistic, weakest first.
    order: Vec<usize>,
    /// The sums that tie with the observed one.
    target: (f64, f64),
}

fn less_ties(statistic: f64, tolerance: f64) -> f64 {
    statistic * (1.0 - 1e-9) - tolerance
}

impl Tally {
    pub fn new(observed: Vec<f64>) -> Self {
        let mut order: Vec<_> = (0..observed.len()).filter(|&species| !observed[species].is_nan()).collect();
        order.sort_by(|&a, &b| observed[a].total_cmp(&observed[b]));
        let sum: f64 = order.iter().map(|&species| observed[species]).sum();
        let least = less_ties(sum, TIE * (1.0 + order.len() as f64 / 10.0));
        let (zeros, target) = (vec![0; observed.len()], (least, 2.0 * sum - least));
        Self {
            observed,
            community: Ladder::default(),
            species: zeros.clone(),
            stepdown: zeros.clone(),
            failed: zeros,
            order,
            target,
        }
    }

    /// Counts the `wanted` lanes of eight resamples, given each species' statistics in them.
    pub fn add(&mut self, statistics: impl Fn(usize) -> [f64; WIDTH], wanted: [bool; WIDTH]) {
        let reaching = |values: &[f64; WIDTH], target: f64| {
            (0..WIDTH).filter(|&lane| wanted[lane] & (values[lane] >= target)).count() as i64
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
        (0..WIDTH).filter(|&lane| wanted[lane]).for_each(|lane| self.community.add(sums[lane], self.target));
    }
}
