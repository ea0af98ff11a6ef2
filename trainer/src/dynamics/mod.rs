//! The pictures of `flatlab_shared::dynamics`.

pub mod diagram;
pub mod plot;
