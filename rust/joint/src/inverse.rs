//! Inverses of symmetric matrices that change one variable at a time.

use quadrat_base::lanes::{Lanes, Simd, SimdFloat};
use quadrat_base::matrix::{Matrix, Vector, add_scaled, dot, scale};

/// Work space, since allocating aligned vectors costs as much as a small sweep.
pub type Spare<S> = [Vector<S>; 4];

/// Regresses variable `j`, given its new `row` of a symmetric matrix, on the others. Gives the residual variance.
///
/// `inverse` is that of the matrix with the old row, or of the matrix without the variable, padded with zeros.
#[inline(always)]
pub fn regress<S: Simd>(inverse: &Matrix<Lanes<S>>, j: usize, row: &Vector<S>, slopes: &mut Vector<S>) -> f64 {
    slopes.set_product(inverse, row);
    let own = -slopes[j] * variance(inverse, j);
    add_scaled(slopes, own, inverse.row(j));
    slopes[j] = 0.0;
    row[j] - dot(slopes, row)
}

/// The residual variance of variable `j`, or zero if it is not in the inverse.
#[inline(always)]
fn variance<S: Simd>(inverse: &Matrix<Lanes<S>>, j: usize) -> f64 {
    if inverse[[j, j]] == 0.0 { 0.0 } else { inverse[[j, j]].recip() }
}

/// Updates `inverse` for a new regression of variable `j` on the others, in O(size^2).
///
/// With g the slopes and -1 for itself, a variable's part in the inverse is gg' over its residual variance.
#[inline(always)]
pub fn replace<S: Simd>(
    inverse: &mut Matrix<Lanes<S>>,
    j: usize,
    slopes: &mut Vector<S>,
    residual: f64,
    old: &mut Vector<S>,
) {
    let (lost, gained) = (-variance(inverse, j), residual.recip());
    old.copy_from_slice(inverse.row(j));
    slopes[j] = -1.0;
    for i in 0..inverse.rows {
        let (lost, gained) = (lost * old[i], gained * slopes[i]);
        for (value, (old, new)) in inverse.row_mut(i).iter_mut().zip(old.iter().zip(slopes.iter())) {
            *value = new.mul_add(gained, old.mul_add(lost, *value));
        }
    }
    slopes[j] = 0.0;
}

/// Writes the inverse of a positive definite matrix, one variable at a time.
#[inline(always)]
pub fn invert<S: Simd>(
    matrix: &Matrix<Lanes<S>>,
    inverse: &mut Matrix<Lanes<S>>,
    [slopes, old, row, _]: &mut Spare<S>,
) {
    scale(&mut inverse.values, 0.0);
    for j in 0..matrix.rows {
        row.copy_from_slice(matrix.row(j));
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
            let matrix = Matrix::padded(simd, size, size, |i, j| rho.powi(i.abs_diff(j) as i32));
            let (mut inverse, mut spare) = (matrix.clone(), [size; 4].map(|size| Vector::zeros(simd, size)));
            invert(&matrix, &mut inverse, &mut spare);
            let [slopes, old, row, _] = &mut spare;
            for j in (0..size).cycle().take(20 * size) {
                row.copy_from_slice(matrix.row(j));
                let residual = regress(&inverse, j, row, slopes);
                replace(&mut inverse, j, slopes, residual, old);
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
