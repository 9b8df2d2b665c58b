//! What a curved link adds to the mean of a score statistic.
//!
//! The error in the null model's estimates reaches the score of a column x through its square. With the null columns
//! z and x orthonormal under the weights, and M(a) = sum of x a z z' over the sites, that adds <M(A), M(B)> / 2 to the
//! statistic's mean of one. A is w mu'' / mu', and B is 3A - 2w', where a prime is the derivative by eta.

use quadrat_base::matrix::{Cholesky, Matrix, dot};
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use super::scores::{NEGLIGIBLE, Scores, Species};

/// Each species' excess for each column, over a set of versions. `bends` are A / w and B / w, species by sites, and
/// `columns` is versions by sites by `width`.
pub fn excess(
    scores: &Scores,
    bends: [&[f64]; 2],
    columns: &[f64],
    width: usize,
    control: &Control,
) -> Result<Vec<f64>> {
    let sites = scores.null.rows;
    let of = |number: usize| {
        control.check()?;
        let species = Species::new(scores, number);
        let rests: Vec<_> = (0..columns.len() / sites)
            .map(|k| (0..sites).map(|site| columns[(k / width * sites + site) * width + k % width]).collect())
            .map(|column| species.outside_null(column))
            .collect();
        let bends = bends.map(|bend| product(&bend[number * sites..][..sites], &species.weight));
        Ok(of_species(&species, &bends, &rests, width) / species.total)
    };
    (0..scores.score.len() / sites).into_par_iter().map(of).collect()
}

fn of_species(species: &Species, bends: &[Vec<f64>; 2], rests: &[Vec<f64>], width: usize) -> f64 {
    let (mut information, mut added) = (Matrix::zeros(width, width), Matrix::zeros(width, width));
    for version in rests.chunks(width) {
        for (a, column) in version.iter().enumerate() {
            let weighted = product(column, &species.weight);
            information.row_mut(a).iter_mut().zip(version).for_each(|(entry, other)| *entry += dot(&weighted, other));
        }
    }
    for (a, first) in species.plain.iter().enumerate() {
        for (b, second) in species.plain.iter().enumerate().take(a + 1) {
            let (both, share) = (product(first, second), if a == b { 0.5 } else { 1.0 });
            let [left, right] = bends.each_ref().map(|bend| {
                let feature = product(bend, &both);
                rests.iter().map(|column| dot(column, &feature)).collect::<Vec<_>>()
            });
            for (left, right) in left.chunks(width).zip(right.chunks(width)) {
                for (row, left) in left.iter().enumerate() {
                    added.row_mut(row).iter_mut().zip(right).for_each(|(entry, right)| *entry += share * left * right);
                }
            }
        }
    }
    let factor = Cholesky::new(&information, width, 0.0, NEGLIGIBLE * 1e14);
    let kept: Vec<_> = (0..width).filter(|&column| factor.keeps(column)).collect();
    kept.iter().map(|&column| factor.solve(added.row(column))[column]).sum::<f64>() / kept.len().max(1) as f64
}

fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}
