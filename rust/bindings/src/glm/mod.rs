//! `quadrat._core.glm`.

mod inputs;

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quadrat_base::lanes::WIDTH;
use quadrat_base::matrix::Matrix;
use quadrat_glm::community::Test;
use quadrat_glm::community::calibration::Study;
use quadrat_glm::community::exchange::{Key, grouped};
use quadrat_glm::family::law::{self, normal_score};
use quadrat_glm::family::simulation::shared_variance;
use quadrat_glm::fit::species::{Extras, fit_all};
use quadrat_glm::ordination::Ordinate;
use rayon::prelude::*;

use crate::runtime::Task;
use inputs::{CellsIn, CopulaIn, ExchangeIn, FamilyIn, SurveyIn, Table, TestIn, indices, matrix, rows, shapes};

type Out<'py, T = f64> = Bound<'py, PyArray2<T>>;
type Pair<'py> = (Out<'py>, Out<'py>);

fn table<T: Element>(py: Python<'_>, rows: usize, values: impl IntoIterator<Item = T>) -> Out<'_, T> {
    let values: Vec<T> = values.into_iter().collect();
    let shape = (rows, values.len() / rows.max(1));
    Array2::from_shape_vec(shape, values).expect("rows of one length").into_pyarray(py)
}

#[pyfunction]
#[pyo3(signature = (task, survey, design, *, held=None, combinations=None, derivatives=false))]
fn fit<'py>(
    py: Python<'py>,
    task: Task,
    survey: SurveyIn,
    design: Table,
    held: Option<Table>,
    combinations: Option<Table>,
    derivatives: bool,
) -> PyResult<[Out<'py>; 5]> {
    let ((family, survey), design) = (survey.get()?, matrix(&design));
    let (held, combinations) = (held.as_ref().map(shapes), combinations.as_ref().map(matrix));
    let extras = Extras { combinations: combinations.as_ref(), derivatives };
    let all = task.run(py, |control| fit_all(family, &design, survey, held.as_deref(), extras, control))?;
    let (species, each) = (all.len(), all.iter());
    let facts = each
        .clone()
        .flat_map(|one| [one.fit.log_likelihood, one.fit.converged.into(), one.separated.into(), one.rank as f64]);
    let shapes = each.clone().map(|one| &one.fit.shape);
    Ok([
        table(py, species, each.clone().flat_map(|one| one.coefficients.iter().copied())),
        table(
            py,
            species,
            shapes.flat_map(|shape| [shape.dispersion, shape.power].into_iter().chain(shape.thresholds.clone())),
        ),
        table(py, species, facts),
        table(py, species, each.clone().flat_map(|one| one.estimates.iter().flatten().copied())),
        table(py, species, each.flat_map(|one| one.derivatives.iter().flatten().copied())),
    ])
}

fn map_cells<'py>(
    py: Python<'py>,
    task: Task,
    cells: CellsIn,
    each: impl Fn(law::Law, usize) -> [f64; 2] + Sync + Send,
) -> PyResult<Pair<'py>> {
    let shapes = shapes(&cells.shapes);
    let cells = cells.get(&shapes)?;
    let [first, second] = task.run(py, |control| cells.map(control, each))?;
    Ok((table(py, shapes.len(), first), table(py, shapes.len(), second)))
}

#[pyfunction]
fn intervals<'py>(py: Python<'py>, task: Task, cells: CellsIn, values: Table) -> PyResult<Pair<'py>> {
    let values = rows(&values)?;
    map_cells(py, task, cells, |law, cell| {
        if values[cell].is_nan() { [f64::NAN; 2] } else { law.interval(values[cell]).map(normal_score) }
    })
}

#[pyfunction]
fn moments<'py>(py: Python<'py>, task: Task, cells: CellsIn) -> PyResult<Pair<'py>> {
    map_cells(py, task, cells, |law, _| [law.mean, law.variance()])
}

#[pyfunction]
fn zeros<'py>(py: Python<'py>, task: Task, cells: CellsIn) -> PyResult<Pair<'py>> {
    map_cells(py, task, cells, |law, _| <[f64; 2]>::from(law.tails(0.0)).map(f64::exp))
}

#[pyfunction]
fn residuals<'py>(py: Python<'py>, task: Task, lower: Table, upper: Table, jitter: Table) -> PyResult<Out<'py>> {
    let cells = (rows(&lower)?, rows(&upper)?, rows(&jitter)?);
    let draw = |(&lower, &upper, &jitter)| law::residual(lower, upper, jitter);
    let drawn: Vec<_> = task.run(py, |_| Ok(cells.into_par_iter().map(draw).collect()))?;
    Ok(table(py, lower.shape()[0], drawn))
}

type Tested<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i64>>, Out<'py, i64>, Option<(f64, f64)>);

