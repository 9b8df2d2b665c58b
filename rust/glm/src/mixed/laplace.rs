//! Laplace's approximation to the likelihood with the random effects integrated out:
//!
//! L = l(eta) - |u|^2 / 2 - ln det(H) / 2 at the mode u, where H = I + A' W A.
//!
//! Its gradient is exact. Let s be the sites' scores, h the variance of their A u under inverse(H), and
//! c = -h w' / 2 the pull of the determinant on their eta. The mode's own movement enters through v = inverse(H) A' c,
//! so that each site's eta has the slope r = s + c - w A v. Second derivatives are differences of that gradient.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Mask, Select, Simd, SimdBase, SimdFloat, SimdMask};
use quadrat_base::matrix::Matrix;

use super::layout::Layout;
use super::modes::Modes;
use super::scales::{Scales, by_power};
use super::sparse;
use crate::likelihood::{CHUNK, Likelihood};
use crate::solver::Goal;
use crate::solver::search::{Search, Surface};
use crate::solver::system::System;

/// The step of a forward difference. With two in a row, rounding and truncation both leave errors near 1e-5.
pub const NUDGE: f64 = 1e-5;
/// A curvature that such errors could make.
pub const NOISE: f64 = 1e-6;
/// The determinant is as wrong as the mode is, and at this tolerance that is below 1e-9.
const MODE: f64 = 1e-12;
/// The coefficients' own block at first leaves out the determinant, which costs much and seldom matters. A search that
/// has taken this many steps for each coefficient shows that it does.
const ROUGH_STEPS: usize = 2;

/// Normal priors: each row of weights on the basis's coefficients gives a value with this mean and a variance of one.
pub struct Prior {
    pub rows: Matrix,
    pub means: Vec<f64>,
}

/// A point holds the coefficients, the free roots of the covariance, the `scales` and the likelihood's shapes.
pub struct Laplace<'a, S: Simd> {
    pub modes: Modes<'a, S>,
    pub u: Vec<Lanes<S>>,
    pub scales: Scales,
    pub roots: Vec<Lanes<S>>,
    /// With a prior, the roots and the dispersion are held.
    pub prior: Option<&'a Prior>,
    /// The entries of inverse(H) in its pattern, and each cell's h.
    inverse: Vec<Lanes<S>>,
    pub variances: Vec<Lanes<S>>,
    slopes: Vec<Lanes<S>>,
    search: Search<S>,
    pub system: System<S>,
    steps: usize,
}

impl<'a, S: Simd> Laplace<'a, S> {
    pub fn new(
        layout: &'a Layout,
        likelihood: Likelihood<S>,
        scales: Scales,
        roots: Vec<Lanes<S>>,
        prior: Option<&'a Prior>,
    ) -> Self {
        let (simd, effects) = (likelihood.simd, layout.pattern.size());
        let zeros = |length: usize| vec![Lanes::splat(simd, 0.0); length];
        let size = layout.coefficients() + prior.map_or(roots.len(), |_| 0) + scales.count + likelihood.shapes;
        Self {
            modes: Modes::new(layout, likelihood),
            u: zeros(effects),
            scales,
            roots,
            prior,
            inverse: zeros(layout.pattern.entries()),
            variances: zeros(layout.cells.len()),
            slopes: zeros(layout.sites.len()),
            search: Search::new(simd, effects),
            system: System::new(simd, vec![0; size]),
            steps: 0,
        }
    }

    pub fn free_roots(&self) -> usize {
        self.prior.map_or(self.roots.len(), |_| 0)
    }

    /// Moves to `point` and finds the mode there. Returns the log-likelihood less |u|^2 / 2, or NaN if that failed.
    pub fn settle(&mut self, point: &[Lanes<S>]) -> Lanes<S> {
        let simd = self.modes.likelihood.simd;
        place(simd, self, point);
        let mut found = Mask::splat(simd, true);
        if !self.u.is_empty() {
            found = self.search.maximise(&mut self.modes, &mut self.u, Goal::within(MODE)).converged;
        }
        let value = self.modes.evaluate(&self.u).0;
        if !found.all_true() {
            self.u.iter_mut().for_each(|own| *own = found.select(*own, Lanes::splat(simd, 0.0)));
        }
        found.select(value, Lanes::splat(simd, f64::NAN))
    }

