//! A design matrix for eight fits at a time, and the sums of products that Newton's method needs of it.

use std::ops::Range;

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat};

use crate::likelihood::{CHUNK, Terms};
use crate::solver::system::System;
use quadrat_base::matrix::Matrix;

/// Up to this many columns, skipping zeros costs more than it saves.
const DENSE: usize = 4;

/// Neighbouring rows of one chunk that have their zeros in the same columns.
struct Run {
    /// Positions in the chunk.
    rows: Range<usize>,
    /// The columns that are not zero.
    columns: Vec<usize>,
    values: Range<usize>,
}

/// Rows of lanes, without their zeros. The last few columns are `moving`: the caller fills them, lane by lane.
pub struct Design<S: Simd> {
    pub width: usize,
    moving: usize,
    values: Vec<Lanes<S>>,
    /// Where each row's values end.
    ends: Vec<usize>,
    chunks: Vec<Vec<Run>>,
    /// For each column, the first that shares a row with it.
    pub skyline: Vec<usize>,
}

impl<S: Simd> Design<S> {
    pub fn new(simd: S, matrix: &Matrix, rows: &[usize], kept: &[usize], moving: usize) -> Self {
        let width = kept.len() + moving;
        let (mut values, mut ends) = (Vec::with_capacity(rows.len() * width.min(8)), Vec::with_capacity(rows.len()));
        let (mut skyline, mut columns): (Vec<_>, _) = ((0..width).collect(), Vec::new());
        let chunk = |rows: &[usize]| {
            let mut runs: Vec<Run> = Vec::new();
            for (position, &row) in rows.iter().enumerate() {
                let value = |column: usize| kept.get(column).map_or(0.0, |&source| matrix.row(row)[source]);
                columns.clear();
                columns.extend(
                    (0..width).filter(|&column| width <= DENSE || column >= kept.len() || value(column) != 0.0),
                );
                let start = values.len();
                values.extend(columns.iter().map(|&column| Lanes::splat(simd, value(column))));
                ends.push(values.len());
                match runs.last_mut() {
                    // Comparing two empty slices whole is slow on some processors.
                    Some(run) if run.columns.iter().eq(&columns) => {
                        (run.rows.end, run.values.end) = (position + 1, values.len())
                    }
                    _ => {
                        columns.iter().for_each(|&column| skyline[column] = skyline[column].min(columns[0]));
                        runs.push(Run {
                            rows: position..position + 1,
                            columns: columns.clone(),
                            values: start..values.len(),
                        });
                    }
                }
            }
            runs
        };
        let chunks = rows.chunks(CHUNK).map(chunk).collect();
        Self { width, moving, values, ends, chunks, skyline }
    }

    /// All columns of `matrix`, at these rows.
    pub fn whole(simd: S, matrix: &Matrix, rows: &[usize], moving: usize) -> Self {
        Self::new(simd, matrix, rows, &(0..matrix.columns).collect::<Vec<_>>(), moving)
    }

    #[inline(always)]
    pub fn moving(&mut self, row: usize) -> &mut [Lanes<S>] {
        &mut self.values[self.ends[row] - self.moving..self.ends[row]]
    }

    /// eta = offset + X coefficients, for one chunk.
    #[inline(always)]
    pub fn predict(&self, chunk: usize, offset: &[Lanes<S>], coefficients: &[Lanes<S>], eta: &mut [Lanes<S>]) {
        for run in &self.chunks[chunk] {
            let (values, columns) = (&self.values[run.values.clone()], &run.columns[..]);
            let (offset, eta) = (&offset[run.rows.clone()], &mut eta[run.rows.clone()]);
            match columns.len() {
                2 => predict(2, values, columns, offset, coefficients, eta),
                3 => predict(3, values, columns, offset, coefficients, eta),
                4 => predict(4, values, columns, offset, coefficients, eta),
                5 => predict(5, values, columns, offset, coefficients, eta),
                count => predict(count, values, columns, offset, coefficients, eta),
            }
        }
    }

    /// Adds one chunk's share of the gradient and the information.
    #[inline(always)]
    pub fn accumulate(&self, simd: S, chunk: usize, terms: &Terms<S>, system: &mut System<S>) {
        for run in &self.chunks[chunk] {
            let values = &self.values[run.values.clone()];
            match run.columns.len() {
                0 => {}
                1 => accumulate_narrow::<S, 1>(simd, self.width, run, values, terms, system),
                2 => accumulate_narrow::<S, 2>(simd, self.width, run, values, terms, system),
                3 => accumulate_narrow::<S, 3>(simd, self.width, run, values, terms, system),
                4 => accumulate_narrow::<S, 4>(simd, self.width, run, values, terms, system),
                5 => accumulate_narrow::<S, 5>(simd, self.width, run, values, terms, system),
                6 => accumulate_narrow::<S, 6>(simd, self.width, run, values, terms, system),
                7 => accumulate_narrow::<S, 7>(simd, self.width, run, values, terms, system),
                _ => accumulate_wide(simd, self.width, run, values, terms, system),
            }
        }
        for (k, (&score, &[previous, own])) in terms.shape_score.iter().zip(&terms.shape_weight).enumerate() {
            let position = self.width + k;
            system.gradient[position] += score;
            system.row(position)[position] += own;
            if k > 0 {
                system.row(position)[position - 1] += previous;
            }
        }
    }
}

