//! Small vectors and matrices, padded with zeros to whole lanes, and inverses that change one variable at a time.

use std::ops::{Index, IndexMut};

use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat, WIDTH};

#[derive(Clone)]
pub struct Vector<S: Simd>(pub Vec<Lanes<S>>);
/// A vector for each row.
pub type Matrix<S> = Vec<Vector<S>>;
/// Work space, since allocating aligned vectors costs as much as a small sweep.
pub type Spare<S> = [Vector<S>; 4];

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn zeros(simd: S, length: usize) -> Self {
        Self(vec![Lanes::splat(simd, 0.0); length.div_ceil(WIDTH)])
    }

    #[inline(always)]
    pub fn from_fn(simd: S, length: usize, value: impl FnMut(usize) -> f64) -> Self {
        let mut vector = Self::zeros(simd, length);
        vector.fill_with(length, value);
        vector
    }

    #[inline(always)]
    pub fn fill_with(&mut self, length: usize, mut value: impl FnMut(usize) -> f64) {
        (0..length).for_each(|i| self[i] = value(i));
    }

    #[inline(always)]
    pub fn dot(&self, other: &Self) -> f64 {
        let mut sum = self.0[0] * other.0[0];
        for (a, b) in self.0.iter().zip(&other.0).skip(1) {
            sum = a.mul_add(*b, sum);
        }
        sum.reduce_sum()
    }

    /// Becomes `factor * other`.
    #[inline(always)]
    pub fn set(&mut self, factor: f64, other: &Self) {
        for (a, b) in self.0.iter_mut().zip(&other.0) {
            *a = *b * factor;
        }
    }

    /// Gains `factor * other`.
    #[inline(always)]
    pub fn add(&mut self, factor: f64, other: &Self) {
        for (a, b) in self.0.iter_mut().zip(&other.0) {
            *a = b.mul_add(factor, *a);
        }
    }

    #[inline(always)]
    pub fn scale(&mut self, factor: f64) {
        for a in &mut self.0 {
            *a *= factor;
        }
    }

    /// Multiplies element by element.
    #[inline(always)]
    pub fn scale_each(&mut self, factors: &Self) {
        for (a, b) in self.0.iter_mut().zip(&factors.0) {
            *a *= *b;
        }
    }

    /// Becomes `matrix * vector`.
    #[inline(always)]
    pub fn set_product(&mut self, matrix: &Matrix<S>, vector: &Self) {
        for (i, row) in matrix.iter().enumerate() {
            self[i] = row.dot(vector);
        }
    }
}

impl<S: Simd> Index<usize> for Vector<S> {
    type Output = f64;
    #[inline(always)]
    fn index(&self, i: usize) -> &f64 {
        &self.0[i / WIDTH][i % WIDTH]
    }
}

impl<S: Simd> IndexMut<usize> for Vector<S> {
    #[inline(always)]
    fn index_mut(&mut self, i: usize) -> &mut f64 {
        &mut self.0[i / WIDTH][i % WIDTH]
    }
}

#[inline(always)]
pub fn zeros<S: Simd>(simd: S, rows: usize, columns: usize) -> Matrix<S> {
    vec![Vector::zeros(simd, columns); rows]
}

/// Writes `values` into both row and column `j`.
#[inline(always)]
pub fn set_cross<S: Simd>(matrix: &mut Matrix<S>, j: usize, values: &Vector<S>) {
    matrix[j].set(1.0, values);
    for (i, row) in matrix.iter_mut().enumerate() {
        row[j] = values[i];
    }
}

/// Regresses variable `j`, given its new `row` of a symmetric matrix, on the others. Gives the residual variance.
///
/// `inverse` is that of the matrix with the old row, or of the matrix without the variable, padded with zeros.
#[inline(always)]
pub fn regress<S: Simd>(inverse: &Matrix<S>, j: usize, row: &Vector<S>, slopes: &mut Vector<S>) -> f64 {
    slopes.set_product(inverse, row);
    slopes.add(-slopes[j] * variance(inverse, j), &inverse[j]);
    slopes[j] = 0.0;
    row[j] - slopes.dot(row)
}

/// The residual variance of variable `j`, or zero if it is not in the inverse.
#[inline(always)]
fn variance<S: Simd>(inverse: &Matrix<S>, j: usize) -> f64 {
    if inverse[j][j] == 0.0 { 0.0 } else { inverse[j][j].recip() }
}

/// Updates `inverse` for a new regression of variable `j` on the others, in O(size^2).
///
/// With g the slopes and -1 for itself, a variable's part in the inverse is gg' over its residual variance.
#[inline(always)]
pub fn replace<S: Simd>(inverse: &mut Matrix<S>, j: usize, slopes: &mut Vector<S>, residual: f64, old: &mut Vector<S>) {
    let (lost, gained) = (-variance(inverse, j), residual.recip());
    old.set(1.0, &inverse[j]);
    slopes[j] = -1.0;
    for (i, row) in inverse.iter_mut().enumerate() {
        let (lost, gained) = (lost * old[i], gained * slopes[i]);
        for (value, (old, new)) in row.0.iter_mut().zip(old.0.iter().zip(&slopes.0)) {
            *value = new.mul_add(gained, old.mul_add(lost, *value));
        }
    }
    slopes[j] = 0.0;
}

/// Writes the inverse of a positive definite matrix, one variable at a time.
#[inline(always)]
pub fn invert<S: Simd>(matrix: &Matrix<S>, inverse: &mut Matrix<S>, [slopes, old, ..]: &mut Spare<S>) {
    for row in inverse.iter_mut() {
        row.scale(0.0);
    }
    for (j, row) in matrix.iter().enumerate() {
        let residual = regress(inverse, j, row, slopes);
        replace(inverse, j, slopes, residual, old);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use quadrat_base::lanes::{Kernel, dispatch};

    struct Cycle;
    impl Kernel for Cycle {
        type Output = ();
        fn run<S: Simd>(self, simd: S) {
            // In a first-order autoregression, a variable regresses on its two neighbours alone.
            let (size, rho) = (11, 0.9999f64);
            let row = |j: usize| Vector::from_fn(simd, size, |i| rho.powi(i.abs_diff(j) as i32));
            let (mut inverse, mut slopes) = (zeros(simd, size, size), Vector::zeros(simd, size));
            invert(&(0..size).map(row).collect(), &mut inverse, &mut [0; 4].map(row));
            for j in (0..size).cycle().take(20 * size) {
                let residual = regress(&inverse, j, &row(j), &mut slopes);
                replace(&mut inverse, j, &mut slopes, residual, &mut row(j));
                let divisor = if j == 0 || j == size - 1 { 1.0 } else { 1.0 + rho * rho };
                assert!((residual * divisor / (1.0 - rho * rho) - 1.0).abs() < 1e-6);
                for i in 0..size {
                    assert!((slopes[i] - if i.abs_diff(j) == 1 { rho / divisor } else { 0.0 }).abs() < 1e-6);
                }
            }
        }
    }

    #[test]
    fn a_changing_inverse_regresses_each_variable_on_the_others() {
        dispatch(Cycle);
    }
}
