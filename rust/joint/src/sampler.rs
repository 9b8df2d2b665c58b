//! The Markov chain for the multivariate probit model.
//!
//! A species is present where its latent value is positive. The values at a site are normal with means B'x and
//! correlation R. R is that of an inverse-Wishart matrix with species + 1 degrees of freedom, and B has the priors
//! of `hierarchy`.
//!
//! Between two draws the chain works on an expanded scale (Liu and Wu 1999), where species j has a free standard
//! deviation d_j, the covariance has a conjugate prior, and the coefficients are d_j B_j. A sweep takes each species
//! in turn, as a regression on the covariates and the other species' residuals. Most updates reflect a value about the
//! centre of its conditional distribution (over-relaxation: Adler 1981, Neal 1998), which turns the slow random walk
//! between latent values and parameters into steady travel. Every update leaves the posterior unchanged.

mod species;

use quadrat_base::lanes::{Lanes, Simd};
use quadrat_base::matrix::{Matrix, Vector, add_scaled, scale, scale_each};
use quadrat_base::random::Stream;
use quadrat_base::{Control, Result, normal::quantile};
use rand::RngExt;

use crate::Occurrences;
use crate::hierarchy::Hierarchy;
use crate::inverse::{Spare, invert};
use crate::latent::Latent;
use crate::variates::{chi_squared, normal};

use species::{Regression, Sweep};

/// The sweeps between two draws. Flips cost a third of the others, and carry the travel nearly as well.
const SWEEPS: [Sweep; 9] = {
    use Sweep::{Flip, Fresh, Mirror};
    [Fresh, Flip, Flip, Mirror, Flip, Flip, Mirror, Flip, Flip]
};

pub struct Sampler<S: Simd> {
    simd: S,
    stream: Stream,
    sites: usize,
    species: usize,
    latent: Latent<S>,
    covariance: Matrix<Lanes<S>>,
    precision: Matrix<Lanes<S>>,
    /// Covariates by species.
    coefficients: Matrix<Lanes<S>>,
    priors: Vec<Hierarchy>,
    /// The diagonal scale matrix of the inverse-Wishart prior.
    prior_scale: Vector<S>,
    /// Sums of products over the sites, of covariates (x) and latent values (z).
    xx: Matrix<Lanes<S>>,
    xz: Matrix<Lanes<S>>,
    zz: Matrix<Lanes<S>>,
    /// The inverse of the residuals' sums of products plus the prior's scale.
    inverse_scatter: Matrix<Lanes<S>>,
    /// For each species, the logarithm of the next stretch to try.
    steps: Vec<f64>,

    // Work space.
    row: Regression<S>,
    proposal: Regression<S>,
    column: Vector<S>,
    spare: Spare<S>,
    scatter: Matrix<Lanes<S>>,
    by_column: Vec<f64>,
    by_species: Vector<S>,
    by_covariate: [Vector<S>; 2],
}

impl<S: Simd> Sampler<S> {
    /// Starts from random correlations and coefficients, more widely spread than a posterior.
    #[inline(always)]
    pub fn new(simd: S, data: &Occurrences, mut stream: Stream, control: &Control) -> Result<Self> {
        let Occurrences { sites, species, covariates, .. } = *data;
        let zeros = |rows, columns| Matrix::padded(simd, rows, columns, |_, _| 0.0);
        let loadings: Vec<f64> = (0..species).map(|_| stream.random_range(-0.8..0.8)).collect();
        let correlation = |i: usize, j: usize| if i == j { 1.0 } else { loadings[i] * loadings[j] };
        let (mut coefficients, root) = (zeros(covariates, species), (covariates as f64).sqrt());
        for j in 0..species {
            coefficients[[0, j]] = quantile(data.prevalence(j));
            (0..covariates).for_each(|k| coefficients[[k, j]] += 0.5 * normal(&mut stream) / root);
        }
        let (mut xx, mut values) = (zeros(covariates, covariates), Vector::zeros(simd, covariates));
        for site in data.design.chunks(covariates) {
            values.fill_with(covariates, |k| site[k]);
            (0..covariates).for_each(|k| add_scaled(xx.row_mut(k), site[k], &values));
        }
        let blank = Vector::zeros(simd, species);
        let row = Regression { slopes: blank.clone(), residual_variance: 1.0, covariances: blank.clone() };
        let mut sampler = Self {
            simd,
            sites,
            species,
            latent: Latent::new(simd, data),
            covariance: Matrix::padded(simd, species, species, correlation),
            precision: zeros(species, species),
            coefficients,
            priors: vec![Hierarchy { mean: 0.0, spread: 1.0 }; covariates],
            prior_scale: blank.clone(),
            xx,
            xz: zeros(covariates, species),
            zz: zeros(species, species),
            inverse_scatter: zeros(species, species),
            steps: vec![(sites as f64).sqrt().recip(); species],
            proposal: row.clone(),
            row,
            column: blank.clone(),
            spare: std::array::from_fn(|_| blank.clone()),
            scatter: zeros(species, species),
            by_column: vec![0.0; species + covariates],
            by_species: blank,
            by_covariate: [values.clone(), values],
            stream,
        };
        invert(&sampler.covariance, &mut sampler.precision, &mut sampler.spare);
        for j in (0..species).cycle().take(3 * species) {
            control.check()?;
            sampler.start_latent_values(j);
        }
        Ok(sampler)
    }

