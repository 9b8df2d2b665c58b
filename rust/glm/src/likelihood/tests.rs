//! Every family's derivatives against finite differences, and its value against its distribution function.

use quadrat_base::lanes::{Kernel, Lanes, Simd, dispatch};

use super::Likelihood;
use crate::family::law::Law;
use crate::family::{Family, Link, Observations, Shape};
use crate::solver::Solver;
use crate::solver::design::Design;
use quadrat_base::matrix::{Matrix, dot};

const SITES: usize = 70;

struct Check {
    family: Family,
    dispersion: f64,
    width: usize,
    weighted: bool,
}

impl Kernel for Check {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        let Self { family, dispersion, width, weighted } = self;
        let entry = |site: usize, column: usize| match column {
            0 => 1.0,
            1 => f64::from(site >= 30),
            _ => ((site * column) as f64).sin(),
        };
        let (matrix, rows) = (Matrix::from_fn(SITES, width, entry), (0..SITES).collect::<Vec<_>>());
        let coefficients: Vec<_> = (0..width).map(|column| 1.2 / (1 + column) as f64).collect();
        let shape = Shape { dispersion, power: 1.4, thresholds: vec![0.0, 1.9, 2.7, 3.4] };
        let trials = vec![if width > 3 { 6.0 } else { 1.0 }; SITES];
        let law = |site: usize, shift: f64| {
            Law::new(family, &shape, dot(matrix.row(site), &coefficients) + shift, trials[site])
        };
        let y: Vec<_> = (0..SITES).map(|site| law(site, 0.0).quantile((0.618 * site as f64 + 0.3).fract())).collect();
        let weights: Vec<_> = (0..SITES).map(|site| 0.3 + (site % 4) as f64 * 0.45).collect();
        let data =
            Observations { y: &y, offset: &[0.0; SITES], trials: &trials, weights: weighted.then_some(&weights) };
        let (design, mut likelihood) =
            (Design::whole(simd, &matrix, &rows, 0), Likelihood::new(simd, family, data, &rows));
        let point = likelihood.start(&coefficients, &shape);
        let mut solver = Solver::new(&design, &likelihood);
        let mut at = |a: usize, step: f64| {
            let mut moved = point.clone();
            moved[a] += step;
            let value = solver.evaluate(&design, &likelihood, &moved)[0];
            let first = |lanes: &[Lanes<S>]| lanes.iter().map(|entry| entry[0]).collect::<Vec<_>>();
            (value, first(&solver.system.gradient), first(solver.system.row(a)))
        };
        let close = |ours: f64, other: f64| {
            assert!((ours - other).abs() < 1e-5 * (1.0 + other.abs()), "{family:?}: {ours} {other}")
        };
        for a in 0..point.len() {
            let ((_, gradient, information), up, down) = (at(a, 0.0), at(a, 1e-5), at(a, -1e-5));
            close(gradient[a], (up.0 - down.0) / 2e-5);
            information.iter().enumerate().for_each(|(b, &entry)| close(entry, (down.1[b] - up.1[b]) / 2e-5));
        }
        if family.is_discrete() {
            let ln_mass = |site: usize, shift: f64| {
                let [below, at] = law(site, shift).interval(y[site]);
                if at.0 < -0.7 { at.0.exp() - below.0.exp() } else { below.1.exp() - at.1.exp() }.ln()
            };
            close(at(0, 0.2).0 - at(0, 0.0).0, data.total(&rows, |site| ln_mass(site, 0.2) - ln_mass(site, 0.0)));
        }
    }
}

fn check(family: Family, dispersion: f64) {
    // Narrow and dense, sparse, and too wide for the registers.
    for width in [3, 6, 11] {
        for weighted in [false, true] {
            dispatch(Check { family, dispersion, width, weighted });
        }
    }
}

#[test]
fn negative_binomial_down_to_the_poisson_limit() {
    for dispersion in [5.0, 0.4, 1e-3, 1e-5] {
        check(Family::NegativeBinomial { moments: false }, dispersion);
    }
}

#[test]
fn binomial_and_ordinal_with_every_link() {
    for link in [Link::Logit, Link::Probit, Link::Cloglog] {
        check(Family::Binomial(link), 1.0);
        check(Family::Ordinal { link, classes: 5 }, 1.0);
    }
}

#[test]
fn families_with_extra_zeros_or_a_ceiling() {
    for dispersion in [0.3, 0.01] {
        for held in [false, true] {
            check(Family::ZeroInflated { held }, dispersion);
            check(Family::OrderedBeta { top: 100.0, held }, dispersion);
        }
    }
}

#[test]
fn power_families() {
    for family in [Family::Poisson, Family::Tweedie, Family::Gamma, Family::Gaussian] {
        check(family, 1.7);
    }
}
