//! Dense matrices, and a Cholesky factor that sets redundant columns aside.
//!
//! A row is a slice of numbers or, inside a kernel, of whole lanes padded with zeros.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use crate::lanes::{Lanes, Simd, SimdBase, SimdFloat, WIDTH};

#[derive(Clone, Debug)]
pub struct Matrix<T = f64> {
    pub rows: usize,
    /// The entries in a row.
    pub columns: usize,
    /// One row after another.
    pub values: Vec<T>,
}

/// What a row is made of. It fixes the order and the rounding of sums.
pub trait Entry: Copy {
    /// An entry of the same kind, filled with `value`.
    fn filled(self, value: f64) -> Self;
    /// self + a * b
    fn gain(self, a: Self, b: Self) -> Self;
    fn total(self) -> f64;
}

impl Entry for f64 {
    fn filled(self, value: f64) -> Self {
        value
    }
    fn gain(self, a: Self, b: Self) -> Self {
        self + a * b
    }
    fn total(self) -> f64 {
        self
    }
}

/// Eight running sums outside a kernel, so that the compiler may use vector instructions.
impl Entry for [f64; WIDTH] {
    fn filled(self, value: f64) -> Self {
        [value; WIDTH]
    }
    #[inline]
    fn gain(self, a: Self, b: Self) -> Self {
        std::array::from_fn(|i| self[i] + a[i] * b[i])
    }
    fn total(self) -> f64 {
        self.iter().sum()
    }
}

impl<S: Simd> Entry for Lanes<S> {
    #[inline(always)]
    fn filled(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }
    #[inline(always)]
    fn gain(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }
    #[inline(always)]
    fn total(self) -> f64 {
        self.reduce_sum()
    }
}

#[inline(always)]
pub fn dot<T: Entry>(a: &[T], b: &[T]) -> f64 {
    let Some(mut sum) = a.first().map(|first| first.filled(-0.0)) else { return -0.0 };
    for (&a, &b) in a.iter().zip(b) {
        sum = sum.gain(a, b);
    }
    sum.total()
}

/// target += factor * source
#[inline(always)]
pub fn add_scaled<T: Entry>(target: &mut [T], factor: f64, source: &[T]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = target.gain(source, source.filled(factor));
    }
}

/// target *= factor
#[inline(always)]
pub fn scale<S: Simd>(target: &mut [Lanes<S>], factor: f64) {
    for target in target {
        *target *= factor;
    }
}

/// target *= factors, element by element
#[inline(always)]
pub fn scale_each<S: Simd>(target: &mut [Lanes<S>], factors: &[Lanes<S>]) {
    for (target, &factor) in target.iter_mut().zip(factors) {
        *target *= factor;
    }
}

impl<T> Matrix<T> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.columns..][..self.columns]
    }
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: vec![0.0; rows * columns] }
    }

    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for row in 0..rows {
            matrix.row_mut(row).iter_mut().enumerate().for_each(|(column, value)| *value = entry(row, column));
        }
        matrix
    }

    /// This matrix's columns, then the other's.
    pub fn beside(&self, other: &Self) -> Self {
        let values = (0..self.rows).flat_map(|row| self.row(row).iter().chain(other.row(row))).copied().collect();
        Self { rows: self.rows, columns: self.columns + other.columns, values }
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.rows).map(|row| dot(self.row(row), vector)).collect()
    }

    /// The products of well-scaled columns over these rows, and their factor, which tells the redundant ones.
    pub fn factor(&self, rows: &[usize]) -> (Self, Cholesky) {
        let gram = self.gram(rows.iter().copied());
        let factor = Cholesky::new(&gram, gram.rows, 1e-11, rows.len() as f64);
        (gram, factor)
    }

    /// The sum of x x' over these rows x.
    pub fn gram(&self, rows: impl Iterator<Item = usize>) -> Self {
        let mut gram = Self::zeros(self.columns, self.columns);
        for row in rows {
            let x = self.row(row);
            for (a, &value) in x.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                add_scaled(gram.row_mut(a), value, x);
            }
        }
        gram
    }
}

