//! Rao's score statistic of each species, for many versions of the tested columns.
//!
//! With each site's score e and weight w under the null model Z, columns X have the statistic U' I^-1 U, where
//! U = X'e and I = X'WX - X'WZ (Z'WZ)^-1 Z'WX. Whatever X is, its mean is the number of columns, to first order.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{Kernel, Lanes, Simd, SimdBase, SimdFloat, WIDTH, dispatch};
use quadrat_base::matrix::{Cholesky, Matrix, add_scaled, dot};
use quadrat_base::{Control, Result};
use rayon::prelude::*;

use crate::solver::system::System;

/// A direction with less than this share of the information is one that the species cannot estimate. A fit on its
/// way to infinity leaves weights four digits smaller.
pub(super) const NEGLIGIBLE: f64 = 1e-7;
/// Species take a batch of resamples this many at a time, while it is in the cache.
const TOGETHER: usize = 8;

/// The tested columns of eight resamples, one column after another.
type Batch = Vec<[f64; WIDTH]>;

pub struct Scores<'a> {
    /// Species by sites.
    pub score: &'a [f64],
    pub weight: &'a [f64],
    pub null: &'a Matrix,
    /// Each site's group, if the null model also has an intercept for each.
    pub groups: Option<&'a [usize]>,
}

impl Scores<'_> {
    /// Species by versions. `columns` is versions by sites by `width`, and its first version is the observed one.
    pub fn statistics(&self, columns: &[f64], width: usize, control: &Control) -> Result<Matrix> {
        let sites = self.null.rows;
        let versions = columns.len() / (sites * width);
        let batch = |number: usize| -> Batch {
            let starts: [_; WIDTH] =
                std::array::from_fn(|lane| (number * WIDTH + lane).min(versions - 1) * sites * width);
            (0..width)
                .flat_map(|k| (0..sites).map(move |site| starts.map(|start| columns[start + site * width + k])))
                .collect()
        };
        let batches: Vec<_> = (0..versions.div_ceil(WIDTH)).into_par_iter().map(batch).collect();
        let mut found = Matrix::zeros(self.score.len() / sites, versions);
        let together = found.rows.div_ceil(2 * rayon::current_num_threads()).clamp(1, TOGETHER);
        found.values.par_chunks_mut(together * versions).enumerate().try_for_each(|(part, target)| {
            dispatch(Part { scores: self, first: part * together, batches: &batches, versions, target, control })
        })?;
        Ok(found)
    }
}

/// One species, with the null model taken out of its scores. Its weights sum to one, whatever the data's units.
pub(super) struct Species<'a> {
    score: Vec<f64>,
    pub weight: Vec<f64>,
    /// What the weights summed to.
    pub total: f64,
    /// Columns z that span the null model and are orthonormal under W.
    pub plain: Vec<Vec<f64>>,
    /// W z for each.
    null: Vec<Vec<f64>>,
    group_of: &'a [usize],
    /// One over the root of each group's weight.
    groups: Vec<f64>,
    /// Directions of the tested columns that are held at zero in every resample, because they cannot be estimated in
    /// the observed one: as when the species was not recorded in some group.
    held: Vec<Vec<f64>>,
}

impl<'a> Species<'a> {
    pub fn new(scores: &Scores<'a>, species: usize) -> Self {
        let (sites, group_of) = (scores.null.rows, scores.groups.unwrap_or_default());
        let [score, weight] = [scores.score, scores.weight].map(|cells| &cells[species * sites..][..sites]);
        let total = weight.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let (mut score, weight): (Vec<_>, Vec<_>) =
            score.iter().zip(weight).map(|(e, w)| (e / total.sqrt(), w / total)).unzip();
        let roots = |sum: f64| if sum > 0.0 { sum.sqrt().recip() } else { 0.0 };
        let groups: Vec<_> = by_group(group_of, weight.iter().copied()).into_iter().map(roots).collect();
        let sums = by_group(group_of, score.iter().copied());
        group_of.iter().enumerate().for_each(|(site, &g)| score[site] -= weight[site] * sums[g] * groups[g].powi(2));
        let (plain, null, held) = Default::default();
        let mut own = Self { score, weight, total, plain, null, group_of, groups, held };
        for k in 0..scores.null.columns {
            let mut column = own.outside_null((0..sites).map(|site| scores.null.row(site)[k]).collect());
            let mut dual: Vec<_> = column.iter().zip(&own.weight).map(|(z, w)| z * w).collect();
            let size = dot(&dual, &column).sqrt();
            if size > NEGLIGIBLE {
                column.iter_mut().chain(&mut dual).for_each(|z| *z /= size);
                let slope = dot(&column, &own.score);
                add_scaled(&mut own.score, -slope, &dual);
                own.null.push(dual);
                own.plain.push(column);
            }
        }
        own
    }

    /// A column less its weighted regression on the null model.
    pub fn outside_null(&self, mut column: Vec<f64>) -> Vec<f64> {
        let sums = by_group(self.group_of, column.iter().zip(&self.weight).map(|(z, w)| z * w));
        self.group_of.iter().zip(&mut column).for_each(|(&g, z)| *z -= sums[g] * self.groups[g].powi(2));
        for (earlier, dual) in self.plain.iter().zip(&self.null) {
            let overlap = dot(dual, &column);
            add_scaled(&mut column, -overlap, earlier);
        }
        column
    }

