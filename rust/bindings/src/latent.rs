//! `quadrat._core.latent`. Tables arrive with a row per species.

use numpy::{IntoPyArray, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quadrat_base::matrix::Matrix;
use quadrat_base::{Control, Result, normal};
use quadrat_latent::draw::Draw;
use quadrat_latent::intervals::{Survey, Thresholds};
use quadrat_latent::margin::{Margin, Sites};
use quadrat_latent::pairs::Pairwise;
use quadrat_latent::{glasso, partial, presence};
use rayon::prelude::*;

use crate::arrays::{Column, Given, Table, column, indices, matrix, table};
use crate::runtime::Task;

#[derive(IntoPyObject)]
struct Estimates<'py> {
    estimate: Column<'py>,
    lower: Column<'py>,
    upper: Column<'py>,
    p_value: Column<'py>,
    variance: Column<'py>,
    effect: Column<'py>,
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
        effect: column(py, &pairs, |pair| pair.effect),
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
    effects: Option<PyReadonlyArray1<f64>>,
    task: Task,
) -> PyResult<Estimates<'py>> {
    let (present, observed) = (present.as_slice()?, observed.as_ref().map(|bits| bits.as_slice()).transpose()?);
    let effects = slice(&effects)?;
    Ok(estimates(py, sites, task.run(py, |control| presence::tetrachoric(present, observed, sites, effects, control))?))
}

fn slice<'a>(array: &'a Option<PyReadonlyArray1<f64>>) -> PyResult<Option<&'a [f64]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

/// `association.pairwise.latent.Intervals`: classes, fitted intervals, or both with the sites' groups.
#[derive(FromPyObject)]
struct IntervalsIn<'py> {
    codes: Option<Given<'py, i8>>,
    lower: Option<Given<'py>>,
    upper: Option<Given<'py>>,
    groups: Option<PyReadonlyArray1<'py, i64>>,
    classes: usize,
    coefficients: usize,
    sites: usize,
}

/// `association.pairwise.latent.Allowance`.
#[derive(FromPyObject)]
struct AllowanceIn<'py> {
    effects: Option<PyReadonlyArray1<'py, f64>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    units: Option<(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>)>,
    drop: f64,
}

fn on_survey<T: Send>(
    py: Python<'_>,
    (given, allowance, task): (&IntervalsIn, &AllowanceIn, Task),
    work: impl Fn(&Survey, &Control) -> Result<T> + Send + Sync,
) -> PyResult<T> {
    let codes = given.codes.as_ref().map(|codes| codes.as_slice()).transpose()?;
    let [lower, upper] = [&given.lower, &given.upper].map(|ends| ends.as_ref().map(|ends| ends.as_slice()).transpose());
    let (ends, groups) = (lower?.zip(upper?), given.groups.as_ref().map(indices));
    let units = allowance.units.as_ref().map(|(unit, stratum)| (indices(unit), indices(stratum)));
    let (sites, effects) =
        (Sites { weights: slice(&allowance.weights)?, groups: groups.as_deref() }, slice(&allowance.effects)?);
    let (&IntervalsIn { classes, coefficients, sites: length, .. }, drop) = (given, allowance.drop);
    let species = codes.map_or(ends.map_or(0, |ends| ends.0.len()), <[i8]>::len) / length;
    fn row<T>(table: &[T], species: usize, of: usize) -> &[T] {
        &table[species * (table.len() / of)..][..table.len() / of]
    }
    task.run(py, |control| {
        let margin = |j: usize| {
            let ends = ends.map(|(lower, upper)| (row(lower, j, species), row(upper, j, species)));
            control.check().map(|()| match (codes.map(|codes| row(codes, j, species)), ends) {
                (Some(codes), Some((lower, upper))) => Margin::of_groups(codes, lower, upper, classes, &sites),
                (None, Some((lower, upper))) => Margin::of_intervals(lower, upper, &sites),
                (codes, None) => Margin::of_classes(codes.unwrap_or_default(), &sites),
            })
        };
        let margins = &(0..species).into_par_iter().map(margin).collect::<Result<Vec<_>>>()?;
        let thresholds = if ends.is_some() { Thresholds::Fitted { coefficients } } else { Thresholds::OfEachPair };
        let draw = units.as_ref().map(|(unit, stratum)| Draw { unit, stratum });
        work(&Survey { margins, thresholds, sites, effects, draw, drop }, control)
    })
}

