//! `quadrat._core.joint`.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quadrat_joint::paths;

use crate::runtime::Task;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py, T = f64> = Bound<'py, PyArray2<T>>;

#[pyfunction]
fn shortest_paths<'py>(
    py: Python<'py>,
    weights: PyReadonlyArray2<f64>,
    task: Task,
) -> PyResult<(Matrix<'py>, Vector<'py>)> {
    let (nodes, weights) = (weights.shape()[0], weights.as_slice()?);
    let (distances, betweenness) = task.run(py, |control| paths::shortest_paths(weights, nodes, control))?;
    Ok((distances.into_pyarray(py).reshape([nodes, nodes])?, betweenness.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(shortest_paths, module)?)
}
