//! The latent normal of every cell, beside the covariates. All work that grows with the sites is here.

use fearless_simd_macros::simd;
use quadrat_base::lanes::{self, Lanes, Select, Simd, SimdBase, SimdFloat, WIDTH};
use quadrat_base::matrix::{Matrix, Vector};
use quadrat_base::random::Stream;
use rand::RngExt;

use crate::Occurrences;
use crate::truncated::{FAR, exceeded, mass};

/// Vectors of sites that one pass over the columns handles together.
const TILE: usize = 4;
type Tile<S> = [Lanes<S>; TILE];

pub struct Latent<S: Simd> {
    sites: usize,
    species: usize,
    /// The species' latent values, then the covariates.
    columns: usize,
    /// For each tile of sites, each column in turn, so that a pass reads memory in order.
    tiles: Vec<Tile<S>>,
    /// For each species: 1 where present, -1 where absent, 0 where missing.
    signs: Matrix<Lanes<S>>,
    /// For the species in hand, in residual standard deviations: the mean of each cell, ...
    means: Vec<Tile<S>>,
    /// ... the mass on its side of zero, the same under a proposal, and the share of that mass beyond its value.
    masses: Vec<Lanes<S>>,
    proposed: Vec<Lanes<S>>,
    shares: Vec<Lanes<S>>,
    sums: Vec<Lanes<S>>,
}

impl<S: Simd> Latent<S> {
    /// Every latent value starts at zero.
    #[inline(always)]
    pub fn new(simd: S, data: &Occurrences) -> Self {
        let Occurrences { sites, species, covariates, .. } = *data;
        let (columns, length) = (species + covariates, sites.div_ceil(TILE * WIDTH));
        let zero = Lanes::splat(simd, 0.0);
        let mut tiles = vec![[zero; TILE]; length * columns];
        for (i, row) in data.design.chunks(covariates).enumerate() {
            for (k, &value) in row.iter().enumerate() {
                tiles[i / (TILE * WIDTH) * columns + species + k][i / WIDTH % TILE][i % WIDTH] = value;
            }
        }
        let blank = vec![zero; sites.div_ceil(WIDTH)];
        Self {
            sites,
            species,
            columns,
            tiles,
            signs: Matrix::padded(simd, species, sites, |j, i| data.signs[i * species + j].into()),
            means: vec![[zero; TILE]; length],
            masses: blank.clone(),
            proposed: blank.clone(),
            shares: blank,
            sums: vec![zero; columns],
        }
    }

    /// Multiplies each species' values by its factor.
    #[inline(always)]
    pub fn rescale(&mut self, factors: &Vector<S>) {
        for tile in self.tiles.chunks_exact_mut(self.columns) {
            for (j, column) in tile[..self.species].iter_mut().enumerate() {
                for values in column {
                    *values *= factors[j];
                }
            }
        }
    }
}

/// How far a mean lies on the observed side of zero.
#[inline(always)]
fn margin<S: Simd>(sign: Lanes<S>, mean: Lanes<S>) -> Lanes<S> {
    sign.simd_eq(0.0).select(Lanes::splat(sign.simd, FAR), sign * mean)
}

#[inline(always)]
fn combination<S: Simd>(simd: S, tile: &[Tile<S>], weights: &[f64]) -> Tile<S> {
    let mut sums = [Lanes::splat(simd, 0.0); TILE];
    for (column, &weight) in tile.iter().zip(weights) {
        for (sum, values) in sums.iter_mut().zip(column) {
            *sum = values.mul_add(weight, *sum);
        }
    }
    sums
}

#[inline(always)]
fn add_products<S: Simd>(sums: &mut [Lanes<S>], tile: &[Tile<S>], own: Tile<S>) {
    for (column, sum) in tile.iter().zip(sums) {
        for (values, own) in column.iter().zip(own) {
            *sum = values.mul_add(own, *sum);
        }
    }
}

#[inline(always)]
fn take_totals<S: Simd>(sums: &mut [Lanes<S>], totals: &mut [f64]) {
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = std::mem::replace(sum, Lanes::splat(sum.simd, 0.0)).reduce_sum();
    }
}

/// Reflects each of species `j`'s values about its untruncated mean, unless that would take it across zero.
///
/// This needs no normal probabilities and a single pass. `by_column` brings the weights of `predict`, and takes
/// the sums of products of `place`.
#[simd]
pub fn flip<S: Simd>(simd: S, latent: &mut Latent<S>, j: usize, deviation: f64, by_column: &mut [f64]) {
    let Latent { tiles, columns, signs, sums, .. } = latent;
    for (tile, signs) in tiles.chunks_exact_mut(*columns).zip(signs.row(j).chunks(TILE)) {
        let means = combination(simd, tile, by_column);
        for ((value, mean), &sign) in tile[j].iter_mut().zip(means).zip(signs) {
            let flipped = mean.mul_sub(2.0 * deviation, *value);
            *value = (flipped * sign).simd_ge(0.0).select(flipped, *value);
        }
        add_products(sums, tile, tile[j]);
    }
    take_totals(sums, by_column);
}

