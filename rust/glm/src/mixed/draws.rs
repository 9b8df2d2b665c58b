//! A draw of the random effects from their posterior, by Metropolis's method from the mode.
//!
//! The normal approximation will not do: where a species is absent from a group, its effect may fall without limit
//! but cannot rise. Given the rest, the effects of one column are independent, so each is judged by its own cells.

use quadrat_base::lanes::{Lanes, Select, Simd, SimdBase, SimdFloat};
use quadrat_base::{Control, Result};
use rand::RngExt;

use super::modes::Modes;
use super::{Batch, Mixed, Parameters, Work};
use crate::community::draws::Key;
use crate::likelihood::CHUNK;

/// Each leaves about two thirds of what the start says of a cell.
const SWEEPS: usize = 20;
/// The longest step, in an effect's standard deviations at the mode. About half are accepted.
const REACH: f64 = 4.0;

impl Mixed<'_> {
    /// The random part of each site's linear predictor.
    pub fn draw(&self, at: Parameters, key: Key, control: &Control) -> Result<Vec<Vec<f64>>> {
        self.in_batches(at, &key, control)
    }
}

impl Work for Key {
    type Each = Vec<f64>;

    fn on<S: Simd>(&self, mut batch: Batch<S>) -> Vec<Vec<f64>> {
        batch.laplace.settle(&batch.point);
        let (modes, mut u) = (&mut batch.laplace.modes, batch.laplace.u.clone());
        let (layout, simd, mut random) = (modes.layout, modes.likelihood.simd, self.stream(batch.species[0]));
        let mut uniform = || Lanes::from_fn(simd, |_| random.random::<f64>());
        let mut precision = vec![Lanes::splat(simd, 1.0); u.len()];
        for (cell, [_, weight]) in modes.cells.iter().enumerate() {
            for (&loading, &effect) in modes.loadings(cell).iter().zip(layout.effects.row(cell)) {
                precision[effect] += loading * loading * weight.max(0.0);
            }
        }
        let mut values = cell_values(modes, &u);
        for column in (0..SWEEPS).flat_map(|_| 0..layout.effects.columns) {
            let effect = |cell: usize| layout.effects.row(cell)[column];
            let (mut trial, mut margins) = (u.clone(), vec![None; u.len()]);
            for own in (0..values.len()).map(effect) {
                margins[own].get_or_insert_with(|| {
                    trial[own] += (uniform() * 2.0 - 1.0) * REACH / precision[own].sqrt();
                    let chance = uniform();
                    (u[own] * u[own] - trial[own] * trial[own]) * 0.5 - Lanes::from_fn(simd, |lane| chance[lane].ln())
                });
            }
            let (tried, zero) = (cell_values(modes, &trial), Lanes::splat(simd, 0.0));
            let mut margins: Vec<_> = margins.into_iter().map(|own| own.unwrap_or(zero)).collect();
            (0..values.len()).for_each(|cell| margins[effect(cell)] += tried[cell] - values[cell]);
            for (cell, value) in values.iter_mut().enumerate() {
                let (own, accepted) = (effect(cell), margins[effect(cell)].simd_gt(0.0));
                (*value, u[own]) = (accepted.select(tried[cell], *value), accepted.select(trial[own], u[own]));
            }
        }
        batch.effects(&u)
    }
}

/// Each cell's log-likelihood, up to a constant.
fn cell_values<S: Simd>(modes: &mut Modes<S>, u: &[Lanes<S>]) -> Vec<Lanes<S>> {
    let layout = modes.layout;
    let value = |(cell, sites): (usize, &std::ops::Range<usize>)| {
        let (part, mut value) = (modes.part(cell, u), Lanes::splat(modes.likelihood.simd, 0.0));
        sites.clone().for_each(|site| modes.eta[site] = modes.fixed[site] + part);
        for first in sites.clone().step_by(CHUNK) {
            let own = first..sites.end.min(first + CHUNK);
            modes.likelihood.terms(own.clone(), &modes.eta[own], &modes.shape, &mut modes.chunk);
            value += modes.chunk.value;
        }
        value
    };
    layout.cells.iter().enumerate().map(value).collect()
}
