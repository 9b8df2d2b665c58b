//! Tetrachoric correlations of all pairs, from presences packed into bits.

use quadrat_base::lanes::{Kernel, Simd, WIDTH, dispatch};
use quadrat_base::{Control, Result, normal};

use crate::fisher::Fisher;
use crate::pairs::{Pair, Pairwise, by_bands, effects_of, variance};
use crate::tetrachoric::{Table, Tables};

/// One species: a bit per site.
struct Column<'a> {
    present: &'a [u64],
    /// `None` when no cell is missing.
    observed: Option<&'a [u64]>,
    sites: usize,
    presences: usize,
    threshold: f64,
}

impl Column<'_> {
    fn prevalence(&self) -> f64 {
        self.presences as f64 / self.sites as f64
    }

    /// The sum of squares of the centred 0/1 column.
    fn squares(&self) -> f64 {
        self.presences as f64 * (1.0 - self.prevalence())
    }

    /// The variance of the expected latent value at one site.
    fn information(&self) -> f64 {
        if self.squares() > 0.0 {
            normal::pdf(self.threshold).powi(2) * self.sites as f64 / self.squares()
        } else {
            0.0
        }
    }

    fn threshold_among(&self, presences: usize, sites: usize) -> f64 {
        if sites == self.sites { self.threshold } else { normal::quantile(presences as f64 / sites as f64) }
    }

    /// Inlined into a kernel, so that the population count is compiled for its instruction set.
    #[inline(always)]
    fn table(&self, other: &Self) -> Table {
        Table {
            sites: match (self.observed, other.observed) {
                (Some(first), Some(second)) => shared(first, second),
                _ => self.sites.min(other.sites),
            },
            first: if let Some(observed) = other.observed { shared(self.present, observed) } else { self.presences },
            second: if let Some(observed) = self.observed { shared(other.present, observed) } else { other.presences },
            both: shared(self.present, other.present),
        }
    }
}

#[inline(always)]
fn shared(first: &[u64], second: &[u64]) -> usize {
    let mut count = 0;
    for (a, b) in first.iter().zip(second) {
        count += (a & b).count_ones() as usize;
    }
    count
}

/// All pairs. `present` and `observed` hold a run of whole words for each species; unused bits are zero.
pub fn tetrachoric(
    present: &[u64],
    observed: Option<&[u64]>,
    sites: usize,
    effects: Option<&[f64]>,
    control: &Control,
) -> Result<Pairwise> {
    let words = sites.div_ceil(64);
    let columns: Vec<Column> = (present.chunks_exact(words).enumerate())
        .map(|(species, present)| {
            let observed = observed.map(|bits| &bits[species * words..][..words]);
            let seen = observed.map_or(sites, |bits| shared(bits, bits));
            let presences = shared(present, present);
            let threshold = normal::quantile(presences as f64 / seen as f64);
            Column { present, observed: observed.filter(|_| seen < sites), sites: seen, presences, threshold }
        })
        .collect();
    let information: Vec<f64> = columns.iter().map(Column::information).collect();
    let fisher = Fisher::new(sites);
    let pairs = by_bands((columns.len(), 1), control, Pair::UNKNOWN, |first, rows| {
        let (pairs, effect) = (&mut *rows[0], effects_of(effects, columns.len(), first));
        pairs.iter_mut().enumerate().for_each(|(later, pair)| pair.effect = effect(later));
        dispatch(Row { columns: &columns[first..], information: &information[first..], fisher: &fisher, pairs });
        control.advance(pairs.len())
    })?;
    let information = columns.iter().zip(information).map(|(column, each)| each * column.sites as f64).collect();
    Ok(Pairwise { pairs, information })
}

/// The pairs of the first column with each later one.
struct Row<'a> {
    columns: &'a [Column<'a>],
    information: &'a [f64],
    fisher: &'a Fisher,
    pairs: &'a mut [Pair],
}

impl Kernel for Row<'_> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        simd.vectorize(
            #[inline(always)]
            || self.fill(simd),
        );
    }
}

impl Row<'_> {
    #[inline(always)]
    fn fill<S: Simd>(self, simd: S) {
        let first = &self.columns[0];
        let batches = self.columns[1..].chunks(WIDTH).zip(self.information[1..].chunks(WIDTH));
        for (pairs, (others, information)) in self.pairs.chunks_mut(WIDTH).zip(batches) {
            let mut tables = [Table::INDEPENDENT; WIDTH];
            let mut thresholds = [[0.0; WIDTH]; 2];
            let mut effects = [1.0; WIDTH];
            for (lane, (pair, second)) in pairs.iter_mut().zip(others).enumerate() {
                let table = first.table(second);
                pair.sites = table.sites as f64;
                if table.varies() {
                    (tables[lane], effects[lane]) = (table, pair.effect);
                    thresholds[0][lane] = first.threshold_among(table.first, table.sites);
                    thresholds[1][lane] = second.threshold_among(table.second, table.sites);
                    pair.p_value = self.fisher.p_value(&table);
                }
            }
            let tables = Tables::new(simd, &tables, thresholds);
            let [estimate, statistic] = tables.estimate();
            let [lower, upper] = tables.interval(effects);
            for (lane, pair) in pairs.iter_mut().enumerate().filter(|(_, pair)| !pair.p_value.is_nan()) {
                (pair.estimate, pair.lower, pair.upper) = (estimate[lane], lower[lane], upper[lane]);
                let information = pair.sites * self.information[0] * information[lane];
                pair.variance = pair.effect * variance(estimate[lane], statistic[lane], information);
                if pair.effect > 1.0 {
                    // The exact test's z, or else the likelihood ratio's where its p-value is too small to hold.
                    let exact = pair.p_value > f64::MIN_POSITIVE;
                    let z = if exact { normal::quantile(0.5 * pair.p_value) } else { -statistic[lane].sqrt() };
                    pair.p_value = 2.0 * normal::cdf(z / pair.effect.sqrt());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_splits_follow_sheppards_formula() {
        for both in 1..32 {
            let first = u64::from(u32::MAX);
            let pairs = tetrachoric(&[first, first << (32 - both)], None, 64, None, &Control::default()).unwrap().pairs;
            let truth = -(std::f64::consts::TAU * f64::from(both) / 64.0).cos();
            assert!((pairs[0].estimate - truth).abs() < 1e-10, "{both}");
        }
    }
}
