//! Square matrices, with the few vector operations that the graphical lasso needs.

use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat, WIDTH};

/// Adds `scale` times `source` to `target`.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, target: &mut [f64], scale: f64, source: &[f64]) {
    for (target, source) in target.as_chunks_mut::<WIDTH>().0.iter_mut().zip(source.as_chunks::<WIDTH>().0) {
        *target = Lanes::load_array(simd, *source).mul_add(scale, Lanes::load_array(simd, *target)).to_array();
    }
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, first: &[f64], second: &[f64]) -> f64 {
    let mut sum = Lanes::splat(simd, 0.0);
    for (a, b) in first.as_chunks::<WIDTH>().0.iter().zip(second.as_chunks::<WIDTH>().0) {
        sum = Lanes::load_array(simd, *a).mul_add(Lanes::load_array(simd, *b), sum);
    }
    sum.to_array().iter().sum()
}

/// A square matrix whose rows are padded with zeros to whole vectors, as the operations above require.
#[derive(Clone)]
pub struct Square {
    pub size: usize,
    pub stride: usize,
    pub values: Vec<f64>,
}

impl Square {
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let stride = size.next_multiple_of(WIDTH);
        let mut square = Self { size, stride, values: vec![0.0; size * stride] };
        for i in 0..size {
            square[i][..size].iter_mut().enumerate().for_each(|(j, value)| *value = entry(i, j));
        }
        square
    }

    /// The log determinant, if the matrix is positive definite.
    pub fn ln_determinant<S: Simd>(&self, simd: S) -> Option<f64> {
        let mut factor = Self::from_fn(self.size, |_, _| 0.0);
        simd.vectorize(
            #[inline(always)]
            || {
                // Row i of the upper factor is the matrix's, less multiples of the rows above it.
                let (mut sum, mut row) = (0.0, vec![0.0; self.stride]);
                for i in 0..self.size {
                    let start = i - i % WIDTH;
                    row.copy_from_slice(&self[i]);
                    for k in (0..i).filter(|&k| factor[k][i] != 0.0) {
                        add_scaled(simd, &mut row[start..], -factor[k][i], &factor[k][start..]);
                    }
                    let pivot = Some(row[i]).filter(|&pivot| pivot > 0.0)?;
                    let scale = pivot.sqrt().recip();
                    factor[i].iter_mut().zip(&row).skip(i).for_each(|(target, value)| *target = value * scale);
                    sum += pivot.ln();
                }
                Some(sum)
            },
        )
    }
}

impl std::ops::Index<usize> for Square {
    type Output = [f64];

    #[inline(always)]
    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.stride..][..self.stride]
    }
}

impl std::ops::IndexMut<usize> for Square {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.stride..][..self.stride]
    }
}
