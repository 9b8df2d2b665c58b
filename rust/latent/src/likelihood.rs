//! The likelihood of a correlation, given two latent intervals at each site, relative to independence.
//!
//! Two intervals contribute the probability of a rectangle, a point and an interval a conditional probability, and
//! two points a density. The argument is z = atanh(correlation).

use std::f64::consts::{FRAC_1_PI, LN_2};

use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat, WIDTH};
use quadrat_base::normal::{cdf_lanes, pdf_lanes};

use crate::bivariate::{Corner, LONGEST_STEP, rule};
use crate::margin::Interval;

/// No site's likelihood falls below this multiple of its value under independence; beneath lies rounding error.
const FLOOR: f64 = 1e-10;
/// Stands for infinity where an end is multiplied.
const HUGE: f64 = 1e3;

/// The log-likelihood and its first two derivatives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    pub level: f64,
    pub slope: f64,
    pub curvature: f64,
    /// The level and the slope under the weights that show an interpolation's error.
    pub doubt: f64,
    pub doubted_slope: f64,
}

/// Records of N numbers, stored eight records to a block. Unused lanes are zero, and so have no weight.
#[derive(Default)]
struct Blocks<const N: usize> {
    blocks: Vec<[[f64; WIDTH]; N]>,
    length: usize,
}

impl<const N: usize> Blocks<N> {
    #[inline(always)]
    fn push(&mut self, record: [f64; N]) -> usize {
        let (block, lane) = (self.length / WIDTH, self.length % WIDTH);
        if lane == 0 {
            self.blocks.push([[0.0; WIDTH]; N]);
        }
        for (field, value) in self.blocks[block].iter_mut().zip(record) {
            field[lane] = value;
        }
        self.length += 1;
        self.length - 1
    }

    /// Puts rectangles back at independence.
    fn restart(&mut self) {
        self.blocks.iter_mut().for_each(|block| block[1] = [1.0; WIDTH]);
    }

    fn clear(&mut self) {
        self.blocks.clear();
        self.length = 0;
    }
}

/// A rectangle is stored as its weight, its current likelihood, its sign, log probability and doubt, and its finite ends.
const ENDS: usize = 5;

#[derive(Default)]
pub struct Likelihood {
    quadrants: Blocks<{ ENDS + 2 }>,
    strips: Blocks<{ ENDS + 3 }>,
    boxes: Blocks<{ ENDS + 4 }>,
    /// Weight, point, lower end, upper end and log probability.
    segments: Blocks<5>,
    /// The weight of the pairs of points, and the sums of their squared sums and differences, over eight.
    points: [f64; 3],
    /// Where the rectangles' likelihoods now stand.
    z: f64,
    nodes: Vec<[f64; 3]>,
    slopes: Option<Vec<f64>>,
    /// Sites were condensed, so that more than seven digits would be wasted.
    pub rough: bool,
}

/// Where a pair of intervals went.
#[derive(Clone, Copy)]
pub enum Place {
    Nowhere,
    /// The squared sum and difference of two points, over eight.
    Points(f64, f64),
    /// Which of the four lists, and which record.
    Listed(usize, usize),
}

impl Likelihood {
    pub fn clear(&mut self) {
        self.quadrants.clear();
        self.strips.clear();
        self.boxes.clear();
        self.segments.clear();
        (self.points, self.z) = ([0.0; 3], 0.0);
    }

