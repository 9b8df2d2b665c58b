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

use quadrat_base::lanes::Simd;
use quadrat_base::random::Stream;
use quadrat_base::{Control, Error, Result, normal::quantile};
use rand::RngExt;

use crate::Survey;
use crate::hierarchy::Hierarchy;
use crate::latent::Latent;
use crate::linear::{Matrix, Spare, Vector, invert, zeros};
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
    covariance: Matrix<S>,
    precision: Matrix<S>,
    /// Covariates by species.
    coefficients: Matrix<S>,
    priors: Vec<Hierarchy>,
    /// The diagonal scale matrix of the inverse-Wishart prior.
    prior_scale: Vector<S>,
    /// Sums of products over the sites, of covariates (x) and latent values (z).
    xx: Matrix<S>,
    xz: Matrix<S>,
    zz: Matrix<S>,
    /// The inverse of the residuals' sums of products plus the prior's scale.
    inverse_scatter: Matrix<S>,
    /// For each species, the logarithm of the next stretch to try.
    steps: Vec<f64>,

    // Work space.
    row: Regression<S>,
    proposal: Regression<S>,
    column: Vector<S>,
    spare: Spare<S>,
    scatter: Matrix<S>,
    by_column: Vec<f64>,
    by_covariate: [Vector<S>; 2],
}

impl<S: Simd> Sampler<S> {
    /// Starts from random correlations and coefficients, more widely spread than a posterior.
    #[inline(always)]
    pub fn new(simd: S, survey: &Survey, mut stream: Stream, control: &Control) -> Result<Self> {
        let Survey { sites, species, covariates, .. } = *survey;
        let loadings = Vector::from_fn(simd, species, |_| stream.random_range(-0.8..0.8));
        let covariance = (0..species)
            .map(|j| Vector::from_fn(simd, species, |i| if i == j { 1.0 } else { loadings[i] * loadings[j] }));
        let mut coefficients = zeros(simd, covariates, species);
        for j in 0..species {
            coefficients[0][j] = quantile(survey.prevalence(j));
            coefficients.iter_mut().for_each(|row| row[j] += 0.5 * normal(&mut stream) / (covariates as f64).sqrt());
        }
        let mut xx = zeros(simd, covariates, covariates);
        for site in survey.design.chunks(covariates) {
            let values = Vector::from_fn(simd, covariates, |k| site[k]);
            xx.iter_mut().zip(site).for_each(|(row, &value)| row.add(value, &values));
        }
        let blank = Vector::zeros(simd, species);
        let row = Regression { slopes: blank.clone(), residual_variance: 1.0, covariances: blank.clone() };
        let mut sampler = Self {
            simd,
            sites,
            species,
            latent: Latent::new(simd, survey),
            covariance: covariance.collect(),
            precision: zeros(simd, species, species),
            coefficients,
            priors: vec![Hierarchy { mean: 0.0, spread: 1.0 }; covariates],
            prior_scale: blank.clone(),
            xx,
            xz: zeros(simd, covariates, species),
            zz: zeros(simd, species, species),
            inverse_scatter: zeros(simd, species, species),
            steps: vec![(sites as f64).sqrt().recip(); species],
            proposal: row.clone(),
            row,
            column: blank.clone(),
            spare: std::array::from_fn(|_| blank.clone()),
            scatter: zeros(simd, species, species),
            by_column: vec![0.0; species + covariates],
            by_covariate: [Vector::zeros(simd, covariates), Vector::zeros(simd, covariates)],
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
    #[inline(always)]
    pub fn advance(&mut self, tuning: bool, control: &Control) -> Result<()> {
        self.expand();
        for sweep in SWEEPS {
            for j in 0..self.species {
                control.check()?;
                species::update(self.simd, self, j, sweep, tuning);
            }
        }
        self.contract();
        if !self.precision.iter().enumerate().all(|(j, row)| row[j] > 0.0 && row[j].is_finite()) {
            let cause = "Some species all but determine others.";
            return Err(Error::Input(format!("The joint model's correlation matrix became singular. {cause}")));
        }
        self.update_priors();
        Ok(())
    }

    /// The residual correlations, the partial ones (both by rows of the upper triangle), and the coefficients.
    pub fn draw(&self) -> Vec<f32> {
        let Self { species, covariance, precision, coefficients, .. } = self;
        let pairs = (0..*species).flat_map(|i| (i + 1..*species).map(move |j| (i, j)));
        let mut draw = Vec::with_capacity(species * (species - 1 + coefficients.len()));
        draw.extend(pairs.clone().map(|(i, j)| covariance[i][j] as f32));
        draw.extend(pairs.map(|(i, j)| (-precision[i][j] / (precision[i][i] * precision[j][j]).sqrt()) as f32));
        draw.extend((0..*species).flat_map(|j| coefficients.iter().map(move |row| row[j] as f32)));
        draw
    }

    /// Draws the working scales given R. Changing the prior's scale is the same as rescaling everything else.
    #[inline(always)]
    fn expand(&mut self) {
        for j in 0..self.species {
            self.prior_scale[j] = chi_squared(self.species + 1, &mut self.stream) / self.precision[j][j];
            self.scatter_row(j);
            self.scatter[j].set(1.0, &self.column);
        }
        invert(&self.scatter, &mut self.inverse_scatter, &mut self.spare);
    }

    /// Returns to unit variances.
    #[inline(always)]
    fn contract(&mut self) {
        let factors = &mut self.column;
        factors.fill_with(self.species, |j| self.covariance[j][j].sqrt().recip());
        self.latent.rescale(factors);
        for matrix in [&mut self.covariance, &mut self.zz, &mut self.xz, &mut self.coefficients] {
            for row in matrix {
                row.scale_each(factors);
            }
        }
        for j in 0..self.species {
            self.covariance[j].scale(factors[j]);
            self.zz[j].scale(factors[j]);
        }
        // Inverting anew keeps the rounding of the sweeps' updates from adding up.
        invert(&self.covariance, &mut self.precision, &mut self.spare);
    }

    #[inline(always)]
    fn update_priors(&mut self) {
        for (k, prior) in self.priors.iter_mut().enumerate() {
            let weight = self.xx[k][k];
            self.column.set(weight.recip(), &self.xz[k]);
            for (other, row) in self.coefficients.iter().enumerate().filter(|&(other, _)| other != k) {
                self.column.add(-self.xx[k][other] / weight, row);
            }
            prior.draw(&self.coefficients[k], self.species, &mut self.stream);
            let likelihood = (&self.column, weight, &self.precision);
            prior.interweave(&mut self.coefficients[k], likelihood, &mut self.spare, &mut self.stream);
        }
    }

    /// Writes into `column` the sums of products of species j's residuals with all, plus the prior's scale.
    #[inline(always)]
    fn scatter_row(&mut self, j: usize) {
        self.column.set(1.0, &self.zz[j]);
        for (k, (xx, xz)) in self.xx.iter().zip(&self.xz).enumerate() {
            let fitted: f64 = self.coefficients.iter().enumerate().map(|(l, row)| xx[l] * row[j]).sum();
            self.column.add(fitted - xz[j], &self.coefficients[k]);
            self.column.add(-self.coefficients[k][j], xz);
        }
        self.column[j] += self.prior_scale[j];
    }
}
