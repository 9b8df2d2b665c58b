//! The permutation scheme: counts stay in place, and what the null model cannot predict of the term moves.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Lanes, Simd, SimdBase, SimdFloat, WIDTH};

use crate::design::Design;
use crate::exchange::Exchange;
use crate::matrix::{Cholesky, Matrix, add_scaled, dot};
use crate::refit::Refit;
use crate::test::{Batch, Null, Statistic, Test};

pub struct Predictor {
    /// By site.
    fixed: Matrix,
    /// By unit.
    pub moving: Matrix,
    /// By unit.
    scale: Vec<f64>,
}

pub fn variant() -> (f64, f64, f64) {
    static V: std::sync::LazyLock<Vec<f64>> = std::sync::LazyLock::new(|| {
        std::env::var("V").unwrap_or("0 0 0".into()).split(' ').map(|v| v.parse().unwrap()).collect()
    });
    (V[0], V[1], V[2])
}

impl Predictor {
    pub fn new(null: &Matrix, tested: &Matrix, exchange: &Exchange, weights: &[f64]) -> Self {
        let (vw, vin, vout) = variant();
        let (both, width) = (null.beside(tested), null.columns);
        let mut units = Matrix::zeros(exchange.members.len(), both.columns);
        let mut unit_weights = vec![0.0; units.rows];
        let most = weights.iter().fold(1e-300, |a: f64, &b| a.max(b));
        for (unit, sites) in exchange.members.iter().enumerate() {
            for &site in sites {
                add_scaled(units.row_mut(unit), 1.0 / sites.len() as f64, both.row(site));
                unit_weights[unit] += (weights[site] / most).max(1e-12).powf(vw) / sites.len() as f64;
            }
        }
        for stratum in &exchange.strata {
            let mut centre = vec![0.0; units.columns];
            let total: f64 = stratum.iter().map(|&unit| unit_weights[unit]).sum();
            stratum.iter().for_each(|&unit| add_scaled(&mut centre, unit_weights[unit] / total, units.row(unit)));
            stratum.iter().for_each(|&unit| add_scaled(units.row_mut(unit), -1.0, &centre));
        }
        let gram = units.gram(unit_weights.iter().copied().enumerate());
        let factor = Cholesky::new(&gram, width, 1e-9, 1e5 * unit_weights.iter().sum::<f64>());
        let slopes: Vec<_> = (width..both.columns).map(|column| factor.solve(gram.row(column))).collect();
        let residual = |row: &[f64], k: usize| row[width + k] - dot(row, &slopes[k]);
        let mean = unit_weights.iter().sum::<f64>() / units.rows as f64;
        let moving = Matrix::from_fn(units.rows, tested.columns, |unit, k| {
            residual(units.row(unit), k) * (unit_weights[unit] / mean).powf(vin)
        });
        let scale: Vec<_> = unit_weights.iter().map(|weight| (weight / mean).powf(-vout)).collect();
        let fixed = Matrix::from_fn(both.rows, tested.columns, |site, k| {
            residual(both.row(site), k) - residual(units.row(exchange.unit[site]), k)
        });
        Self { fixed, moving, scale }
    }
}

/// One species' statistics under permutation.
pub struct Permuter<'a, S: Simd> {
    test: &'a Test,
    sites: &'a [usize],
    predictor: Predictor,
    refit: Refit<S>,
    null_value: f64,
}

impl<'a, S: Simd> Permuter<'a, S> {
    pub fn new(simd: S, test: &'a Test, null: &'a Null) -> Self {
        let (data, support) = (null.data, &null.support);
        let weights: Vec<_> =
            (0..data.y.len()).map(|site| null.fit.law(&test.null, data, site).information()).collect();
        let mut design = Design::new(simd, &test.null.matrix, &support.sites, &support.columns, test.tested.columns);
        (0..support.sites.len()).for_each(|row| design.moving(row).fill(Lanes::splat(simd, 0.0)));
        let (likelihood, point) = null.likelihood(simd, test.statistic);
        let mut refit = Refit::new(design, likelihood);
        refit.start_from(&point);
        let value = refit.remember_start();
        Self {
            test,
            sites: &support.sites,
            predictor: Predictor::new(&test.null.matrix, &test.tested, &test.exchange, &weights),
            null_value: refit.likelihood.profiled(value).0[0],
            refit,
        }
    }

    pub fn statistics(&mut self, batch: &Batch) -> [f64; WIDTH] {
        let simd = self.refit.likelihood.simd;
        permute(simd, &self.predictor, self.sites, &self.test.exchange.unit, batch, &mut self.refit.design);
        match self.test.statistic {
            Statistic::Score => self.refit.score(),
            Statistic::LikelihoodRatio => self.refit.maximise().map(|value| 2.0 * (value - self.null_value)),
        }
    }
}

#[simd]
fn permute<S: Simd>(
    simd: S,
    predictor: &Predictor,
    sites: &[usize],
    units: &[usize],
    batch: &Batch,
    design: &mut Design<S>,
) {
    let Predictor { fixed, moving, scale } = predictor;
    for (row, &site) in sites.iter().enumerate() {
        let (unit, width) = (units[site], moving.columns);
        let sources = &batch.sources[unit];
        for (k, (value, &fixed)) in design.moving(row).iter_mut().zip(fixed.row(site)).enumerate() {
            let moved: [f64; WIDTH] = std::array::from_fn(|lane| moving.values[sources[lane] as usize * width + k]);
            *value = Lanes::load_array(simd, moved).mul_add(scale[unit], fixed);
        }
    }
}
