//! The PIT-trap (Warton, Thibaut and Wang 2017): each site draws another's probability integral transform, and
//! turns it into a value at its own null mean. Both models are then refitted.

use quadrat_base::lanes::{Simd, WIDTH};
use rand::RngExt;

use crate::design::Design;
use crate::exchange::Key;
use crate::law::Law;
use crate::refit::Refit;
use crate::test::{Batch, Null, Statistic, Test};

/// One species' statistics under the PIT-trap.
pub struct Trap<'a, S: Simd> {
    test: &'a Test,
    null: &'a Null<'a>,
    jitter: Key,
    /// The laws of the sites that are refitted.
    laws: Vec<Law<'a>>,
    /// Every site's P(Y < y) and P(Y = y). A missing cell could be anywhere.
    intervals: Vec<(f64, f64)>,
    smaller: Refit<S>,
    larger: Refit<S>,
}

impl<'a, S: Simd> Trap<'a, S> {
    pub fn new(simd: S, test: &'a Test, null: &'a Null, jitter: Key) -> Self {
        let (data, support) = (null.data, &null.support);
        let law = |site: usize| null.fit.law(&test.null, data, site);
        let interval = |site: usize| {
            let y = data.y[site];
            let [below, at] = if y.is_nan() { [0.0, 1.0] } else { law(site).interval(y).map(|tails| tails.0.exp()) };
            (below, at - below)
        };
        let both = test.null.matrix.beside(&test.tested);
        let columns: Vec<_> = support.columns.iter().copied().chain(test.null.matrix.columns..both.columns).collect();
        let refit = |columns: &[usize], statistic| {
            Refit::new(Design::new(simd, &both, &support.sites, columns, 0), null.likelihood(simd, statistic).0)
        };
        Self {
            test,
            null,
            jitter,
            laws: support.sites.iter().map(|&site| law(site)).collect(),
            intervals: (0..data.y.len()).map(interval).collect(),
            smaller: refit(&support.columns, Statistic::LikelihoodRatio),
            larger: refit(&columns, test.statistic),
        }
    }

    pub fn statistics(&mut self, batch: &Batch) -> [f64; WIDTH] {
        let Self { smaller, larger, null, .. } = self;
        let mut random = self.jitter.stream(batch.number);
        for ((y, law), &site) in smaller.likelihood.y.iter_mut().zip(&self.laws).zip(&null.support.sites) {
            for (lane, &source) in batch.sources[site].iter().enumerate() {
                let (below, mass) = self.intervals[source as usize];
                y[lane] = law.quantile(below + mass * random.random::<f64>());
            }
        }
        smaller.likelihood.summarise(false);
        let start = smaller.likelihood.start(&null.support.coefficients, &null.fit.shape);
        smaller.start_from(&start);
        let null_values = smaller.maximise();
        larger.likelihood.clone_from(&smaller.likelihood);
        if self.test.statistic == Statistic::Score {
            let point = larger.likelihood.hold_for_score(&smaller.point);
            larger.start_from(&point);
            let scores = larger.score();
            return std::array::from_fn(|lane| if null_values[lane].is_nan() { f64::NAN } else { scores[lane] });
        }
        larger.start_from(&smaller.point);
        let values = larger.maximise();
        std::array::from_fn(|lane| 2.0 * (values[lane] - null_values[lane]))
    }
}
