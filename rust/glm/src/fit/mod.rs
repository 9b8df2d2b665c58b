//! Maximum-likelihood fits. The solver's lanes hold several species, or one's several starts or Tweedie powers.

pub mod estimates;
pub(crate) mod fitted;
pub mod species;
pub(crate) mod support;

use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdMask, WIDTH};

use crate::family::law::Law;
use crate::family::special::lgamma;
use crate::family::tweedie;
use crate::family::{Family, Link, Observations, Shape};
use crate::likelihood::Likelihood;
use crate::solver::basis::Basis;
use crate::solver::design::Design;
use crate::solver::{EXACT, Goal, Solver};
use quadrat_base::matrix::dot;

/// Log odds that stand for infinity.
const FAR: f64 = 40.0;

#[derive(Clone, Debug)]
pub struct Fit {
    pub family: Family,
    /// Of the basis's columns. Where the maximum is at infinity, a point far on the way to it.
    pub coefficients: Vec<f64>,
    pub shape: Shape,
    pub log_likelihood: f64,
    pub converged: bool,
}

impl Fit {
    pub fn eta(&self, basis: &Basis, data: Observations, site: usize) -> f64 {
        data.offset[site] + dot(basis.matrix.row(site), &self.coefficients)
    }

    pub fn law(&self, basis: &Basis, data: Observations, site: usize) -> Law<'_> {
        Law::new(self.family, &self.shape, self.eta(basis, data, site), data.trials[site])
    }
}

/// Fits the species. A negative binomial's or Tweedie's shape is estimated unless it is `held`.
pub fn fit<S: Simd>(simd: S, family: Family, basis: &Basis, data: Observations, held: Option<&Shape>) -> Fit {
    fit_several(simd, family, basis, &[data], held.map(std::slice::from_ref)).swap_remove(0)
}

/// How many species `fit_several` takes: one if its lanes are needed to search for the shape.
pub fn several(family: Family, held: bool) -> usize {
    if !held && (family == Family::Tweedie || (family.has_theta() && family.frees_dispersion())) { 1 } else { WIDTH }
}

pub fn fit_several<S: Simd>(
    simd: S,
    family: Family,
    basis: &Basis,
    species: &[Observations],
    held: Option<&[Shape]>,
) -> Vec<Fit> {
    let family = if held.is_some() { family.holding() } else { family };
    let sites: Vec<_> = species.iter().map(|&data| basis.observed(data)).collect();
    let guess = |k: usize| {
        let (intercept, mut shape) = first_guess(family, species[k], &sites[k]);
        if let Some(held) = held.filter(|_| !family.is_continuous()) {
            (shape.dispersion, shape.power) = (held[k].dispersion, held[k].power);
        }
        let mut coefficients = vec![0.0; basis.matrix.columns];
        coefficients[basis.intercept] = intercept;
        Fit { family, coefficients, shape, log_likelihood: 0.0, converged: true }
    };
    let mut fits: Vec<_> = (0..species.len()).map(guess).collect();
    let seen: Vec<_> = (0..species.len()).filter(|&k| !sites[k].is_empty()).collect();
    if seen.is_empty() {
        return fits;
    }
    let (data, guesses): (Vec<_>, Vec<_>) = seen.iter().map(|&k| (species[k], fits[k].clone())).unzip();
    let rows = basis.observed_in_any(&data);
    let design = Design::whole(simd, &basis.matrix, &rows, 0);
    let mut problem =
        Problem { design, intercept: basis.intercept, likelihood: Likelihood::of_species(simd, family, &data, &rows) };
    let found = if several(family, held.is_some()) > 1 {
        problem.once(&guesses)
    } else if family == Family::Tweedie {
        vec![problem.best_power(&guesses[0], data[0])]
    } else if let Family::ZeroInflated { .. } = family {
        vec![problem.any_inflation(fit(simd, Family::NegativeBinomial { moments: false }, basis, data[0], None))]
    } else {
        vec![problem.either_peak(&guesses[0])]
    };
    for (k, mut fit) in seen.into_iter().zip(found) {
        fit.log_likelihood += constant(family, species[k], &sites[k]);
        fits[k] = fit;
    }
    fits
}

/// The part of a log-likelihood that depends on no parameter.
pub(crate) fn constant(family: Family, data: Observations, sites: &[usize]) -> f64 {
    let ln_factorial = |count: f64| if count > 1.0 { lgamma(count + 1.0) } else { 0.0 };
    data.total(sites, |site| match (family, data.y[site], data.trials[site]) {
        (Family::Poisson | Family::NegativeBinomial { .. } | Family::ZeroInflated { .. }, y, _) => -ln_factorial(y),
        (Family::OrderedBeta { top, .. }, y, _) => -top.ln() * f64::from(y % top > 0.0),
        (Family::Binomial(_), y, trials) => ln_factorial(trials) - ln_factorial(y) - ln_factorial(trials - y),
        (Family::Gamma, y, _) => -y.ln(),
        (Family::Ordinal { .. } | Family::Tweedie | Family::Gaussian, ..) => 0.0,
    })
}

