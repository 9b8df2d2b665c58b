//! The named tuples of `quadrat.models.solver`, read as the core's types. Tables arrive as species by sites.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quadrat_base::matrix::Matrix;
use quadrat_glm::community::exchange::{Exchange, Moves};
use quadrat_glm::community::{Scheme, Statistic, Test};
use quadrat_glm::family::cells::Cells;
use quadrat_glm::family::simulation::{Level, Simulator};
use quadrat_glm::family::{Family, Link, Shape, Survey};

pub type Table<'py> = PyReadonlyArray2<'py, f64>;

fn unknown<T>(what: &str, name: &str) -> PyResult<T> {
    Err(PyValueError::new_err(format!("unknown {what} '{name}'")))
}

pub fn matrix(array: &Table) -> Matrix {
    Matrix { rows: array.shape()[0], columns: array.shape()[1], values: array.as_array().iter().copied().collect() }
}

/// The values, one row after another.
pub fn rows<'a>(array: &'a Table) -> PyResult<&'a [f64]> {
    if array.is_c_contiguous() {
        Ok(array.as_slice()?)
    } else {
        Err(PyValueError::new_err("a table must be in row order"))
    }
}

pub fn indices(array: &PyReadonlyArray1<i64>) -> Vec<usize> {
    array.as_array().iter().map(|&index| index as usize).collect()
}

#[derive(FromPyObject)]
pub struct FamilyIn {
    name: String,
    link: String,
    moments: bool,
    classes: usize,
}

impl FamilyIn {
    pub fn get(&self) -> PyResult<Family> {
        let link = || match self.link.as_str() {
            "logit" => Ok(Link::Logit),
            "probit" => Ok(Link::Probit),
            "cloglog" => Ok(Link::Cloglog),
            other => unknown("link", other),
        };
        Ok(match self.name.as_str() {
            "negative_binomial" => Family::NegativeBinomial { moments: self.moments },
            "poisson" => Family::Poisson,
            "binomial" => Family::Binomial(link()?),
            "ordinal" => Family::Ordinal { link: link()?, classes: self.classes },
            "tweedie" => Family::Tweedie,
            "gamma" => Family::Gamma,
            "gaussian" => Family::Gaussian,
            other => unknown("family", other)?,
        })
    }
}

#[derive(FromPyObject)]
pub struct SurveyIn<'py> {
    pub family: FamilyIn,
    values: Table<'py>,
    offset: Table<'py>,
    trials: PyReadonlyArray1<'py, f64>,
}

impl SurveyIn<'_> {
    pub fn get(&self) -> PyResult<(Family, Survey<'_>)> {
        let survey =
            Survey { values: rows(&self.values)?, offset: rows(&self.offset)?, trials: self.trials.as_slice()? };
        Ok((self.family.get()?, survey))
    }
}

/// A row for each species: the dispersion, the power, and any thresholds.
pub fn shapes(table: &Table) -> Vec<Shape> {
    let table = matrix(table);
    let shape = |row: &[f64]| Shape { dispersion: row[0], power: row[1], thresholds: row[2..].to_vec() };
    (0..table.rows).map(|row| shape(table.row(row))).collect()
}

#[derive(FromPyObject)]
pub struct CellsIn<'py> {
    family: FamilyIn,
    pub eta: Table<'py>,
    trials: PyReadonlyArray1<'py, f64>,
    pub shapes: Table<'py>,
}

impl CellsIn<'_> {
    pub fn get<'a>(&'a self, shapes: &'a [Shape]) -> PyResult<Cells<'a>> {
        Ok(Cells { family: self.family.get()?, eta: rows(&self.eta)?, trials: self.trials.as_slice()?, shapes })
    }
}

#[derive(FromPyObject)]
pub struct CopulaIn<'py> {
    loadings: Table<'py>,
    groups: Vec<PyReadonlyArray1<'py, i64>>,
    shares: Vec<PyReadonlyArray1<'py, f64>>,
}

impl CopulaIn<'_> {
    pub fn get<'a>(&self, cells: Cells<'a>) -> Simulator<'a> {
        let levels = self.groups.iter().zip(&self.shares);
        let levels = levels.map(|(group, share)| Level { group: indices(group), share: share.as_array().to_vec() });
        Simulator { cells, loadings: matrix(&self.loadings), levels: levels.collect() }
    }
}

#[derive(FromPyObject)]
pub struct ExchangeIn<'py> {
    unit: PyReadonlyArray1<'py, i64>,
    stratum: PyReadonlyArray1<'py, i64>,
    cyclic: bool,
    listed: Option<PyReadonlyArray2<'py, i64>>,
}

impl ExchangeIn<'_> {
    pub fn get(&self) -> Exchange {
        let moves = match &self.listed {
            Some(table) => Moves::Listed(table.as_array().iter().map(|&unit| unit as u32).collect()),
            None if self.cyclic => Moves::Shift,
            None => Moves::Shuffle,
        };
        Exchange::new(indices(&self.unit), &indices(&self.stratum), moves)
    }
}

#[derive(FromPyObject)]
pub struct TestIn<'py> {
    null: Table<'py>,
    tested: Table<'py>,
    exchange: ExchangeIn<'py>,
    scheme: String,
    statistic: String,
}

impl TestIn<'_> {
    pub fn get(&self) -> PyResult<Test> {
        let scheme = match self.scheme.as_str() {
            "permutation" => Scheme::Permutation,
            "pit_trap" => Scheme::PitTrap,
            other => unknown("scheme", other)?,
        };
        let statistic = match self.statistic.as_str() {
            "likelihood_ratio" => Statistic::LikelihoodRatio,
            "score" => Statistic::Score,
            other => unknown("statistic", other)?,
        };
        Ok(Test::new(&matrix(&self.null), &matrix(&self.tested), self.exchange.get(), scheme, statistic))
    }
}
