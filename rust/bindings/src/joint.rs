//! `quadrat._core.joint`.

use numpy::{PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quadrat_joint::chain::{self, run_chains};
use quadrat_joint::{Occurrences, convergence};

use crate::arrays::{Column, Given, Table, column, table};
use crate::runtime::Task;

#[derive(FromPyObject)]
struct Settings {
    effective_draws: usize,
    max_draws: usize,
}

#[derive(IntoPyObject)]
struct Chain<'py> {
    traces: Table<'py, f32>,
    length: usize,
}

#[pyfunction]
fn sample<'py>(
    py: Python<'py>,
    signs: Given<i8>,
    design: Given,
    settings: Settings,
    seed: u64,
    numbers: Vec<u64>,
    task: Task,
) -> PyResult<Option<Vec<Chain<'py>>>> {
    let (sites, species, covariates) = (signs.shape()[0], signs.shape()[1], design.shape()[1]);
    let data = Occurrences { sites, species, covariates, signs: signs.as_slice()?, design: design.as_slice()? };
    let settings = chain::Settings { seed, effective_draws: settings.effective_draws, max_draws: settings.max_draws };
    let chains = task.run(py, |control| run_chains(&data, settings, &numbers, control))?;
    let convert = |chain::Chain { traces, length }| Ok(Chain { traces: table(py, traces)?, length });
    chains.map(|chains| chains.into_iter().map(convert).collect()).transpose()
}

#[derive(IntoPyObject)]
struct Summaries<'py> {
    estimate: Column<'py>,
    lower: Column<'py>,
    upper: Column<'py>,
    r_hat: Column<'py>,
    ess_bulk: Column<'py>,
    ess_tail: Column<'py>,
}

#[pyfunction]
fn summarise<'py>(py: Python<'py>, traces: PyReadonlyArray3<f32>, task: Task) -> PyResult<Summaries<'py>> {
    let (shape, traces) = (traces.shape(), traces.as_slice()?);
    let found = task.run(py, |control| convergence::summarise(traces, shape[1], shape[2], control))?;
    Ok(Summaries {
        estimate: column(py, &found, |one| one.mean),
        lower: column(py, &found, |one| one.lower),
        upper: column(py, &found, |one| one.upper),
        r_hat: column(py, &found, |one| one.r_hat),
        ess_bulk: column(py, &found, |one| one.ess_bulk),
        ess_tail: column(py, &found, |one| one.ess_tail),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sample, module)?)?;
    module.add_function(wrap_pyfunction!(summarise, module)?)
}
