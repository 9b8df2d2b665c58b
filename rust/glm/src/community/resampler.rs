//! One species' statistics when the tested columns move, or when its values are drawn again.

use quadrat_base::lanes::{Lanes, Simd, SimdBase, WIDTH};

use crate::community::predictor::Columns;
use crate::community::refit::Refit;
use crate::community::{Observed, Statistic, Test};
use crate::family::law::Law;
use crate::fit::fitted::Fitted;
use crate::solver::design::Design;

pub struct Resampler<'a, S: Simd> {
    test: &'a Test,
    species: &'a Observed<'a>,
    larger: Refit<S>,
    null_values: [f64; WIDTH],
    redraw: Option<Redraw<'a, S>>,
}

struct Redraw<'a, S: Simd> {
    /// The laws of the sites that are refitted.
    laws: Vec<Law<'a>>,
    smaller: Refit<S>,
}

impl<'a, S: Simd> Redraw<'a, S> {
    fn new(simd: S, test: &Test, null: &'a Fitted) -> Self {
        let support = &null.support;
        let laws = support.sites.iter().map(|&site| null.fit.law(&test.null, null.data, site)).collect();
        let design = Design::new(simd, &test.null.matrix, &support.sites, &support.columns, 0);
        Self { laws, smaller: Refit::new(design, null.likelihood(simd, false).0) }
    }
}

impl<'a, S: Simd> Resampler<'a, S> {
    /// Starts with the observed values.
    pub fn new(simd: S, test: &'a Test, species: &'a Observed) -> Self {
        let (null, support) = (&species.null, &species.null.support);
        let design = Design::new(simd, &test.null.matrix, &support.sites, &support.columns, species.columns.len());
        let (likelihood, point) = null.likelihood(simd, test.statistic == Statistic::Score);
        let mut larger = Refit::new(design, likelihood);
        larger.start_from(&point, None);
        let value = larger.remember_start();
        Self { test, species, null_values: larger.likelihood.profiled(value).0, larger, redraw: None }
    }

    /// Gives each site the quantile `chance(lane, site)` of its null distribution, and refits the null model.
    pub fn redraw(&mut self, mut chance: impl FnMut(usize, usize) -> f64) {
        let (null, simd) = (&self.species.null, self.larger.likelihood.simd);
        let Redraw { laws, smaller } = self.redraw.get_or_insert_with(|| Redraw::new(simd, self.test, null));
        for ((y, law), &site) in smaller.likelihood.y.iter_mut().zip(laws.iter()).zip(&null.support.sites) {
            (0..WIDTH).for_each(|lane| y[lane] = law.quantile(chance(lane, site)));
        }
        smaller.likelihood.summarise(false);
        let start = smaller.likelihood.start(&null.support.coefficients, &null.fit.shape);
        smaller.start_from(&start, None);
        self.null_values = smaller.maximise();
        self.larger.likelihood.clone_from(&smaller.likelihood);
        let point = match self.test.statistic {
            Statistic::Score => self.larger.likelihood.hold_for_score(&smaller.point),
            Statistic::LikelihoodRatio => smaller.point.clone(),
        };
        self.larger.start_from(&point, smaller.poisson_point());
    }

    /// The statistics with these tested columns; NaN where a fit failed.
    pub fn statistics(&mut self, columns: &Columns) -> [f64; WIDTH] {
        let (simd, width) = (self.larger.likelihood.simd, self.test.predictor.width());
        for (row, &site) in self.species.null.support.sites.iter().enumerate() {
            for (value, column) in self.larger.design.moving(row).iter_mut().zip(&self.species.columns) {
                *value = Lanes::load_array_ref(simd, &columns[site * width + column]);
            }
        }
        let statistics = match self.test.statistic {
            Statistic::Score => self.larger.score(),
            Statistic::LikelihoodRatio => {
                let values = self.larger.maximise();
                std::array::from_fn(|lane| 2.0 * (values[lane] - self.null_values[lane]))
            }
        };
        std::array::from_fn(|lane| if self.null_values[lane].is_nan() { f64::NAN } else { statistics[lane] })
    }
}
