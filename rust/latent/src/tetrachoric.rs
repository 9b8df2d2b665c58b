//! The tetrachoric correlation and its profile-likelihood interval, for eight 2 x 2 tables at a time.
//!
//! The model has as many parameters as the table, so the estimate is the correlation that reproduces the table.
//! Likewise each end of the interval is the correlation of the table at which the likelihood has fallen far enough.

use std::f64::consts::FRAC_1_PI;

use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat, SimdMask, WIDTH};
use quadrat_base::normal::cdf_lanes;

use crate::bivariate::{Corner, EIGHT_POINTS, LONGEST_STEP};
use crate::pairs::INTERVAL_DROP;

/// Sites at which two species were both observed, and how many of them hold the first, the second and both.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub sites: usize,
    pub first: usize,
    pub second: usize,
    pub both: usize,
}

impl Table {
    /// Stands in for a lane that has no table.
    pub const INDEPENDENT: Self = Self { sites: 400, first: 200, second: 200, both: 100 };

    /// Whether each species is present at some of the sites and absent from some.
    pub fn varies(&self) -> bool {
        (1..self.sites).contains(&self.first) && (1..self.sites).contains(&self.second)
    }
}

/// Eight tables. A species is present where its latent value is below its threshold.
pub struct Tables<S: Simd> {
    sites: Lanes<S>,
    first: Lanes<S>,
    second: Lanes<S>,
    both: Lanes<S>,
    thresholds: [Lanes<S>; 2],
}

impl<S: Simd> Tables<S> {
    #[inline(always)]
    pub fn new(simd: S, tables: &[Table; WIDTH], thresholds: [[f64; WIDTH]; 2]) -> Self {
        Self {
            sites: Lanes::load_array(simd, tables.map(|table| table.sites as f64)),
            first: Lanes::load_array(simd, tables.map(|table| table.first as f64)),
            second: Lanes::load_array(simd, tables.map(|table| table.second as f64)),
            both: Lanes::load_array(simd, tables.map(|table| table.both as f64)),
            thresholds: [Lanes::load_array(simd, thresholds[0]), Lanes::load_array(simd, thresholds[1])],
        }
    }

    /// Both, neither, only the first and only the second, when this many sites hold both.
    #[inline(always)]
    fn cells(&self, both: Lanes<S>) -> [Lanes<S>; 4] {
        [both, self.sites - self.first - self.second + both, self.first - both, self.second - both]
    }

    #[inline(always)]
    fn expected(&self) -> Lanes<S> {
        self.first * self.second / self.sites
    }

    /// The maximum-likelihood estimate, and the likelihood-ratio statistic G^2 of the same table against independence.
    ///
    /// An empty cell is first given E / (1 + 2E) for its expected count E.
    #[inline(always)]
    pub fn estimate(&self) -> [Lanes<S>; 2] {
        let [both, neither, first, second] = self.cells(self.both);
        let excess = self.both - self.expected();
        let filling = excess / (excess.abs() * 2.0 + 1.0);
        let empty = both.min(neither).min(first.min(second)).simd_eq(0.0);
        let both = empty.select(self.both - filling, self.both);
        let mut half = Lanes::splat(both.simd, 0.0);
        for (observed, expected) in self.cells(both).into_iter().zip(self.cells(self.expected())) {
            half += observed * lanes::ln_1p((observed - expected) / expected);
        }
        [self.correlation(both), half * 2.0]
    }

    /// The ends of the 95% interval, from the table as it was observed. Each site is worth one over its table's effect.
    #[inline(always)]
    pub fn interval(&self, effects: [f64; WIDTH]) -> [Lanes<S>; 2] {
        let [both, neither, first, second] = self.cells(self.both);
        let mut ends = [self.both; 2];
        let sides = [(-1.0, [both, neither], [first, second]), (1.0, [first, second], [both, neither])];
        for (end, (side, losing, gaining)) in ends.iter_mut().zip(sides) {
            // Freeing the thresholds wins back a few percent of the fall, so the end lies that much further out.
            let drop = Lanes::load_array(both.simd, effects) * INTERVAL_DROP;
            let near = self.both + shift(losing, gaining, drop) * side;
            let regained = self.regained(near, self.correlation(near)).min(drop * 0.25);
            *end = self.correlation(self.both + shift(losing, gaining, drop * drop / (drop - regained)) * side);
        }
        ends
    }

