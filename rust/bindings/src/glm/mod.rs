//! `quadrat._core.glm`.

mod inputs;

use std::ops::Range;

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use quadrat_base::lanes::WIDTH;
use quadrat_base::matrix::Matrix;
use quadrat_glm::community::Test;
use quadrat_glm::community::calibration::Study;
use quadrat_glm::community::exchange::{Key, grouped};
use quadrat_glm::family::law::{self, normal_score};
use quadrat_glm::family::simulation::shared_variance;
use quadrat_glm::fit::estimates::Estimate;
use quadrat_glm::fit::species::{Extras, fit_all};
use quadrat_glm::ordination::Ordinate;
use rayon::prelude::*;

use crate::arrays::{Given, Table, matrix};
use crate::runtime::Task;
use inputs::{CellsIn, CopulaIn, ExchangeIn, ResponsesIn, ShapesIn, TestIn, family, indices, key, range, rows};

type Record<'py> = PyResult<Bound<'py, PyDict>>;

/// A dict of named fields.
macro_rules! record {
    ($py:expr, { $($name:ident: $value:expr),* $(,)? }) => {{
        let record = PyDict::new($py);
        $(record.set_item(stringify!($name), $value)?;)*
        Record::Ok(record)
    }};
}

fn column<T: Element>(py: Python<'_>, values: impl IntoIterator<Item = T>) -> Bound<'_, PyArray1<T>> {
    PyArray1::from_iter(py, values)
}

fn table<T: Element>(py: Python<'_>, rows: usize, values: impl IntoIterator<Item = T>) -> Table<'_, T> {
    let values: Vec<T> = values.into_iter().collect();
    let shape = (rows, values.len() / rows.max(1));
    Array2::from_shape_vec(shape, values).expect("rows of one length").into_pyarray(py)
}

#[pyfunction]
fn fit<'py>(
    py: Python<'py>,
    task: Task,
    responses: ResponsesIn,
    design: Given,
    held: Option<ShapesIn>,
    derivatives: bool,
) -> Record<'py> {
    let ((family, responses), design, held) = (responses.get()?, matrix(&design), held.map(|shapes| shapes.get()));
    let extras = Extras { combinations: None, derivatives };
    let all = task.run(py, |control| fit_all(family, &design, responses, held.as_deref(), extras, control))?;
    record!(py, {
        coefficients: table(py, all.len(), all.iter().flat_map(|one| one.coefficients.clone())),
        dispersion: column(py, all.iter().map(|one| one.fit.shape.dispersion)),
        power: column(py, all.iter().map(|one| one.fit.shape.power)),
        thresholds: table(py, all.len(), all.iter().flat_map(|one| one.fit.shape.thresholds.clone())),
        log_likelihood: column(py, all.iter().map(|one| one.fit.log_likelihood)),
        converged: column(py, all.iter().map(|one| one.fit.converged)),
        separated: column(py, all.iter().map(|one| one.separated)),
        rank: column(py, all.iter().map(|one| one.rank as f64)),
        score: table(py, all.len(), all.iter().flat_map(|one| &one.derivatives).map(|&[score, _]| score)),
        weight: table(py, all.len(), all.iter().flat_map(|one| &one.derivatives).map(|&[_, weight]| weight)),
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
) -> Record<'py> {
    let ((family, responses), design, held) = (responses.get()?, matrix(&design), held.get());
    let extras = Extras { combinations: Some(&matrix(&combinations)), derivatives: false };
    let all = task.run(py, |control| fit_all(family, &design, responses, Some(&held), extras, control))?;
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
fn test<'py>(
    py: Python<'py>,
    task: Task,
    responses: ResponsesIn,
    test: TestIn,
    #[pyo3(from_py_with = key)] key: Key,
    #[pyo3(from_py_with = range)] resamples: Range<usize>,
    others: Option<PyReadonlyArray1<i64>>,
) -> Record<'py> {
    let ((family, responses), test) = (responses.get()?, test.get()?);
    let others = others.map(|ladder| ladder.as_array().to_vec());
    let (tally, conclusion) = task.run(py, |control| {
        let observed = test.observe(family, responses, control)?;
        control.expect(Test::work(&observed, &resamples));
        let mut tally = test.tally(&observed, key, resamples, &|units| control.advance(units))?;
        others.iter().for_each(|counts| tally.community.merge(counts));
        let conclusion = others.map(|_| test.conclude(&observed, key, &tally.community, &|_| control.check()));
        Ok((tally, conclusion.transpose()?))
    })?;
    let (correction, p_value) = conclusion.unwrap_or((f64::NAN, f64::NAN));
    let counts = record!(py, {
        ladder: column(py, tally.community.counts),
        reached: column(py, tally.species),
        stepdown: column(py, tally.stepdown),
        failed: column(py, tally.failed),
    });
    record!(py, { statistics: column(py, tally.observed), tally: counts?, correction: correction, p_value: p_value })
}

