//! What permutation moves: the part of the tested term that the null model cannot predict (Potter 2005).

use quadrat_base::lanes::WIDTH;

use crate::community::exchange::Exchange;
use quadrat_base::matrix::{Cholesky, Matrix, add_scaled, dot};

/// The tested columns in eight resamples, one site after another.
pub type Columns = Vec<[f64; WIDTH]>;

/// The tested columns, up to a combination of the null model's, as a part that stays plus a part that moves.
#[derive(Clone)]
pub struct Predictor {
    /// By site: what is constant in a stratum, or varies inside a unit.
    fixed: Matrix,
    /// By unit: its mean residual from a regression on the null model's columns, within strata.
    moving: Matrix,
    /// Whether the null model's columns differ between sites that trade places.
    pub has_nuisance: bool,
}

impl Predictor {
    pub fn new(null: &Matrix, tested: &Matrix, exchange: &Exchange) -> Self {
        let (both, width) = (null.beside(tested), null.columns);
        let mean = |matrix: &Matrix, rows: &[usize]| {
            let mut mean = vec![0.0; matrix.columns];
            rows.iter().for_each(|&row| add_scaled(&mut mean, 1.0 / rows.len() as f64, matrix.row(row)));
            mean
        };
        let values = exchange.members.iter().flat_map(|sites| mean(&both, sites)).collect();
        let mut units = Matrix { rows: exchange.members.len(), columns: both.columns, values };
        // Units' means of a covariate that varies mostly inside them differ by chance, and a few such covariates would
        // explain any term. So the variation inside units counts too, as it does in a regression of the sites.
        let inside = Matrix::from_fn(both.rows, both.columns, |site, column| {
            let unit = exchange.unit[site];
            (both.row(site)[column] - units.row(unit)[column]) / (exchange.members[unit].len() as f64).sqrt()
        });
        for stratum in &exchange.strata {
            let centre = mean(&units, stratum);
            stratum.iter().for_each(|&unit| add_scaled(units.row_mut(unit), -1.0, &centre));
        }
        let mut gram = units.gram(0..units.rows);
        let has_nuisance = (0..width).any(|column| gram.row(column)[column] > 1e-14 * units.rows as f64);
        add_scaled(&mut gram.values, 1.0, &inside.gram(0..inside.rows).values);
        let factor = Cholesky::new(&gram, width, 1e-11, units.rows as f64);
        let slopes: Vec<_> = (width..both.columns).map(|column| factor.solve(gram.row(column))).collect();
        let residual = |row: &[f64], k: usize| row[width + k] - dot(row, &slopes[k]);
        let moving = Matrix::from_fn(units.rows, tested.columns, |unit, k| residual(units.row(unit), k));
        let stays = |site: usize, k: usize| residual(both.row(site), k) - moving.row(exchange.unit[site])[k];
        let fixed = Matrix::from_fn(both.rows, tested.columns, stays);
        Self { fixed, moving, has_nuisance }
    }

    /// Whether the null model and the strata leave nothing of the term to move.
    pub fn is_stuck(&self) -> bool {
        self.moving.values.iter().all(|value| value.abs() < 1e-7)
    }

    pub fn width(&self) -> usize {
        self.moving.columns
    }

    /// The columns when, in each lane, every unit takes the residuals of `source(lane, unit)`.
    pub fn columns(&self, exchange: &Exchange, source: impl Fn(usize, usize) -> usize) -> Columns {
        let mut columns = Vec::with_capacity(self.fixed.values.len());
        for (site, &unit) in exchange.unit.iter().enumerate() {
            let moved: [_; WIDTH] = std::array::from_fn(|lane| self.moving.row(source(lane, unit)));
            columns.extend(self.fixed.row(site).iter().enumerate().map(|(k, fixed)| moved.map(|row| fixed + row[k])));
        }
        columns
    }
}
