//! A setting is declared once, in [`settings!`](crate::settings), with its default, limit and help.
//!
//! Its flag and its key in a study file are made from that declaration. Where the struct is stored
//! with a run, so are its entry in `config.toml` and the check that it is the same on resuming.

mod declared;
mod description;
mod limit;
mod macros;
mod overrides;
#[cfg(test)]
mod tests;
mod value;

pub use declared::{Declared, Texts};
pub use description::Setting;
pub use limit::Limit;
pub use overrides::Overrides;
pub use value::{Form, Value};
