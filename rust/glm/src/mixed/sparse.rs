//! A sparse symmetric matrix for eight species at a time, factored as L D L' in the order of its rows.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Simd, SimdBase, SimdFloat};

/// Where the factor is not zero. Each column holds its diagonal, and then the rows below it in order.
pub struct Pattern {
    starts: Vec<usize>,
    rows: Vec<usize>,
}

impl Pattern {
    /// For a matrix that joins all the rows of each clique. None if one factoring would take over `most` products.
    pub fn new<'a>(size: usize, cliques: impl Iterator<Item = &'a [usize]>, most: usize) -> Option<Self> {
        let mut below = vec![Vec::new(); size];
        for clique in cliques {
            clique.iter().min().inspect(|&&first| below[first].extend(clique));
        }
        let (mut starts, mut rows, mut work) = (vec![0], Vec::new(), 0);
        for j in 0..size {
            let mut column = std::mem::take(&mut below[j]);
            column.push(j);
            column.sort_unstable();
            column.dedup();
            // Eliminating a row joins all its neighbours, which the first of them inherits.
            column.get(1).inspect(|&&parent| below[parent].extend(&column[2..]));
            work += column.len() * column.len() / 2;
            if work > most {
                return None;
            }
            rows.extend(column);
            starts.push(rows.len());
        }
        Some(Self { starts, rows })
    }

    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.rows.len()
    }

    /// The position of an entry, on either side of the diagonal.
    pub fn slot(&self, a: usize, b: usize) -> usize {
        self.find(self.starts[a.min(b)], a.min(b), a.max(b))
    }

    /// The position of a row in a column, at or after `from`.
    #[inline(always)]
    fn find(&self, from: usize, column: usize, row: usize) -> usize {
        if self.rows[from] == row {
            return from;
        }
        from + self.rows[from..self.starts[column + 1]].partition_point(|&other| other < row)
    }

    #[inline(always)]
    fn column(&self, j: usize) -> (usize, std::ops::Range<usize>) {
        (self.starts[j], self.starts[j] + 1..self.starts[j + 1])
    }

    #[inline(always)]
    pub fn set_identity<S: Simd>(&self, simd: S, values: &mut [Lanes<S>]) {
        values.fill(Lanes::splat(simd, 0.0));
        self.starts[..self.size()].iter().for_each(|&diagonal| values[diagonal] = Lanes::splat(simd, 1.0));
    }

    /// Of a factored matrix.
    #[inline(always)]
    pub fn ln_determinant<S: Simd>(&self, simd: S, factor: &[Lanes<S>]) -> Lanes<S> {
        let mut sum = Lanes::splat(simd, 0.0);
        for &diagonal in &self.starts[..self.size()] {
            sum -= lanes::ln(factor[diagonal]);
        }
        sum
    }
}

/// Leaves L below the diagonal, and the inverse of D on it. A negative pivot counts by its size, so that a step still
/// goes uphill.
#[simd]
pub fn factorise<S: Simd>(_: S, pattern: &Pattern, values: &mut [Lanes<S>]) {
    for j in 0..pattern.size() {
        let (diagonal, below) = pattern.column(j);
        let inverse = values[diagonal].abs().max(1e-9).min(1e290).recip();
        values[diagonal] = inverse;
        for a in below.clone() {
            let (factor, row) = (values[a] * inverse, pattern.rows[a]);
            let mut target = pattern.starts[row];
            for b in a..below.end {
                target = pattern.find(target, row, pattern.rows[b]);
                values[target] = (-factor).mul_add(values[b], values[target]);
                target += 1;
            }
            values[a] = factor;
        }
    }
}

#[simd]
pub fn solve<S: Simd>(_: S, pattern: &Pattern, factor: &[Lanes<S>], x: &mut [Lanes<S>]) {
    for j in 0..pattern.size() {
        let ((diagonal, below), own) = (pattern.column(j), x[j]);
        for a in below {
            x[pattern.rows[a]] = (-own).mul_add(factor[a], x[pattern.rows[a]]);
        }
        x[j] = own * factor[diagonal];
    }
    for j in (0..pattern.size()).rev() {
        let mut own = x[j];
        for a in pattern.column(j).1 {
            own = (-factor[a]).mul_add(x[pattern.rows[a]], own);
        }
        x[j] = own;
    }
}

/// The entries of the inverse that lie in the pattern, which need no others (Takahashi, Fagan and Chen 1973).
#[simd]
pub fn invert<S: Simd>(simd: S, pattern: &Pattern, factor: &[Lanes<S>], inverse: &mut [Lanes<S>]) {
    for j in (0..pattern.size()).rev() {
        let (diagonal, below) = pattern.column(j);
        inverse[below.clone()].fill(Lanes::splat(simd, 0.0));
        let mut own = factor[diagonal];
        for a in below.clone() {
            let row = pattern.rows[a];
            let mut source = pattern.starts[row];
            let mut sum = (-inverse[source]).mul_add(factor[a], inverse[a]);
            for b in a + 1..below.end {
                source = pattern.find(source + 1, row, pattern.rows[b]);
                inverse[b] = (-inverse[source]).mul_add(factor[a], inverse[b]);
                sum = (-inverse[source]).mul_add(factor[b], sum);
            }
            inverse[a] = sum;
            own = (-sum).mul_add(factor[a], own);
        }
        inverse[diagonal] = own;
    }
}
