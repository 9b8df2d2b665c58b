//! `quadrat._core.glm`.

mod inputs;
mod mixed;

use std::ops::Range;

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use quadrat_base::matrix::Matrix;
use quadrat_base::normal;
use quadrat_glm::community::curvature::excess;
use quadrat_glm::community::draws::{Key, grouped};
use quadrat_glm::community::pit_trap::{Statistic, Trap};
use quadrat_glm::community::scores::Scores;
use quadrat_glm::family::law::{self, normal_score};
use quadrat_glm::fit::estimates::Estimate;
use quadrat_glm::fit::species::{self, Wanted, fit_all};
use quadrat_glm::ordination::Ordinate;
use rayon::prelude::*;

use crate::arrays::{self, Given, Table, indices, matrix};
use crate::runtime::Task;
use inputs::{CellsIn, ResponsesIn, ShapesIn, key, range, rows, statistic};

type Record<'py> = PyResult<Bound<'py, PyDict>>;

/// A dict of named fields.
macro_rules! record {
    ($py:expr, { $($name:ident: $value:expr),* $(,)? }) => {{
        let record = PyDict::new($py);
        $(record.set_item(stringify!($name), $value)?;)*
        Record::Ok(record)
    }};
}
use record;

fn column<T: Element>(py: Python<'_>, values: impl IntoIterator<Item = T>) -> Bound<'_, PyArray1<T>> {
    PyArray1::from_iter(py, values)
}

fn table<T: Element>(py: Python<'_>, rows: usize, values: impl IntoIterator<Item = T>) -> Table<'_, T> {
    let values: Vec<T> = values.into_iter().collect();
    let shape = (rows, values.len() / rows.max(1));
    Array2::from_shape_vec(shape, values).expect("rows of one length").into_pyarray(py)
}

#[pyfunction]
fn fit<'py>(py: Python<'py>, task: Task, responses: ResponsesIn, design: Given, held: Option<ShapesIn>) -> Record<'py> {
    let ((family, responses), design, held) = (responses.get()?, matrix(&design), held.map(|shapes| shapes.get()));
    let all = task.run(py, |control| fit_all(family, &design, responses, held.as_deref(), None, control))?;
    record!(py, {
        coefficients: table(py, all.len(), all.iter().flat_map(|one| one.coefficients.clone())),
        dispersion: column(py, all.iter().map(|one| one.fit.shape.dispersion)),
        power: column(py, all.iter().map(|one| one.fit.shape.power)),
        thresholds: table(py, all.len(), all.iter().flat_map(|one| one.fit.shape.thresholds.clone())),
        log_likelihood: column(py, all.iter().map(|one| one.fit.log_likelihood)),
        converged: column(py, all.iter().map(|one| one.fit.converged)),
        separated: column(py, all.iter().map(|one| one.separated)),
        rank: column(py, all.iter().map(|one| one.rank as f64)),
    })
}

#[pyfunction]
fn estimates<'py>(
    py: Python<'py>,
    task: Task,
    responses: ResponsesIn,
    design: Given,
    held: ShapesIn,
    combinations: Given,
    drops: Given,
) -> Record<'py> {
    let ((family, responses), design, held) = (responses.get()?, matrix(&design), held.get());
    let wanted = Wanted { combinations: &matrix(&combinations), drops: rows(&drops)? };
    let all = task.run(py, |control| fit_all(family, &design, responses, Some(&held), Some(wanted), control))?;
    let of = |field: fn(&Estimate) -> f64| table(py, all.len(), all.iter().flat_map(|one| &one.estimates).map(field));
    record!(py, {
        estimate: of(|one| one.value),
        std_error: of(|one| one.std_error),
        lower: of(|one| one.lower),
        upper: of(|one| one.upper),
    })
}

fn map_cells<'py, const N: usize>(
    py: Python<'py>,
    task: Task,
    cells: CellsIn,
    each: impl Fn(law::Law, usize) -> [f64; N] + Sync + Send,
) -> PyResult<[Table<'py>; N]> {
    let shapes = cells.shapes.get();
    let cells = cells.get(&shapes)?;
    let found = task.run(py, |control| cells.map(control, each))?;
    Ok(std::array::from_fn(|k| table(py, shapes.len(), found.iter().map(|cell| cell[k]))))
}