    /// L and its gradient at `point`.
    pub fn gradient(&mut self, point: &[Lanes<S>]) -> (Lanes<S>, Vec<Lanes<S>>) {
        let value = self.settle(point);
        gradient(self.modes.likelihood.simd, self, point, value)
    }

    /// Leaves the gradient and the information at `point` in `system`, and returns L. `visit` sees the state at `point`,
    /// and then with each parameter from `first` on nudged. The block before `first` leaves out the determinant.
    pub fn curvature(
        &mut self,
        point: &[Lanes<S>],
        first: usize,
        mut visit: impl FnMut(&Self, Option<usize>),
    ) -> Lanes<S> {
        let (value, slopes) = self.gradient(point);
        visit(self, None);
        if first > 0 {
            let lower = self.modes.information().0;
            for a in 0..first {
                self.system.row(a).copy_from_slice(&lower[a * (a + 1) / 2..][..=a]);
                for weights in self.prior.iter().flat_map(|prior| prior.rows.values.chunks(first)) {
                    self.system.row(a).iter_mut().zip(weights).for_each(|(own, other)| *own += weights[a] * other);
                }
            }
        }
        let (before, mode, mut moved) = (self.modes.state(), self.u.clone(), point.to_vec());
        let (simd, shapes) = (self.modes.likelihood.simd, point.len() - self.modes.shape.len());
        for k in first..point.len() {
            let shape = k.checked_sub(shapes);
            if shape.is_some_and(|own| own < self.modes.likelihood.family.thresholds() && before.ignores(own)) {
                self.system.row(k).fill(Lanes::splat(simd, 0.0));
                continue;
            }
            moved[k] += NUDGE;
            // The scales are no shapes of the likelihood, so the mode's movement with them is not known beforehand.
            let at_mode = if (shapes - self.scales.count..shapes).contains(&k) {
                self.settle(&moved)
            } else {
                place(simd, self, &moved);
                self.modes.follow(&before, shape.map(|own| (own, NUDGE)), &mut self.u)
            };
            let beside = gradient(simd, self, &moved, at_mode).1;
            visit(self, Some(k));
            for (j, own) in self.system.row(k).iter_mut().enumerate() {
                *own = (slopes[j] - beside[j]) * NUDGE.recip();
            }
            moved[k] = point[k];
            self.u.copy_from_slice(&mode);
        }
        self.system.gradient = slopes;
        value
    }
}

impl<S: Simd> Surface<S> for Laplace<'_, S> {
    const MAX_STEPS: usize = 100;

    fn evaluate(&mut self, point: &[Lanes<S>]) -> (Lanes<S>, Lanes<S>) {
        let (width, one) = (self.modes.layout.coefficients(), self.scale());
        self.steps += 1;
        let value = self.curvature(point, if self.steps > ROUGH_STEPS * width { 0 } else { width }, |_, _| {});
        self.system.negligible = one * NOISE;
        let gain = self.system.solve(self.ends_in_dispersion().then(|| point[point.len() - 1]));
        // L is far from quadratic in a variance, so none may change by much at once.
        let mut excess = one;
        let allowed = self.roots[..self.free_roots()].iter().map(|root| root.abs() * 0.5 + 0.2);
        for (step, allowed) in self.system.gradient[width..].iter().zip(allowed.chain(vec![one; self.scales.count])) {
            excess = excess.max(step.abs() / allowed);
        }
        self.system.gradient.iter_mut().for_each(|step| *step /= excess);
        (value, gain)
    }

    fn step(&self) -> &[Lanes<S>] {
        &self.system.gradient
    }

    fn scale(&self) -> Lanes<S> {
        Lanes::splat(self.modes.likelihood.simd, 1.0)
    }

    fn ends_in_dispersion(&self) -> bool {
        self.modes.likelihood.frees_dispersion()
    }
}

