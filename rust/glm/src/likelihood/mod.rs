//! One species' log-likelihood and its derivatives, for eight fits at a time.
//!
//! Terms that depend on no parameter are left out; `fit` adds them once.

mod binomial;
mod negative_binomial;
mod ordered_beta;
mod ordinal;
mod power;
#[cfg(test)]
mod tests;
mod weights;
mod zero_inflated;

use std::ops::Range;

use quadrat_base::lanes::{self, Lanes, Mask, Simd, SimdBase, SimdFloat, SimdMask, WIDTH};

use crate::family::{Family, Observations, Shape};
use negative_binomial::{Counts, Dispersion};
use power::Variance;
pub use power::gamma_normaliser;
use weights::{Even, Weights};

/// Sites are taken this many at a time, so that their derivatives stay in the first cache.
pub const CHUNK: usize = 64;

/// The derivatives of a run of sites, by their linear predictors and by the free shape parameters.
#[derive(Clone)]
pub struct Terms<S: Simd> {
    pub value: Lanes<S>,
    pub score: Vec<Lanes<S>>,
    /// Minus the second derivative.
    pub weight: Vec<Lanes<S>>,
    /// Minus the mixed derivative: a run of `score.len()` for each shape parameter.
    pub cross: Vec<Lanes<S>>,
    pub shape_score: Vec<Lanes<S>>,
    /// Each shape parameter's information with the one before it, and with itself.
    pub shape_weight: Vec<[Lanes<S>; 2]>,
}

impl<S: Simd> Terms<S> {
    pub fn new(simd: S, sites: usize, shapes: usize) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            value: zero,
            score: vec![zero; sites],
            weight: vec![zero; sites],
            cross: vec![zero; sites * shapes],
            shape_score: vec![zero; shapes],
            shape_weight: vec![[zero; 2]; shapes],
        }
    }
}

/// Shares that are all equal have no finite precision, so their standard deviation is kept above 1% of what is typical
/// of them, or of their complement.
pub fn least_dispersion(data: Observations, top: f64) -> f64 {
    let inside: Vec<_> = (0..data.y.len()).filter(|&site| data.has(site) && data.y[site] % top > 0.0).collect();
    let mean = (inside.iter().map(|&site| data.y[site] / top).sum::<f64>() + 1e-300) / (inside.len() as f64 + 2e-300);
    1e-4 * mean * (1.0 - mean)
}

/// A value for each of some species, with the last in the lanes that are left.
#[inline(always)]
pub fn in_lanes<S: Simd>(simd: S, species: usize, value: impl Fn(usize) -> f64) -> Lanes<S> {
    let mut values = [value(species - 1); WIDTH];
    (0..species - 1).for_each(|k| values[k] = value(k));
    Lanes::load_array(simd, values)
}

#[derive(Clone)]
pub struct Likelihood<S: Simd> {
    pub simd: S,
    pub family: Family,
    pub y: Vec<Lanes<S>>,
    pub offset: Vec<Lanes<S>>,
    /// Empty unless the family is binomial and some site has more than one trial.
    trials: Vec<Lanes<S>>,
    /// What each site's log-likelihood is multiplied by. Empty if they count alike.
    weights: Vec<Lanes<S>>,
    /// Their sum, or the number of sites.
    pub total_weight: Lanes<S>,
    /// Weigh by the expected information, as score tests and standard errors do, instead of the observed.
    expected: bool,
    /// How many shape parameters follow the coefficients in a point.
    pub shapes: usize,
    /// The held dispersion; in the ordinal family, the first threshold, which the intercept stands in for.
    pub held: Lanes<S>,
    pub power: Lanes<S>,
    /// The dispersion at which a negative binomial's variance is about twice its mean; or the least that a beta may have.
    unit: Lanes<S>,
    counts: Counts<S>,
    /// For each lane, the ordinal classes that it has.
    classes: Vec<Vec<usize>>,
    /// The lanes of an ordered beta that have nothing between none and all, so that their cut points are one.
    tied: Mask<S>,
}

impl<S: Simd> Likelihood<S> {
    /// The likelihood of these sites' observations, the same in every lane.
    pub fn new(simd: S, family: Family, data: Observations, sites: &[usize]) -> Self {
        Self::of_species(simd, family, &[data], sites)
    }

