//! The update of one species: its latent values, its coefficients, and its row of the covariance.

use fearless_simd_macros::simd;
use quadrat_base::lanes::Simd;
use rand::RngExt;

use super::Sampler;
use crate::latent;
use crate::linear::{Vector, regress, replace, set_cross};
use crate::variates::{accept, chi_squared, normal};

/// The share of stretches that warm-up tunes the steps to have accepted.
const ACCEPTANCE: f64 = 0.6;

/// How a sweep moves the latent values.
#[derive(Clone, Copy, PartialEq)]
pub enum Sweep {
    /// To an independent draw from their truncated normal.
    Fresh,
    /// To the opposite quantile of it.
    Mirror,
    /// To the opposite side of its peak, where there is room.
    Flip,
}

/// One species as a regression on the others' residuals. Its own slope is zero.
#[derive(Clone)]
pub struct Regression<S: Simd> {
    pub slopes: Vector<S>,
    pub residual_variance: f64,
    /// The species' row of the covariance.
    pub covariances: Vector<S>,
}

#[simd]
pub fn update<S: Simd>(simd: S, sampler: &mut Sampler<S>, j: usize, sweep: Sweep, tuning: bool) {
    sampler.take(j);
    let deviation = sampler.row.residual_variance.sqrt();
    if sweep == Sweep::Flip {
        latent::flip(simd, &mut sampler.latent, j, deviation, &mut sampler.by_column);
    } else {
        latent::predict(simd, &mut sampler.latent, j, &sampler.by_column);
        if sweep == Sweep::Fresh {
            latent::draw_shares(&mut sampler.latent, &mut sampler.stream);
        } else {
            latent::mirror_shares(simd, &mut sampler.latent, j, deviation);
        }
        sampler.stretch(j, tuning);
        latent::place(simd, &mut sampler.latent, j, deviation, &mut sampler.by_column);
    }
    sampler.file_products(j);
    sampler.update_coefficients(j, sweep == Sweep::Fresh);
    sampler.update_regression(j, sweep != Sweep::Flip);
    sampler.put(j);
}

impl<S: Simd> Sampler<S> {
    /// Draws species j's latent values, and leaves the parameters alone.
    #[inline(always)]
    pub(super) fn start_latent_values(&mut self, j: usize) {
        self.take(j);
        latent::predict(self.simd, &mut self.latent, j, &self.by_column);
        latent::draw_shares(&mut self.latent, &mut self.stream);
        latent::place(self.simd, &mut self.latent, j, self.row.residual_variance.sqrt(), &mut self.by_column);
        self.file_products(j);
    }

    /// Reads species j's regression from the precision, and the weights that predict its latent values.
    #[inline(always)]
    fn take(&mut self, j: usize) {
        let row = &mut self.row;
        row.residual_variance = self.precision[j][j].recip();
        row.slopes.set(-row.residual_variance, &self.precision[j]);
        row.slopes[j] = 0.0;
        row.covariances.set(1.0, &self.covariance[j]);
        let inverse = self.precision[j][j].sqrt();
        let (on_species, on_covariates) = self.by_column.split_at_mut(self.species);
        for (i, weight) in on_species.iter_mut().enumerate() {
            *weight = row.slopes[i] * inverse;
        }
        for (weight, coefficients) in on_covariates.iter_mut().zip(&self.coefficients) {
            *weight = (coefficients[j] - coefficients.dot(&row.slopes)) * inverse;
        }
    }

    /// Files the sums of products of species j's new latent values.
    #[inline(always)]
    fn file_products(&mut self, j: usize) {
        let (with_species, with_covariates) = self.by_column.split_at(self.species);
        for (i, &product) in with_species.iter().enumerate() {
            (self.zz[i][j], self.zz[j][i]) = (product, product);
        }
        for (row, &product) in self.xz.iter_mut().zip(with_covariates) {
            row[j] = product;
        }
    }

    /// The change in the log prior of species j's coefficients, were they stretched and its variance replaced.
    #[inline(always)]
    fn prior_change(&self, j: usize, stretch: f64, variance: f64) -> f64 {
        let (old, new) = (self.row.covariances[j].sqrt().recip(), stretch / variance.sqrt());
        let changes = self.priors.iter().zip(&self.coefficients);
        let change = changes.map(|(prior, row)| prior.ln_density(row[j] * new) - prior.ln_density(row[j] * old));
        change.sum::<f64>() + self.priors.len() as f64 * (new / old).ln()
    }