#[pyfunction]
fn intervals<'py>(py: Python<'py>, given: IntervalsIn, allowance: AllowanceIn, task: Task) -> PyResult<Estimates<'py>> {
    Ok(estimates(
        py,
        given.sites,
        on_survey(py, (&given, &allowance, task), |survey, control| survey.correlate(control))?,
    ))
}

#[derive(IntoPyObject)]
struct Influences<'py> {
    parts: Table<'py>,
    misfit: Column<'py>,
    statistic: Column<'py>,
}

#[pyfunction]
fn influences<'py>(
    py: Python<'py>,
    given: IntervalsIn,
    allowance: AllowanceIn,
    others: Vec<f64>,
    task: Task,
) -> PyResult<Influences<'py>> {
    let found = on_survey(py, (&given, &allowance, task), |survey, control| survey.influences(&others, control))?;
    let units = allowance.units.as_ref().map_or(0, |(_, stratum)| stratum.len());
    let parts = Matrix::from_fn(found.len(), units, |pair, unit| found[pair].parts.get(unit).copied().unwrap_or(0.0));
    Ok(Influences {
        parts: table(py, parts)?,
        misfit: column(py, &found, |own| own.misfit),
        statistic: column(py, &found, |own| own.statistic),
    })
}

/// The fields of `association.pairs.Estimates` that a partial network needs.
#[derive(FromPyObject)]
struct PairsIn<'py> {
    estimate: PyReadonlyArray1<'py, f64>,
    lower: PyReadonlyArray1<'py, f64>,
    upper: PyReadonlyArray1<'py, f64>,
    variance: PyReadonlyArray1<'py, f64>,
    kept: PyReadonlyArray1<'py, f64>,
    observations: f64,
}

#[derive(IntoPyObject)]
struct Network<'py> {
    estimate: Column<'py>,
    lower: Column<'py>,
    upper: Column<'py>,
    z: Column<'py>,
    unexplained: Column<'py>,
    crowded: bool,
}

#[pyfunction]
fn network<'py>(
    py: Python<'py>,
    given: PairsIn,
    loadings: Given,
    leverage: Vec<f64>,
    threshold: f64,
    task: Task,
) -> PyResult<Network<'py>> {
    let pairs = partial::Pairs {
        estimate: given.estimate.as_slice()?,
        lower: given.lower.as_slice()?,
        upper: given.upper.as_slice()?,
        variance: given.variance.as_slice()?,
        kept: given.kept.as_slice()?,
        loadings: &matrix(&loadings),
        leverage: &leverage,
        observations: given.observations,
    };
    let found = task.run(py, |control| pairs.network(threshold, control))?;
    let [estimate, lower, upper, z, unexplained] =
        [found.estimate, found.lower, found.upper, found.z, found.unexplained].map(|own| own.into_pyarray(py));
    Ok(Network {
        estimate,
        lower,
        upper,
        z,
        unexplained,
        crowded: found.neighbours.contains(&partial::MOST_NEIGHBOURS),
    })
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
    module.add_function(wrap_pyfunction!(intervals, module)?)?;
    module.add_function(wrap_pyfunction!(influences, module)?)?;
    module.add_function(wrap_pyfunction!(network, module)?)?;
    module.add_function(wrap_pyfunction!(weighted_glasso, module)?)?;
    module.add_function(wrap_pyfunction!(two_sided_p, module)?)?;
    module.add_function(wrap_pyfunction!(glasso_path, module)?)
}