/// The intercept and shape that match the species' mean and variance.
fn first_guess(family: Family, data: Observations, sites: &[usize]) -> (f64, Shape) {
    let n = if sites.is_empty() { 1.0 } else { data.total(sites, |_| 1.0) };
    let average = |values: &[f64]| data.total(sites, |site| values[site]) / n;
    let (mean, offset) = (average(data.y), average(data.offset));
    // The complementary log-log has one very short tail, so the start keeps every site out of that.
    let offsets = sites.iter().map(|&site| data.offset[site]);
    let safe = |link, furthest: fn(f64, f64) -> f64| {
        if link == Link::Cloglog { offsets.fold(offset, furthest) } else { offset }
    };
    let variance = data.total(sites, |site| (data.y[site] - mean).powi(2)) / (n - 1.0).max(1.0);
    let mut shape = Shape { dispersion: 1.0, power: 1.5, thresholds: Vec::new() };
    let intercept = match family {
        Family::Binomial(link) => {
            link.quantile((mean * n + 0.1) / (average(data.trials) * n + 0.2)) - safe(link, f64::max)
        }
        Family::Ordinal { link, classes } => {
            let up_to =
                |class: usize| link.quantile(data.total(sites, |site| f64::from(data.y[site] <= class as f64)) / n);
            shape.thresholds = (0..classes - 1).map(up_to).collect();
            let first = shape.thresholds.iter().copied().find(|threshold| threshold.is_finite()).unwrap_or(0.0);
            shape.thresholds.iter_mut().for_each(|threshold| *threshold -= first);
            -first - safe(link, f64::min)
        }
        Family::OrderedBeta { top, .. } => {
            let share = |test: &dyn Fn(f64) -> bool| data.total(sites, |site| f64::from(test(data.y[site]))) / n;
            let (none, all, inside) = (share(&|y| y == 0.0), share(&|y| y == top), share(&|y| y % top > 0.0));
            let typical =
                if inside > 0.0 { data.total(sites, |site| data.y[site] % top) / (n * inside * top) } else { 0.5 };
            // An end that was never seen has its cut point far off, where the solver leaves it.
            let (centre, odds) = (Link::Logit.quantile(typical), |share| Link::Logit.quantile(share).clamp(-FAR, FAR));
            let low = centre + odds(none).min(FAR - 1.0);
            shape.thresholds = vec![low, (centre - odds(all)).max(low + 0.1)];
            shape.dispersion = 0.5 * typical * (1.0 - typical);
            centre - offset
        }
        Family::Gaussian => {
            shape.dispersion = variance.max(1e-20 * mean * mean).max(1e-200);
            mean - offset
        }
        Family::Poisson
        | Family::NegativeBinomial { .. }
        | Family::ZeroInflated { .. }
        | Family::Tweedie
        | Family::Gamma => {
            let effort = (data.total(sites, |site| (data.offset[site] - offset).exp()) / n).max(1.0);
            (if mean > 0.0 { mean } else { 1e-15 } / effort).ln() - offset
        }
    };
    if let Family::ZeroInflated { .. } = family {
        shape.thresholds = vec![-2.0];
    }
    if family.has_theta() {
        // Counts within 5% of Poisson variance get theta = 10,000.
        shape.dispersion = if variance > 1.05 * mean { (variance - mean) / (mean * mean) } else { 1e-4 };
    }
    (intercept, shape)
}

struct Problem<S: Simd> {
    design: Design<S>,
    intercept: usize,
    likelihood: Likelihood<S>,
}

impl<S: Simd> Problem<S> {
    /// Maximises from `point`, and returns each lane's fit, without the constant of its log-likelihood.
    fn solve(&self, likelihood: &Likelihood<S>, mut point: Vec<Lanes<S>>, lanes: usize) -> Vec<Fit> {
        let mut solver = Solver::new(&self.design, likelihood);
        let maximum = solver.maximise(&self.design, likelihood, &mut point, Goal::within(EXACT));
        let (values, ratios) = likelihood.profiled(maximum.value);
        let lane_fit = |lane: usize| {
            let mut shape = likelihood.shape(&point, lane);
            shape.dispersion *= ratios[lane];
            Fit {
                family: likelihood.family,
                coefficients: point[..self.design.width].iter().map(|coefficient| coefficient[lane]).collect(),
                shape,
                log_likelihood: values[lane],
                converged: maximum.converged.test(lane),
            }
        };
        (0..lanes).map(lane_fit).collect()
    }

    fn once(&mut self, guesses: &[Fit]) -> Vec<Fit> {
        let starts: Vec<_> = guesses.iter().map(|guess| (&guess.coefficients[..], &guess.shape)).collect();
        let point = self.likelihood.start_each(&starts);
        self.solve(&self.likelihood, point, guesses.len())
    }

