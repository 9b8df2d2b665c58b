//! Fisher's exact test of a 2 x 2 table, two-sided: the probability of all tables no likelier than the one observed.

use rayon::prelude::*;

use crate::tetrachoric::Table;

pub struct Fisher {
    ln_factorial: Vec<f64>,
}

impl Fisher {
    /// Prepares for tables of up to this many sites.
    pub fn new(sites: usize) -> Self {
        let counts = (0..sites + 1).into_par_iter().with_min_len(1 << 14);
        Self { ln_factorial: counts.map(|count| libm::lgamma(count as f64 + 1.0)).collect() }
    }

    pub fn p_value(&self, table: &Table) -> f64 {
        let &Table { sites, first, second, both } = table;
        // Exchange the second species' presences and absences, if need be, to put the table in the lower tail.
        let above = both as u128 * sites as u128 > first as u128 * second as u128;
        let (second, both) = if above { (sites - second, first - both) } else { (second, both) };
        let f = &self.ln_factorial;
        let margins = f[first] + f[sites - first] + f[second] + f[sites - second] - f[sites];
        let ln_mass = |x: usize| margins - f[x] - f[first - x] - f[second - x] - f[sites + x - first - second];
        let cells = |x: usize| [x, sites + x - first - second, first - x, second - x].map(|count| count as f64);
        let observed = ln_mass(both);
        let mut p_value = observed.exp() * tail(cells(both));

        // The upper tail starts at the first table past the mode that is no likelier, allowing for rounding.
        let mode = ((first + 1) as u128 * (second + 1) as u128 / (sites + 2) as u128) as usize;
        let (mut low, mut high) = (mode.max(both + 1), first.min(second) + 1);
        while low < high {
            let middle = low.midpoint(high);
            if ln_mass(middle) <= observed + 1e-7 { high = middle } else { low = middle + 1 }
        }
        if low <= first.min(second) {
            let [a, b, c, d] = cells(low);
            p_value += ln_mass(low).exp() * tail([c, d, a, b]);
        }
        p_value.min(1.0)
    }
}

/// The probability of a table and of all those beyond it, over its own, as the first two cells shrink.
fn tail([mut a, mut b, mut c, mut d]: [f64; 4]) -> f64 {
    let (mut term, mut sum) = (1.0, 1.0);
    while term > 1e-13 * sum {
        (c, d) = (c + 1.0, d + 1.0);
        term *= a * b / (c * d);
        sum += term;
        (a, b) = (a - 1.0, b - 1.0);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tea_tasting_tables_have_their_textbook_p_values() {
        let fisher = Fisher::new(8);
        for (both, seventieths) in [(0, 2.0), (1, 34.0), (2, 70.0), (3, 34.0), (4, 2.0)] {
            let p_value = fisher.p_value(&Table { sites: 8, first: 4, second: 4, both });
            assert!((p_value - seventieths / 70.0).abs() < 1e-12, "{both}");
        }
    }
}