    /// With a species in each lane, and the last in those that are left. A missing cell has no weight.
    pub fn of_species(simd: S, family: Family, species: &[Observations], sites: &[usize]) -> Self {
        let complete = |data: &Observations| data.weights.is_none() && sites.iter().all(|&site| data.has(site));
        // A missing cell repeats one that is not, so that its derivatives are finite and its class is known.
        let spare: Vec<_> = species.iter().map(|data| sites.iter().copied().find(|&site| data.has(site))).collect();
        let table = |value: fn(&Observations, usize) -> f64| {
            let cell = |k: usize, site: usize| {
                value(&species[k], if species[k].has(site) { site } else { spare[k].unwrap_or(site) })
            };
            sites.iter().map(|&site| in_lanes(simd, species.len(), |k| cell(k, site))).collect()
        };
        let weight = |k: usize, site: usize| if species[k].has(site) { species[k].weight(site) } else { 0.0 };
        let moment = |power: i32| {
            let seen = |k: usize| sites.iter().copied().filter(move |&site| species[k].has(site));
            in_lanes(simd, species.len(), |k| {
                seen(k).map(|site| weight(k, site) * species[k].y[site].powi(power)).sum()
            })
        };
        let several = |data: &Observations| sites.iter().any(|&site| data.trials[site] != 1.0);
        let several = matches!(family, Family::Binomial(_)) && species.iter().any(several);
        let weights = sites.iter().map(|&site| in_lanes(simd, species.len(), |k| weight(k, site)));
        let unit = if let Family::OrderedBeta { top, .. } = family {
            in_lanes(simd, species.len(), |k| least_dispersion(species[k], top))
        } else if family.has_theta() {
            (moment(1) + 1.0) / (moment(2) + 1.0)
        } else {
            Lanes::splat(simd, 1.0)
        };
        let mut likelihood = Self {
            simd,
            family,
            y: table(|data, site| data.y[site]),
            offset: table(|data, site| data.offset[site]),
            trials: if several { table(|data, site| data.trials[site]) } else { Vec::new() },
            weights: if species.iter().all(complete) { Vec::new() } else { weights.collect() },
            total_weight: moment(0),
            expected: false,
            shapes: family.thresholds() + usize::from(family.frees_dispersion()),
            held: Lanes::splat(simd, 1.0),
            power: Lanes::splat(simd, 1.5),
            unit,
            counts: Counts::default(),
            classes: Vec::new(),
            tied: Mask::splat(simd, false),
        };
        likelihood.summarise(species.len() == 1);
        likelihood
    }

    /// Call after writing to `y`. With `alike`, all lanes hold the same values.
    pub fn summarise(&mut self, alike: bool) {
        match self.family {
            Family::NegativeBinomial { .. } | Family::ZeroInflated { .. } => {
                self.counts = Counts::new(self.simd, &self.y, &self.weights, alike)
            }
            Family::Ordinal { classes, .. } => self.classes = ordinal::close_gaps(&mut self.y, classes),
            Family::OrderedBeta { top, .. } => {
                let all = Mask::splat(self.simd, true);
                self.tied = self.y.iter().fold(all, |tied, y| tied & (y.simd_eq(0.0) | y.simd_eq(top)));
            }
            Family::Poisson | Family::Binomial(_) | Family::Tweedie | Family::Gamma | Family::Gaussian => {}
        }
    }

    /// The same counts under the Poisson limit.
    pub fn poisson(&self) -> Self {
        Self { family: Family::Poisson, shapes: 0, ..self.clone() }
    }

    /// A typical size of the linear predictor. Only an identity link has the data's units.
    pub fn scale(&self) -> Lanes<S> {
        if self.family == Family::Gaussian { self.held.sqrt() } else { Lanes::splat(self.simd, 1.0) }
    }

    pub fn frees_dispersion(&self) -> bool {
        self.shapes > self.family.thresholds()
    }

    /// The free parameter is ln(1 + dispersion / unit): linear at the Poisson limit, logarithmic far from it. A beta's
    /// is ln(dispersion / unit).
    #[inline(always)]
    fn dispersion(&self, shape: &[Lanes<S>]) -> Dispersion<S> {
        let (free, least) = (self.frees_dispersion(), f64::from(!self.family.has_theta()));
        let value = if free { (lanes::exp_m1(shape[self.shapes - 1]) + least) * self.unit } else { self.held };
        Dispersion { value, unit: self.unit, free }
    }

    /// Holds what is held of `shape`, and returns the point that these coefficients and its other parameters make.
    pub fn start(&mut self, coefficients: &[f64], shape: &Shape) -> Vec<Lanes<S>> {
        self.start_each(&[(coefficients, shape)])
    }

    /// The same with a start for each species.
    pub fn start_each(&mut self, starts: &[(&[f64], &Shape)]) -> Vec<Lanes<S>> {
        let (simd, species) = (self.simd, starts.len());
        let mut point: Vec<_> = (0..starts[0].0.len()).map(|a| in_lanes(simd, species, |k| starts[k].0[a])).collect();
        self.held = in_lanes(simd, species, |k| starts[k].1.dispersion);
        self.power = in_lanes(simd, species, |k| starts[k].1.power);
        if matches!(self.family, Family::Ordinal { .. }) {
            let threshold = |k: usize| {
                Lanes::from_fn(simd, |lane| {
                    let thresholds = &starts[lane.min(species - 1)].1.thresholds;
                    self.classes[lane].get(k..k + 2).map_or(0.0, |pair| thresholds[pair[0]])
                })
            };
            point.extend((1..=self.shapes).map(threshold));
            self.held = threshold(0);
        } else {
            point.extend((0..self.family.thresholds()).map(|a| in_lanes(simd, species, |k| starts[k].1.thresholds[a])));
        }
        if self.frees_dispersion() {
            let least = f64::from(!self.family.has_theta());
            point.push(Lanes::from_fn(simd, |lane| (self.held[lane] / self.unit[lane] - least).max(0.0).ln_1p()));
        }
        point
    }

