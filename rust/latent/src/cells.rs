//! The sites of a pair of species, gathered into as few cells as will give their likelihood.

use quadrat_base::lanes::Simd;

use crate::condensed::{WORTHWHILE, ones};
use crate::margin::{MISSING, Margin, Sites};

/// The numbers of two intervals, and the weight of the sites that have them.
#[derive(Clone, Copy)]
pub struct Cell {
    pub codes: [u32; 2],
    pub weight: f64,
    /// For a cell that stands in for others, the part of the weight that shows the error of doing so.
    pub doubt: f64,
}

#[derive(Default)]
pub struct Cells {
    pub cells: Vec<Cell>,
    /// The sites at which both species were observed.
    pub sites: usize,
    /// Those that the last cells stand in for, and how many cells come before those.
    pub condensed: Vec<u64>,
    pub plain: usize,
    /// If the cells came from a table, each entry's cell.
    numbers: Vec<u32>,
}

impl Cells {
    /// A table where that is shorter than the list of sites. A list is condensed unless it must be `exact`.
    #[inline(always)]
    pub fn gather<S: Simd>(&mut self, simd: S, [a, b]: [&Margin; 2], sites: &Sites, exact: bool) {
        self.cells.clear();
        self.condensed.clear();
        self.numbers.clear();
        let mut rest: Vec<_> = a.observed.iter().zip(&b.observed).map(|(a, b)| a & b).collect();
        self.sites = count(&rest);
        if a.intervals.len() * b.width <= 4 * a.codes.len() {
            return self.tabulate([a, b], sites);
        }
        let mut standing = Vec::new();
        for first in a.sides.iter().filter(|_| !exact) {
            for second in &b.sides {
                let shared: Vec<_> = first.sites.iter().zip(&second.sites).map(|(a, b)| a & b).collect();
                if count(&shared) >= WORTHWHILE {
                    let [weights, doubts] = first.weights(simd, second, &shared);
                    for (k, &x) in first.nodes.iter().enumerate() {
                        let cell =
                            |(l, &y): (usize, &u32)| Cell { codes: [x, y], weight: weights[k][l], doubt: doubts[k][l] };
                        standing.extend(second.nodes.iter().enumerate().map(cell));
                    }
                    self.condensed.resize(rest.len(), 0);
                    self.condensed.iter_mut().zip(&shared).for_each(|(all, own)| *all |= own);
                }
            }
        }
        rest.iter_mut().zip(&self.condensed).for_each(|(rest, gone)| *rest &= !gone);
        let cell = |site: usize| Cell { codes: [a.codes[site], b.codes[site]], weight: sites.weight(site), doubt: 0.0 };
        self.cells.extend(ones(&rest).map(cell));
        self.plain = self.cells.len();
        self.cells.append(&mut standing);
    }

    fn tabulate(&mut self, [a, b]: [&Margin; 2], sites: &Sites) {
        let mut table = vec![0.0; a.intervals.len() * b.width];
        entries([a, b], sites).for_each(|(site, entry)| table[entry] += sites.weight(site));
        for (entry, weight) in table.into_iter().enumerate() {
            self.numbers.push(self.cells.len() as u32);
            if weight > 0.0 {
                let first = entry / b.width;
                let second = first / a.width * b.width + entry % b.width;
                self.cells.push(Cell { codes: [first as u32, second as u32], weight, doubt: 0.0 });
            }
        }
        self.plain = self.cells.len();
    }

    /// Calls `visit(site, cell)` for each site of cells that are exact.
    pub fn each_site(&self, margins: [&Margin; 2], sites: &Sites, mut visit: impl FnMut(usize, usize)) {
        for (listed, (site, entry)) in entries(margins, sites).enumerate() {
            visit(site, self.numbers.get(entry).map_or(listed, |&cell| cell as usize));
        }
    }
}

/// Each site at which both were observed, and its entry in a table of the first's intervals by the second's classes.
#[inline(always)]
fn entries<'a>([a, b]: [&'a Margin; 2], sites: &'a Sites) -> impl Iterator<Item = (usize, usize)> + 'a {
    let codes = a.codes.iter().zip(&b.codes).enumerate().filter(|&(_, (&x, &y))| x != MISSING && y != MISSING);
    codes.map(|(site, (&x, &y))| (site, (x as usize - sites.group(site)) * b.width + y as usize))
}

#[inline(always)]
fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}