#[simd]
fn place<S: Simd>(simd: S, laplace: &mut Laplace<S>, point: &[Lanes<S>]) {
    let (free, layout) = (laplace.free_roots(), laplace.modes.layout);
    let (modes, (coefficients, rest)) = (&mut laplace.modes, point.split_at(layout.coefficients()));
    let (scales, shape) = rest[free..].split_at(laplace.scales.count);
    laplace.roots[..free].copy_from_slice(&rest[..free]);
    Scales::hold(scales, &mut modes.likelihood);
    modes.shape.copy_from_slice(shape);
    for (site, (fixed, &offset)) in modes.fixed.iter_mut().zip(&modes.likelihood.offset).enumerate() {
        let mut sum = offset;
        for &(column, value) in layout.fixed(site) {
            sum = coefficients[column].mul_add(value, sum);
        }
        *fixed = sum;
    }
    modes.loadings.fill(Lanes::splat(simd, 0.0));
    for (cell, loadings) in modes.loadings.chunks_mut(layout.columns.columns.max(1)).enumerate() {
        for (&[a, b], &root) in layout.roots.iter().zip(&laplace.roots) {
            loadings[b] = root.mul_add(layout.columns.row(cell)[a], loadings[b]);
        }
    }
}

#[simd]
fn gradient<S: Simd>(
    simd: S,
    laplace: &mut Laplace<S>,
    point: &[Lanes<S>],
    at_mode: Lanes<S>,
) -> (Lanes<S>, Vec<Lanes<S>>) {
    let (layout, zero, free) = (laplace.modes.layout, Lanes::splat(simd, 0.0), laplace.free_roots());
    let mut all = vec![zero; point.len()];
    let (by_coefficient, rest) = all.split_at_mut(layout.coefficients());
    let (by_root, rest) = rest.split_at_mut(free);
    let (by_scale, by_shape) = rest.split_at_mut(laplace.scales.count);
    by_shape.copy_from_slice(&laplace.modes.sites.shape_score);
    let covariances = variances(simd, laplace);
    let v = pull_of_determinant(simd, laplace, by_shape);

    let Laplace { modes, u, variances, slopes, .. } = laplace;
    for (cell, sites) in layout.cells.iter().enumerate() {
        let (moved, half, mut total) = (modes.part(cell, &v), variances[cell] * 0.5, zero);
        for site in sites.clone() {
            let (score, weight) = (modes.sites.score[site], modes.sites.weight[site]);
            let slope = (-weight).mul_add(moved, slopes[site]);
            total += slope;
            for &(column, value) in layout.fixed(site) {
                by_coefficient[column] = slope.mul_add(value, by_coefficient[column]);
            }
            for (k, own) in by_shape.iter_mut().enumerate() {
                *own = (-moved).mul_add(modes.cross(site / CHUNK, k)[site % CHUNK], *own);
            }
            // Minus the score's derivative is s by ln(dispersion), and eta s by the power.
            if let [by_dispersion, rest @ ..] = by_scale {
                let (eta, change) = (modes.eta[site], half * weight - moved * score);
                *by_dispersion += change;
                if let [own] = rest {
                    *own += by_power(modes.likelihood.power, eta, score, weight) + eta * change - half * score;
                }
            }
        }
        let ([score, weight], effects) = (modes.cells[cell], layout.effects.row(cell));
        for (own, &[a, b]) in by_root.iter_mut().zip(&layout.roots) {
            let change = total * u[effects[b]] + score * v[effects[b]] - weight * covariances[cell * effects.len() + b];
            *own = change.mul_add(layout.columns.row(cell)[a], *own);
        }
    }

    let [normaliser, by_dispersion, by_power] = laplace.scales.normaliser(&modes.likelihood);
    let mut value = at_mode + normaliser - layout.pattern.ln_determinant(simd, &modes.factor) * 0.5;
    if let [dispersion, rest @ ..] = by_scale {
        *dispersion += by_dispersion - modes.sites.value;
        if let [angle] = rest {
            *angle = (*angle + by_power) * Scales::stretch(point[layout.coefficients() + free + 1]);
        }
    }
    if let Some(Prior { rows, means }) = laplace.prior {
        for (row, mean) in means.iter().enumerate() {
            let away = rows.row(row).iter().zip(point).fold(zero - *mean, |sum, (&weight, &own)| own * weight + sum);
            value -= away * away * 0.5;
            by_coefficient.iter_mut().zip(rows.row(row)).for_each(|(own, &weight)| *own -= away * weight);
        }
    }
    (value, all)
}