    /// The likelihood in theta can peak both inside and at the Poisson limit, so start from both sides.
    fn either_peak(&mut self, guess: &Fit) -> Fit {
        let mut point = self.likelihood.start(&guess.coefficients, &guess.shape);
        let width = self.design.width;
        let poisson = self.solve(&self.likelihood.poisson(), point[..width].to_vec(), 1).swap_remove(0);
        for (coefficient, &fitted) in point.iter_mut().zip(&poisson.coefficients) {
            coefficient.as_mut_slice()[..4].fill(fitted);
        }
        let wide = point[width][0] + 0.5;
        let starts = [0.0, 0.3 * wide, 0.6 * wide, wide, 0.5 * wide, 0.75 * wide, wide, wide + 1.0];
        point[width] = Lanes::from_slice(self.likelihood.simd, &starts);
        best(self.solve(&self.likelihood, point, WIDTH))
    }

    /// Zeros may be put down to a small theta or to inflation. One start is the `plain` negative binomial itself.
    fn any_inflation(&mut self, plain: Fit) -> Fit {
        let shapes =
            [(-FAR, 1.0), (-3.0, 1.0), (-1.5, 0.5), (-0.5, 0.5), (-0.5, 0.0), (0.5, 0.2), (1.5, 0.2), (1.5, 0.0)];
        let start = |(odds, share): (f64, f64)| {
            let mut start = plain.clone();
            (start.shape.thresholds, start.shape.dispersion) = (vec![odds], share * plain.shape.dispersion);
            start.coefficients[self.intercept] += odds.exp().ln_1p();
            start
        };
        best(self.once(&shapes.map(start)))
    }

    /// Scans the powers, then closes in on the best by parabolas.
    fn best_power(&mut self, guess: &Fit, data: Observations) -> Fit {
        let positive = tweedie::positive(data);
        if positive.is_empty() {
            return self.once(std::slice::from_ref(guess)).swap_remove(0);
        }
        let ((least, most), typical) = (tweedie::POWERS, positive[positive.len() / 2].0);
        let mut fits_at = |powers: &[f64], known: &[Fit]| {
            let (simd, point) = (self.likelihood.simd, self.likelihood.start(&guess.coefficients, &guess.shape));
            let power = |lane: usize| powers[lane.min(powers.len() - 1)];
            self.likelihood.power = Lanes::from_fn(simd, power);
            // A dispersion in the data's units makes the tolerance mean the same in grams and in tonnes.
            self.likelihood.held = Lanes::from_fn(simd, |lane| 0.01 * typical.powf(2.0 - power(lane)));
            let mut fits = self.solve(&self.likelihood, point, powers.len());
            for Fit { shape, log_likelihood, .. } in &mut fits {
                let kernel = *log_likelihood * shape.dispersion;
                (shape.dispersion, *log_likelihood) = tweedie::best_dispersion(
                    &positive,
                    self.likelihood.total_weight[0],
                    kernel,
                    shape.power,
                    0.0,
                    between(known, shape.power),
                );
            }
            fits
        };
        let mut fits = fits_at(&std::array::from_fn::<_, WIDTH, _>(|k| least + (most - least) * k as f64 / 7.0), &[]);
        for spacing in [0.02, 0.003] {
            let centre = vertex(&mut fits).clamp(least + spacing, most - spacing);
            let more = fits_at(&[centre - spacing, centre, centre + spacing], &fits);
            fits.extend(more);
        }
        let last = vertex(&mut fits).clamp(least, most);
        let more = fits_at(&[last], &fits);
        fits.extend(more);
        best(fits)
    }
}

/// The dispersion at a power, from the fits on either side of it. They are in order of power.
fn between(fits: &[Fit], power: f64) -> Option<f64> {
    let pair = fits.windows(2).find(|pair| pair[1].shape.power >= power)?;
    let (below, above) = (&pair[0].shape, &pair[1].shape);
    let share = (power - below.power) / (above.power - below.power);
    Some(below.dispersion * (above.dispersion / below.dispersion).powf(share))
}

fn best(fits: Vec<Fit>) -> Fit {
    // A start that stalled near the top is no failure if another finished there.
    let merit = |fit: &Fit| if fit.converged { fit.log_likelihood + 1e-4 } else { fit.log_likelihood.max(f64::MIN) };
    fits.into_iter().reduce(|a, b| if merit(&b) > merit(&a) + 1e-9 { b } else { a }).expect("at least one start")
}

/// The power at the top of the parabola through the best fit and its neighbours.
fn vertex(fits: &mut Vec<Fit>) -> f64 {
    fits.sort_by(|a, b| a.shape.power.total_cmp(&b.shape.power));
    fits.dedup_by(|a, b| (a.shape.power - b.shape.power).abs() < 1e-6);
    let top = (0..fits.len()).max_by(|&a, &b| fits[a].log_likelihood.total_cmp(&fits[b].log_likelihood)).unwrap_or(0);
    let middle = top.clamp(1, fits.len() - 2);
    let [a, b, c] = [middle - 1, middle, middle + 1].map(|k| (fits[k].shape.power, fits[k].log_likelihood));
    let (left, right) = ((b.1 - a.1) / (b.0 - a.0), (c.1 - b.1) / (c.0 - b.0));
    if left > right {
        ((a.0 + b.0) / 2.0 + left / (left - right) * (c.0 - a.0) / 2.0).clamp(a.0, c.0)
    } else {
        fits[top].shape.power
    }
}
