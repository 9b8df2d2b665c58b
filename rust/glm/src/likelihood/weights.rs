//! What each site's log-likelihood is multiplied by. A kernel is compiled apart for even weights, which then cost
//! nothing.

use quadrat_base::lanes::{Lanes, Simd};

pub trait Weights: Copy {
    const EVEN: bool;

    fn weigh<S: Simd>(self, site: usize, term: Lanes<S>) -> Lanes<S>;
}

#[derive(Clone, Copy)]
pub struct Even;

impl Weights for Even {
    const EVEN: bool = true;

    #[inline(always)]
    fn weigh<S: Simd>(self, _: usize, term: Lanes<S>) -> Lanes<S> {
        term
    }
}

impl Weights for &[f64] {
    const EVEN: bool = false;

    #[inline(always)]
    fn weigh<S: Simd>(self, site: usize, term: Lanes<S>) -> Lanes<S> {
        term * self[site]
    }
}
