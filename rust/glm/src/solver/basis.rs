//! A design's columns, recombined so that the solver is well conditioned and factors stay sparse.

use quadrat_base::matrix::{Matrix, add_scaled, dot};

use crate::family::Observations;

/// A column of which less than this share is new has lost over two digits.
const CANCELLED: f64 = 0.01;

/// Columns that span the same space as a design's: mostly-zero ones first, then orthogonal ones of mean square one.
#[derive(Clone)]
pub struct Basis {
    pub matrix: Matrix,
    /// Row k holds the multiples of the design's columns that make column k.
    pub recipe: Matrix,
    /// The position of the column of ones. Those before it are sparse.
    pub intercept: usize,
    /// The sites, with those that have the same zeros next to each other.
    order: Vec<usize>,
}

impl Basis {
    /// The design's first column must be the intercept.
    pub fn new(design: &Matrix) -> Self {
        let (sites, width) = (design.rows, design.columns);
        let mut columns = recombine(design);
        columns.sort_by_key(|column| !column.sparse);
        let intercept = columns.iter().filter(|column| column.sparse).count();
        let mut order: Vec<_> = (0..sites).collect();
        order
            .sort_by_cached_key(|&site| (0..intercept).filter(|&k| columns[k].values[site] != 0.0).collect::<Vec<_>>());
        Self {
            matrix: Matrix::from_fn(sites, width, |site, column| columns[column].values[site]),
            recipe: Matrix::from_fn(width, width, |column, k| columns[column].values[sites + k]),
            intercept,
            order,
        }
    }

    /// The sites that have a value, in the order that suits a `Design`.
    pub fn observed(&self, data: Observations) -> Vec<usize> {
        self.observed_in_any(&[data])
    }

    pub fn observed_in_any(&self, species: &[Observations]) -> Vec<usize> {
        self.order.iter().copied().filter(|&site| species.iter().any(|data| data.has(site))).collect()
    }

    pub fn rank(&self, sites: &[usize]) -> usize {
        let (_, factor) = self.matrix.factor(sites);
        (0..self.matrix.columns).filter(|&column| factor.keeps(column)).count()
    }

    /// Columns of the same kind for what the design's columns from `first` on add to those before.
    pub fn added(design: &Matrix, first: usize) -> Matrix {
        let columns = recombine(design);
        Matrix::from_fn(design.rows, design.columns - first, |site, column| columns[first + column].values[site])
    }
}

struct Column {
    /// The value at each site and then the recipe, so that one operation updates both.
    values: Vec<f64>,
    sparse: bool,
}

/// Gram-Schmidt, twice over for accuracy. A redundant column becomes zero.
fn recombine(design: &Matrix) -> Vec<Column> {
    let (sites, width) = (design.rows, design.columns);
    let size = |vector: &[f64]| (dot(&vector[..sites], &vector[..sites]) / sites as f64).sqrt();
    let scaled = |vector: &[f64], by: f64| vector.iter().map(|value| value / by).collect::<Vec<_>>();
    let mut orthogonal: Vec<Vec<f64>> = Vec::new();
    let next = |column: usize| {
        let mut raw: Vec<f64> = (0..sites).map(|site| design.row(site)[column]).collect();
        raw.extend((0..width).map(|k| f64::from(k == column)));
        let mut rest = raw.clone();
        let remove_earlier = |rest: &mut [f64]| {
            for earlier in &orthogonal {
                let overlap = dot(&earlier[..sites], &rest[..sites]) / sites as f64;
                add_scaled(rest, -overlap, earlier);
            }
        };
        remove_earlier(&mut rest);
        // Where little is left, as of a map coordinate times a factor, rounding has taken the values out of the design's
        // span and away from their recipe. A fit on its way to infinity would magnify both errors.
        if size(&rest) < CANCELLED * size(&raw) {
            let (values, recipe) = rest.split_at_mut(sites);
            for (site, value) in values.iter_mut().enumerate() {
                *value = compensated_dot(design.row(site), &recipe[..=column]);
            }
        }
        remove_earlier(&mut rest);
        let left = size(&rest);
        orthogonal.push(scaled(&rest, if left > 1e-14 * size(&raw) { left } else { f64::INFINITY }));
        let zeros = raw[..sites].iter().filter(|&&value| value == 0.0).count();
        let sparse = 2 * zeros >= sites && left > 0.05 * size(&raw);
        let largest = raw[..sites].iter().fold(0.0, |most, value| value.abs().max(most));
        Column { values: if sparse { scaled(&raw, largest) } else { orthogonal[column].clone() }, sparse }
    };
    (0..width).map(next).collect()
}

/// As if in twice the precision: the rounding of each product and sum is carried along (Ogita, Rump and Oishi 2005).
fn compensated_dot(a: &[f64], b: &[f64]) -> f64 {
    let (mut sum, mut error) = (0.0, 0.0);
    for (&a, &b) in a.iter().zip(b).filter(|&(&a, _)| a != 0.0) {
        let product = a * b;
        let total = sum + product;
        let added = total - sum;
        error += a.mul_add(b, -product) + (sum - (total - added)) + (product - added);
        sum = total;
    }
    sum + error
}
