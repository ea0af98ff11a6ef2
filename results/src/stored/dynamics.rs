//! What `dynamics … --json` prints, which `report` reads again.

use anyhow::Result;
use flatlab_shared::dynamics::{Dynamics, Series};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The version of all four kinds.
const FORMAT: u32 = 1;

/// Which command printed it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Kind {
    /// `dynamics orbit`.
    #[serde(rename = "flatlab-orbit")]
    Orbit,
    /// `dynamics bifurcation`.
    #[serde(rename = "flatlab-bifurcation")]
    Bifurcation,
    /// `dynamics stability`.
    #[serde(rename = "flatlab-stability")]
    Stability,
    /// `dynamics linear`.
    #[serde(rename = "flatlab-linear")]
    Linear,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u64,
    kind: Kind,
}

impl Kind {
    /// `result`'s own keys, after those that tell what it is.
    pub fn json(self, result: &impl Serialize) -> Value {
        #[derive(Serialize)]
        struct Tagged<'a, T> {
            #[serde(flatten)]
            header: Header,
            #[serde(flatten)]
            result: &'a T,
        }
        json!(Tagged { header: Header { format: FORMAT.into(), kind: self }, result })
    }
}

/// `None` if `bytes` are not of any such kind.
pub fn parse(bytes: &[u8]) -> Result<Option<Dynamics>> {
    #[derive(Deserialize)]
    struct Sets {
        series: Vec<Series>,
    }
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let Ok(Header { format, kind }) = serde_json::from_str(&text) else { return Ok(None) };
    flatlab_shared::check_format(format, FORMAT)?;
    let mut dynamics = Dynamics::default();
    match kind {
        Kind::Orbit => dynamics.orbits.push(serde_json::from_str(&text)?),
        Kind::Bifurcation => dynamics.diagrams.push(serde_json::from_str(&text)?),
        Kind::Stability => dynamics.series = serde_json::from_str::<Sets>(&text)?.series,
        Kind::Linear => dynamics.linear.push(serde_json::from_str(&text)?),
    }
    dynamics.check()?;
    Ok(Some(dynamics))
}
