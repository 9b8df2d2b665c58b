//! Runs a computation on its own threads, without the GIL, while Python listens for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use quadrat_base::{Control, Error};

pyo3::import_exception!(quadrat.base.errors, QuadratError);

/// The threads and progress callback of a `quadrat.base.runtime.Task`.
#[derive(FromPyObject)]
pub struct Task {
    threads: usize,
    report: Py<PyAny>,
}

impl Task {
    /// Runs `work` inside a pool of the task's size; rayon's parallel iterators use that pool.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Control) -> quadrat_base::Result<T> + Send,
    ) -> PyResult<T> {
        let control = Control::default();
        let outcome = py.detach(|| {
            // A pool per call leaves no thread behind, so the process may fork afterwards.
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(self.threads.max(1))
                .build()
                .map_err(|error| QuadratError::new_err(format!("Cannot start {} threads: {error}", self.threads)))?;
            pool.in_place_scope(|scope| {
                let (sender, receiver) = mpsc::channel();
                let control = &control;
                scope.spawn(move |_| drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(control))))));
                loop {
                    match receiver.recv_timeout(Duration::from_millis(50)) {
                        Ok(outcome) => return Ok(outcome),
                        Err(RecvTimeoutError::Timeout) => self.listen(control).inspect_err(|_| control.stop())?,
                        Err(error) => return Err(PyRuntimeError::new_err(error.to_string())),
                    }
                }
            })
        })?;
        match outcome {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(Error::Input(message))) => Err(QuadratError::new_err(message)),
            Ok(Err(Error::Interrupted)) => Err(PyKeyboardInterrupt::new_err(())),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                let cause = text.unwrap_or("no details");
                Err(QuadratError::new_err(format!(
                    "A fault in Quadrat's core stopped the work ({cause}). Please report it."
                )))
            }
        }
    }

    fn listen(&self, control: &Control) -> PyResult<()> {
        Python::attach(|py| {
            py.check_signals()?;
            self.report.call1(py, control.progress()).map(drop)
        })
    }
}