    /// What the log-likelihood gains by a Newton step in the two margins, from a fitted table and its correlation.
    #[inline(always)]
    fn regained(&self, both: Lanes<S>, correlation: Lanes<S>) -> Lanes<S> {
        // The share of a species' new sites that hold the other species too.
        let [h, k] = self.thresholds;
        let scale = (-correlation * correlation + 1.0).max(1e-30).sqrt().recip();
        let (a, b) = (cdf_lanes((k - correlation * h) * scale), cdf_lanes((h - correlation * k) * scale));
        let changes = [(a, b), (a - 1.0, b - 1.0), (-a + 1.0, -b), (-a, -b + 1.0)];
        let zero = Lanes::splat(both.simd, 0.0);
        let ([mut g, mut f], [mut gg, mut gf, mut ff]) = ([zero; 2], [zero; 3]);
        for ((observed, fitted), (a, b)) in self.cells(self.both).into_iter().zip(self.cells(both)).zip(changes) {
            let inverse = fitted.max(1e-9).recip();
            let (ratio, weight) = (observed * inverse, observed * inverse * inverse);
            (g, f) = (g + ratio * a, f + ratio * b);
            (gg, gf, ff) = (gg + weight * a * a, gf + weight * a * b, ff + weight * b * b);
        }
        // Two empty cells leave one direction flat, and the gradient has no part in it.
        let (gg, ff) = (gg * (1.0 + 1e-6), ff * (1.0 + 1e-6));
        let gain = (g * g * ff - g * f * gf * 2.0 + f * f * gg) / (gg * ff - gf * gf) * 0.5;
        correlation.abs().simd_lt(1.0).select(gain.max(0.0), zero)
    }

    /// The correlation under which this many sites are expected to hold both species.
    #[inline(always)]
    fn correlation(&self, both: Lanes<S>) -> Lanes<S> {
        // Reflect the axes so that the corner is the cell that empties as the correlation goes on to -1 or 1.
        let [h, k] = self.thresholds;
        let (cells, expected) = (self.cells(both), self.cells(self.expected()));
        let positive = both.simd_gt(expected[0]);
        let target = positive.select(cells[2].min(cells[3]), cells[0].min(cells[1]));
        let start = positive.select(expected[2].min(expected[3]), expected[0].min(expected[1]));
        let corner = Corner::new(h, positive.select(-k, k), -lanes::ln(self.sites));
        let empty = target.simd_le(0.0);
        let square = descend(corner, start, empty.select(start, target));
        let size = empty.select(Lanes::splat(both.simd, 1.0), (-square + 1.0) / (square + 1.0));
        positive.select(size, -size) + 0.0
    }
}

/// The e^(2z) at which a corner that holds `count` at z = 0 holds `target`, by Halley's method on its logarithm.
#[inline(always)]
fn descend<S: Simd>(corner: Corner<S>, mut count: Lanes<S>, target: Lanes<S>) -> Lanes<S> {
    let mut u = Lanes::splat(count.simd, 1.0);
    let mut moving = target.simd_gt(0.0);
    for _ in 0..100 {
        let square = u * u;
        let (inverse, share) = (square.recip(), (square + 1.0).recip());
        let held = count.max(target * 1e-6);
        let slope = corner.kernel(square, inverse) * u * share * FRAC_1_PI / held;
        let bend = corner.growth(square, inverse) + (-square + 1.0) * share - slope;
        let newton = lanes::ln(target / held) / slope;
        let step = (newton / (newton * bend * 0.5 + 1.0).clamp(0.5, 2.0)).clamp(-LONGEST_STEP, LONGEST_STEP);
        let width = moving.select(u * lanes::exp_m1(step), Lanes::splat(u.simd, 0.0));
        let from = u;
        u += width;
        // Each step cubes the error, so one this small leaves about twelve digits.
        moving &= step.abs().simd_gt(1e-4);
        if !moving.any_true() {
            break;
        }
        let mut integral = Lanes::splat(u.simd, 0.0);
        for (node, weight) in EIGHT_POINTS {
            let at = width.mul_add(node, from);
            let square = at * at;
            let shared = square.mul_add(square, square).recip();
            integral += corner.kernel(square, shared.mul_add(square, shared)) * (shared * square * weight);
        }
        count += integral * width * FRAC_1_PI;
    }
    u * u
}

/// How many sites can move from two cells to the other two before the log-likelihood has fallen by `drop`.
#[inline(always)]
fn shift<S: Simd>(losing: [Lanes<S>; 2], gaining: [Lanes<S>; 2], drop: Lanes<S>) -> Lanes<S> {
    // Newton's method in t, where the smaller losing cell keeps the share e^-t, starting from Wald's interval.
    let least = losing[0].min(losing[1]);
    let (small, large) = (least.max(1.0), losing[0].max(losing[1]).max(1.0));
    let inverses = [large.recip(), gaining[0].max(1.0).recip(), gaining[1].max(1.0).recip()];
    let information = small.recip() + inverses[0] + inverses[1] + inverses[2];
    let mut t = (drop * 2.0 / information).sqrt() / small;
    let mut moving = least.simd_gt(0.0);
    for _ in 0..50 {
        let moved = -small * lanes::exp_m1(-t);
        let mut fall = small * t - large * lanes::ln_1p(-moved * inverses[0]);
        let mut rate = large / (large - moved);
        for (cell, inverse) in gaining.into_iter().zip([inverses[1], inverses[2]]) {
            fall -= cell * lanes::ln_1p(moved * inverse);
            rate -= cell / (cell + moved);
        }
        let step = (fall - drop) / rate.mul_add(small - moved, small);
        t = moving.select((t - step).max(t * 0.1), t);
        moving &= step.abs().simd_gt(t * 1e-4);
        if !moving.any_true() {
            break;
        }
    }
    -least * lanes::exp_m1(-t)
}
