//! `quadrat._core.paths`.

use numpy::{IntoPyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Column, Given, Table, table};
use crate::runtime::Task;

#[derive(IntoPyObject)]
struct Paths<'py> {
    distances: Table<'py>,
    betweenness: Column<'py>,
}

#[pyfunction]
fn shortest<'py>(py: Python<'py>, weights: Given, task: Task) -> PyResult<Paths<'py>> {
    let (nodes, weights) = (weights.shape()[0], weights.as_slice()?);
    let found = task.run(py, |control| quadrat_paths::shortest_paths(weights, nodes, control))?;
    Ok(Paths { distances: table(py, found.distances)?, betweenness: found.betweenness.into_pyarray(py) })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(shortest, module)?)
}
