//! The estimate and interval of one correlation, from its log-likelihood in z = atanh(correlation).

use quadrat_base::lanes::Simd;

use crate::bivariate::LONGEST_STEP;
use crate::likelihood::{Likelihood, Value};

/// Searches stop here, at a correlation of 0.99999.
const EDGE: f64 = 6.1;

/// The peak of a log-likelihood that is zero at z = 0.
pub struct Profile<'a, S> {
    simd: S,
    pub likelihood: &'a mut Likelihood,
    /// The log-likelihood at correlations of -1 and 1.
    extremes: [f64; 2],
    z: f64,
    peak: Value,
    origin: Value,
}

/// A correlation, and how far the likelihood's doubts could move it.
#[derive(Clone, Copy)]
pub struct Found {
    pub value: f64,
    pub doubt: f64,
}

impl Found {
    fn at(z: f64, doubt: f64, slope: f64) -> Self {
        let value = z.tanh();
        Self { value, doubt: if doubt == 0.0 { 0.0 } else { (doubt / slope).abs() * (1.0 - value * value) } }
    }
}

impl<'a, S: Simd> Profile<'a, S> {
    pub fn new(simd: S, likelihood: &'a mut Likelihood, extremes: [f64; 2]) -> Self {
        let origin = likelihood.at(simd, 0.0);
        let mut last = (0.0, origin);
        let z = root([-EDGE, EDGE], 0.0, likelihood.rough, |z| {
            last = (z, if z == 0.0 { origin } else { likelihood.at(simd, z) });
            // Stop on a plateau, where the data have nothing more to say.
            let flat = last.1.slope.abs() < 1e-7 && last.1.curvature.abs() < 1e-3;
            if flat { (0.0, -1.0) } else { (last.1.slope, last.1.curvature) }
        });
        let (step, mut peak) = (z - last.0, last.1);
        peak.level = (peak.level + step * (peak.slope + 0.5 * step * peak.curvature)).max(0.0);
        Self { simd, likelihood, extremes, z, peak, origin }
    }

    /// The largest log-likelihood.
    pub fn height(&self) -> f64 {
        self.peak.level
    }

    /// The maximum-likelihood estimate, unless a correlation of -1 or 1 is within `drop` of it.
    ///
    /// The peak is then arbitrary, as for a table with an empty cell, and the estimate is drawn towards zero until
    /// the log-likelihood is D / (1 + 2D) below its height D. For a small cell that is the tetrachoric's own rule.
    /// The second number is the height that the peak would have if the data had pointed to the estimate.
    pub fn estimate(&mut self, drop: f64) -> (Found, f64) {
        let height = self.height();
        if self.extremes[usize::from(self.z > 0.0)] < height - drop {
            return (Found::at(self.z, self.peak.doubted_slope, self.peak.curvature), height);
        }
        let filling = height / (1.0 + 2.0 * height);
        let (target, side, mut last) = (height - filling, self.z.signum(), self.peak);
        let distance = root([0.0, self.z.abs()], 0.0, self.likelihood.rough, |distance| {
            last = if distance == 0.0 { self.origin } else { self.likelihood.at(self.simd, side * distance) };
            (target - last.level, -side * last.slope)
        });
        let doubt = last.doubt.abs() + self.peak.doubt.abs() * (1.0 - (1.0 + 2.0 * height).powi(-2));
        let found = Found::at(if height > 1e-9 { side * distance } else { 0.0 }, doubt, last.slope);
        (found, target - filling * (2.0 * height).ln_1p())
    }

    /// The correlation below (`side` -1) or above (1) the peak at which the log-likelihood has fallen by `drop`.
    pub fn end(&mut self, side: f64, drop: f64, guess: Option<f64>) -> Found {
        let (height, room, mut last) = (self.height(), EDGE - side * self.z, self.peak);
        if self.extremes[usize::from(side > 0.0)] >= height - drop {
            return Found { value: side, doubt: 0.0 };
        }
        // The root of the fall is nearly linear in z. From a plateau, start near zero instead.
        let wald = (2.0 * drop / (-self.peak.curvature).max(1e-9)).sqrt();
        let start = if wald < 1.0 { wald } else { (-side * self.z).max(LONGEST_STEP) };
        let start = guess.filter(|guess| guess.abs() < 1.0).map_or(start, |guess| side * (guess.atanh() - self.z));
        let distance = root([0.0, room], start.min(room).max(0.0), self.likelihood.rough, |distance| {
            last = self.likelihood.at(self.simd, self.z + side * distance);
            let fall = (height - last.level).max(1e-12).sqrt();
            (drop.sqrt() - fall, side * last.slope / (2.0 * fall))
        });
        if distance > room - 1e-3 {
            return Found { value: side, doubt: last.doubt.abs() };
        }
        Found::at(self.z + side * distance, last.doubt.abs() + self.peak.doubt.abs(), last.slope)
    }
}

/// Where a function, given with its slope, falls through zero, inside a shrinking bracket.
///
/// Each step takes the function to be a constant plus an exponential, whose rate the last two slopes give. Newton's
/// straight line would creep along the tail that an empty cell gives a likelihood.
fn root([mut low, mut high]: [f64; 2], mut x: f64, rough: bool, mut function: impl FnMut(f64) -> (f64, f64)) -> f64 {
    let mut before = (x, 0.0);
    for _ in 0..100 {
        let (value, slope) = function(x);
        if value > 0.0 {
            low = x
        } else {
            high = x
        }
        let straight = if slope < 0.0 { -value / slope } else { LONGEST_STEP.copysign(value) };
        let rate = if slope < 0.0 && before.1 < 0.0 { (slope / before.1).ln() / (x - before.0) } else { 0.0 };
        let step = if (rate * straight).abs() > 1e-9 { (rate * straight).max(-1.0).ln_1p() / rate } else { straight };
        let next = x + step.clamp(-LONGEST_STEP, LONGEST_STEP);
        // Each step at least squares the error, so one this small leaves about eight digits, or five.
        if step.abs() < (if rough { 2e-3 } else { 1e-4 }) || high - low < 1e-7 {
            return next.clamp(low, high);
        }
        before = (x, slope);
        x = if low < next && next < high { next } else { low.midpoint(high) };
    }
    x
}