#[pyfunction]
fn intervals<'py>(py: Python<'py>, task: Task, cells: CellsIn, values: Given) -> PyResult<(Table<'py>, Table<'py>)> {
    let values = rows(&values)?;
    let ends = |law: law::Law, cell: usize| {
        if values[cell].is_nan() { [f64::NAN; 2] } else { law.interval(values[cell]).map(normal_score) }
    };
    map_cells(py, task, cells, ends).map(Into::into)
}

#[pyfunction]
fn moments<'py>(py: Python<'py>, task: Task, cells: CellsIn) -> Record<'py> {
    let [mean, variance] = map_cells(py, task, cells, |law, _| [law.mean, law.variance()])?;
    record!(py, { mean: mean, variance: variance })
}

#[pyfunction]
fn zeros<'py>(py: Python<'py>, task: Task, cells: CellsIn) -> PyResult<Table<'py>> {
    map_cells(py, task, cells, |law, _| [law.tails(0.0).0.exp()]).map(|[chances]| chances)
}

#[pyfunction]
fn residuals<'py>(py: Python<'py>, task: Task, lower: Given, upper: Given, jitter: Given) -> PyResult<Table<'py>> {
    let cells = (rows(&lower)?, rows(&upper)?, rows(&jitter)?);
    let draw = |(&lower, &upper, &jitter)| law::residual(lower, upper, jitter);
    let drawn: Vec<_> = task.run(py, |_| Ok(cells.into_par_iter().map(draw).collect()))?;
    Ok(table(py, lower.shape()[0], drawn))
}

#[pyfunction]
fn quantiles<'py>(py: Python<'py>, task: Task, cells: CellsIn, latent: Given) -> PyResult<Table<'py>> {
    let latent = rows(&latent)?;
    map_cells(py, task, cells, |law, cell| [law.quantile(normal::cdf(latent[cell]))]).map(|[values]| values)
}

#[pyfunction]
fn derivatives<'py>(py: Python<'py>, task: Task, cells: CellsIn, values: Given, expected: bool) -> Record<'py> {
    let (shapes, values) = (cells.shapes.get(), rows(&values)?);
    let cells = cells.get(&shapes)?;
    let found = task.run(py, |_| Ok(species::derivatives(cells, values, expected)))?;
    let [score, weight] = [0, 1].map(|k| table(py, shapes.len(), found.iter().map(|cell| cell[k])));
    record!(py, { score: score, weight: weight })
}

#[derive(FromPyObject)]
struct ScoresIn<'py> {
    score: Given<'py>,
    weight: Given<'py>,
    null: Given<'py>,
    groups: Option<PyReadonlyArray1<'py, i64>>,
}

impl ScoresIn<'_> {
    fn with<T>(&self, work: impl FnOnce(&Scores) -> PyResult<T>) -> PyResult<T> {
        let (null, groups) = (&matrix(&self.null), self.groups.as_ref().map(indices));
        work(&Scores { score: rows(&self.score)?, weight: rows(&self.weight)?, null, groups: groups.as_deref() })
    }
}

#[pyfunction]
fn score_statistics<'py>(
    py: Python<'py>,
    task: Task,
    scores: ScoresIn,
    columns: PyReadonlyArray3<f64>,
) -> PyResult<Table<'py>> {
    let (width, columns) = (columns.shape()[2], rows(&columns)?);
    arrays::table(py, scores.with(|scores| task.run(py, |control| scores.statistics(columns, width, control)))?)
}

#[pyfunction]
fn score_excess(
    py: Python,
    task: Task,
    scores: ScoresIn,
    bends: [Given; 2],
    columns: PyReadonlyArray3<f64>,
) -> PyResult<Vec<f64>> {
    let (width, columns, bends) = (columns.shape()[2], rows(&columns)?, [rows(&bends[0])?, rows(&bends[1])?]);
    scores.with(|scores| task.run(py, |control| excess(scores, bends, columns, width, control)))
}

