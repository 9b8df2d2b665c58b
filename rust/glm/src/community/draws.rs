//! The random numbers of numbered resamples.

use quadrat_base::random::{Stream, stream};
use rand::RngExt;
use rand::seq::SliceRandom;

/// Names the random numbers of one term's resamples.
#[derive(Clone, Copy)]
pub struct Key {
    pub seed: u64,
    pub purpose: u64,
}

impl Key {
    pub fn stream(self, number: usize) -> Stream {
        stream(self.seed, self.purpose, number as u64)
    }

    /// An unrelated key for each part of the work, such as a species.
    pub fn part(self, part: usize) -> Self {
        Self { purpose: stream(self.seed, !self.purpose, part as u64).random(), ..self }
    }

    pub fn uniforms(self, number: usize, target: &mut [f64]) {
        let mut random = self.stream(number);
        target.fill_with(|| random.random());
    }

    /// For each unit, the unit of its own stratum whose values it takes.
    pub fn permutation(self, number: usize, strata: &[Vec<usize>], source: &mut [u32]) {
        let (mut random, mut moved) = (self.stream(number), Vec::new());
        for stratum in strata {
            moved.clone_from(stratum);
            moved.shuffle(&mut random);
            stratum.iter().zip(&moved).for_each(|(&unit, &from)| source[unit] = from as u32);
        }
    }
}

/// The items that have each label.
pub fn grouped(labels: &[usize]) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); labels.iter().max().map_or(0, |most| most + 1)];
    labels.iter().enumerate().for_each(|(item, &label)| groups[label].push(item));
    groups
}
