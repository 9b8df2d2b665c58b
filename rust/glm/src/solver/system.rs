//! The linear system of a Newton step, for eight fits at a time.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Select, Simd, SimdBase, SimdFloat};

/// The furthest that a dispersion moves in one step, so that it cannot leap over a peak.
const DISPERSION_STEP: f64 = 1.5;

/// A gradient, and the lower triangle of the information from each row's `skyline` on.
///
/// The dummy columns of a factor share no rows, so their block costs no more than its diagonal.
pub struct System<S: Simd> {
    simd: S,
    pub gradient: Vec<Lanes<S>>,
    information: Vec<Lanes<S>>,
    skyline: Vec<usize>,
    inverse_pivots: Vec<Lanes<S>>,
    /// Working space for whoever adds to the system.
    pub scratch: Vec<Lanes<S>>,
    /// An amount of information too small to matter.
    pub negligible: Lanes<S>,
}

impl<S: Simd> System<S> {
    pub fn new(simd: S, skyline: Vec<usize>) -> Self {
        let (size, zero) = (skyline.len(), Lanes::splat(simd, 0.0));
        let information = vec![zero; size * (size + 1) / 2];
        Self {
            simd,
            gradient: vec![zero; size],
            information,
            skyline,
            inverse_pivots: vec![zero; size],
            scratch: Vec::new(),
            negligible: zero + 1e-15,
        }
    }

    #[inline(always)]
    pub fn row(&mut self, a: usize) -> &mut [Lanes<S>] {
        &mut self.information[a * (a + 1) / 2..][..=a]
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        let zero = Lanes::splat(self.simd, 0.0);
        self.gradient.fill(zero);
        for a in 0..self.gradient.len() {
            let first = self.skyline[a];
            self.row(a)[first..].fill(zero);
        }
    }

    /// Overwrites the gradient with the step, and returns the gain that a quadratic predicts for it.
    ///
    /// If the last parameter is a dispersion, give its value: its step then stays above zero, and goes uphill
    /// where the likelihood is not concave.
    #[inline(always)]
    pub fn solve(&mut self, dispersion: Option<Lanes<S>>) -> Lanes<S> {
        solve(self.simd, self, dispersion)
    }

    /// After `solve`: the pivots of L D L', inverted, and the row of L below the diagonal.
    pub fn factor(&mut self, a: usize) -> (Lanes<S>, &[Lanes<S>]) {
        (self.inverse_pivots[a], &self.row(a)[..a])
    }
}

#[simd]
fn solve<S: Simd>(simd: S, system: &mut System<S>, dispersion: Option<Lanes<S>>) -> Lanes<S> {
    let System { gradient, information, skyline, inverse_pivots, negligible, .. } = system;
    let size = gradient.len();
    let mut gain = Lanes::splat(simd, 0.0);
    let mut last_step = None;
    for a in 0..size {
        let (earlier, row) = information.split_at_mut(a * (a + 1) / 2);
        let first = skyline[a];
        for b in first..a {
            let from = first.max(skyline[b]);
            let mut rest = row[b];
            for (&own, &other) in row[from..b].iter().zip(&earlier[b * (b + 1) / 2 + from..]) {
                rest = (-own).mul_add(other, rest);
            }
            row[b] = rest;
        }
        let (mut pivot, mut slope) = (row[a], gradient[a]);
        // Just above rounding error: it leaves the maximum where it is, and lets redundant columns pass.
        let ridge = pivot.abs().mul_add(1e-13, *negligible);
        for b in first..a {
            let factor = row[b] * inverse_pivots[b];
            pivot = (-factor).mul_add(row[b], pivot);
            slope = (-factor).mul_add(gradient[b], slope);
            row[b] = factor;
        }
        (gradient[a], inverse_pivots[a]) = (slope, (pivot.max(0.0) + ridge).recip());
        match dispersion {
            Some(value) if a + 1 == size => {
                let step = (slope * inverse_pivots[a]).min(DISPERSION_STEP).max(-value.min(DISPERSION_STEP));
                // Where the likelihood is flat in the dispersion, there is no reason to move it.
                let step = slope.abs().simd_lt(1e-14).select(Lanes::splat(simd, 0.0), step);
                gain += step * (slope - pivot.max(0.0) * step * 0.5);
                last_step = Some(step);
            }
            _ => gain += slope * slope * inverse_pivots[a] * 0.5,
        }
    }
    for (step, &inverse) in gradient.iter_mut().zip(inverse_pivots.iter()) {
        *step *= inverse;
    }
    if let Some(step) = last_step {
        gradient[size - 1] = step;
    }
    for a in (1..size).rev() {
        let (step, first) = (-gradient[a], skyline[a]);
        for (earlier, &factor) in gradient[first..a].iter_mut().zip(&information[a * (a + 1) / 2 + first..]) {
            *earlier = step.mul_add(factor, *earlier);
        }
    }
    gain
}
