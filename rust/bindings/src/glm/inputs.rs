//! The records of the Python package, read as the core's types. Tables arrive as species by sites.

use std::ops::Range;

use numpy::ndarray::Dimension;
use numpy::{Element, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quadrat_glm::community::draws::Key;
use quadrat_glm::community::pit_trap::Statistic;
use quadrat_glm::family::cells::Cells;
use quadrat_glm::family::{Family, Link, Responses, Shape};

use crate::arrays::Given;

fn unknown<T>(what: &str, name: &str) -> PyResult<T> {
    Err(PyValueError::new_err(format!("unknown {what} '{name}'")))
}

/// The values, one row after another.
pub fn rows<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    if array.is_c_contiguous() {
        Ok(array.as_slice()?)
    } else {
        Err(PyValueError::new_err("a table must be in row order"))
    }
}

pub fn family(given: &Bound<PyAny>) -> PyResult<Family> {
    let link = || match given.getattr("link")?.extract::<String>()?.as_str() {
        "logit" => Ok(Link::Logit),
        "probit" => Ok(Link::Probit),
        "cloglog" => Ok(Link::Cloglog),
        other => unknown("link", other),
    };
    Ok(match given.getattr("name")?.extract::<String>()?.as_str() {
        "negative_binomial" => Family::NegativeBinomial { moments: given.getattr("moments")?.extract()? },
        "zero_inflated" => Family::ZeroInflated { held: false },
        "ordered_beta" => Family::OrderedBeta { top: given.getattr("top")?.extract()?, held: false },
        "poisson" => Family::Poisson,
        "binomial" => Family::Binomial(link()?),
        "ordinal" => Family::Ordinal { link: link()?, classes: given.getattr("classes")?.len()? },
        "tweedie" => Family::Tweedie,
        "gamma" => Family::Gamma,
        "gaussian" => Family::Gaussian,
        other => unknown("family", other)?,
    })
}

pub fn key(given: &Bound<PyAny>) -> PyResult<Key> {
    Ok(Key { seed: given.getattr("seed")?.extract()?, purpose: given.getattr("purpose")?.extract()? })
}

pub fn range(given: &Bound<PyAny>) -> PyResult<Range<usize>> {
    Ok(given.getattr("start")?.extract()?..given.getattr("stop")?.extract()?)
}

#[derive(FromPyObject)]
pub struct ResponsesIn<'py> {
    #[pyo3(from_py_with = family)]
    pub family: Family,
    values: Given<'py>,
    offset: Given<'py>,
    trials: PyReadonlyArrayDyn<'py, f64>,
    weights: Option<Given<'py>>,
}

impl ResponsesIn<'_> {
    pub fn get(&self) -> PyResult<(Family, Responses<'_>)> {
        let (values, offset) = (rows(&self.values)?, rows(&self.offset)?);
        let weights = self.weights.as_ref().map(rows).transpose()?;
        Ok((
            self.family,
            Responses { values, sites: self.values.shape()[1], offset, trials: rows(&self.trials)?, weights },
        ))
    }
}

#[derive(FromPyObject)]
pub struct ShapesIn<'py> {
    dispersion: PyReadonlyArray1<'py, f64>,
    power: PyReadonlyArray1<'py, f64>,
    thresholds: Given<'py>,
}

impl ShapesIn<'_> {
    pub fn get(&self) -> Vec<Shape> {
        let (dispersion, power, thresholds) =
            (self.dispersion.as_array(), self.power.as_array(), self.thresholds.as_array());
        let shape = |j| Shape { dispersion: dispersion[j], power: power[j], thresholds: thresholds.row(j).to_vec() };
        (0..dispersion.len()).map(shape).collect()
    }
}

#[derive(FromPyObject)]
pub struct CellsIn<'py> {
    #[pyo3(from_py_with = family)]
    family: Family,
    pub eta: Given<'py>,
    trials: PyReadonlyArrayDyn<'py, f64>,
    pub shapes: ShapesIn<'py>,
}

impl CellsIn<'_> {
    pub fn get<'a>(&'a self, shapes: &'a [Shape]) -> PyResult<Cells<'a>> {
        Ok(Cells { family: self.family, eta: rows(&self.eta)?, trials: rows(&self.trials)?, shapes })
    }
}

pub fn statistic(given: &Bound<PyAny>) -> PyResult<Statistic> {
    match given.extract::<String>()?.as_str() {
        "likelihood_ratio" => Ok(Statistic::LikelihoodRatio),
        "score" => Ok(Statistic::Score),
        other => unknown("statistic", other),
    }
}
