//! The site that the binary carries, and serving it.

pub mod bundle;
pub mod export;
pub mod server;
