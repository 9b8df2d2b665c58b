//! The module `quadrat._core`. It converts arrays and errors, and holds no statistics.

mod arrays;
mod glm;
mod joint;
mod latent;
mod paths;
mod runtime;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A panic is reported once, as an exception.
    std::panic::set_hook(Box::new(|_| {}));
    let add = |name, register: fn(&Bound<'_, PyModule>) -> PyResult<()>| {
        let part = PyModule::new(module.py(), name)?;
        register(&part)?;
        module.add_submodule(&part)
    };
    add("glm", glm::register)?;
    add("joint", joint::register)?;
    add("latent", latent::register)?;
    add("paths", paths::register)
}