    /// The shape that one lane of a point stands for.
    pub fn shape(&self, point: &[Lanes<S>], lane: usize) -> Shape {
        let free = &point[point.len() - self.shapes..];
        let thresholds = free[..self.family.thresholds()].iter().map(|own| own[lane]).collect();
        let mut shape = Shape { dispersion: self.dispersion(free).value[lane], power: self.power[lane], thresholds };
        if self.frees_dispersion() && self.family.has_theta() && free[self.shapes - 1][lane] < 1e-8 {
            shape.dispersion = 0.0;
        } else if self.tied.test(lane) {
            shape.thresholds[1] = shape.thresholds[0];
        } else if let Family::Ordinal { classes, .. } = self.family {
            let seen = &self.classes[lane];
            let threshold = |class: usize| match seen.partition_point(|&other| other <= class) {
                0 => f64::NEG_INFINITY,
                below if below == seen.len() => f64::INFINITY,
                1 => self.held[lane],
                below => free[below - 2][lane],
            };
            shape.thresholds = (0..classes - 1).map(threshold).collect();
        }
        shape
    }

    /// Turns to the expected information at `point`, which is returned without its dispersion. That is orthogonal
    /// to the coefficients, so score statistics and standard errors hold it.
    pub fn hold_for_score(&mut self, point: &[Lanes<S>]) -> Vec<Lanes<S>> {
        let mut point = point.to_vec();
        if self.frees_dispersion() {
            self.held = Lanes::from_fn(self.simd, |lane| self.shape(&point, lane).dispersion);
            self.shapes -= 1;
            point.pop();
        }
        self.expected = true;
        point
    }

    /// Fills `terms` for a run of at most `CHUNK` sites.
    #[inline(always)]
    pub fn terms(&self, sites: Range<usize>, eta: &[Lanes<S>], shape: &[Lanes<S>], terms: &mut Terms<S>) {
        match self.weights.get(sites.clone()) {
            Some(weights) => self.weighted_terms(sites, weights, eta, shape, terms),
            None => self.weighted_terms(sites, Even, eta, shape, terms),
        }
    }

    #[inline(always)]
    fn weighted_terms(
        &self,
        sites: Range<usize>,
        weights: impl Weights<S>,
        eta: &[Lanes<S>],
        shape: &[Lanes<S>],
        terms: &mut Terms<S>,
    ) {
        let (simd, y) = (self.simd, (&self.y[sites.clone()], weights));
        let counts = (sites.start == 0).then_some(&self.counts);
        match self.family {
            Family::NegativeBinomial { .. } => {
                negative_binomial::terms(simd, y, eta, self.dispersion(shape), counts, self.expected, terms);
            }
            Family::ZeroInflated { .. } => {
                zero_inflated::terms(simd, y, eta, (shape[0], self.dispersion(shape)), counts, self.expected, terms);
            }
            Family::OrderedBeta { top, .. } => {
                let shape = ([shape[0], shape[1]], self.tied, self.dispersion(shape).value.recip(), top);
                ordered_beta::terms(simd, y, eta, shape, self.expected, terms);
            }
            Family::Binomial(link) => binomial::terms(simd, link, y, self.trials.get(sites), eta, self.expected, terms),
            Family::Ordinal { link, .. } => {
                let top = Lanes::from_fn(simd, |lane| self.classes[lane].len() as f64 - 1.0);
                ordinal::terms(simd, link, y, eta, (self.held, shape, top), terms);
            }
            Family::Gaussian => power::terms(simd, Variance::Constant, y, eta, self.held, self.expected, terms),
            Family::Poisson => power::terms(simd, Variance::Mean, y, eta, self.held, self.expected, terms),
            Family::Tweedie => power::terms(simd, Variance::Power(self.power), y, eta, self.held, self.expected, terms),
            Family::Gamma => power::terms(simd, Variance::Square, y, eta, self.held, self.expected, terms),
        }
    }

    /// The log-likelihood up to a constant, and the best dispersion as a multiple of the held one.
    ///
    /// Gamma and Gaussian coefficients do not depend on the dispersion, so it is maximised out afterwards.
    pub fn profiled(&self, value: Lanes<S>) -> ([f64; WIDTH], [f64; WIDTH]) {
        let each = std::array::from_fn(|lane| {
            power::profiled(self.family, value[lane], self.held[lane], self.total_weight[lane])
        });
        (each.map(|pair| pair.0), each.map(|pair| pair.1))
    }
}