    fn hold_what_is_not_estimable<S: Simd>(&mut self, observed: &mut System<S>) {
        let width = observed.gradient.len();
        let information = Matrix::from_fn(width, width, |a, b| observed.row(a.max(b))[a.min(b)][0]);
        // Columns have a mean square of one, and the factor drops a pivot below 1e-14 of its scale.
        let factor = Cholesky::new(&information, width, 0.0, NEGLIGIBLE * 1e14);
        for column in (0..width).filter(|&column| !factor.keeps(column)) {
            let mut direction = factor.solve(information.row(column));
            direction[column] = -1.0;
            self.held.push(direction);
        }
    }
}

fn by_group(group_of: &[usize], values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sums = vec![0.0; group_of.iter().max().map_or(0, |most| most + 1)];
    group_of.iter().zip(values).for_each(|(&group, value)| sums[group] += value);
    sums
}

struct Part<'a> {
    scores: &'a Scores<'a>,
    first: usize,
    batches: &'a [Batch],
    versions: usize,
    target: &'a mut [f64],
    control: &'a Control,
}

impl Kernel for Part<'_> {
    type Output = Result<()>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { scores, first, batches, versions, target, control } = self;
        let width = batches[0].len() / scores.null.rows;
        let mut all: Vec<_> = (0..target.len() / versions).map(|k| Species::new(scores, first + k)).collect();
        let (mut system, mut shared, mut columns) = (System::new(simd, vec![0; width]), Vec::new(), Vec::new());
        for (number, batch) in batches.iter().enumerate() {
            control.check()?;
            columns.clear();
            columns.extend(batch.iter().map(|values| Lanes::load_array_ref(simd, values)));
            for (species, row) in all.iter_mut().zip(target.chunks_mut(versions)) {
                if number == 0 {
                    fill(simd, species, &columns, &mut system, &mut shared);
                    species.hold_what_is_not_estimable(&mut system);
                }
                if species.held.len() < width {
                    fill(simd, species, &columns, &mut system, &mut shared);
                    let gain = system.solve(None);
                    row[number * WIDTH..].iter_mut().zip(0..WIDTH).for_each(|(value, lane)| *value = 2.0 * gain[lane]);
                }
            }
        }
        Ok(())
    }
}

/// The sum of `term(a, b)` over two slices. Four running sums keep the processor's multipliers busy.
#[inline(always)]
fn total<S: Simd, T: Copy>(
    simd: S,
    a: &[Lanes<S>],
    b: &[T],
    gain: impl Fn(Lanes<S>, T, Lanes<S>) -> Lanes<S>,
) -> Lanes<S> {
    let ((fours, rest), (others, other_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [Lanes::splat(simd, 0.0); 4];
    for (a, b) in fours.iter().zip(others) {
        for k in 0..4 {
            sums[k] = gain(a[k], b[k], sums[k]);
        }
    }
    for (&a, &b) in rest.iter().zip(other_rest) {
        sums[0] = gain(a, b, sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Writes U and I. `shared` is working space for each column's products with the null model's.
#[simd]
fn fill<S: Simd>(simd: S, species: &Species, columns: &[Lanes<S>], system: &mut System<S>, shared: &mut Vec<Lanes<S>>) {
    let (sites, nuisance) = (species.score.len(), species.groups.len() + species.null.len());
    let mut weighted = std::mem::take(&mut system.scratch);
    weighted.resize(sites, Lanes::splat(simd, 0.0));
    shared.clear();
    shared.resize(nuisance * columns.len() / sites, Lanes::splat(simd, 0.0));
    for (a, column) in columns.chunks_exact(sites).enumerate() {
        system.gradient[a] = total(
            simd,
            column,
            &species.score,
            #[inline(always)]
            |x, e, sum| x.mul_add(e, sum),
        );
        for ((weighted, &x), &w) in weighted.iter_mut().zip(column).zip(&species.weight) {
            *weighted = x * w;
        }
        let (by_group, by_column) = shared[a * nuisance..][..nuisance].split_at_mut(species.groups.len());
        for (&group, &value) in species.group_of.iter().zip(&weighted) {
            by_group[group] = value.mul_add(species.groups[group], by_group[group]);
        }
        for (product, dual) in by_column.iter_mut().zip(&species.null) {
            *product = total(
                simd,
                column,
                dual,
                #[inline(always)]
                |x, z, sum| x.mul_add(z, sum),
            );
        }
        for (b, other) in columns.chunks_exact(sites).enumerate().take(a + 1) {
            let whole = total(
                simd,
                &weighted,
                other,
                #[inline(always)]
                |x, y, sum| x.mul_add(y, sum),
            );
            let lost = total(
                simd,
                &shared[a * nuisance..][..nuisance],
                &shared[b * nuisance..][..nuisance],
                #[inline(always)]
                |x, y, sum| x.mul_add(y, sum),
            );
            // The ridge keeps rounding from counting as evidence when a resample falls inside the null model.
            system.row(a)[b] = if a == b { whole * (1.0 + 1e-11) - lost } else { whole - lost };
        }
    }
    system.scratch = weighted;
    if !species.held.is_empty() {
        let firm = NEGLIGIBLE.recip();
        for direction in &species.held {
            for (a, own) in direction.iter().enumerate() {
                system.row(a).iter_mut().zip(direction).for_each(|(entry, other)| *entry += firm * own * other);
            }
        }
    }
}