impl<S: Simd> Matrix<Lanes<S>> {
    #[inline(always)]
    pub fn padded(simd: S, rows: usize, numbers: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let columns = numbers.div_ceil(WIDTH);
        let mut matrix = Self { rows, columns, values: vec![Lanes::splat(simd, 0.0); rows * columns] };
        (0..rows).for_each(|i| (0..numbers).for_each(|j| matrix[[i, j]] = entry(i, j)));
        matrix
    }
}

impl<S: Simd> Index<[usize; 2]> for Matrix<Lanes<S>> {
    type Output = f64;
    #[inline(always)]
    fn index(&self, [i, j]: [usize; 2]) -> &f64 {
        &self.values[i * self.columns + j / WIDTH][j % WIDTH]
    }
}

impl<S: Simd> IndexMut<[usize; 2]> for Matrix<Lanes<S>> {
    #[inline(always)]
    fn index_mut(&mut self, [i, j]: [usize; 2]) -> &mut f64 {
        &mut self.values[i * self.columns + j / WIDTH][j % WIDTH]
    }
}

/// A padded row on its own. It is indexed by number, and is otherwise a slice of lanes.
#[derive(Clone)]
pub struct Vector<S: Simd>(Vec<Lanes<S>>);

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn zeros(simd: S, length: usize) -> Self {
        Self(vec![Lanes::splat(simd, 0.0); length.div_ceil(WIDTH)])
    }

    #[inline(always)]
    pub fn fill_with(&mut self, length: usize, mut value: impl FnMut(usize) -> f64) {
        (0..length).for_each(|i| self[i] = value(i));
    }

    /// Becomes `matrix * vector`.
    #[inline(always)]
    pub fn set_product(&mut self, matrix: &Matrix<Lanes<S>>, vector: &[Lanes<S>]) {
        for i in 0..matrix.rows {
            self[i] = dot(matrix.row(i), vector);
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

impl<S: Simd> Deref for Vector<S> {
    type Target = [Lanes<S>];
    fn deref(&self) -> &[Lanes<S>] {
        &self.0
    }
}

impl<S: Simd> DerefMut for Vector<S> {
    fn deref_mut(&mut self) -> &mut [Lanes<S>] {
        &mut self.0
    }
}

/// L with L L' = A on the columns of A that add something to those before them.
pub struct Cholesky {
    lower: Matrix,
}

impl Cholesky {
    /// Factors the leading `size` columns of a positive semi-definite matrix, reading its lower triangle.
    ///
    /// A column is redundant if less than `tolerance` of its diagonal is left, or if it is negligible beside `scale`.
    pub fn new(matrix: &Matrix, size: usize, tolerance: f64, scale: f64) -> Self {
        let mut lower = Matrix::zeros(size, size);
        for a in 0..size {
            for b in 0..=a {
                let rest = matrix.row(a)[b] - dot(&lower.row(a)[..b], &lower.row(b)[..b]);
                let pivot = lower.row(b)[b];
                if b < a && pivot > 0.0 {
                    lower.row_mut(a)[b] = rest / pivot;
                } else if b == a && rest > tolerance * matrix.row(a)[a] + 1e-14 * scale {
                    lower.row_mut(a)[a] = rest.sqrt();
                }
            }
        }
        Self { lower }
    }

    pub fn keeps(&self, column: usize) -> bool {
        self.lower.row(column)[column] > 0.0
    }

    /// Solves A x = b, with zero for each redundant column.
    pub fn solve(&self, b: &[f64]) -> Vec<f64> {
        let mut x = b[..self.lower.rows].to_vec();
        let divide = |value: f64, a: usize| if self.keeps(a) { value / self.lower.row(a)[a] } else { 0.0 };
        for a in 0..x.len() {
            x[a] = divide(x[a] - dot(&self.lower.row(a)[..a], &x[..a]), a);
        }
        for a in (0..x.len()).rev() {
            x[a] = divide(x[a], a);
            let solved = x[a];
            add_scaled(&mut x[..a], -solved, &self.lower.row(a)[..a]);
        }
        x
    }
}