#[pyfunction]
fn test<'py>(
    py: Python<'py>,
    task: Task,
    survey: SurveyIn,
    test: TestIn,
    key: (u64, u64),
    resamples: (usize, usize),
    others: Option<PyReadonlyArray1<i64>>,
) -> PyResult<Tested<'py>> {
    let ((family, survey), test) = (survey.get()?, test.get()?);
    let (key, resamples) = (Key { seed: key.0, term: key.1 }, resamples.0..resamples.1);
    let others = others.map(|ladder| ladder.as_array().to_vec());
    let (tally, conclusion) = task.run(py, |control| {
        let observed = test.observe(family, survey, control)?;
        control.expect(Test::work(&observed, &resamples));
        let mut tally = test.tally(&observed, key, resamples, &|units| control.advance(units))?;
        others.iter().for_each(|counts| tally.community.merge(counts));
        let conclusion = others.map(|_| test.conclude(&observed, key, &tally.community, &|_| control.check()));
        Ok((tally, conclusion.transpose()?))
    })?;
    let counts = [tally.species, tally.stepdown, tally.failed].into_iter().flatten();
    Ok((tally.observed.into_pyarray(py), tally.community.counts.into_pyarray(py), table(py, 3, counts), conclusion))
}

#[pyfunction]
fn permutations<'py>(
    py: Python<'py>,
    task: Task,
    exchange: ExchangeIn,
    key: (u64, u64),
    resamples: (usize, usize),
) -> PyResult<Out<'py, u32>> {
    let (exchange, key) = (exchange.get(), Key { seed: key.0, term: key.1 });
    let drawn: Vec<_> = task
        .run(py, |_| Ok((resamples.0..resamples.1).flat_map(|number| exchange.permutation(key, number)).collect()))?;
    Ok(table(py, resamples.1 - resamples.0, drawn))
}

#[pyfunction]
fn permuted<'py>(
    py: Python<'py>,
    task: Task,
    test: TestIn,
    key: (u64, u64),
    resamples: (usize, usize),
) -> PyResult<Out<'py>> {
    let (test, key, first) = (test.get()?, Key { seed: key.0, term: key.1 }, resamples.0 / WIDTH);
    let batches = task.run(py, |_| Ok(test.permuted(key, first..resamples.1.div_ceil(WIDTH))))?;
    let of = |number: usize| batches[number / WIDTH - first].iter().map(move |lanes| lanes[number % WIDTH]);
    Ok(table(py, resamples.1 - resamples.0, (resamples.0..resamples.1).flat_map(of)))
}

#[pyfunction]
fn ordinate<'py>(
    py: Python<'py>,
    task: Task,
    survey: SurveyIn,
    design: Table,
    starts: Table,
    rule: Table,
    site_effects: bool,
) -> PyResult<(Pair<'py>, [f64; WIDTH], bool)> {
    let ((family, survey), design, starts, rule) = (survey.get()?, &matrix(&design), &matrix(&starts), &matrix(&rule));
    let found =
        task.run(py, |control| Ordinate { family, survey, design, starts, rule, site_effects, control }.fit())?;
    let [sites, loadings] = [found.sites, found.loadings].map(|matrix| table(py, matrix.rows, matrix.values));
    Ok(((sites, loadings), found.bounds, found.converged))
}

#[pyfunction]
fn shared_variances(scores: Table, groups: PyReadonlyArray1<i64>) -> Vec<f64> {
    let (scores, groups) = (matrix(&scores), grouped(&indices(&groups)));
    (0..scores.rows).map(|species| shared_variance(scores.row(species), &groups)).collect()
}

#[pyfunction]
fn simulate<'py>(
    py: Python<'py>,
    task: Task,
    cells: CellsIn,
    copula: CopulaIn,
    key: (u64, u64),
    number: usize,
) -> PyResult<Out<'py>> {
    let (shapes, key) = (shapes(&cells.shapes), Key { seed: key.0, term: key.1 });
    let (simulator, none) = (copula.get(cells.get(&shapes)?), Matrix::zeros(cells.eta.shape()[1], 0));
    Ok(table(py, shapes.len(), task.run(py, |_| Ok(simulator.draw(&mut key.stream(number), &none)))?))
}

#[derive(FromPyObject)]
struct StudyIn<'py> {
    cells: CellsIn<'py>,
    copula: CopulaIn<'py>,
    effect: Table<'py>,
    offset: Table<'py>,
    test: TestIn<'py>,
    resamples: usize,
    shortcuts: Vec<FamilyIn>,
}

#[pyfunction]
fn calibrate<'py>(
    py: Python<'py>,
    task: Task,
    study: StudyIn,
    key: (u64, u64),
    surveys: (usize, usize),
) -> PyResult<Out<'py>> {
    let shapes = shapes(&study.cells.shapes);
    let study = Study {
        simulator: study.copula.get(study.cells.get(&shapes)?),
        effect: matrix(&study.effect),
        offset: rows(&study.offset)?,
        test: study.test.get()?,
        resamples: study.resamples,
        shortcuts: study.shortcuts.iter().map(FamilyIn::get).collect::<PyResult<_>>()?,
    };
    let found = task.run(py, |control| study.run(Key { seed: key.0, term: key.1 }, surveys.0..surveys.1, control))?;
    Ok(table(py, found.len(), found.into_iter().flatten()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(calibrate, module)?)?;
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