/// Sets each cell's h. Returns cells by columns of A inverse(H), at the cell's own effects.
#[simd]
fn variances<S: Simd>(simd: S, laplace: &mut Laplace<S>) -> Vec<Lanes<S>> {
    let (Laplace { modes, inverse, variances, .. }, zero) = (laplace, Lanes::splat(simd, 0.0));
    let (layout, width) = (modes.layout, modes.layout.columns.columns);
    sparse::invert(simd, &layout.pattern, &modes.factor, inverse);
    let mut covariances = vec![zero; modes.loadings.len()];
    for (cell, variance) in variances.iter_mut().enumerate() {
        let (loadings, mut total) = (modes.loadings(cell), zero);
        for a in 0..width {
            let mut sum = zero;
            for (&loading, &slot) in loadings.iter().zip(&layout.slots.row(cell)[a * width..]) {
                sum = loading.mul_add(inverse[slot], sum);
            }
            (covariances[cell * width + a], total) = (sum, sum.mul_add(loadings[a], total));
        }
        *variance = total;
    }
    covariances
}

/// Sets `slopes` to s + c, adds the determinant's own change to the shapes' gradient, and returns v. That also takes
/// in what is left of the step to the mode. The third derivatives come from nudging every eta at once.
#[simd]
fn pull_of_determinant<S: Simd>(simd: S, laplace: &mut Laplace<S>, by_shape: &mut [Lanes<S>]) -> Vec<Lanes<S>> {
    let (Laplace { modes, u, variances, slopes, .. }, zero) = (laplace, Lanes::splat(simd, 0.0));
    let layout = modes.layout;
    if u.is_empty() {
        slopes.copy_from_slice(&modes.sites.score[..layout.sites.len()]);
        return Vec::new();
    }
    for (sites, &variance) in layout.cells.iter().zip(variances.iter()) {
        slopes[sites.clone()].fill(variance * (-0.5 / NUDGE));
    }
    let mut nudged = [zero; CHUNK];
    for (number, slopes) in slopes.chunks_mut(CHUNK).enumerate() {
        let sites = number * CHUNK..number * CHUNK + slopes.len();
        for (own, &eta) in nudged.iter_mut().zip(&modes.eta[sites.clone()]) {
            *own = eta + NUDGE;
        }
        modes.likelihood.terms(sites.clone(), &nudged[..slopes.len()], &modes.shape, &mut modes.chunk);
        for (k, own) in by_shape.iter_mut().enumerate() {
            for ((&pull, &after), &before) in
                slopes.iter().zip(&modes.chunk.cross[k * CHUNK..]).zip(modes.cross(number, k))
            {
                *own = pull.mul_add(after - before, *own);
            }
        }
        for ((slope, site), &after) in slopes.iter_mut().zip(sites).zip(&modes.chunk.weight) {
            *slope = slope.mul_add(after - modes.sites.weight[site], modes.sites.score[site]);
        }
    }
    let mut v = vec![zero; u.len()];
    for (own, &effect) in v.iter_mut().zip(u.iter()) {
        *own = -effect;
    }
    for (cell, sites) in layout.cells.iter().enumerate() {
        let mut total = zero;
        for &slope in &slopes[sites.clone()] {
            total += slope;
        }
        modes.spread(cell, total, &mut v);
    }
    sparse::solve(simd, &layout.pattern, &modes.factor, &mut v);
    v
}