#[pyfunction]
fn permutations<'py>(
    py: Python<'py>,
    task: Task,
    exchange: ExchangeIn,
    #[pyo3(from_py_with = key)] key: Key,
    #[pyo3(from_py_with = range)] resamples: Range<usize>,
) -> PyResult<Table<'py, u32>> {
    let (exchange, rows) = (exchange.get(), resamples.len());
    let drawn: Vec<_> =
        task.run(py, |_| Ok(resamples.flat_map(|number| exchange.permutation(key, number)).collect()))?;
    Ok(table(py, rows, drawn))
}

#[pyfunction]
fn permuted<'py>(
    py: Python<'py>,
    task: Task,
    test: TestIn,
    #[pyo3(from_py_with = key)] key: Key,
    #[pyo3(from_py_with = range)] resamples: Range<usize>,
) -> PyResult<Table<'py>> {
    let (test, first) = (test.get()?, resamples.start / WIDTH);
    let batches = task.run(py, |_| Ok(test.permuted(key, first..resamples.end.div_ceil(WIDTH))))?;
    let of = |number: usize| batches[number / WIDTH - first].iter().map(move |lanes| lanes[number % WIDTH]);
    Ok(table(py, resamples.len(), resamples.flat_map(of)))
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
    })
}

#[pyfunction]
fn shared_variances(scores: Given, groups: PyReadonlyArray1<i64>) -> Vec<f64> {
    let (scores, groups) = (matrix(&scores), grouped(&indices(&groups)));
    (0..scores.rows).map(|species| shared_variance(scores.row(species), &groups)).collect()
}

#[pyfunction]
fn simulate<'py>(
    py: Python<'py>,
    task: Task,
    cells: CellsIn,
    copula: CopulaIn,
    #[pyo3(from_py_with = key)] key: Key,
    number: usize,
) -> PyResult<Table<'py>> {
    let shapes = cells.shapes.get();
    let (simulator, none) = (copula.get(cells.get(&shapes)?), Matrix::zeros(cells.eta.shape()[1], 0));
    Ok(table(py, shapes.len(), task.run(py, |_| Ok(simulator.draw(&mut key.stream(number), &none)))?))
}

#[derive(FromPyObject)]
struct StudyIn<'py> {
    cells: CellsIn<'py>,
    copula: CopulaIn<'py>,
    effect: Given<'py>,
    offset: Given<'py>,
    test: TestIn<'py>,
    resamples: usize,
    shortcuts: Vec<Bound<'py, PyAny>>,
}

#[pyfunction]
fn calibrate<'py>(
    py: Python<'py>,
    task: Task,
    study: StudyIn,
    #[pyo3(from_py_with = key)] key: Key,
    #[pyo3(from_py_with = range)] surveys: Range<usize>,
) -> Record<'py> {
    let shapes = study.cells.shapes.get();
    let study = Study {
        simulator: study.copula.get(study.cells.get(&shapes)?),
        effect: matrix(&study.effect),
        offset: rows(&study.offset)?,
        test: study.test.get()?,
        resamples: study.resamples,
        shortcuts: study.shortcuts.iter().map(family).collect::<PyResult<_>>()?,
    };
    let found = task.run(py, |control| study.run(key, surveys, control))?;
    let sums = Array2::from_shape_fn((found.len(), study.shortcuts.len()), |(row, k)| found[row].shortcut_sums[k]);
    record!(py, {
        p_value: column(py, found.iter().map(|one| one.p_value)),
        failed_fits: column(py, found.iter().map(|one| one.failed_fits as f64)),
        varying_species: column(py, found.iter().map(|one| one.varying_species as f64)),
        shortcut_sums: sums.into_pyarray(py),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(calibrate, module)?)?;
    module.add_function(wrap_pyfunction!(estimates, module)?)?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(intervals, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(ordinate, module)?)?;
    module.add_function(wrap_pyfunction!(permutations, module)?)?;
    module.add_function(wrap_pyfunction!(permuted, module)?)?;
    module.add_function(wrap_pyfunction!(residuals, module)?)?;
    module.add_function(wrap_pyfunction!(shared_variances, module)?)?;
    module.add_function(wrap_pyfunction!(simulate, module)?)?;
    module.add_function(wrap_pyfunction!(test, module)?)?;
    module.add_function(wrap_pyfunction!(zeros, module)?)
}