    /// Tries to stretch the whole regression against its residual, with the species' latent values integrated out.
    ///
    /// Mirroring keeps the size of the residuals, so nothing else would change that ratio quickly. The walk keeps its
    /// direction until a proposal fails (Gustafson 1998).
    #[inline(always)]
    fn stretch(&mut self, j: usize, tuning: bool) {
        let step = self.steps[j] * self.stream.random_range(0.5..1.5);
        let (stretch, row) = (step.exp(), &self.row);
        let variance = row.residual_variance + stretch * stretch * (row.covariances[j] - row.residual_variance);
        self.column.set(1.0, &row.slopes);
        self.column.scale_each(&self.prior_scale);
        let penalty = self.column.dot(&row.slopes) / (2.0 * row.residual_variance);
        let of_slopes = (self.species - 1) as f64 * step - (stretch * stretch - 1.0) * penalty;
        let of_priors = of_slopes + self.prior_change(j, stretch, variance);
        let accepted =
            accept(of_priors + latent::try_stretch(self.simd, &mut self.latent, j, stretch), &mut self.stream);
        if accepted {
            latent::keep_stretch(&mut self.latent, stretch);
            self.row.slopes.scale(stretch);
            self.row.covariances.scale(stretch);
            self.row.covariances[j] = variance;
            self.coefficients.iter_mut().for_each(|row| row[j] *= stretch);
        } else {
            self.steps[j] = -self.steps[j];
        }
        if tuning {
            self.steps[j] *= (0.1 * (f64::from(accepted) - ACCEPTANCE)).exp();
        }
    }

    /// Updates species j's coefficients, one at a time, each with a normal conditional.
    #[inline(always)]
    fn update_coefficients(&mut self, j: usize, fresh: bool) {
        let Regression { slopes, residual_variance, covariances } = &self.row;
        let [gradient, direct] = &mut self.by_covariate;
        let deviation = covariances[j].sqrt();
        for (k, (coefficients, xz)) in self.coefficients.iter().zip(&self.xz).enumerate() {
            (gradient[k], direct[k]) = (xz[j] - xz.dot(slopes), coefficients[j] - coefficients.dot(slopes));
        }
        for (k, xx) in self.xx.iter().enumerate() {
            gradient.add(-direct[k], xx);
        }
        for (k, (prior, row)) in self.priors.iter().zip(&mut self.coefficients).enumerate() {
            let weight = residual_variance / (prior.spread * deviation).powi(2);
            let inverse = (self.xx[k][k] + weight).recip();
            let to_mean = (gradient[k] + weight * (prior.mean * deviation - row[j])) * inverse;
            let beyond = if fresh { (residual_variance * inverse).sqrt() * normal(&mut self.stream) } else { to_mean };
            row[j] += to_mean + beyond;
            gradient.add(-to_mean - beyond, &self.xx[k]);
        }
    }

    /// Reflects species j's slopes, and perhaps draws its residual variance. This is exact under the conjugate
    /// posterior, so only the coefficients' prior, which depends on the species' scale, can refuse it.
    #[inline(always)]
    fn update_regression(&mut self, j: usize, new_variance: bool) {
        self.scatter_row(j);
        let Regression { slopes, residual_variance, covariances } = &mut self.proposal;
        let squares = regress(&self.inverse_scatter, j, &self.column, slopes);
        replace(&mut self.inverse_scatter, j, slopes, squares, &mut self.spare[0]);
        *residual_variance = if new_variance {
            squares / chi_squared(self.sites + self.species + 1, &mut self.stream)
        } else {
            self.row.residual_variance
        };
        let ratio = (*residual_variance / self.row.residual_variance).sqrt();
        slopes.scale(1.0 + ratio);
        slopes.add(-ratio, &self.row.slopes);
        covariances.set_product(&self.covariance, slopes);
        covariances[j] = *residual_variance + covariances.dot(slopes);
        if accept(self.prior_change(j, 1.0, self.proposal.covariances[j]), &mut self.stream) {
            std::mem::swap(&mut self.row, &mut self.proposal);
        }
    }

    /// Writes species j's regression back into the covariance and the precision.
    #[inline(always)]
    fn put(&mut self, j: usize) {
        set_cross(&mut self.covariance, j, &self.row.covariances);
        replace(&mut self.precision, j, &mut self.row.slopes, self.row.residual_variance, &mut self.spare[0]);
    }
}