/// Takes species `j` in hand. Its means over its residual standard deviation are the columns times `weights`.
#[simd]
pub fn predict<S: Simd>(simd: S, latent: &mut Latent<S>, j: usize, weights: &[f64]) {
    for (tile, means) in latent.tiles.chunks_exact(latent.columns).zip(&mut latent.means) {
        *means = combination(simd, tile, weights);
    }
    for ((&sign, &mean), out) in latent.signs.row(j).iter().zip(latent.means.as_flattened()).zip(&mut latent.masses) {
        *out = mass(margin(sign, mean));
    }
}

/// Chooses a fresh share for each cell of the species in hand.
#[inline(always)]
pub fn draw_shares<S: Simd>(latent: &mut Latent<S>, stream: &mut Stream) {
    for shares in &mut latent.shares {
        let mut words = [0u64; WIDTH];
        stream.fill(&mut words);
        // 52 random bits make a float in [1, 2); taking away a little less than one keeps it above zero.
        let bits = fearless_simd::u64x8::load_array(shares.simd, words) >> 12 | 1f64.to_bits();
        *shares = Lanes::from_bits(bits) - (1.0 - f64::EPSILON / 2.0);
    }
}

/// Chooses for each cell the share that mirrors its present one about the median.
#[simd]
pub fn mirror_shares<S: Simd>(_simd: S, latent: &mut Latent<S>, j: usize, deviation: f64) {
    let Latent { tiles, columns, signs, means, masses, shares, .. } = latent;
    let inverse = deviation.recip();
    for (i, ((&sign, &mean), share)) in signs.row(j).iter().zip(means.as_flattened()).zip(shares).enumerate() {
        let residual = tiles[i / TILE * *columns + j][i % TILE].mul_sub(inverse, mean);
        let beyond = mass(sign.simd_lt(0.0).select(residual, -residual));
        *share = (-beyond / masses[i] + 1.0).max(f64::EPSILON);
    }
}

/// The change in the log-likelihood of the species' presences, given the other species, if its means were stretched.
#[simd]
pub fn try_stretch<S: Simd>(simd: S, latent: &mut Latent<S>, j: usize, stretch: f64) -> f64 {
    let Latent { signs, means, masses, proposed, .. } = latent;
    for ((&sign, &mean), out) in signs.row(j).iter().zip(means.as_flattened()).zip(&mut *proposed) {
        *out = mass(margin(sign, mean * stretch));
    }
    let mut change = Lanes::splat(simd, 0.0);
    for (new, old) in proposed.chunks(TILE).zip(masses.chunks(TILE)) {
        let mut ratio = Lanes::splat(simd, 1.0);
        for (&new, &old) in new.iter().zip(old) {
            ratio *= new / old;
        }
        change += lanes::ln(ratio.max(1e-300).min(1e300));
    }
    change.reduce_sum()
}

/// Adopts the stretch that was last tried.
#[inline(always)]
pub fn keep_stretch<S: Simd>(latent: &mut Latent<S>, stretch: f64) {
    std::mem::swap(&mut latent.masses, &mut latent.proposed);
    for mean in latent.means.as_flattened_mut() {
        *mean *= stretch;
    }
}

/// Moves the species' values to the chosen shares, and writes their sums of products with every column.
#[simd]
pub fn place<S: Simd>(_simd: S, latent: &mut Latent<S>, j: usize, deviation: f64, products: &mut [f64]) {
    let Latent { sites, tiles, columns, signs, means, masses, shares, sums, .. } = latent;
    let cells = signs.row(j).iter().zip(means.as_flattened()).zip(shares.iter().zip(&*masses));
    for (i, ((&sign, &mean), (&share, &mass))) in cells.enumerate() {
        let residual = exceeded(share * mass);
        tiles[i / TILE * *columns + j][i % TILE] = (mean + sign.simd_lt(0.0).select(-residual, residual)) * deviation;
    }
    let last = (*sites - 1) / WIDTH;
    tiles[last / TILE * *columns + j][last % TILE].as_mut_slice()[*sites - last * WIDTH..].fill(0.0);

    // Backwards, because `predict` has left the last tiles in the cache, and will want the first.
    for tile in tiles.chunks_exact(*columns).rev() {
        add_products(sums, tile, tile[j]);
    }
    take_totals(sums, products);
}
