//! What all species share: the sites in order of their groups, and where each random effect enters.

use std::ops::Range;

use quadrat_base::matrix::Matrix;
use quadrat_base::{Error, Result};

use super::sparse::Pattern;
use crate::solver::basis::Basis;

/// The products in one factoring: those of two factors with 1,400 levels each, all crossed.
const MOST_WORK: usize = 2_000_000_000;

/// One random term. Each of its groups has a vector of correlated effects, one for each column.
pub struct Random {
    pub group: Vec<usize>,
    /// Sites by columns.
    pub columns: Matrix,
}

/// A cell is a run of sites that have the same groups and the same columns, and so the same random part.
pub struct Layout {
    pub basis: Basis,
    pub sites: Vec<usize>,
    pub cells: Vec<Range<usize>>,
    /// Cells by the columns of all terms.
    pub columns: Matrix,
    /// Likewise: the effect that each column takes.
    pub effects: Matrix<usize>,
    /// Cells by pairs of columns: their effects' position in the pattern.
    pub slots: Matrix<usize>,
    pub pattern: Pattern,
    /// The row and column of each entry of the lower triangular root of the effects' covariance.
    pub roots: Vec<[usize; 2]>,
    /// The basis's entries that are not zero, in the order of `sites`, and where each row starts.
    fixed: Vec<(usize, f64)>,
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(design: &Matrix, terms: &[Random]) -> Result<Self> {
        let key = |site: usize| {
            let own = move |term: &Random| -> Vec<_> {
                std::iter::once(term.group[site] as u64)
                    .chain(term.columns.row(site).iter().map(|z| z.to_bits()))
                    .collect()
            };
            terms.iter().flat_map(own).collect::<Vec<_>>()
        };
        let mut keyed: Vec<_> = (0..design.rows).map(|site| (key(site), site)).collect();
        keyed.sort_unstable();
        let sites: Vec<_> = keyed.iter().map(|pair| pair.1).collect();
        let runs = keyed.chunk_by(|a, b| a.0 == b.0);
        let cells: Vec<_> = runs.scan(0, |end, run| Some(std::mem::replace(end, *end + run.len())..*end)).collect();

        // Terms with more groups are eliminated first, so that nested ones fill in nothing.
        let groups: Vec<_> = terms.iter().map(|term| term.group.iter().max().map_or(0, |last| last + 1)).collect();
        let earlier =
            |t: usize| (0..terms.len()).filter(|&other| (groups[other], t) > (groups[t], other)).collect::<Vec<_>>();
        let size = |t: usize| groups[t] * terms[t].columns.columns;
        let firsts: Vec<usize> = (0..terms.len()).map(|t| earlier(t).into_iter().map(size).sum()).collect();
        let own: Vec<_> = (0..terms.len()).flat_map(|t| (0..terms[t].columns.columns).map(move |a| (t, a))).collect();

        let (width, site) = (own.len(), |cell: usize| sites[cells[cell].start]);
        let columns = Matrix::from_fn(cells.len(), width, |cell, k| terms[own[k].0].columns.row(site(cell))[own[k].1]);
        let effect =
            |cell: usize, (t, a): (usize, usize)| firsts[t] + terms[t].group[site(cell)] * terms[t].columns.columns + a;
        let values = (0..cells.len() * width).map(|k| effect(k / width, own[k % width])).collect();
        let effects = Matrix { rows: cells.len(), columns: width, values };
        let cliques = (0..cells.len()).map(|cell| effects.row(cell));
        let pattern = Pattern::new((0..terms.len()).map(size).sum(), cliques, MOST_WORK).ok_or_else(too_crossed)?;
        let pairs = |cell: usize| (0..width * width).map(move |k| (cell, k / width, k % width));
        let slot = |(cell, a, b)| pattern.slot(effects.row(cell)[a], effects.row(cell)[b]);
        let values = (0..cells.len()).flat_map(pairs).map(slot).collect();
        let slots = Matrix { rows: cells.len(), columns: width * width, values };
        let roots = (0..width).flat_map(|a| (a - own[a].1..=a).map(move |b| [a, b])).collect();

        let (basis, mut fixed, mut starts) = (Basis::new(design), Vec::new(), vec![0]);
        for &site in &sites {
            fixed.extend(basis.matrix.row(site).iter().copied().enumerate().filter(|entry| entry.1 != 0.0));
            starts.push(fixed.len());
        }
        Ok(Self { basis, sites, cells, columns, effects, slots, pattern, roots, fixed, starts })
    }

    /// Each site's columns of the basis with their values, in the order of `sites`.
    #[inline(always)]
    pub fn fixed(&self, row: usize) -> &[(usize, f64)] {
        &self.fixed[self.starts[row]..self.starts[row + 1]]
    }

    pub fn coefficients(&self) -> usize {
        self.basis.matrix.columns
    }
}

fn too_crossed() -> Error {
    Error::Input(
        "The random effects cross each other in too many groups: the limit is about 1,400 in each of two. Write \
         `(1 | outer/inner)` if one lies inside the other, or take one out."
            .into(),
    )
}
