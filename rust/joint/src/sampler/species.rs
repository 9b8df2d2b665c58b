//! The update of one species: its latent values, its coefficients, and its row of the covariance.

use fearless_simd_macros::simd;
use quadrat_base::lanes::Simd;
use quadrat_base::matrix::{Vector, add_scaled, dot, scale, scale_each};
use rand::RngExt;

use super::Sampler;
use crate::inverse::{regress, replace};
use crate::latent;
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
        row.residual_variance = self.precision[[j, j]].recip();
        row.slopes.copy_from_slice(self.precision.row(j));
        scale(&mut row.slopes, -row.residual_variance);
        row.slopes[j] = 0.0;
        row.covariances.copy_from_slice(self.covariance.row(j));
        let inverse = self.precision[[j, j]].sqrt();
        let (on_species, on_covariates) = self.by_column.split_at_mut(self.species);
        for (i, weight) in on_species.iter_mut().enumerate() {
            *weight = row.slopes[i] * inverse;
        }
        for (k, weight) in on_covariates.iter_mut().enumerate() {
            *weight = (self.coefficients[[k, j]] - dot(self.coefficients.row(k), &row.slopes)) * inverse;
        }
    }

    /// Files the sums of products of species j's new latent values.
    #[inline(always)]
    fn file_products(&mut self, j: usize) {
        let (with_species, with_covariates) = self.by_column.split_at(self.species);
        for (i, &product) in with_species.iter().enumerate() {
            (self.zz[[i, j]], self.zz[[j, i]]) = (product, product);
        }
        for (k, &product) in with_covariates.iter().enumerate() {
            self.xz[[k, j]] = product;
        }
    }

    /// The change in the log prior of species j's coefficients, were they stretched and its variance replaced.
    #[inline(always)]
    fn prior_change(&self, j: usize, stretch: f64, variance: f64) -> f64 {
        let (old, new) = (self.row.covariances[j].sqrt().recip(), stretch / variance.sqrt());
        let changes = self.priors.iter().enumerate().map(|(k, prior)| (prior, self.coefficients[[k, j]]));
        let change = changes.map(|(prior, value)| prior.ln_density(value * new) - prior.ln_density(value * old));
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
        self.column.copy_from_slice(&row.slopes);
        scale_each(&mut self.column, &self.prior_scale);
        let penalty = dot(&self.column, &row.slopes) / (2.0 * row.residual_variance);
        let of_slopes = (self.species - 1) as f64 * step - (stretch * stretch - 1.0) * penalty;
        let of_priors = of_slopes + self.prior_change(j, stretch, variance);
        let accepted =
            accept(of_priors + latent::try_stretch(self.simd, &mut self.latent, j, stretch), &mut self.stream);
        if accepted {
            latent::keep_stretch(&mut self.latent, stretch);
            scale(&mut self.row.slopes, stretch);
            scale(&mut self.row.covariances, stretch);
            self.row.covariances[j] = variance;
            (0..self.priors.len()).for_each(|k| self.coefficients[[k, j]] *= stretch);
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
        let Self { coefficients, xx, xz, by_covariate: [gradient, direct], .. } = self;
        let deviation = covariances[j].sqrt();
        for k in 0..xx.rows {
            gradient[k] = xz[[k, j]] - dot(xz.row(k), slopes);
            direct[k] = coefficients[[k, j]] - dot(coefficients.row(k), slopes);
        }
        for k in 0..xx.rows {
            add_scaled(gradient, -direct[k], xx.row(k));
        }
        for (k, prior) in self.priors.iter().enumerate() {
            let weight = residual_variance / (prior.spread * deviation).powi(2);
            let inverse = (xx[[k, k]] + weight).recip();
            let to_mean = (gradient[k] + weight * (prior.mean * deviation - coefficients[[k, j]])) * inverse;
            let beyond = if fresh { (residual_variance * inverse).sqrt() * normal(&mut self.stream) } else { to_mean };
            coefficients[[k, j]] += to_mean + beyond;
            add_scaled(gradient, -to_mean - beyond, xx.row(k));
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
        scale(slopes, 1.0 + ratio);
        add_scaled(slopes, -ratio, &self.row.slopes);
        covariances.set_product(&self.covariance, slopes);
        covariances[j] = *residual_variance + dot(covariances, slopes);
        if accept(self.prior_change(j, 1.0, self.proposal.covariances[j]), &mut self.stream) {
            std::mem::swap(&mut self.row, &mut self.proposal);
        }
    }

    /// Writes species j's regression back into the covariance and the precision.
    #[inline(always)]
    fn put(&mut self, j: usize) {
        self.covariance.row_mut(j).copy_from_slice(&self.row.covariances);
        (0..self.species).for_each(|i| self.covariance[[i, j]] = self.row.covariances[i]);
        replace(&mut self.precision, j, &mut self.row.slopes, self.row.residual_variance, &mut self.spare[0]);
    }
}
