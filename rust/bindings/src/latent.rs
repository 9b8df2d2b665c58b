//! `quadrat._core.latent`. Tables arrive with a row per species.

use numpy::{IntoPyArray, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quadrat_base::normal;
use quadrat_latent::pairs::Pairwise;
use quadrat_latent::{glasso, intervals, presence};

use crate::arrays::{Column, Given, Table, column, matrix, table};
use crate::runtime::Task;

#[derive(IntoPyObject)]
struct Estimates<'py> {
    estimate: Column<'py>,
    lower: Column<'py>,
    upper: Column<'py>,
    p_value: Column<'py>,
    variance: Column<'py>,
    score_correlation: Column<'py>,
    overlap: Column<'py>,
    information: Column<'py>,
    sites: usize,
}

fn estimates(py: Python<'_>, sites: usize, Pairwise { pairs, information }: Pairwise) -> Estimates<'_> {
    Estimates {
        estimate: column(py, &pairs, |pair| pair.estimate),
        lower: column(py, &pairs, |pair| pair.lower),
        upper: column(py, &pairs, |pair| pair.upper),
        p_value: column(py, &pairs, |pair| pair.p_value),
        variance: column(py, &pairs, |pair| pair.variance),
        score_correlation: column(py, &pairs, |pair| pair.score_correlation),
        overlap: column(py, &pairs, |pair| pair.sites),
        information: information.into_pyarray(py),
        sites,
    }
}

#[pyfunction]
fn tetrachoric<'py>(
    py: Python<'py>,
    present: Given<u64>,
    observed: Option<Given<u64>>,
    sites: usize,
    task: Task,
) -> PyResult<Estimates<'py>> {
    let (present, observed) = (present.as_slice()?, observed.as_ref().map(|bits| bits.as_slice()).transpose()?);
    Ok(estimates(py, sites, task.run(py, |control| presence::tetrachoric(present, observed, sites, control))?))
}

#[pyfunction]
fn polychoric<'py>(py: Python<'py>, classes: Given<i8>, task: Task) -> PyResult<Estimates<'py>> {
    let (sites, classes) = (classes.shape()[1], classes.as_slice()?);
    Ok(estimates(py, sites, task.run(py, |control| intervals::polychoric(classes, sites, control))?))
}

#[pyfunction]
fn fitted<'py>(
    py: Python<'py>,
    lower: Given,
    upper: Given,
    coefficients: usize,
    task: Task,
) -> PyResult<Estimates<'py>> {
    let (sites, lower, upper) = (lower.shape()[1], lower.as_slice()?, upper.as_slice()?);
    Ok(estimates(py, sites, task.run(py, |control| intervals::fitted(lower, upper, sites, coefficients, control))?))
}

#[derive(IntoPyObject)]
struct Solution<'py> {
    precision: Table<'py>,
    ridge: f64,
}

#[pyfunction]
fn weighted_glasso<'py>(py: Python<'py>, target: Given, penalties: Given, task: Task) -> PyResult<Solution<'py>> {
    let (target, penalties) = (matrix(&target), matrix(&penalties));
    let found = task.run(py, |control| glasso::weighted(&target, &penalties, control))?;
    Ok(Solution { precision: table(py, found.precision)?, ridge: found.ridge })
}

#[derive(IntoPyObject)]
struct Path<'py> {
    precision: Table<'py>,
    edges: Vec<usize>,
    criteria: Vec<f64>,
}

#[pyfunction]
fn glasso_path<'py>(
    py: Python<'py>,
    correlations: Given,
    penalties: PyReadonlyArray1<f64>,
    sites: f64,
    edge_cost: f64,
    task: Task,
) -> PyResult<Path<'py>> {
    let (correlations, penalties) = (matrix(&correlations), penalties.as_slice()?);
    let path = task.run(py, |control| glasso::path(&correlations, penalties, sites, edge_cost, control))?;
    Ok(Path { precision: table(py, path.precision)?, edges: path.edges, criteria: path.criteria })
}

/// Spares the partial stage the import of SciPy.
#[pyfunction]
fn two_sided_p<'py>(py: Python<'py>, z: PyReadonlyArray1<f64>) -> Column<'py> {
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
