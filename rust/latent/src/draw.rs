//! The variance of a weighted total under a probability sample.

/// Primary units that were drawn, with replacement, from strata.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    /// Each site's unit, and each unit's stratum.
    pub unit: &'a [usize],
    pub stratum: &'a [usize],
}

impl Draw<'_> {
    /// From each unit's total. One that is alone in its stratum keeps its whole total, which overstates its variance.
    pub fn variance(&self, totals: &[f64]) -> f64 {
        let mut strata = vec![[0.0; 3]; self.stratum.iter().max().map_or(0, |last| last + 1)];
        for (&stratum, total) in self.stratum.iter().zip(totals) {
            let [units, sum, squares] = strata[stratum];
            strata[stratum] = [units + 1.0, sum + total, squares + total * total];
        }
        let own = |[units, sum, squares]: [f64; 3]| {
            if units > 1.0 { (units * squares - sum * sum) / (units - 1.0) } else { squares }
        };
        strata.into_iter().map(own).sum()
    }
}
