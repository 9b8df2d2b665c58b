//! The sites' side of an ordination: a normal distribution for each site's latent variables.

use std::ops::Range;

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat, WIDTH};

use crate::solver::basis::Basis;
use crate::solver::system::System;
use quadrat_base::matrix::Matrix;

/// The precision of the prior on a site effect. It only keeps an empty site's effect finite.
const EFFECT_PRECISION: f64 = 0.01;
/// No site moves further than this in one round.
const STEP: f64 = 0.5;

/// What some species say about the sites.
pub struct Evidence<S: Simd> {
    pub value: Lanes<S>,
    /// By site: for each unknown, its gradient and then its row of the information's lower triangle.
    pub sums: Vec<Lanes<S>>,
}

/// Scores became C^-1 (scores - X shift), which the species' coefficients can make up for exactly.
pub struct Change<S: Simd> {
    /// C, which is upper triangular.
    pub scale: Vec<Vec<Lanes<S>>>,
    /// By the basis's columns, for each axis and then the site effect.
    pub shift: Vec<Vec<Lanes<S>>>,
}

pub struct Scores<S: Simd> {
    simd: S,
    pub axes: usize,
    pub rule: Matrix,
    /// The axes, and one more if sites have effects.
    pub unknowns: usize,
    /// By site: the mean scores, then the site effect or zero.
    pub means: Vec<Vec<Lanes<S>>>,
    /// By site: a vector for each axis, whose outer products sum to the covariance. They form a triangle.
    roots: Vec<Vec<Lanes<S>>>,
    /// By site: its weights in the least-squares fit on the basis.
    projector: Vec<Vec<f64>>,
    /// The multiple of its Newton step that each site takes.
    pace: Lanes<S>,
}

impl<S: Simd> Scores<S> {
    pub fn new(simd: S, basis: &Basis, starts: &Matrix, rule: &Matrix, site_effects: bool) -> Self {
        let (sites, axes) = (starts.rows, starts.columns / WIDTH);
        let start = |site: usize, axis: usize| {
            Lanes::from_fn(simd, |lane| if axis < axes { starts.row(site)[lane * axes + axis] } else { 0.0 })
        };
        let root: Vec<_> =
            (0..axes * axes).map(|k| Lanes::splat(simd, if k % (axes + 1) == 0 { 0.3 } else { 0.0 })).collect();
        let (_, factor) = basis.matrix.factor(&(0..sites).collect::<Vec<_>>());
        Self {
            simd,
            axes,
            rule: rule.clone(),
            unknowns: axes + usize::from(site_effects),
            means: (0..sites).map(|site| (0..=axes).map(|axis| start(site, axis)).collect()).collect(),
            roots: vec![root; sites],
            pace: Lanes::splat(simd, 1.0),
            projector: (0..sites).map(|site| factor.solve(basis.matrix.row(site))).collect(),
        }
    }

    /// The length of one site's share of an `Evidence`.
    pub fn stride(&self) -> usize {
        self.unknowns * (self.unknowns + 3) / 2
    }

    /// One of a site's equally weighted points, which together have its mean and covariance.
    #[inline(always)]
    pub fn point(&self, site: usize, point: usize, into: &mut [Lanes<S>]) {
        into.copy_from_slice(&self.means[site][..self.axes]);
        for (root, &reach) in self.roots[site].chunks(self.axes).zip(self.rule.row(point)) {
            for (value, entry) in into.iter_mut().zip(root) {
                *value = entry.mul_add(reach, *value);
            }
        }
    }

    /// Moves each site by a Newton step, and returns the bound as it stood before.
    ///
    /// Steps lengthen while the bound stays above `least`, which speeds up the alternation, and shorten if it falls.
    pub fn update(&mut self, evidence: Vec<Evidence<S>>, least: Lanes<S>) -> Lanes<S> {
        let bound = update(self.simd, self, evidence);
        self.pace = bound.simd_lt(least).select(self.pace * 0.5, (self.pace * 1.1).min(1.7));
        bound
    }

    /// Makes the scores uncorrelated with the covariates and each other, and of unit variance.
    ///
    /// The model cannot tell the difference, and alternation alone would take long to get there.
    pub fn standardise(&mut self, basis: &Basis) -> Change<S> {
        standardise(self.simd, self, basis)
    }

    pub fn means(&self, lane: usize, unknowns: Range<usize>) -> Matrix {
        Matrix::from_fn(self.means.len(), unknowns.len(), |site, k| self.means[site][unknowns.start + k][lane])
    }

