//! Around `flatlab_shared::dynamics`: where its series come from, its saved JSON, and its pictures.

pub mod diagram;
pub mod plot;
pub mod saved;
pub mod series;
