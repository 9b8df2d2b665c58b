//! The likeliest random effects u, given all else. They are standard normal, and eta = offset + X beta + A u.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat};

use super::layout::Layout;
use super::sparse;
use crate::likelihood::{CHUNK, Likelihood, Terms};
use crate::solver::search::Surface;

/// The log-likelihood less |u|^2 / 2. All that it holds of sites and cells is of the u that it last evaluated.
pub struct Modes<'a, S: Simd> {
    pub layout: &'a Layout,
    pub likelihood: Likelihood<S>,
    pub shape: Vec<Lanes<S>>,
    /// Each site's offset + X beta.
    pub fixed: Vec<Lanes<S>>,
    /// Cells by columns: the entries of A.
    pub loadings: Vec<Lanes<S>>,
    pub eta: Vec<Lanes<S>>,
    /// Of all the sites. Its `cross` is that of each chunk, one after another.
    pub sites: Terms<S>,
    /// Each cell's sum of scores, and of weights.
    pub cells: Vec<[Lanes<S>; 2]>,
    /// H = I + A' W A, factored.
    pub factor: Vec<Lanes<S>>,
    pub chunk: Terms<S>,
    step: Vec<Lanes<S>>,
}

pub struct State<S: Simd> {
    eta: Vec<Lanes<S>>,
    sites: Terms<S>,
}

impl<S: Simd> State<S> {
    /// Whether no score depends on this shape, as on the cut point of an end that no species reaches.
    pub fn ignores(&self, shape: usize) -> bool {
        let chunks = self.sites.cross.chunks(CHUNK).skip(shape).step_by(self.sites.shape_score.len());
        chunks.flatten().all(|cross| cross.as_slice().iter().all(|own| own.abs() < 1e-12))
    }
}

impl<'a, S: Simd> Modes<'a, S> {
    pub fn new(layout: &'a Layout, likelihood: Likelihood<S>) -> Self {
        let (simd, sites, shapes) = (likelihood.simd, layout.sites.len(), likelihood.shapes);
        let zeros = |length: usize| vec![Lanes::splat(simd, 0.0); length];
        Self {
            layout,
            likelihood,
            shape: zeros(shapes),
            fixed: zeros(sites),
            loadings: zeros(layout.columns.values.len()),
            eta: zeros(sites),
            sites: Terms::new(simd, sites.next_multiple_of(CHUNK), shapes),
            cells: vec![[Lanes::splat(simd, 0.0); 2]; layout.cells.len()],
            factor: zeros(layout.pattern.entries()),
            chunk: Terms::new(simd, CHUNK, shapes),
            step: zeros(layout.pattern.size()),
        }
    }

    #[inline(always)]
    pub fn loadings(&self, cell: usize) -> &[Lanes<S>] {
        &self.loadings[cell * self.layout.columns.columns..][..self.layout.columns.columns]
    }

    /// A cell's entry of A u.
    #[inline(always)]
    pub fn part(&self, cell: usize, u: &[Lanes<S>]) -> Lanes<S> {
        let mut sum = Lanes::splat(self.likelihood.simd, 0.0);
        for (&loading, &effect) in self.loadings(cell).iter().zip(self.layout.effects.row(cell)) {
            sum = loading.mul_add(u[effect], sum);
        }
        sum
    }

    /// Adds a cell's row of A, times `amount`, to `totals`.
    #[inline(always)]
    pub fn spread(&self, cell: usize, amount: Lanes<S>, totals: &mut [Lanes<S>]) {
        for (&loading, &effect) in self.loadings(cell).iter().zip(self.layout.effects.row(cell)) {
            totals[effect] = loading.mul_add(amount, totals[effect]);
        }
    }

    /// Each site's derivative of its score by one shape, negated.
    #[inline(always)]
    pub fn cross(&self, chunk: usize, shape: usize) -> &[Lanes<S>] {
        &self.sites.cross[(chunk * self.shape.len() + shape) * CHUNK..][..CHUNK]
    }

    pub fn state(&self) -> State<S> {
        State { eta: self.eta.clone(), sites: self.sites.clone() }
    }

    /// Evaluates at the new mode, after a very small change to what was so `before`, and to one shape by some amount.
    /// The scores are linear in such a change, so Newton's step needs no likelihood.
    pub fn follow(&mut self, before: &State<S>, shape: Option<(usize, f64)>, u: &mut [Lanes<S>]) -> Lanes<S> {
        if !u.is_empty() {
            follow(self.likelihood.simd, self, before, shape, u);
        }
        self.evaluate(u).0
    }

    /// The information on the coefficients when the effects follow them, X' W X - X' W A G, as its lower triangle by
    /// rows; and the columns of G = inverse(H) A' W X.
    pub fn information(&self) -> (Vec<Lanes<S>>, Vec<Vec<Lanes<S>>>) {
        information(self.likelihood.simd, self)
    }
}

impl<S: Simd> Surface<S> for Modes<'_, S> {
    const MAX_STEPS: usize = 60;

    fn evaluate(&mut self, u: &[Lanes<S>]) -> (Lanes<S>, Lanes<S>) {
        derive(self.likelihood.simd, self, u);
        newton(self.likelihood.simd, self, u)
    }

    fn step(&self) -> &[Lanes<S>] {
        &self.step
    }

    fn scale(&self) -> Lanes<S> {
        Lanes::splat(self.likelihood.simd, 1.0)
    }

    fn ends_in_dispersion(&self) -> bool {
        false
    }
}