    /// A row for each site, which holds its matrix.
    pub fn covariances(&self, lane: usize) -> Matrix {
        let axes = self.axes;
        Matrix::from_fn(self.means.len(), axes * axes, |site, entry| {
            self.roots[site].chunks(axes).map(|root| root[entry / axes][lane] * root[entry % axes][lane]).sum()
        })
    }
}

#[simd]
fn update<S: Simd>(simd: S, scores: &mut Scores<S>, evidence: Vec<Evidence<S>>) -> Lanes<S> {
    let (axes, unknowns, stride, zero) = (scores.axes, scores.unknowns, scores.stride(), Lanes::splat(simd, 0.0));
    let (mut system, mut bound) = (System::new(simd, vec![0; unknowns]), zero);
    let (pace, mut before) = (scores.pace, Vec::new());
    for part in &evidence {
        bound += part.value;
    }
    for (site, (mean, roots)) in scores.means.iter_mut().zip(&mut scores.roots).enumerate() {
        system.clear();
        for (a, &mean) in mean[..unknowns].iter().enumerate() {
            let precision = if a < axes { 1.0 } else { EFFECT_PRECISION };
            bound -= mean * mean * (precision / 2.0);
            system.gradient[a] -= mean * precision;
            system.row(a)[a] += precision;
            for part in &evidence {
                let sums = &part.sums[site * stride + a * (a + 3) / 2..];
                system.gradient[a] += sums[0];
                for (total, &sum) in system.row(a).iter_mut().zip(&sums[1..]) {
                    *total += sum;
                }
            }
        }
        for (k, root) in roots.chunks(axes).enumerate() {
            bound += lanes::ln(root[k]);
            for &entry in root {
                bound -= entry * entry * 0.5;
            }
        }
        system.solve(None);
        let mut reach = zero + STEP;
        for step in &system.gradient {
            reach = reach.max(step.abs());
        }
        for (mean, &step) in mean.iter_mut().zip(&system.gradient) {
            *mean += step * pace * STEP / reach;
        }
        before.clone_from(roots);
        // The columns of L'^-1 D^-1/2, by back substitution.
        for (k, root) in roots.chunks_mut(axes).enumerate() {
            root.fill(zero);
            root[k] = system.factor(k).0.sqrt();
            for a in (1..=k).rev() {
                let solved = root[a];
                for (entry, &factor) in root.iter_mut().zip(system.factor(a).1) {
                    *entry -= factor * solved;
                }
            }
        }
        for (entry, &old) in roots.iter_mut().zip(&before) {
            *entry = old + (*entry - old) * pace * 0.5;
        }
    }
    bound
}

#[simd]
fn standardise<S: Simd>(simd: S, scores: &mut Scores<S>, basis: &Basis) -> Change<S> {
    let (axes, sites, zero) = (scores.axes, scores.means.len() as f64, Lanes::splat(simd, 0.0));
    let mut shift = vec![vec![zero; axes + 1]; basis.matrix.columns];
    for (mean, weights) in scores.means.iter().zip(&scores.projector) {
        for (row, &weight) in shift.iter_mut().zip(weights) {
            for (total, value) in row.iter_mut().zip(mean) {
                *total = value.mul_add(weight, *total);
            }
        }
    }
    // Reversing the axes makes C upper triangular, which keeps the roots triangular.
    let mut moments = System::new(simd, vec![0; axes]);
    for (site, (mean, roots)) in scores.means.iter_mut().zip(&scores.roots).enumerate() {
        for (row, &x) in shift.iter().zip(basis.matrix.row(site)) {
            for (value, total) in mean.iter_mut().zip(row) {
                *value = total.mul_add(-x, *value);
            }
        }
        for vector in roots.chunks(axes).chain([&mean[..axes]]) {
            for a in 0..axes {
                for b in 0..=a {
                    moments.row(a)[b] += vector[axes - 1 - a] * vector[axes - 1 - b] * (1.0 / sites);
                }
            }
        }
    }
    moments.solve(None);
    let mut scale = vec![vec![zero; axes]; axes];
    for a in 0..axes {
        for b in 0..=a {
            let factor = moments.factor(a).1.get(b).copied().unwrap_or(zero + 1.0);
            scale[axes - 1 - a][axes - 1 - b] = factor / moments.factor(b).0.sqrt();
        }
    }
    for (mean, roots) in scores.means.iter_mut().zip(&mut scores.roots) {
        for vector in roots.chunks_mut(axes).chain([&mut mean[..axes]]) {
            for a in (0..axes).rev() {
                for b in a + 1..axes {
                    vector[a] = (-scale[a][b]).mul_add(vector[b], vector[a]);
                }
                vector[a] /= scale[a][a];
            }
        }
    }
    Change { scale, shift }
}
