//! The race so far, as a result page to keep or send.

use serde::{Deserialize, Serialize};

use super::race;

/// What goes into the page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// The race's settings.
    pub race: race::Scene,
    /// Its runs so far.
    pub picture: race::Picture,
    /// The fragment of the address that starts it again.
    pub link: Option<String>,
}