/// Inlined with a constant `count`, its inner loop unrolls.
#[inline(always)]
fn predict<S: Simd>(
    count: usize,
    values: &[Lanes<S>],
    columns: &[usize],
    offset: &[Lanes<S>],
    coefficients: &[Lanes<S>],
    eta: &mut [Lanes<S>],
) {
    for (row, (eta, &offset)) in eta.iter_mut().zip(offset).enumerate() {
        let mut sum = offset;
        for (&value, &column) in values[row * count..][..count].iter().zip(&columns[..count]) {
            sum = value.mul_add(coefficients[column], sum);
        }
        *eta = sum;
    }
}

/// Adds X' factors to `totals`, for a run with `P` columns.
#[inline(always)]
fn project<S: Simd, const P: usize>(
    rows: &[[Lanes<S>; P]],
    columns: &[usize; P],
    factors: &[Lanes<S>],
    totals: &mut [Lanes<S>],
) {
    let mut sums: [_; P] = std::array::from_fn(|a| totals[columns[a]]);
    for (row, &factor) in rows.iter().zip(factors) {
        for a in 0..P {
            sums[a] = row[a].mul_add(factor, sums[a]);
        }
    }
    for a in 0..P {
        totals[columns[a]] = sums[a];
    }
}

/// All sums stay in registers.
#[simd]
fn accumulate_narrow<S: Simd, const P: usize>(
    simd: S,
    width: usize,
    run: &Run,
    values: &[Lanes<S>],
    terms: &Terms<S>,
    system: &mut System<S>,
) {
    let (rows, columns) = (values.as_chunks::<P>().0, &run.columns.as_chunks::<P>().0[0]);
    let mut information = [[Lanes::splat(simd, 0.0); P]; P];
    for (row, &weight) in rows.iter().zip(&terms.weight[run.rows.clone()]) {
        for a in 0..P {
            let weighted = row[a] * weight;
            for b in 0..a + 1 {
                information[a][b] = weighted.mul_add(row[b], information[a][b]);
            }
        }
    }
    for a in 0..P {
        let totals = system.row(columns[a]);
        for b in 0..a + 1 {
            totals[columns[b]] += information[a][b];
        }
    }
    project(rows, columns, &terms.score[run.rows.clone()], &mut system.gradient);
    for k in 0..terms.shape_score.len() {
        project(rows, columns, &terms.cross[k * terms.score.len()..][run.rows.clone()], system.row(width + k));
    }
}

#[simd]
fn accumulate_wide<S: Simd>(
    simd: S,
    width: usize,
    run: &Run,
    values: &[Lanes<S>],
    terms: &Terms<S>,
    system: &mut System<S>,
) {
    let (columns, rows) = (&run.columns, run.rows.clone());
    add_products(simd, values, columns, columns.len(), &terms.score[rows.clone()], &mut system.gradient);
    for k in 0..terms.shape_score.len() {
        let cross = &terms.cross[k * terms.score.len()..][rows.clone()];
        add_products(simd, values, columns, columns.len(), cross, system.row(width + k));
    }
    let mut weighted = std::mem::take(&mut system.scratch);
    weighted.resize(rows.len(), Lanes::splat(simd, 0.0));
    for (a, &column) in columns.iter().enumerate() {
        for ((weighted, row), &weight) in
            weighted.iter_mut().zip(values.chunks_exact(columns.len())).zip(&terms.weight[rows.clone()])
        {
            *weighted = row[a] * weight;
        }
        add_products(simd, values, columns, a + 1, &weighted, system.row(column));
    }
    system.scratch = weighted;
}

/// Adds X' factors to `totals` for the first `count` of at least four columns, four at a time.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    values: &[Lanes<S>],
    columns: &[usize],
    count: usize,
    factors: &[Lanes<S>],
    totals: &mut [Lanes<S>],
) {
    for first in (0..count).step_by(4) {
        let (start, mut sums) = (first.min(columns.len() - 4), [Lanes::splat(simd, 0.0); 4]);
        for (row, &factor) in values.chunks_exact(columns.len()).zip(factors) {
            for (sum, &value) in sums.iter_mut().zip(&row[start..start + 4]) {
                *sum = value.mul_add(factor, *sum);
            }
        }
        for (b, sum) in (start..).zip(sums) {
            if first <= b && b < count {
                totals[columns[b]] += sum;
            }
        }
    }
}
