//! Small dense matrices, and a Cholesky factor that sets redundant columns aside.

#[derive(Clone, Debug)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// One row after another.
    pub values: Vec<f64>,
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// target += factor * source
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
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

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.columns..][..self.columns]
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
