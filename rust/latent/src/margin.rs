//! One species' observations, each an interval of a standard normal variable.

use std::collections::HashMap;

use quadrat_base::normal;

use crate::condensed::Side;

/// An interval this narrow is taken as a point, since its probability would be lost in rounding.
const NARROW: f64 = 1e-3;
/// Beyond this an end counts as infinite, and a whole interval as a point.
const FAR: f64 = 7.0;
pub const MISSING: u32 = u32::MAX;

/// An interval, or a point if its ends are equal.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub lower: f64,
    pub upper: f64,
    /// The distribution function at each end.
    pub shares: [f64; 2],
    pub ln_probability: f64,
    /// The expected latent value.
    pub score: f64,
}

impl Interval {
    pub fn new(lower: f64, upper: f64) -> Self {
        if upper - lower < NARROW || lower > FAR - 1.0 || upper < 1.0 - FAR {
            let nearest = 0f64.max(lower).min(upper);
            let at = if upper - lower < 1.0 / FAR { lower.midpoint(upper) } else { nearest + nearest.recip() };
            let at = at.clamp(-FAR, FAR);
            return Self { lower: at, upper: at, shares: [normal::cdf(at); 2], ln_probability: 0.0, score: at };
        }
        let lower = if lower < -FAR { f64::NEG_INFINITY } else { lower };
        let upper = if upper > FAR { f64::INFINITY } else { upper };
        let shares = [normal::cdf(lower), normal::cdf(upper)];
        let probability = if lower > 0.0 { normal::cdf(-lower) - normal::cdf(-upper) } else { shares[1] - shares[0] };
        let score = (normal::pdf(lower) - normal::pdf(upper)) / probability;
        Self { lower, upper, shares, ln_probability: probability.ln(), score }
    }

    /// The intervals of ordered classes that hold these numbers of sites.
    pub fn of_classes(counts: &[f64]) -> Vec<Self> {
        let total: f64 = counts.iter().sum();
        let (mut below, mut upper) = (0.0, f64::NEG_INFINITY);
        let next = |count: &f64| {
            let lower = upper;
            below += count;
            upper = normal::quantile(below / total);
            if *count > 0.0 { Self::new(lower, upper) } else { Self::new(0.0, 0.0) }
        };
        counts.iter().map(next).collect()
    }

    pub fn is_point(&self) -> bool {
        self.lower == self.upper
    }

    /// The expected value of (Z^2 - 1) / sqrt(2), which is the score of the latent scale.
    fn spread(&self) -> f64 {
        let moment = |x: f64| if x.is_finite() { x * normal::pdf(x) } else { 0.0 };
        let excess = if self.is_point() {
            self.score * self.score - 1.0
        } else {
            (moment(self.lower) - moment(self.upper)) / self.ln_probability.exp()
        };
        excess * std::f64::consts::FRAC_1_SQRT_2
    }
}

/// What all species share of the sites.
#[derive(Clone, Copy, Default)]
pub struct Sites<'a> {
    pub weights: Option<&'a [f64]>,
    /// If the sites come in groups that have the same covariates, each site's.
    pub groups: Option<&'a [usize]>,
}

impl Sites<'_> {
    #[inline(always)]
    pub fn weight(&self, site: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[site])
    }

    #[inline(always)]
    pub fn group(&self, site: usize) -> usize {
        self.groups.map_or(0, |groups| groups[site])
    }
}

/// The distinct intervals of a species, and which of them each site falls in.
pub struct Margin {
    /// Those of each group of sites in turn, and how many a group has.
    pub intervals: Vec<Interval>,
    pub width: usize,
    pub codes: Vec<u32>,
    /// A bit for each site at which the species was observed, and their number.
    pub observed: Vec<u64>,
    pub sites: f64,
    /// Those that are not in its lowest class, or not in its highest, whichever are fewer.
    pub distinctive: f64,
    /// The variance of the scores, which is the share of information on location that is kept.
    pub information: f64,
    /// The share of information on scale that is kept: one for points, and none for two classes.
    pub scale_information: f64,
    /// The mean weight of its sites, each counted by its weight times its squared score; and by its weight alone.
    pub weight_of_scores: f64,
    pub weight_of_sites: f64,
    pub sides: Vec<Side>,
}

