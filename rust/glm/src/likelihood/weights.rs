//! What each site's log-likelihood is multiplied by. A kernel is compiled apart for even weights, which then cost
//! nothing.

use quadrat_base::lanes::{Lanes, Simd};

pub trait Weights<S: Simd>: Copy {
    const EVEN: bool;

    fn weigh(self, site: usize, term: Lanes<S>) -> Lanes<S>;
}

#[derive(Clone, Copy)]
pub struct Even;

impl<S: Simd> Weights<S> for Even {
    const EVEN: bool = true;

    #[inline(always)]
    fn weigh(self, _: usize, term: Lanes<S>) -> Lanes<S> {
        term
    }
}

impl<S: Simd> Weights<S> for &[Lanes<S>] {
    const EVEN: bool = false;

    #[inline(always)]
    fn weigh(self, site: usize, term: Lanes<S>) -> Lanes<S> {
        term * self[site]
    }
}