    /// Adds `weight` sites with these two intervals, before any evaluation.
    #[inline(always)]
    pub fn add(&mut self, a: &Interval, b: &Interval, weight: f64, doubt: f64) -> Place {
        let finite = |interval: &Interval| u8::from(interval.lower.is_finite()) + u8::from(interval.upper.is_finite());
        let (a, b) = if a.is_point() || (!b.is_point() && finite(a) <= finite(b)) { (a, b) } else { (b, a) };
        let end = |side: &Interval| if side.upper.is_finite() { (side.upper, 1.0) } else { (side.lower, -1.0) };
        let ((h, first_sign), (k, second_sign)) = (end(a), end(b));
        let (sign, ln_unit) = (first_sign * second_sign, a.ln_probability + b.ln_probability);
        match (finite(a), finite(b)) {
            (0, _) | (_, 0) => Place::Nowhere,
            _ if b.is_point() => {
                let (sum, difference) = ((h + k) * (h + k) / 8.0, (h - k) * (h - k) / 8.0);
                self.points[0] += weight;
                self.points[1] += weight * sum;
                self.points[2] += weight * difference;
                Place::Points(sum, difference)
            }
            _ if a.is_point() => {
                Place::Listed(3, self.segments.push([weight, h, b.lower.max(-HUGE), b.upper.min(HUGE), ln_unit]))
            }
            (1, 1) => Place::Listed(0, self.quadrants.push([weight, 1.0, sign, ln_unit, doubt, h, k])),
            (1, _) => Place::Listed(1, self.strips.push([weight, 1.0, sign, ln_unit, doubt, h, k, b.lower])),
            _ => Place::Listed(2, self.boxes.push([weight, 1.0, sign, ln_unit, doubt, h, a.lower, k, b.lower])),
        }
    }

    /// The value at z, and the slope there of one site from each of these places.
    pub fn slopes<S: Simd>(&mut self, simd: S, z: f64, places: &[Place]) -> (Value, Vec<f64>) {
        self.slopes = Some(Vec::new());
        let (value, listed) = (self.at(simd, z), self.slopes.take().unwrap_or_default());
        let blocks = [self.quadrants.blocks.len(), self.strips.blocks.len(), self.boxes.blocks.len()];
        let (square, tanh) = ((2.0 * z).exp(), z.tanh());
        let slope = |place: &Place| match *place {
            Place::Nowhere => 0.0,
            Place::Points(sum, difference) => tanh + 2.0 * (sum / square - difference * square),
            Place::Listed(list, record) => listed[WIDTH * blocks[..list].iter().sum::<usize>() + record],
        };
        (value, places.iter().map(slope).collect())
    }

    /// The value at z. The cost grows with the distance from the last z, or from zero if that is nearer.
    pub fn at<S: Simd>(&mut self, simd: S, z: f64) -> Value {
        if z.abs() < (z - self.z).abs() {
            self.z = 0.0;
            self.quadrants.restart();
            self.strips.restart();
            self.boxes.restart();
        }
        self.nodes.clear();
        self.nodes.extend(nodes(self.z, z, self.rough));
        self.z = z;
        let mut value = simd.vectorize(
            #[inline(always)]
            || {
                let mut sums = Sums([Lanes::splat(simd, 0.0); 5], self.slopes.as_mut());
                sums.rectangles::<1, 1, _>(&mut self.quadrants, &self.nodes, z);
                sums.rectangles::<1, 2, _>(&mut self.strips, &self.nodes, z);
                sums.rectangles::<2, 2, _>(&mut self.boxes, &self.nodes, z);
                sums.segments(&self.segments, z);
                let [level, slope, curvature, doubt, doubted_slope] = sums.0.map(|sum| sum.to_array().iter().sum());
                Value { level, slope, curvature, doubt, doubted_slope }
            },
        );
        let [weight, sums, differences] = self.points;
        if weight > 0.0 {
            let (square, tanh) = ((2.0 * z).exp(), z.tanh());
            let (falling, rising) = (sums / square, differences * square);
            value.level += weight * (square.ln_1p() - z - LN_2) + sums - falling + differences - rising;
            value.slope += weight * tanh + 2.0 * (falling - rising);
            value.curvature += weight * (1.0 - tanh * tanh) - 4.0 * (falling + rising);
        }
        value
    }
}