impl Margin {
    /// From the ends of each site's interval, which are NaN at a missing cell.
    pub fn of_intervals(lower: &[f64], upper: &[f64], sites: &Sites) -> Self {
        let mut intervals = Vec::new();
        let mut known = HashMap::new();
        let code = |(&lower, &upper): (&f64, &f64)| {
            if lower.is_nan() || upper.is_nan() {
                return MISSING;
            }
            *known.entry((lower.to_bits(), upper.to_bits())).or_insert_with(|| {
                intervals.push(Interval::new(lower, upper));
                intervals.len() as u32 - 1
            })
        };
        let codes: Vec<_> = lower.iter().zip(upper).map(code).collect();
        let sides = [true, false].into_iter().filter(|_| sites.weights.is_none());
        let sides = sides.filter_map(|below| Side::of(&intervals, &codes, below)).collect();
        Self { sides, ..Self::new(intervals.len(), intervals, codes, sites) }
    }

    /// From each site's class, numbered in order from zero, or negative at a missing cell.
    pub fn of_classes(classes: &[i8], sites: &Sites) -> Self {
        let width = classes.iter().max().map_or(0, |&top| usize::try_from(top).map_or(0, |top| top + 1));
        let codes = coded(classes, width, sites);
        Self::new(width, Interval::of_classes(&tally(&codes, width, sites)), codes, sites)
    }

    /// From the classes, and the ends of each class's interval in each group of sites: NaN if it has no site there.
    pub fn of_groups(classes: &[i8], lower: &[f64], upper: &[f64], width: usize, sites: &Sites) -> Self {
        let interval = |(&lower, &upper): (&f64, &f64)| {
            if lower.is_nan() { Interval::new(f64::NEG_INFINITY, f64::INFINITY) } else { Interval::new(lower, upper) }
        };
        Self::new(width, lower.iter().zip(upper).map(interval).collect(), coded(classes, width, sites), sites)
    }

    fn new(width: usize, intervals: Vec<Interval>, codes: Vec<u32>, weighted: &Sites) -> Self {
        let word = |codes: &[u32]| codes.iter().rev().fold(0, |word, &code| word << 1 | u64::from(code != MISSING));
        let observed: Vec<_> = codes.chunks(64).map(word).collect();
        let sites: f64 = observed.iter().map(|word| f64::from(word.count_ones())).sum();
        let counts = tally(&codes, intervals.len(), weighted);
        let (mut sums, mut raised, mut lowered, total) = ([0.0; 5], 0.0, 0.0, counts.iter().sum::<f64>());
        for (interval, sites) in intervals.iter().zip(tally(&codes, intervals.len(), &Sites::default())) {
            raised += sites * f64::from(interval.lower.is_finite());
            lowered += sites * f64::from(interval.upper.is_finite());
        }
        for (interval, count) in intervals.iter().zip(counts) {
            let (score, spread) = (interval.score, interval.spread());
            for (sum, term) in sums.iter_mut().zip([score, spread, score * score, score * spread, spread * spread]) {
                *sum += term * count / total;
            }
        }
        let [mean, spread, squares, products, spreads] = sums;
        let (information, covariance) = (squares - mean * mean, products - mean * spread);
        let scale_information = (spreads - spread * spread - covariance * covariance / information).clamp(0.0, 1.0);
        // Less than a tenth of one site's worth is left when the covariates predict the species perfectly.
        let information = if information * sites > 0.1 { information } else { 0.0 };
        let squared: Option<Vec<_>> = weighted.weights.map(|weights| weights.iter().map(|own| own * own).collect());
        let twice = tally(&codes, intervals.len(), &Sites { weights: squared.as_deref(), ..*weighted });
        let scored: f64 = intervals.iter().zip(&twice).map(|(interval, twice)| twice * interval.score.powi(2)).sum();
        let (weight_of_scores, weight_of_sites) = (scored / (squares * total), twice.iter().sum::<f64>() / total);
        let (distinctive, sides) = (raised.min(lowered).max(1.0), Vec::new());
        Self {
            intervals,
            width,
            codes,
            observed,
            sites,
            distinctive,
            information,
            scale_information,
            weight_of_scores,
            weight_of_sites,
            sides,
        }
    }
}

fn coded(classes: &[i8], width: usize, sites: &Sites) -> Vec<u32> {
    let code =
        |(site, &class)| usize::try_from(class).map_or(MISSING, |class| (sites.group(site) * width + class) as u32);
    classes.iter().enumerate().map(code).collect()
}

fn tally(codes: &[u32], number: usize, sites: &Sites) -> Vec<f64> {
    let mut counts = vec![0.0; number];
    let observed = codes.iter().enumerate().filter(|&(_, &code)| code != MISSING);
    observed.for_each(|(site, &code)| counts[code as usize] += sites.weight(site));
    counts
}
