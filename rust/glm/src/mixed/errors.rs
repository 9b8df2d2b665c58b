//! Standard errors of a mixed model, and what few groups do to them.
//!
//! Let t be the variances and the dispersion, C their covariance, V(t) that of the coefficients when t is known, and
//! d the gradient of ln(c' V c). That variance has Satterthwaite's 2 / (d' C d) degrees of freedom. Maximum likelihood
//! leaves t short by C b, where b is the gradient of ln det(V) / 2 (Cox and Reid 1987), and so the variance by the
//! share d' C b. The coefficients have used up that share of the freedom. In a balanced Gaussian design this gives the
//! analysis of variance exactly.

use quadrat_base::lanes::{Lanes, Simd};
use quadrat_base::matrix::{Cholesky, Matrix, dot};
use quadrat_base::{Control, Result};

use super::laplace::{NOISE, NUDGE};
use super::{Batch, Mixed, Parameters, Work};
use crate::fit::Fit;
use crate::fit::estimates::Covariance;
use crate::fit::support::Support;

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// As for `fit::estimates`.
    pub combinations: &'a Matrix,
    /// Combinations whose whole covariance is wanted.
    pub frame: &'a Matrix,
    /// The fits without random effects, which show what is infinite. A prior leaves nothing so.
    pub plain: Option<Parameters<'a>>,
    /// The first of the sites whose own linear predictor is wanted.
    pub first_site: usize,
}

/// All NaN for a combination that is not finite.
#[derive(Clone, Copy)]
pub struct Error {
    pub value: f64,
    pub variance: f64,
    /// The degrees of freedom of that variance, before and after those that the coefficients use up.
    pub freedom: [f64; 2],
}

pub struct Errors {
    pub combinations: Vec<Error>,
    pub frame: Vec<f64>,
    /// Each wanted site's random part, and the variance of its whole linear predictor.
    pub sites: Vec<[f64; 2]>,
}

impl Mixed<'_> {
    pub fn errors(&self, at: Parameters, wanted: Wanted, control: &Control) -> Result<Vec<Errors>> {
        self.in_batches(at, &wanted, control)
    }
}

/// What `Laplace::curvature` shows on its way.
struct Seen<S: Simd> {
    /// The coefficients' information at the point, and then with each of t nudged.
    information: Vec<Vec<Lanes<S>>>,
    /// How the modes follow each coefficient.
    follows: Vec<Vec<Lanes<S>>>,
}

impl Work for Wanted<'_> {
    type Each = Errors;

    fn on<S: Simd>(&self, mut batch: Batch<S>) -> Vec<Errors> {
        let (width, size) = (batch.mixed.layout.coefficients(), batch.point.len());
        let likelihood = &batch.laplace.modes.likelihood;
        let thresholds = size - likelihood.shapes..size - likelihood.shapes + likelihood.family.thresholds();
        let spreads: Vec<_> = (width..size).filter(|k| !thresholds.contains(k)).collect();
        let mut seen = Seen { information: Vec::new(), follows: Vec::new() };
        batch.laplace.curvature(&batch.point, if batch.laplace.u.is_empty() { width } else { 0 }, |laplace, nudged| {
            if nudged.is_none_or(|k| spreads.contains(&k)) {
                let (information, follows) = laplace.modes.information();
                seen.information.push(information);
                seen.follows.extend(follows.into_iter().filter(|_| nudged.is_none()));
            }
        });
        let whole: Vec<_> = (0..size).flat_map(|a| batch.laplace.system.row(a).to_vec()).collect();
        let mut effects = Vec::new();
        if self.first_site < batch.mixed.layout.sites.len() {
            batch.laplace.gradient(&batch.point);
            effects = batch.effects(&batch.laplace.u);
        }
        effects.resize(batch.data.len(), Vec::new());
        let one = |(lane, effects): (usize, Vec<f64>)| {
            let species = Species::new(
                &batch,
                lane,
                self.plain,
                &whole,
                &seen.information,
                thresholds.clone().collect(),
                &spreads,
            );
            let rows = |matrix: &Matrix| -> Vec<_> {
                (0..matrix.rows).map(|row| batch.mixed.layout.basis.recipe.times(matrix.row(row))).collect()
            };
            let error =
                |(row, weights): (usize, Vec<f64>)| species.error(&weights, self.combinations.row(row).get(width));
            let frame: Vec<_> = rows(self.frame).iter().map(|weights| species.support.finite(weights)).collect();
            let covariances = |own: &Vec<f64>| {
                let product = species.covariance.times(own.clone());
                frame.iter().map(move |other| dot(other, &product[..other.len()]))
            };
            let variances = species.site_variances(&batch, lane, &seen.follows, self.first_site);
            Errors {
                combinations: rows(self.combinations).into_iter().enumerate().map(error).collect(),
                frame: frame.iter().flat_map(covariances).collect(),
                sites: effects.into_iter().skip(self.first_site).zip(variances).map(Into::into).collect(),
            }
        };
        effects.into_iter().enumerate().map(one).collect()
    }
}

struct Species {
    fit: Fit,
    support: Support,
    /// Of the finite coefficients, the thresholds, and t.
    covariance: Covariance,
    /// The inverse of V, and the derivatives of that by t.
    known: Cholesky,
    changes: Vec<Matrix>,
    /// C, and b.
    of_spreads: Matrix,
    shortfall: Vec<f64>,
}