    /// Moves to the next draw. With `tuning`, step sizes adapt and the draw is not to be kept.
    ///
    /// Gives false if the correlation matrix has become singular, which ends the chain.
    #[inline(always)]
    pub fn advance(&mut self, tuning: bool, control: &Control) -> Result<bool> {
        self.expand();
        for sweep in SWEEPS {
            for j in 0..self.species {
                control.check()?;
                species::update(self.simd, self, j, sweep, tuning);
            }
        }
        self.contract();
        self.update_priors();
        Ok((0..self.species).all(|j| self.precision[[j, j]] > 0.0 && self.precision[[j, j]].is_finite()))
    }

    /// The residual correlations, the partial ones (both by rows of the upper triangle), and the coefficients.
    pub fn draw(&self) -> Vec<f32> {
        let Self { species, covariance, precision, coefficients, .. } = self;
        let pairs = (0..*species).flat_map(|i| (i + 1..*species).map(move |j| (i, j)));
        let mut draw = Vec::with_capacity(species * (species - 1 + coefficients.rows));
        draw.extend(pairs.clone().map(|(i, j)| covariance[[i, j]] as f32));
        draw.extend(pairs.map(|(i, j)| (-precision[[i, j]] / (precision[[i, i]] * precision[[j, j]]).sqrt()) as f32));
        draw.extend((0..*species).flat_map(|j| (0..coefficients.rows).map(move |k| coefficients[[k, j]] as f32)));
        draw
    }

    /// Draws the working scales given R. Changing the prior's scale is the same as rescaling everything else.
    #[inline(always)]
    fn expand(&mut self) {
        for j in 0..self.species {
            self.prior_scale[j] = chi_squared(self.species + 1, &mut self.stream) / self.precision[[j, j]];
            self.scatter_row(j);
            self.scatter.row_mut(j).copy_from_slice(&self.column);
        }
        invert(&self.scatter, &mut self.inverse_scatter, &mut self.spare);
    }

    /// Returns to unit variances.
    #[inline(always)]
    fn contract(&mut self) {
        let factors = &mut self.column;
        factors.fill_with(self.species, |j| self.covariance[[j, j]].sqrt().recip());
        self.latent.rescale(factors);
        for matrix in [&mut self.covariance, &mut self.zz, &mut self.xz, &mut self.coefficients] {
            for row in 0..matrix.rows {
                scale_each(matrix.row_mut(row), factors);
            }
        }
        for j in 0..self.species {
            scale(self.covariance.row_mut(j), factors[j]);
            scale(self.zz.row_mut(j), factors[j]);
        }
        // Inverting anew keeps the rounding of the sweeps' updates from adding up.
        invert(&self.covariance, &mut self.precision, &mut self.spare);
    }

    #[inline(always)]
    fn update_priors(&mut self) {
        for (k, prior) in self.priors.iter_mut().enumerate() {
            let (weight, own) = (self.xx[[k, k]], &mut self.by_species);
            self.column.copy_from_slice(self.xz.row(k));
            scale(&mut self.column, weight.recip());
            for other in (0..self.xx.rows).filter(|&other| other != k) {
                add_scaled(&mut self.column, -self.xx[[k, other]] / weight, self.coefficients.row(other));
            }
            own.copy_from_slice(self.coefficients.row(k));
            prior.draw(own, self.species, &mut self.stream);
            prior.interweave(own, (&self.column, weight, &self.precision), &mut self.spare, &mut self.stream);
            self.coefficients.row_mut(k).copy_from_slice(own);
        }
    }

    /// Writes into `column` the sums of products of species j's residuals with all, plus the prior's scale.
    #[inline(always)]
    fn scatter_row(&mut self, j: usize) {
        let Self { column, coefficients, xx, xz, .. } = self;
        column.copy_from_slice(self.zz.row(j));
        for k in 0..xx.rows {
            let fitted: f64 = (0..xx.rows).map(|l| xx[[k, l]] * coefficients[[l, j]]).sum();
            add_scaled(column, fitted - xz[[k, j]], coefficients.row(k));
            add_scaled(column, -coefficients[[k, j]], xz.row(k));
        }
        column[j] += self.prior_scale[j];
    }
}
