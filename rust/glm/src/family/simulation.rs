//! Surveys drawn from a fitted model, with a Gaussian copula for what the species and the blocks share.

use quadrat_base::normal;
use quadrat_base::random::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::family::cells::Cells;
use quadrat_base::matrix::{Matrix, dot};

/// One level of grouping; the last has a group for each site.
pub struct Level {
    pub group: Vec<usize>,
    /// Each species' share of its latent variance at this level.
    pub share: Vec<f64>,
}

pub struct Simulator<'a> {
    /// A cell whose eta is NaN stays missing.
    pub cells: Cells<'a>,
    /// Species by common factors. What a row's squares leave of one is the species' own variance.
    pub loadings: Matrix,
    pub levels: Vec<Level>,
}

fn normals(random: &mut Stream, rows: usize, columns: usize) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| random.sample(StandardNormal))
}

impl Simulator<'_> {
    /// One survey. Each species also responds to the columns of `effect`, with standard normal slopes.
    pub fn draw(&self, random: &mut Stream, effect: &Matrix) -> Vec<f64> {
        let (sites, species) = (self.cells.trials.len(), self.loadings.rows);
        let mut latent = Matrix::zeros(species, sites);
        for Level { group, share } in &self.levels {
            let groups = group.iter().max().map_or(0, |most| most + 1);
            let (common, own) = (normals(random, groups, self.loadings.columns), normals(random, species, groups));
            for (j, share) in share.iter().enumerate() {
                let loadings = self.loadings.row(j);
                let (scale, unique) = (share.sqrt(), (1.0 - dot(loadings, loadings)).sqrt());
                for (z, &g) in latent.row_mut(j).iter_mut().zip(group) {
                    *z += scale * (dot(loadings, common.row(g)) + unique * own.row(j)[g]);
                }
            }
        }
        let slopes = normals(random, species, effect.columns);
        for j in 0..species {
            for (site, value) in latent.row_mut(j).iter_mut().enumerate() {
                let shift = dot(effect.row(site), slopes.row(j));
                let missing = self.cells.eta[j * sites + site].is_nan();
                *value = if missing { f64::NAN } else { self.cells.law(j, site, shift).quantile(normal::cdf(*value)) };
            }
        }
        latent.values
    }
}

/// The latent correlation of two sites in one group, from a species' latent scores.
///
/// A coarse value hides part of its latent normal: scores with variance v keep only v of their correlation.
pub fn shared_variance(scores: &[f64], groups: &[Vec<usize>]) -> f64 {
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    let variance = scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / scores.len() as f64;
    let (mut products, mut pairs) = (0.0, 0);
    for sites in groups {
        let centred = sites.iter().map(|&site| scores[site] - mean);
        products += centred.clone().sum::<f64>().powi(2) - centred.map(|score| score * score).sum::<f64>();
        pairs += sites.len() * sites.len().saturating_sub(1);
    }
    products / pairs.max(1) as f64 / (variance.max(1e-12) * variance.clamp(0.1, 1.0))
}
