//! `quadrat._core.latent`. Tables arrive with a row per species.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quadrat_base::normal;
use quadrat_latent::pairs::{Pair, Pairwise};
use quadrat_latent::{glasso, intervals, presence};

use crate::runtime::Task;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Estimates<'py> = (Bound<'py, PyArray2<f64>>, Vector<'py>);

/// A row for each field of the pairs, and the information of each species.
fn estimates(py: Python<'_>, Pairwise { pairs, information }: Pairwise) -> Estimates<'_> {
    let fields = |p: &Pair| [p.estimate, p.lower, p.upper, p.p_value, p.variance, p.score_correlation, p.sites];
    let table = Array2::from_shape_fn((7, pairs.len()), |(field, pair)| fields(&pairs[pair])[field]);
    (table.into_pyarray(py), information.into_pyarray(py))
}

#[pyfunction]
fn tetrachoric<'py>(
    py: Python<'py>,
    present: PyReadonlyArray2<u64>,
    observed: Option<PyReadonlyArray2<u64>>,
    sites: usize,
    task: Task,
) -> PyResult<Estimates<'py>> {
    let (present, observed) = (present.as_slice()?, observed.as_ref().map(|bits| bits.as_slice()).transpose()?);
    Ok(estimates(py, task.run(py, |control| presence::tetrachoric(present, observed, sites, control))?))
}

#[pyfunction]
fn polychoric<'py>(py: Python<'py>, classes: PyReadonlyArray2<i8>, task: Task) -> PyResult<Estimates<'py>> {
    let (sites, classes) = (classes.shape()[1], classes.as_slice()?);
    Ok(estimates(py, task.run(py, |control| intervals::polychoric(classes, sites, control))?))
}

#[pyfunction]
fn fitted<'py>(
    py: Python<'py>,
    lower: PyReadonlyArray2<f64>,
    upper: PyReadonlyArray2<f64>,
    coefficients: usize,
    task: Task,
) -> PyResult<Estimates<'py>> {
    let (sites, lower, upper) = (lower.shape()[1], lower.as_slice()?, upper.as_slice()?);
    Ok(estimates(py, task.run(py, |control| intervals::fitted(lower, upper, sites, coefficients, control))?))
}

#[pyfunction]
fn weighted_glasso<'py>(
    py: Python<'py>,
    target: PyReadonlyArray2<f64>,
    penalties: PyReadonlyArray2<f64>,
    task: Task,
) -> PyResult<(Vector<'py>, f64)> {
    let (target, penalties) = (target.as_slice()?, penalties.as_slice()?);
    let (precision, ridge) = task.run(py, |control| glasso::weighted(target, penalties, control))?;
    Ok((precision.into_pyarray(py), ridge))
}

#[pyfunction]
fn glasso_path<'py>(
    py: Python<'py>,
    correlations: PyReadonlyArray2<f64>,
    penalties: PyReadonlyArray1<f64>,
    sites: f64,
    edge_cost: f64,
    task: Task,
) -> PyResult<(Vector<'py>, Vec<(usize, f64)>)> {
    let (correlations, penalties) = (correlations.as_slice()?, penalties.as_slice()?);
    let path = task.run(py, |control| glasso::path(correlations, penalties, sites, edge_cost, control))?;
    Ok((path.precision.into_pyarray(py), path.steps))
}

/// Spares the partial stage the import of SciPy.
#[pyfunction]
fn two_sided_p<'py>(py: Python<'py>, z: PyReadonlyArray1<f64>) -> Vector<'py> {
    z.as_array().mapv(|z| 2.0 * normal::cdf(-z.abs())).into_pyarray(py)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(tetrachoric, module)?)?;
    module.add_function(wrap_pyfunction!(polychoric, module)?)?;
    module.add_function(wrap_pyfunction!(fitted, module)?)?;
    module.add_function(wrap_pyfunction!(weighted_glasso, module)?)?;
    module.add_function(wrap_pyfunction!(two_sided_p, module)?)?;
    module.add_function(wrap_pyfunction!(glasso_path, module)?)
}
