//! NumPy's arrays, to and from the core's types.

use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use quadrat_base::matrix::Matrix;

pub type Given<'py, T = f64> = PyReadonlyArray2<'py, T>;
pub type Column<'py> = Bound<'py, PyArray1<f64>>;
pub type Table<'py, T = f64> = Bound<'py, PyArray2<T>>;

pub fn matrix(array: &Given) -> Matrix {
    Matrix { rows: array.shape()[0], columns: array.shape()[1], values: array.as_array().iter().copied().collect() }
}

/// Hands the matrix over without a copy.
pub fn table<T: Element>(py: Python<'_>, matrix: Matrix<T>) -> PyResult<Table<'_, T>> {
    matrix.values.into_pyarray(py).reshape([matrix.rows, matrix.columns])
}

/// One field of every record.
pub fn column<'py, R>(py: Python<'py>, records: &[R], field: impl Fn(&R) -> f64) -> Column<'py> {
    PyArray1::from_iter(py, records.iter().map(field))
}

pub fn indices(array: &PyReadonlyArray1<i64>) -> Vec<usize> {
    array.as_array().iter().map(|&index| index as usize).collect()
}
