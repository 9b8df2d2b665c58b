//! One species' regression on a few others, from their correlations, and its slope on any further species.

use quadrat_base::matrix::{Cholesky, Matrix, dot};

use super::errors::Column;
use super::links::{Link, Residual};

/// A species that the neighbours explain more fully than this is one of them again.
const COLLINEAR: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Slope {
    pub value: f64,
    /// For an interval, which is of the likelihood near its peak.
    pub error: f64,
    /// The error is an estimate, so the test's ratio is Student's t.
    t: f64,
    freedom: f64,
}

impl Slope {
    /// The root of t's likelihood ratio, which is nearly normal.
    pub fn z(&self) -> f64 {
        (self.freedom * (self.t * self.t / self.freedom).ln_1p()).sqrt().copysign(self.t)
    }

    /// Whether z squared passes this. It cannot if t squared does not.
    pub fn passes(&self, threshold: f64) -> bool {
        self.t * self.t > threshold && self.z().powi(2) > threshold
    }
}

pub struct Regression<'a> {
    residual: &'a Residual<'a>,
    /// The species and then its neighbours, with their links to all species.
    members: &'a [usize],
    rows: &'a [&'a [Link]],
    /// Of the neighbours' correlations.
    inverse: Matrix,
    /// The residual's weights on the members: one, and then minus the slopes.
    weights: Vec<f64>,
    pub unexplained: f64,
    /// The members' score correlations; the errors of the residual's covariance with each neighbour; and theirs.
    scores: Matrix,
    columns: Vec<Column>,
    errors: Matrix,
    scratch: (Column, Vec<f64>, Vec<f64>),
}

impl<'a> Regression<'a> {
    /// Fails with the place of a member that is collinear.
    pub fn new(residual: &'a Residual, members: &'a [usize], rows: &'a [&'a [Link]]) -> Result<Self, usize> {
        let size = members.len() - 1;
        let among = Matrix::from_fn(size, size, |k, l| rows[k + 1][members[l + 1]].correlation);
        let factor = Cholesky::new(&among, size, COLLINEAR, 0.0);
        if let Some(k) = (0..size).find(|&k| !factor.keeps(k)) {
            return Err(k + 1);
        }
        let unit = |k: usize| factor.solve(&Vec::from_iter((0..size).map(|l| f64::from(k == l))));
        let inverse = Matrix { rows: size, columns: size, values: (0..size).flat_map(unit).collect() };
        let own: Vec<_> = rows[1..].iter().map(|row| row[members[0]].correlation).collect();
        let slopes = inverse.times(&own);
        let weights: Vec<_> = std::iter::once(1.0).chain(slopes.iter().map(|slope| -slope)).collect();

        let scores = Matrix::from_fn(size + 1, size + 1, |k, l| rows[k][members[l]].of_scores);
        let mut column = Column::new(size + 1);
        let columns: Vec<_> = members[1..].iter().map(|&b| column.set(&weights, rows, &scores, b).clone()).collect();
        let errors = Matrix::from_fn(size, size, |k, l| columns[k].covariance(&columns[l], scores.row(k + 1)[l + 1]));
        // The slopes fit the errors too, which takes this trace from the variance that is left.
        let unexplained = (1.0 - dot(&slopes, &own)).max(0.0) + dot(&inverse.values, &errors.values).max(0.0);
        let (unexplained, scratch) = (unexplained.clamp(COLLINEAR, 1.0), (column, own, slopes));
        Ok(Self { residual, members, rows, inverse, weights, unexplained, scores, columns, errors, scratch })
    }

    /// On species `b`, given the neighbours other than `b`.
    pub fn slope(&mut self, b: usize) -> Slope {
        let Self { residual, members, rows, inverse, weights, unexplained, scores, columns, errors, scratch } = self;
        let form = |x: &[f64]| x.iter().enumerate().map(|(k, own)| own * dot(errors.row(k), x)).sum::<f64>();
        // What the other neighbours leave of b's variance and of the two species' covariance, and the latter's variance.
        let member = members[1..].iter().position(|&member| member == b);
        let (left, covariance, variance) = if let Some(k) = member {
            let left = inverse.row(k)[k].recip();
            (left, -weights[k + 1] * left, form(inverse.row(k)) * left * left)
        } else if members.len() == 1 {
            let Link { correlation, of_scores, error } = rows[0][b];
            (1.0, correlation, (error * (1.0 - of_scores * of_scores)).powi(2))
        } else {
            let (column, links, slopes) = scratch;
            links.iter_mut().zip(&rows[1..]).for_each(|(link, row)| *link = row[b].correlation);
            slopes.iter_mut().enumerate().for_each(|(k, slope)| *slope = dot(inverse.row(k), links));
            let column = column.set(weights, rows, scores, b);
            let shared =
                (0..slopes.len()).map(|k| slopes[k] * column.covariance(&columns[k], rows[k + 1][b].of_scores));
            let variance = column.covariance(column, 1.0) - 2.0 * shared.sum::<f64>() + form(slopes);
            ((1.0 - dot(slopes, links)).max(COLLINEAR), rows[0][b].correlation + dot(&weights[1..], links), variance)
        };
        // No covariance is known better than if the latent values themselves were seen, or than the pair's own noise allows.
        let explained = covariance * covariance / left;
        let without = if member.is_some() { *unexplained + explained } else { unexplained.max(explained) };
        let complete = left * (without - explained).powi(2) / without / residual.pairs.observations;
        let error = variance.max(complete).max(rows[0][b].error.powi(2) * residual.own_noise(members[0], b)).sqrt();
        let t = covariance / (error * residual.towards(members[0], b, covariance));
        let freedom = (residual.freedom(members[0], b) - members.len() as f64).max(1.0);
        Slope { value: covariance / left, error: error / left, t, freedom }
    }
}