#[derive(FromPyObject)]
struct TrapIn<'py> {
    responses: ResponsesIn<'py>,
    null: Given<'py>,
    tested: Given<'py>,
    #[pyo3(from_py_with = statistic)]
    statistic: Statistic,
}

#[pyfunction]
fn trap_statistics<'py>(
    py: Python<'py>,
    task: Task,
    trap: TrapIn,
    donors: Given<u32>,
    #[pyo3(from_py_with = key)] key: Key,
    first: usize,
) -> PyResult<Table<'py>> {
    let ((family, responses), null, tested) = (trap.responses.get()?, &matrix(&trap.null), &matrix(&trap.tested));
    let (statistic, donors) = (trap.statistic, rows(&donors)?);
    let found = task.run(py, |control| {
        Trap { family, responses, null, tested, statistic, donors, first, key, control }.statistics()
    })?;
    Ok(table(py, found.len(), found.into_iter().flatten()))
}

/// A row for each resample.
fn drawn<T: Element + Default + Clone + Send>(
    py: Python<'_>,
    task: Task,
    resamples: Range<usize>,
    width: usize,
    draw: impl Fn(usize, &mut [T]) + Sync + Send,
) -> PyResult<Table<'_, T>> {
    let (rows, mut values) = (resamples.len(), vec![T::default(); resamples.len() * width]);
    task.run(py, |_| {
        values.par_chunks_mut(width).zip(resamples).for_each(|(row, number)| draw(number, row));
        Ok(())
    })?;
    arrays::table(py, Matrix { rows, columns: width, values })
}

#[pyfunction]
fn uniforms(
    py: Python<'_>,
    task: Task,
    width: usize,
    #[pyo3(from_py_with = key)] key: Key,
    #[pyo3(from_py_with = range)] resamples: Range<usize>,
) -> PyResult<Table<'_>> {
    drawn(py, task, resamples, width, |number, row| key.uniforms(number, row))
}

#[pyfunction]
fn permutations<'py>(
    py: Python<'py>,
    task: Task,
    stratum: PyReadonlyArray1<i64>,
    #[pyo3(from_py_with = key)] key: Key,
    #[pyo3(from_py_with = range)] resamples: Range<usize>,
) -> PyResult<Table<'py, u32>> {
    let strata = grouped(&indices(&stratum));
    drawn(py, task, resamples, stratum.len(), |number, row| key.permutation(number, &strata, row))
}

#[pyfunction]
fn ordinate<'py>(
    py: Python<'py>,
    task: Task,
    responses: ResponsesIn,
    design: Given,
    starts: Given,
    rule: Given,
    site_effects: bool,
) -> Record<'py> {
    let ((family, responses), design, starts, rule) =
        (responses.get()?, &matrix(&design), &matrix(&starts), &matrix(&rule));
    let found =
        task.run(py, |control| Ordinate { family, responses, design, starts, rule, site_effects, control }.fit())?;
    let of = |matrix: Matrix| table(py, matrix.rows, matrix.values);
    record!(py, {
        scores: of(found.scores),
        covariance: of(found.covariance),
        site_effect: column(py, found.site_effect),
        loadings: of(found.loadings),
        converged: found.converged,
        ends: table(py, found.ends.len(), found.ends.iter().flat_map(|end| end.0.values.iter().copied())),
        shortfalls: column(py, found.ends.iter().map(|end| end.1)),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    mixed::register(module)?;
    module.add_function(wrap_pyfunction!(derivatives, module)?)?;
    module.add_function(wrap_pyfunction!(estimates, module)?)?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(intervals, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(ordinate, module)?)?;
    module.add_function(wrap_pyfunction!(permutations, module)?)?;
    module.add_function(wrap_pyfunction!(quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(residuals, module)?)?;
    module.add_function(wrap_pyfunction!(score_excess, module)?)?;
    module.add_function(wrap_pyfunction!(score_statistics, module)?)?;
    module.add_function(wrap_pyfunction!(trap_statistics, module)?)?;
    module.add_function(wrap_pyfunction!(uniforms, module)?)?;
    module.add_function(wrap_pyfunction!(zeros, module)?)
}
