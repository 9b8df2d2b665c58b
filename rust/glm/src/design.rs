//! A design matrix for eight fits at a time, and the sums of products that Newton's method needs of it.

use std::ops::Range;

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat};

use crate::likelihood::Terms;
use crate::matrix::Matrix;
use crate::system::System;

/// Up to this many columns, zeros are stored too and all sums stay in registers.
const NARROW: usize = 5;

/// Rows of lanes, without their zeros. The last few columns are `moving`: the caller fills them, lane by lane.
pub struct Design<S: Simd> {
    pub width: usize,
    moving: usize,
    starts: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<Lanes<S>>,
    /// For each column, the first that shares a row with it.
    pub skyline: Vec<usize>,
}

impl<S: Simd> Design<S> {
    pub fn new(simd: S, matrix: &Matrix, rows: &[usize], kept: &[usize], moving: usize) -> Self {
        let width = kept.len() + moving;
        let (mut starts, mut columns, mut values) =
            (vec![0], Vec::new(), Vec::with_capacity(rows.len() * width.min(8)));
        let mut skyline: Vec<_> = (0..width).collect();
        for &row in rows {
            let start = values.len();
            for column in 0..width {
                let value = kept.get(column).map_or(1.0, |&source| matrix.row(row)[source]);
                if value != 0.0 || width <= NARROW {
                    columns.push(column);
                    values.push(Lanes::splat(simd, value));
                    skyline[column] = skyline[column].min(columns[start]);
                }
            }
            starts.push(values.len());
        }
        Self { width, moving, starts, columns, values, skyline }
    }

    /// All columns of `matrix`, at these rows.
    pub fn whole(simd: S, matrix: &Matrix, rows: &[usize], moving: usize) -> Self {
        Self::new(simd, matrix, rows, &(0..matrix.columns).collect::<Vec<_>>(), moving)
    }

    #[inline(always)]
    pub fn moving(&mut self, row: usize) -> &mut [Lanes<S>] {
        let end = self.starts[row + 1];
        &mut self.values[end - self.moving..end]
    }

    #[inline(always)]
    fn row(&self, row: usize) -> (&[usize], &[Lanes<S>]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// eta = offset + X coefficients
    #[inline(always)]
    pub fn predict(&self, rows: Range<usize>, offset: &[Lanes<S>], coefficients: &[Lanes<S>], eta: &mut [Lanes<S>]) {
        let values = &self.values[self.starts[rows.start]..self.starts[rows.end]];
        match self.width {
            2 => predict_narrow::<S, 2>(values, offset, coefficients, eta),
            3 => predict_narrow::<S, 3>(values, offset, coefficients, eta),
            4 => predict_narrow::<S, 4>(values, offset, coefficients, eta),
            5 => predict_narrow::<S, 5>(values, offset, coefficients, eta),
            _ => {
                for ((row, &offset), eta) in rows.zip(offset).zip(eta) {
                    let ((columns, values), mut sum) = (self.row(row), offset);
                    for (&column, value) in columns.iter().zip(values) {
                        sum = value.mul_add(coefficients[column], sum);
                    }
                    *eta = sum;
                }
            }
        }
    }

    /// Adds these rows' share of the gradient and the information.
    #[inline(always)]
    pub fn accumulate(&self, simd: S, rows: Range<usize>, terms: &Terms<S>, system: &mut System<S>) {
        let values = &self.values[self.starts[rows.start]..self.starts[rows.end]];
        match self.width {
            1 => accumulate_narrow::<S, 1>(simd, values, terms, system),
            2 => accumulate_narrow::<S, 2>(simd, values, terms, system),
            3 => accumulate_narrow::<S, 3>(simd, values, terms, system),
            4 => accumulate_narrow::<S, 4>(simd, values, terms, system),
            5 => accumulate_narrow::<S, 5>(simd, values, terms, system),
            _ => accumulate_wide(simd, self, rows, terms, system),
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

#[inline(always)]
fn predict_narrow<S: Simd, const P: usize>(
    values: &[Lanes<S>],
    offset: &[Lanes<S>],
    coefficients: &[Lanes<S>],
    eta: &mut [Lanes<S>],
) {
    let coefficients: [_; P] = std::array::from_fn(|column| coefficients[column]);
    for ((row, &offset), eta) in values.as_chunks::<P>().0.iter().zip(offset).zip(eta) {
        let mut sum = offset;
        for column in 0..P {
            sum = row[column].mul_add(coefficients[column], sum);
        }
        *eta = sum;
    }
}

#[simd]
fn accumulate_narrow<S: Simd, const P: usize>(simd: S, values: &[Lanes<S>], terms: &Terms<S>, system: &mut System<S>) {
    let (rows, zero) = (values.as_chunks::<P>().0, Lanes::splat(simd, 0.0));
    let (mut gradient, mut information) = ([zero; P], [[zero; P]; P]);
    for ((row, &score), &weight) in rows.iter().zip(&terms.score).zip(&terms.weight) {
        for a in 0..P {
            gradient[a] = row[a].mul_add(score, gradient[a]);
            let weighted = row[a] * weight;
            for b in 0..a + 1 {
                information[a][b] = weighted.mul_add(row[b], information[a][b]);
            }
        }
    }
    for a in 0..P {
        system.gradient[a] += gradient[a];
        for b in 0..a + 1 {
            system.row(a)[b] += information[a][b];
        }
    }
    for (k, cross) in terms.cross.chunks_exact(terms.score.len()).enumerate() {
        let mut sums = [zero; P];
        for (row, &cross) in rows.iter().zip(cross) {
            for a in 0..P {
                sums[a] = row[a].mul_add(cross, sums[a]);
            }
        }
        for (total, sum) in system.row(P + k).iter_mut().zip(sums) {
            *total += sum;
        }
    }
}

#[simd]
fn accumulate_wide<S: Simd>(_: S, design: &Design<S>, rows: Range<usize>, terms: &Terms<S>, system: &mut System<S>) {
    for (site, row) in rows.enumerate() {
        let (columns, values) = design.row(row);
        for (position, (&a, &value)) in columns.iter().zip(values).enumerate() {
            system.gradient[a] = value.mul_add(terms.score[site], system.gradient[a]);
            let (weighted, sums) = (value * terms.weight[site], system.row(a));
            for (&b, &other) in columns[..=position].iter().zip(values) {
                sums[b] = weighted.mul_add(other, sums[b]);
            }
        }
        for k in 0..terms.shape_score.len() {
            let (cross, sums) = (terms.cross[k * terms.score.len() + site], system.row(design.width + k));
            for (&b, &value) in columns.iter().zip(values) {
                sums[b] = cross.mul_add(value, sums[b]);
            }
        }
    }
}
