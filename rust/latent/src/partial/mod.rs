//! Partial correlations from each species' regression on its own few neighbours.
//!
//! A species is independent of any other given its neighbours, so a pair can be tested given either end's. That
//! spends no precision on species that have nothing to do with the pair. Each test is of the covariance that the
//! regression leaves, against its delta-method error.

mod errors;
mod links;
mod regression;

use quadrat_base::matrix::Matrix;
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::pairs::place;
use links::{Link, NORMAL_975, Residual};
use regression::{Regression, Slope};

/// Time grows with the square of this. A species with more has only weak ones left, in a network that is all but full.
pub const MOST_NEIGHBOURS: usize = 64;
/// The squared z above which a species improves a prediction, although it is too weak to be a neighbour.
const AKAIKE: f64 = 2.0;
/// Species whose regressions are held at once.
const TOGETHER: usize = 64;

/// Pairwise correlations with their 95% intervals. A pair without a `variance` is never an edge.
pub struct Pairs<'a> {
    pub estimate: &'a [f64],
    pub lower: &'a [f64],
    pub upper: &'a [f64],
    /// The squared estimate over its test statistic.
    pub variance: &'a [f64],
    /// For each species, the share of the information in its latent values that the data keep.
    pub kept: &'a [f64],
    /// Species by the gradients to take out first.
    pub loadings: &'a Matrix,
    /// For each species, the share that it has in the estimate of the gradients.
    pub leverage: &'a [f64],
    /// The independent sites that the survey is worth.
    pub observations: f64,
}

/// A value for each pair, and NaN where there is none.
pub struct Network {
    pub estimate: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub z: Vec<f64>,
    /// For each species, the share of its variance beyond the gradients that its neighbours leave.
    pub unexplained: Vec<f64>,
    pub neighbours: Vec<usize>,
}

impl Pairs<'_> {
    /// A neighbour is a species whose squared z passes `threshold`.
    pub fn network(&self, threshold: f64, control: &Control) -> Result<Network> {
        let (species, residual) = (self.kept.len(), Residual::new(self));
        control.expect(2 * species);
        let among_all = |a| select(&residual, vec![a], (0..species).filter(|&b| b != a).collect(), threshold);
        let chosen = (0..species).into_par_iter().map(|a| control.advance(1).map(|()| among_all(a)));
        let (neighbours, unexplained): (Vec<_>, Vec<_>) = chosen.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let mut graph = neighbours.clone();
        neighbours.iter().enumerate().for_each(|(a, own)| own.iter().for_each(|&b| graph[b].push(a)));

        let [mut estimate, mut lower, mut upper, mut z] = [(); 4].map(|()| vec![0.0; self.estimate.len()]);
        for first in (0..species).step_by(TOGETHER) {
            let some = (first..species.min(first + TOGETHER)).into_par_iter();
            let some = some.map(|a| control.advance(1).map(|()| slopes(&residual, a, &neighbours[a], &graph)));
            for (slopes, a) in some.collect::<Result<Vec<_>>>()?.into_iter().zip(first..) {
                for (b, [slope, error, own]) in slopes.iter().enumerate().filter(|&(b, _)| b != a) {
                    // A partial correlation is a slope times the ratio of the residual spreads. Each end gives half.
                    let (pair, half) = (place(species, a, b), 0.5 * (unexplained[b] / unexplained[a]).sqrt());
                    estimate[pair] += half * slope;
                    upper[pair] += half * error;
                    z[pair] += 0.5 * own;
                }
            }
        }
        for pair in 0..estimate.len() {
            // Near the pairwise estimate the interval has the shape of that one's, and so is that one for a lone pair.
            let (error, reach) = (Link::error_of(self.lower[pair], self.upper[pair]), upper[pair]);
            estimate[pair] = estimate[pair].clamp(-1.0, 1.0);
            let near = (1.0 - (estimate[pair] - self.estimate[pair]).abs() / error).max(0.0);
            let centre = near * (self.lower[pair].midpoint(self.upper[pair]) - self.estimate[pair]) / error;
            lower[pair] = (estimate[pair] + reach * (centre - NORMAL_975)).clamp(-1.0, estimate[pair].max(-1.0));
            upper[pair] = (estimate[pair] + reach * (centre + NORMAL_975)).clamp(estimate[pair].min(1.0), 1.0);
        }
        let neighbours = neighbours.iter().map(Vec::len).collect();
        Ok(Network { estimate, lower, upper, z, unexplained, neighbours })
    }
}

/// For each species, the first of `a`'s neighbours from which a path leads to it that avoids `a`.
fn branches(a: usize, neighbours: &[usize], graph: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut branch = vec![None; graph.len()];
    for &root in neighbours {
        let mut open = vec![root];
        while let Some(next) = open.pop() {
            if next != a && branch[next].is_none() {
                branch[next] = Some(root);
                open.extend(&graph[next]);
            }
        }
    }
    branch
}

