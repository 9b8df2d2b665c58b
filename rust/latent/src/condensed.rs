//! Many sites with half-lines, stood in for by a few.
//!
//! Under covariates each site's absence has its own threshold, and a site's log-likelihood is a smooth function of the
//! two species' thresholds. So it is interpolated through eight thresholds of each, and the sum over any number of
//! sites becomes a weighted sum over 64 pairs. Leaving out the last threshold shows how large the error may be.

use std::array::from_fn;

use fearless_simd::f32x8;
use quadrat_base::lanes::{Simd, SimdBase, SimdFloat};

use crate::margin::{Interval, MISSING};

const NODES: usize = 8;
/// Fewer sites than this are no more work than their nodes.
pub const WORTHWHILE: usize = 2 * NODES * NODES;
/// Single precision keeps six digits over this many words of sites.
const RUN: usize = 4;

type Square = [[f64; NODES]; NODES];

/// A species' sites that lie below a threshold, or those that lie above one.
pub struct Side {
    /// A bit for each site.
    pub sites: Vec<u64>,
    /// The numbers of the intervals that stand in for all.
    pub nodes: [u32; NODES],
    /// At each site, its score times Newton's polynomials on the nodes.
    basis: Vec<[f32; NODES]>,
    /// The inverse of those polynomials at the nodes.
    inverse: Square,
}

impl Side {
    pub fn of(intervals: &[Interval], codes: &[u32], below: bool) -> Option<Self> {
        let open = |own: &Interval| own.lower.is_finite() != below && own.upper.is_finite() == below;
        let members: Vec<_> =
            (0..codes.len()).filter(|&site| codes[site] != MISSING && open(&intervals[codes[site] as usize])).collect();
        if members.len() < WORTHWHILE {
            return None;
        }
        // A site's part in the likelihood is about its score times a polynomial in a root of the score, however far
        // the thresholds run: a likely value's score falls as fast as the normal tail.
        let mut values: Vec<_> = members.iter().map(|&site| intervals[codes[site] as usize].score.abs()).collect();
        let places: Vec<_> = values.iter().map(|score| score.sqrt().sqrt()).collect();
        let (mut basis, mut sites) = (vec![[0f32; NODES]; codes.len()], vec![0; codes.len().div_ceil(64)]);
        members.iter().for_each(|&site| sites[site / 64] |= 1 << (site % 64));
        // Leja's points: each node is the site at which the polynomial that vanishes at the earlier ones is largest.
        let mut nodes = [0; NODES];
        for degree in 0..NODES {
            let next = (0..values.len()).max_by(|&a, &b| values[a].abs().total_cmp(&values[b].abs()))?;
            let size = if values[next] == 0.0 { 1.0 } else { values[next] };
            for ((value, &site), place) in values.iter_mut().zip(&members).zip(&places) {
                basis[site][degree] = (*value / size) as f32;
                *value *= (place - places[next]) / size;
            }
            nodes[degree] = members[next];
        }
        let mut inverse = [[0.0; NODES]; NODES];
        for k in 0..NODES {
            let earlier = |l: usize| (0..k).map(|m| f64::from(basis[nodes[k]][m]) * inverse[m][l]).sum::<f64>();
            inverse[k] = from_fn(|l| f64::from(k == l) - earlier(l));
        }
        Some(Self { sites, nodes: nodes.map(|site| codes[site]), basis, inverse })
    }

    /// For each two nodes, their weight in the sum over the sites that two species share on these sides, and the part
    /// of it that comes from the last node of either.
    #[inline(always)]
    pub fn weights<S: Simd>(&self, simd: S, other: &Self, shared: &[u64]) -> [Square; 2] {
        let mut moments = [[0.0; NODES]; NODES];
        for (run, words) in shared.chunks(RUN).enumerate() {
            let mut sums = [f32x8::splat(simd, 0.0); NODES];
            for site in ones(words).map(|site| site + 64 * RUN * run) {
                let (a, b) = (&self.basis[site], f32x8::load_array_ref(simd, &other.basis[site]));
                for k in 0..NODES {
                    sums[k] = b.mul_add(a[k], sums[k]);
                }
            }
            for (all, sums) in moments.iter_mut().zip(sums) {
                all.iter_mut().zip(sums.to_array()).for_each(|(all, sum)| *all += f64::from(sum));
            }
        }
        let last = from_fn(|k| from_fn(|l| if k.max(l) == NODES - 1 { moments[k][l] } else { 0.0 }));
        [
            turned(&turned(&moments, &self.inverse), &other.inverse),
            turned(&turned(&last, &self.inverse), &other.inverse),
        ]
    }
}

/// A' B.
#[inline(always)]
fn turned(a: &Square, b: &Square) -> Square {
    let mut product = [[0.0; NODES]; NODES];
    for (k, row) in product.iter_mut().enumerate() {
        for m in 0..NODES {
            for l in 0..NODES {
                row[l] += a[m][k] * b[m][l];
            }
        }
    }
    product
}

/// The places of the bits that are set.
#[inline(always)]
pub fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    let (mut rest, mut next) = (0u64, 0);
    std::iter::from_fn(move || {
        while rest == 0 {
            (rest, next) = (*words.get(next)?, next + 1);
        }
        let place = 64 * (next - 1) + rest.trailing_zeros() as usize;
        rest &= rest - 1;
        Some(place)
    })
}