/// e^(2z), its inverse and the weight, at each node of the integral from one z to another.
fn nodes(from: f64, to: f64, rough: bool) -> impl Iterator<Item = [f64; 3]> {
    let panels = ((to - from).abs() / LONGEST_STEP).ceil();
    let step = (to - from) / panels;
    let node = move |panel: usize, &(node, weight): &(f64, f64)| {
        let u = (from + step * (panel as f64 + node)).exp();
        [u * u, (u * u).recip(), weight * step * FRAC_1_PI * u / (1.0 + u * u)]
    };
    (0..panels as usize).flat_map(move |panel| rule(step, rough).iter().map(move |point| node(panel, point)))
}

/// Running totals of the log-likelihood and its two derivatives, and of its doubts; and each record's slope, if wanted.
struct Sums<'a, S: Simd>([Lanes<S>; 5], Option<&'a mut Vec<f64>>);

impl<S: Simd> Sums<'_, S> {
    /// Adds sites whose likelihood has this value and these derivatives.
    #[inline(always)]
    fn add(&mut self, weight: Lanes<S>, doubt: Lanes<S>, [likelihood, first, second]: [Lanes<S>; 3]) {
        let likelihood = likelihood.max(0.0).mul_add(1.0 - FLOOR, FLOOR);
        let inverse = likelihood.recip();
        let slope = first * inverse;
        let level = lanes::ln(likelihood);
        self.0[0] += weight * level;
        self.0[3] += doubt * level;
        self.0[4] += doubt * slope;
        if let Some(slopes) = &mut self.1 {
            slopes.extend(slope.to_array());
        }
        self.0[1] += weight * slope;
        self.0[2] += weight * (second * inverse - slope * slope);
    }

    /// Carries rectangles with A by B finite corners to z, and adds them.
    #[inline(always)]
    fn rectangles<const A: usize, const B: usize, const N: usize>(
        &mut self,
        rectangles: &mut Blocks<N>,
        nodes: &[[f64; 3]],
        z: f64,
    ) {
        let simd = self.0[0].simd;
        let (u, zero) = (z.exp(), Lanes::splat(simd, 0.0));
        let (square, inverse) = (zero + u * u, zero + (u * u).recip());
        let (factor, tanh) = (FRAC_1_PI * u / (1.0 + u * u), (u * u - 1.0) / (u * u + 1.0));
        for block in &mut rectangles.blocks {
            let (sign, ln_unit) = (Lanes::load_array(simd, block[2]), Lanes::load_array(simd, block[3]));
            let mut terms = [Lanes::load_array(simd, block[1]), zero, zero];
            for a in 0..A {
                for b in 0..B {
                    let (h, k) =
                        (Lanes::load_array(simd, block[ENDS + a]), Lanes::load_array(simd, block[ENDS + A + b]));
                    let corner = Corner::new(h, k, ln_unit);
                    let sign = if a == b { sign } else { -sign };
                    let mut integral = zero;
                    for &[square, inverse, weight] in nodes {
                        let kernel = corner.kernel(Lanes::splat(simd, square), Lanes::splat(simd, inverse));
                        integral = kernel.mul_add(weight, integral);
                    }
                    let first = corner.kernel(square, inverse) * sign * factor;
                    terms[0] += integral * sign;
                    terms[1] += first;
                    terms[2] += first * (corner.growth(square, inverse) - tanh);
                }
            }
            block[1] = terms[0].to_array();
            self.add(Lanes::load_array(simd, block[0]), Lanes::load_array(simd, block[4]), terms);
        }
    }

    /// Given the point x, the other variable is below the end e with probability cdf(e cosh z - x sinh z).
    #[inline(always)]
    fn segments(&mut self, segments: &Blocks<5>, z: f64) {
        let simd = self.0[0].simd;
        let (cosh, sinh) = if segments.length > 0 { (z.cosh(), z.sinh()) } else { return };
        for block in &segments.blocks {
            let (point, unit) = (Lanes::load_array(simd, block[1]), lanes::exp(-Lanes::load_array(simd, block[4])));
            let ends = [Lanes::load_array(simd, block[2]), Lanes::load_array(simd, block[3])];
            // Take the difference in the lower tail, where it keeps its digits.
            let mirrored = (ends[0] * cosh).simd_gt(point * sinh);
            let mirror = mirrored.select(Lanes::splat(simd, -1.0), Lanes::splat(simd, 1.0));
            let mut terms = [Lanes::splat(simd, 0.0); 3];
            for (end, scale) in [(ends[0], -unit), (ends[1], unit)] {
                let (t, rate) = ((end * cosh - point * sinh).clamp(-20.0, 20.0), end * sinh - point * cosh);
                let density = pdf_lanes(t) * scale;
                terms[0] += cdf_lanes(t * mirror) * mirror * scale;
                terms[1] += density * rate;
                terms[2] += density * t * (-rate * rate + 1.0);
            }
            self.add(Lanes::load_array(simd, block[0]), Lanes::splat(simd, 0.0), terms);
        }
    }
}

