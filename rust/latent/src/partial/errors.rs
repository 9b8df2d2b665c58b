//! The sampling errors of weighted sums of pairwise correlations.
//!
//! Each correlation has its own variance, from its likelihood. Their errors are taken to correlate as do those of the
//! Pearson correlations C of the species' expected latent values, for which normal theory has a closed form (Pearson
//! and Filon 1898). With S the sample covariances, C[j, k] errs by S[j, k] - C[j, k] (S[j, j] + S[k, k]) / 2, and
//! S[a, b] and S[c, d] have a covariance of C[a, c] C[b, d] + C[a, d] C[b, c]. For measurements that is exact.

use quadrat_base::matrix::{Matrix, dot};

use super::links::Link;

/// The error of a weighted sum of one species' correlations with a few others, the members.
#[derive(Clone)]
pub struct Column {
    /// By member: its weight b on the error in C; its C with the species; and their product u, which has this total.
    weights: Vec<f64>,
    scores: Vec<f64>,
    products: Vec<f64>,
    total: f64,
    /// C b and (C * C) u, among the members.
    spread: Vec<f64>,
    squared: Vec<f64>,
}

impl Column {
    pub fn new(members: usize) -> Self {
        let [weights, scores, products, spread, squared] = [(); 5].map(|()| vec![0.0; members]);
        Self { weights, scores, products, total: 0.0, spread, squared }
    }

    /// `rows` are the members' links with every species, and `among` is their C with each other.
    pub fn set(&mut self, weights: &[f64], rows: &[&[Link]], among: &Matrix, species: usize) -> &Self {
        for (k, (weight, row)) in weights.iter().zip(rows).enumerate() {
            (self.weights[k], self.scores[k]) = (weight * row[species].error, row[species].of_scores);
            self.products[k] = self.weights[k] * self.scores[k];
        }
        self.total = self.products.iter().sum();
        for k in 0..rows.len() {
            self.spread[k] = dot(among.row(k), &self.weights);
            self.squared[k] = triple(among.row(k), among.row(k), &self.products);
        }
        self
    }

    /// With another species' sum over the same members, given the two species' own C.
    pub fn covariance(&self, other: &Self, score: f64) -> f64 {
        let half = |a: &Self, b: &Self| {
            let crossed = dot(&a.weights, &b.scores);
            let rest = 0.5 * b.total * triple(&a.products, &b.scores, &b.scores)
                - triple(&b.products, &a.spread, &a.scores)
                - b.total * crossed * score;
            (crossed, rest)
        };
        let ((forward, first), (backward, second)) = (half(self, other), half(other, self));
        let scales = dot(&other.products, &self.squared) + self.total * other.total * score * score;
        dot(&other.weights, &self.spread) * score + forward * backward + first + second + 0.5 * scales
    }
}

fn triple(a: &[f64], b: &[f64], c: &[f64]) -> f64 {
    a.iter().zip(b).zip(c).map(|((a, b), c)| a * b * c).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_correlations_that_share_a_species_have_pearson_and_filons_covariance() {
        let (ab, ac, bc) = (0.5, -0.3, 0.2);
        let row = [1.0, ab, ac].map(|c| Link { correlation: c, of_scores: c, error: 1.0 });
        let among = Matrix::from_fn(1, 1, |_, _| 1.0);
        let [b, c] = [1, 2].map(|species| Column::new(1).set(&[1.0], &[&row], &among, species).clone());
        let expected = bc * (1.0 - ab * ab - ac * ac) - 0.5 * ab * ac * (1.0 - ab * ab - ac * ac - bc * bc);
        assert!((b.covariance(&c, bc) - expected).abs() < 1e-14);
        assert!((b.covariance(&b, 1.0) - (1.0 - ab * ab).powi(2)).abs() < 1e-14);
    }
}
