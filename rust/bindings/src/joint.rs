//! `quadrat._core.joint`.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyReadonlyArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use quadrat_joint::chain::{Plan, run_chains};
use quadrat_joint::{Survey, convergence, paths};

use crate::runtime::Task;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py, T = f64> = Bound<'py, PyArray2<T>>;

#[pyfunction]
fn sample<'py>(
    py: Python<'py>,
    signs: PyReadonlyArray2<i8>,
    design: PyReadonlyArray2<f64>,
    numbers: Vec<u64>,
    plan: (u64, usize, usize),
    task: Task,
) -> PyResult<Vec<(Matrix<'py, f32>, usize)>> {
    let (sites, species, covariates) = (signs.shape()[0], signs.shape()[1], design.shape()[1]);
    let survey = Survey { sites, species, covariates, signs: signs.as_slice()?, design: design.as_slice()? };
    let (seed, effective_draws, max_draws) = plan;
    let plan = Plan { seed, effective_draws, max_draws };
    let chains = task.run(py, |control| run_chains(&survey, plan, &numbers, control))?.into_iter();
    chains
        .map(|chain| {
            let shape = [chain.traces.len() / chain.kept, chain.kept];
            Ok((chain.traces.into_pyarray(py).reshape(shape)?, chain.length))
        })
        .collect()
}

#[pyfunction]
fn summarise<'py>(py: Python<'py>, traces: PyReadonlyArray3<f32>, task: Task) -> PyResult<Matrix<'py>> {
    let (shape, traces) = (traces.shape(), traces.as_slice()?);
    let summaries = task.run(py, |control| convergence::summarise(traces, shape[1], shape[2], control))?;
    summaries.into_flattened().into_pyarray(py).reshape([shape[0], 6])
}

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
    module.add_function(wrap_pyfunction!(sample, module)?)?;
    module.add_function(wrap_pyfunction!(summarise, module)?)?;
    module.add_function(wrap_pyfunction!(shortest_paths, module)?)
}