/// The log-likelihood of weighted sites at a correlation of exactly 1 (`positive`) or -1.
#[inline(always)]
pub fn extreme<'a>(sites: impl Iterator<Item = (&'a Interval, &'a Interval, f64)>, positive: bool) -> f64 {
    // Single sites' probabilities are multiplied while they stay in range, which spares a logarithm for each.
    let (mut sum, mut product) = (0.0, 1.0);
    for (a, b, weight) in sites {
        let [low, high] = if positive { b.shares } else { [1.0 - b.shares[1], 1.0 - b.shares[0]] };
        let overlap = a.shares[1].min(high) - a.shares[0].max(low);
        match (a.is_point(), b.is_point()) {
            (false, false) if overlap > 0.0 && weight == 1.0 && product > 1e-250 => product *= overlap,
            (false, false) if overlap > 0.0 => (sum, product) = (sum + weight * overlap.ln() + f64::ln(product), 1.0),
            (true, false) | (false, true) if overlap >= 0.0 => {}
            _ => return f64::NEG_INFINITY,
        }
        sum -= weight * (a.ln_probability + b.ln_probability);
    }
    sum + f64::ln(product)
}

#[cfg(test)]
mod tests {
    use super::*;
    use quadrat_base::lanes::{Kernel, dispatch};

    struct Differences;
    impl Kernel for Differences {
        type Output = ();
        fn run<S: Simd>(self, simd: S) {
            let ends = [(f64::NEG_INFINITY, 0.3), (-0.4, f64::INFINITY), (-0.2, 0.9), (0.6, 0.6)];
            let intervals = ends.map(|(lower, upper)| Interval::new(lower, upper));
            for (a, b) in intervals.iter().flat_map(|a| intervals.iter().map(move |b| (a, b))) {
                let mut likelihood = Likelihood::default();
                let place = likelihood.add(a, b, 2.0, 0.0);
                for z in [0.7, -1.1, 0.1] {
                    let [left, middle, right] = [z - 1e-4, z, z + 1e-4].map(|z| likelihood.at(simd, z));
                    assert!(((right.level - left.level) / 2e-4 - middle.slope).abs() < 1e-6, "{a:?} {b:?}");
                    assert!(((right.slope - left.slope) / 2e-4 - middle.curvature).abs() < 1e-5, "{a:?} {b:?}");
                }
                let (value, slopes) = likelihood.slopes(simd, 0.3, &[place]);
                assert!((value.slope - 2.0 * slopes[0]).abs() < 1e-12, "{a:?} {b:?}");
                assert!(likelihood.at(simd, 0.0).level.abs() < 1e-9);
                if let limit @ -1e9.. = extreme([(a, b, 1.0)].into_iter(), true) {
                    assert!((likelihood.at(simd, 12.0).level - 2.0 * limit).abs() < 1e-3, "{a:?} {b:?}");
                }
            }
        }
    }

    #[test]
    fn derivatives_and_limits_agree_with_the_likelihood_for_every_shape() {
        dispatch(Differences);
    }
}
