//! The functions of `quadrat._core.glm` for models with random effects or a prior.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use quadrat_base::matrix::Matrix;
use quadrat_base::{Control, Result};
use quadrat_glm::community::draws::Key;
use quadrat_glm::family::Shape;
use quadrat_glm::mixed::errors::{Error, Wanted};
use quadrat_glm::mixed::layout::Random;
use quadrat_glm::mixed::{Mixed, Parameters, Prior};

use super::inputs::{ResponsesIn, ShapesIn, key};
use super::{Record, column, record, table};
use crate::arrays::{Given, Table, indices, matrix};
use crate::runtime::Task;

#[derive(FromPyObject)]
struct RandomIn<'py> {
    group: PyReadonlyArray1<'py, i64>,
    columns: Given<'py>,
}

#[derive(FromPyObject)]
struct PriorIn<'py> {
    rows: Given<'py>,
    means: Vec<f64>,
}

#[derive(FromPyObject)]
struct ProblemIn<'py> {
    responses: ResponsesIn<'py>,
    design: Given<'py>,
    random: Vec<RandomIn<'py>>,
    prior: Option<PriorIn<'py>>,
}

impl ProblemIn<'_> {
    fn run<T: Send>(
        &self,
        py: Python,
        task: Task,
        work: impl FnOnce(Mixed, &Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let ((family, responses), design) = (self.responses.get()?, matrix(&self.design));
        let term = |one: &RandomIn| Random { group: indices(&one.group), columns: matrix(&one.columns) };
        let terms: Vec<_> = self.random.iter().map(term).collect();
        let prior = self.prior.as_ref().map(|one| Prior { rows: matrix(&one.rows), means: one.means.clone() });
        task.run(py, |control| work(Mixed::new(family, responses, &design, &terms, prior)?, control))
    }
}

#[derive(FromPyObject)]
struct ParametersIn<'py> {
    coefficients: Given<'py>,
    shapes: ShapesIn<'py>,
    roots: Given<'py>,
}

struct Owned(Matrix, Vec<Shape>, Matrix);

impl Owned {
    fn of(given: &ParametersIn) -> Self {
        Self(matrix(&given.coefficients), given.shapes.get(), matrix(&given.roots))
    }

    fn get(&self) -> Parameters<'_> {
        Parameters { coefficients: &self.0, shapes: &self.1, roots: &self.2 }
    }
}

#[pyfunction]
fn mixed_fit<'py>(py: Python<'py>, task: Task, problem: ProblemIn, start: ParametersIn) -> Record<'py> {
    let start = Owned::of(&start);
    let all = problem.run(py, task, |mixed, control| mixed.fit(start.get(), control))?;
    record!(py, {
        coefficients: table(py, all.len(), all.iter().flat_map(|one| one.fit.coefficients.clone())),
        dispersion: column(py, all.iter().map(|one| one.fit.shape.dispersion)),
        power: column(py, all.iter().map(|one| one.fit.shape.power)),
        thresholds: table(py, all.len(), all.iter().flat_map(|one| one.fit.shape.thresholds.clone())),
        log_likelihood: column(py, all.iter().map(|one| one.fit.log_likelihood)),
        converged: column(py, all.iter().map(|one| one.fit.converged)),
        roots: table(py, all.len(), all.iter().flat_map(|one| one.roots.clone())),
        effects: table(py, all.len(), all.iter().flat_map(|one| one.effects.iter().copied())),
    })
}

#[pyfunction]
fn mixed_draw<'py>(
    py: Python<'py>,
    task: Task,
    problem: ProblemIn,
    at: ParametersIn,
    #[pyo3(from_py_with = key)] key: Key,
) -> PyResult<Table<'py>> {
    let at = Owned::of(&at);
    let all = problem.run(py, task, |mixed, control| mixed.draw(at.get(), key, control))?;
    Ok(table(py, all.len(), all.into_iter().flatten()))
}

#[derive(FromPyObject)]
struct WantedIn<'py> {
    combinations: Given<'py>,
    frame: Given<'py>,
    plain: Option<ParametersIn<'py>>,
    first_site: usize,
}

#[pyfunction]
fn mixed_errors<'py>(
    py: Python<'py>,
    task: Task,
    problem: ProblemIn,
    at: ParametersIn,
    wanted: WantedIn,
) -> Record<'py> {
    let (at, plain) = (Owned::of(&at), wanted.plain.as_ref().map(Owned::of));
    let (combinations, frame) = (&matrix(&wanted.combinations), &matrix(&wanted.frame));
    let wanted = Wanted { combinations, frame, plain: plain.as_ref().map(Owned::get), first_site: wanted.first_site };
    let all = problem.run(py, task, |mixed, control| mixed.errors(at.get(), wanted, control))?;
    let of = |field: fn(&Error) -> f64| table(py, all.len(), all.iter().flat_map(|one| &one.combinations).map(field));
    let at_sites = |k: usize| table(py, all.len(), all.iter().flat_map(|one| &one.sites).map(|site| site[k]));
    record!(py, {
        estimate: of(|one| one.value),
        variance: of(|one| one.variance),
        freedom: of(|one| one.freedom[0]),
        left: of(|one| one.freedom[1]),
        frame: table(py, all.len(), all.iter().flat_map(|one| one.frame.iter().copied())),
        site_effects: at_sites(0),
        site_variances: at_sites(1),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(mixed_draw, module)?)?;
    module.add_function(wrap_pyfunction!(mixed_errors, module)?)?;
    module.add_function(wrap_pyfunction!(mixed_fit, module)?)
}