/// One lane's entries of a lower triangle, at these rows and columns.
fn taken<S: Simd>(lower: &[Lanes<S>], lane: usize, kept: &[usize]) -> Matrix {
    Matrix::from_fn(kept.len(), kept.len(), |a, b| {
        let (low, high) = (kept[a].min(kept[b]), kept[a].max(kept[b]));
        lower[high * (high + 1) / 2 + low][lane]
    })
}

impl Species {
    fn new<S: Simd>(
        batch: &Batch<S>,
        lane: usize,
        plain: Option<Parameters>,
        whole: &[Lanes<S>],
        information: &[Vec<Lanes<S>>],
        thresholds: Vec<usize>,
        spreads: &[usize],
    ) -> Self {
        let (basis, fit, j) = (&batch.mixed.layout.basis, batch.fit(lane), batch.species[lane]);
        let support = plain.map_or(Support::whole(Vec::new(), fit.coefficients.len()), |plain| {
            let coefficients = batch.mixed.to_basis.times(plain.coefficients.row(j));
            Support::new(basis, batch.data[lane], &Fit { coefficients, shape: plain.shapes[j].clone(), ..fit.clone() })
        });
        let (likelihood, columns) = (&batch.laplace.modes.likelihood, &support.columns);
        let kept = [columns, &thresholds, spreads].concat();
        let mut all = taken(whole, lane, &kept);
        // Differences cannot show a curvature that is tiny beside the others. The coefficients' own block can.
        let (base, rough) =
            (taken(&information[0], lane, columns), Cholesky::new(&all, columns.len(), 10.0 * NUDGE, 0.0));
        if (0..columns.len()).any(|a| !rough.keeps(a)) {
            for a in 0..columns.len() {
                all.row_mut(a)[..columns.len()].copy_from_slice(base.row(a));
                all.row_mut(a)[a] *= 1.0 + 1e-13;
            }
        }
        // A parameter that is at its bound, or on which nothing depends, is held.
        let bound = |a: usize| {
            kept[a] + 1 == batch.point.len() && likelihood.frees_dispersion() && batch.point[kept[a]][lane] < 1e-6
        };
        for a in columns.len()..kept.len() {
            if bound(a) || all.row(a)[a] < 100.0 * NOISE {
                all.row_mut(a).fill(0.0);
            }
        }
        let covariance = Covariance::new(&all, likelihood, &batch.point[batch.point.len() - likelihood.shapes..], lane);
        let first = kept.len() - spreads.len();
        let column =
            |k: usize| covariance.times((0..=first + k).map(|a| f64::from(a == first + k)).collect()).split_off(first);
        let of_spreads = Matrix {
            rows: spreads.len(),
            columns: spreads.len(),
            values: (0..spreads.len()).flat_map(column).collect(),
        };
        let known = Cholesky::new(&base, base.rows, 0.0, 0.0);
        let change = |nudged: &Vec<Lanes<S>>| {
            let mut change = taken(nudged, lane, columns);
            change.values.iter_mut().zip(&base.values).for_each(|(own, before)| *own = (*own - before) / NUDGE);
            change
        };
        let changes: Vec<_> = information[1..].iter().map(change).collect();
        let trace = |change: &Matrix| (0..change.rows).map(|a| known.solve(change.row(a))[a]).sum::<f64>();
        let shortfall = changes.iter().map(|change| -trace(change) / 2.0).collect();
        Self { fit, support, covariance, known, changes, of_spreads, shortfall }
    }

    fn error(&self, weights: &[f64], offset: Option<&f64>) -> Error {
        let Some(found) = self.covariance.estimate(&self.fit, &self.support, weights, offset) else {
            return Error { value: f64::NAN, variance: f64::NAN, freedom: [f64::NAN; 2] };
        };
        let finite = self.support.finite(weights);
        let product = self.known.solve(&finite);
        let slope = |change: &Matrix| -dot(&product, &change.times(&product)) / dot(&product, &finite).max(1e-300);
        let slopes: Vec<_> = self.changes.iter().map(slope).collect();
        let moved = self.of_spreads.times(&slopes);
        let (freedom, share) = (2.0 / dot(&moved, &slopes).max(1e-12), dot(&moved, &self.shortfall).max(0.0));
        Error { value: found.value, variance: found.std_error.powi(2), freedom: [freedom, freedom * (1.0 - share)] }
    }

    /// A site's random part has the variance h, and follows the coefficients, which takes from their weights there.
    fn site_variances<S: Simd>(
        &self,
        batch: &Batch<S>,
        lane: usize,
        follows: &[Vec<Lanes<S>>],
        first: usize,
    ) -> Vec<f64> {
        let (layout, modes) = (&batch.mixed.layout, &batch.laplace.modes);
        let mut variances = vec![f64::NAN; layout.sites.len().saturating_sub(first)];
        for (cell, rows) in layout.cells.iter().enumerate() {
            for row in rows.clone().filter(|&row| layout.sites[row] >= first) {
                let (site, x) = (layout.sites[row], layout.basis.matrix.row(layout.sites[row]));
                let mut weights: Vec<_> =
                    self.support.columns.iter().map(|&a| x[a] - modes.part(cell, &follows[a])[lane]).collect();
                if self.fit.family.thresholds() > 0 {
                    weights.extend(self.covariance.threshold_weights(&self.fit, modes.eta[row][lane]).0);
                }
                variances[site - first] = batch.laplace.variances[cell][lane] + self.covariance.of(weights);
            }
        }
        variances
    }
}