#[simd]
fn follow<S: Simd>(simd: S, modes: &mut Modes<S>, before: &State<S>, shape: Option<(usize, f64)>, u: &mut [Lanes<S>]) {
    for (cell, sites) in modes.layout.cells.iter().enumerate() {
        let part = modes.part(cell, u);
        for site in sites.clone() {
            let (weight, fall) = (before.sites.weight[site], before.eta[site] - (modes.fixed[site] + part));
            let mut score = weight.mul_add(fall, before.sites.score[site]);
            if let Some((k, step)) = shape {
                score -= before.sites.cross[(site / CHUNK * modes.shape.len() + k) * CHUNK + site % CHUNK] * step;
            }
            (modes.sites.score[site], modes.sites.weight[site]) = (score, weight);
        }
    }
    newton(simd, modes, u);
    for (own, &step) in u.iter_mut().zip(&modes.step) {
        *own += step;
    }
}

#[simd]
fn derive<S: Simd>(simd: S, modes: &mut Modes<S>, u: &[Lanes<S>]) {
    let zero = Lanes::splat(simd, 0.0);
    for (cell, sites) in modes.layout.cells.iter().enumerate() {
        let part = modes.part(cell, u);
        for (eta, &fixed) in modes.eta[sites.clone()].iter_mut().zip(&modes.fixed[sites.clone()]) {
            *eta = fixed + part;
        }
    }
    let Modes { likelihood, shape, eta, sites, chunk, .. } = modes;
    sites.value = zero;
    sites.shape_score.fill(zero);
    for (number, eta) in eta.chunks(CHUNK).enumerate() {
        let first = number * CHUNK;
        likelihood.terms(first..first + eta.len(), eta, shape, chunk);
        sites.value += chunk.value;
        sites.score[first..][..CHUNK].copy_from_slice(&chunk.score);
        sites.weight[first..][..CHUNK].copy_from_slice(&chunk.weight);
        sites.cross[first * shape.len()..][..chunk.cross.len()].copy_from_slice(&chunk.cross);
        for (total, &own) in sites.shape_score.iter_mut().zip(&chunk.shape_score) {
            *total += own;
        }
    }
}

#[simd]
fn newton<S: Simd>(simd: S, modes: &mut Modes<S>, u: &[Lanes<S>]) -> (Lanes<S>, Lanes<S>) {
    let (layout, zero) = (modes.layout, Lanes::splat(simd, 0.0));
    let (width, mut step, mut value) = (layout.columns.columns, std::mem::take(&mut modes.step), modes.sites.value);
    layout.pattern.set_identity(simd, &mut modes.factor);
    for (slope, &own) in step.iter_mut().zip(u) {
        (*slope, value) = (-own, value - own * own * 0.5);
    }
    for (cell, sites) in layout.cells.iter().enumerate() {
        let (mut score, mut weight) = (zero, zero);
        for (&own, &curvature) in modes.sites.score[sites.clone()].iter().zip(&modes.sites.weight[sites.clone()]) {
            (score, weight) = (score + own, weight + curvature);
        }
        modes.cells[cell] = [score, weight];
        modes.spread(cell, score, &mut step);
        let (loadings, slots) = (&modes.loadings[cell * width..][..width], layout.slots.row(cell));
        for a in 0..width {
            let weighted = loadings[a] * weight;
            for (&loading, &slot) in loadings[..=a].iter().zip(&slots[a * width..]) {
                modes.factor[slot] = weighted.mul_add(loading, modes.factor[slot]);
            }
        }
    }
    let (gradient, mut gain) = (step.clone(), zero);
    sparse::factorise(simd, &layout.pattern, &mut modes.factor);
    sparse::solve(simd, &layout.pattern, &modes.factor, &mut step);
    for (&slope, &own) in gradient.iter().zip(&step) {
        gain = slope.mul_add(own, gain);
    }
    modes.step = step;
    (value, gain * 0.5)
}

#[simd]
fn information<S: Simd>(simd: S, modes: &Modes<S>) -> (Vec<Lanes<S>>, Vec<Vec<Lanes<S>>>) {
    let (layout, zero) = (modes.layout, Lanes::splat(simd, 0.0));
    let width = layout.coefficients();
    let (mut lower, mut sums) = (vec![zero; width * (width + 1) / 2], vec![zero; width]);
    let mut products = vec![vec![zero; layout.pattern.size()]; width];
    for (cell, sites) in layout.cells.iter().enumerate() {
        for site in sites.clone() {
            let (row, weight) = (layout.fixed(site), modes.sites.weight[site]);
            for (k, &(a, value)) in row.iter().enumerate() {
                let (weighted, totals) = (weight * value, &mut lower[a * (a + 1) / 2..]);
                sums[a] += weighted;
                for &(b, other) in &row[..=k] {
                    totals[b] = weighted.mul_add(other, totals[b]);
                }
            }
        }
        for (sum, column) in sums.iter_mut().zip(&mut products) {
            modes.spread(cell, std::mem::replace(sum, zero), column);
        }
    }
    let mut follows = products.clone();
    for (a, column) in follows.iter_mut().enumerate() {
        sparse::solve(simd, &layout.pattern, &modes.factor, column);
        for (total, other) in lower[a * (a + 1) / 2..][..=a].iter_mut().zip(&products) {
            let mut sum = zero;
            for (&own, &other) in column.iter().zip(other) {
                sum = own.mul_add(other, sum);
            }
            *total -= sum;
        }
    }
    (lower, follows)
}
