//! `flatlab._core`: what the Python package takes from the Rust crates. `flatlab/_core.pyi` is its stub.
//!
//! Values cross as JSON, and arrays as the bytes of `.npy` files. So the package gives what the commands
//! give, and refuses what they refuse.

mod call;
mod comparing;
mod logger;
mod measuring;
mod probing;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::comparing::{compare, report, viewer};
    #[pymodule_export]
    use crate::logger::{Logger, progress_of};
    #[pymodule_export]
    use crate::measuring::{measure_settings, normals, sharpness_charts};
    #[pymodule_export]
    use crate::probing::probe;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