/// The neighbours of the first of the `members` and the variance that they leave, by forward selection that also drops
/// those that later ones explain. A species enters once at most, so that the search ends.
fn select(residual: &Residual, mut members: Vec<usize>, mut untried: Vec<usize>, threshold: f64) -> (Vec<usize>, f64) {
    let mut rows: Vec<_> = members.iter().map(|&b| residual.row(b)).collect();
    loop {
        let links: Vec<_> = rows.iter().map(Vec::as_slice).collect();
        let leaving = match Regression::new(residual, &members, &links) {
            Err(collinear) => collinear,
            Ok(mut regression) => {
                let squares = members[1..].iter().map(|&b| regression.slope(b).z().powi(2));
                let weakest = squares.zip(1..).min_by(|a, b| a.0.total_cmp(&b.0));
                if let Some((_, weakest)) = weakest.filter(|weakest| weakest.0 < threshold) {
                    weakest
                } else {
                    let slopes = untried.iter().map(|&b| (regression.slope(b), b));
                    let mut entering: Vec<_> =
                        slopes.filter(|b| b.0.passes(threshold)).map(|b| (b.0.z().abs(), b.1)).collect();
                    entering.sort_by(|b, c| c.0.total_cmp(&b.0));
                    // A large set grows by an eighth at a time, so that the rounds are few.
                    entering.truncate((1 + members.len() / 8).min(1 + MOST_NEIGHBOURS - members.len()));
                    if entering.is_empty() {
                        return (members[1..].to_vec(), regression.unexplained);
                    }
                    rows.extend(entering.iter().map(|b| residual.row(b.1)));
                    members.extend(entering.iter().map(|b| b.1));
                    untried.retain(|b| entering.iter().all(|entered| entered.1 != *b));
                    continue;
                }
            }
        };
        members.remove(leaving);
        rows.remove(leaving);
    }
}

/// The slope on each species with its error, given all the neighbours; and its z given only those that could lead to that species.
fn slopes(residual: &Residual, a: usize, neighbours: &[usize], graph: &[Vec<usize>]) -> Vec<[f64; 3]> {
    let all: Vec<_> = std::iter::once(a).chain(neighbours.iter().copied()).map(|b| (b, residual.row(b))).collect();
    // Regresses the first of the `chosen` of those on the others, and visits its slope on each of the `targets`.
    let regress = |chosen: &[usize], targets: &mut dyn Iterator<Item = usize>, visit: &mut dyn FnMut(usize, Slope)| {
        let (members, rows): (Vec<_>, Vec<_>) = chosen.iter().map(|&k| (all[k].0, all[k].1.as_slice())).unzip();
        let mut regression = Regression::new(residual, &members, &rows).expect("the neighbours are not collinear");
        targets.for_each(|b| visit(b, regression.slope(b)));
    };
    let (branch, others) = (branches(a, neighbours, graph), (0..graph.len()).filter(|&b| b != a));
    let mut found = vec![[f64::NAN; 3]; graph.len()];
    let every = Vec::from_iter(0..all.len());
    regress(&every, &mut others.clone(), &mut |b, slope| found[b] = [slope.value, slope.error, slope.z()]);

    // A neighbour that was missed leaves its part in the slopes near it. How far they move when the weak ones within two
    // steps are let in adds to their errors (Buckland, Burnham and Augustin 1997).
    let mut near: Vec<_> = graph[a].iter().flat_map(|&b| graph[b].iter().copied().chain([b])).collect();
    near.sort_unstable();
    near.dedup();
    let members: Vec<_> = all.iter().map(|member| member.0).collect();
    let untried = near.iter().copied().filter(|b| !members.contains(b)).collect();
    let wider = [vec![a], select(residual, members, untried, AKAIKE).0].concat();
    let rows: Vec<_> = wider.iter().map(|&b| residual.row(b)).collect();
    let rows: Vec<_> = rows.iter().map(Vec::as_slice).collect();
    let mut regression = Regression::new(residual, &wider, &rows).expect("the neighbours are not collinear");
    for b in near.into_iter().filter(|&b| b != a) {
        let ([slope, error, _], other) = (&mut found[b], regression.slope(b));
        *error = error.max(other.error).hypot(other.value - *slope);
    }

    // A link that was too weak to make a neighbour may be a path all the same.
    let mut linked = vec![false; graph.len()];
    for k in 1..all.len() {
        let elsewhere: Vec<_> = others.clone().filter(|&b| !linked[b] && branch[b] != branch[all[k].0]).collect();
        regress(&[k, 0], &mut elsewhere.into_iter(), &mut |b, slope| linked[b] = slope.passes(AKAIKE));
    }
    for root in neighbours.iter().filter(|&&b| branch[b] == Some(b)).map(|&b| Some(b)).chain([None]) {
        let chosen: Vec<_> = (0..all.len()).filter(|&k| k == 0 || branch[all[k].0] == root).collect();
        if chosen.len() < all.len() {
            let mut targets = others.clone().filter(|&b| branch[b] == root && !linked[b]);
            regress(&chosen, &mut targets, &mut |b, slope| found[b][2] = slope.z());
        }
    }
    found
}
