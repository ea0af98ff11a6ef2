//! What commands draw: in the terminal, or into a file.

pub mod diagram;
pub mod flag;
pub mod slice;
pub mod svg;
