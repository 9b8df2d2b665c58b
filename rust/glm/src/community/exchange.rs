//! What may move under the null hypothesis, apart from any statistic.

use quadrat_base::random::{Stream, stream};
use rand::RngExt;
use rand::seq::SliceRandom;

/// How units move inside their stratum.
#[derive(Clone)]
pub enum Moves {
    Shuffle,
    /// Cyclic shifts, in the order of the units' numbers.
    Shift,
    /// One given permutation of all units after another.
    Listed(Vec<u32>),
}

/// Sites form units, which move whole; units form strata, which they never leave.
#[derive(Clone)]
pub struct Exchange {
    /// Each site's unit.
    pub unit: Vec<usize>,
    /// Each unit's sites.
    pub members: Vec<Vec<usize>>,
    /// Each stratum's units.
    pub strata: Vec<Vec<usize>>,
    moves: Moves,
    /// Whether `blocks` has any.
    pub blocked: bool,
}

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

    /// An unrelated key for each part of the work, such as a species or a simulated survey.
    pub fn part(self, part: usize) -> Self {
        Self { purpose: stream(self.seed, !self.purpose, part as u64).random(), ..self }
    }
}

/// The items that have each label.
pub fn grouped(labels: &[usize]) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); labels.iter().max().map_or(0, |most| most + 1)];
    labels.iter().enumerate().for_each(|(item, &label)| groups[label].push(item));
    groups
}

impl Exchange {
    /// Takes each site's unit and each unit's stratum, both numbered from zero without gaps.
    pub fn new(unit: Vec<usize>, stratum: &[usize], moves: Moves) -> Self {
        let exchange = Self { members: grouped(&unit), strata: grouped(stratum), unit, moves, blocked: false };
        Self { blocked: !exchange.blocks().is_empty(), ..exchange }
    }

    /// For each unit, the unit whose values it takes in resample `number`.
    pub fn permutation(&self, key: Key, number: usize) -> Vec<u32> {
        match &self.moves {
            Moves::Listed(table) => self.listed(table, number),
            Moves::Shuffle | Moves::Shift => self.shuffled(&mut key.stream(number)),
        }
    }

    fn listed(&self, table: &[u32], number: usize) -> Vec<u32> {
        let units = self.members.len();
        table[number % (table.len() / units) * units..][..units].to_vec()
    }

    /// One of the allowed permutations, at random.
    pub fn shuffled(&self, random: &mut Stream) -> Vec<u32> {
        if let Moves::Listed(table) = &self.moves {
            return self.listed(table, random.random_range(0..table.len() / self.members.len()));
        }
        let (mut source, mut moved) = (vec![0; self.members.len()], Vec::new());
        for stratum in &self.strata {
            moved.clone_from(stratum);
            match self.moves {
                Moves::Shift => moved.rotate_left(random.random_range(0..stratum.len())),
                Moves::Shuffle | Moves::Listed(_) => moved.shuffle(random),
            }
            stratum.iter().zip(&moved).for_each(|(&unit, &from)| source[unit] = from as u32);
        }
        source
    }

    /// Like `permutation`, but shuffled sites are drawn with replacement if there are no blocks. Inside a small block,
    /// that would take away much of their variance.
    pub fn bootstrap(&self, key: Key, number: usize) -> Vec<u32> {
        if !matches!(self.moves, Moves::Shuffle) || self.blocked {
            return self.permutation(key, number);
        }
        let (mut random, mut source) = (key.stream(number), vec![0; self.members.len()]);
        for stratum in &self.strata {
            stratum.iter().for_each(|&unit| source[unit] = stratum[random.random_range(0..stratum.len())] as u32);
        }
        source
    }

    /// The strata's sites and the units' sites, as far as they form several groups.
    pub fn blocks(&self) -> Vec<Vec<Vec<usize>>> {
        let sites = |units: &Vec<usize>| units.iter().flat_map(|&unit| self.members[unit].clone()).collect();
        let mut levels: Vec<Vec<Vec<usize>>> = vec![self.strata.iter().map(sites).collect(), self.members.clone()];
        levels.retain(|groups| groups.iter().filter(|sites| sites.len() > 1).count() > 1);
        levels
    }

    /// Whether these values differ between sites that can trade places.
    pub fn mixes(&self, values: &[f64]) -> bool {
        self.strata.iter().any(|stratum| {
            let mean = |&unit: &usize| {
                self.members[unit].iter().map(|&site| values[site]).sum::<f64>() / self.members[unit].len() as f64
            };
            stratum.iter().map(mean).any(|value| (value - mean(&stratum[0])).abs() > 1e-9)
        })
    }
}
