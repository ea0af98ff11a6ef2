//! Settings that live in the address, as `#/route?v=1&name=value`.
//!
//! A changed scene's link spells out every setting, so that it survives a change of the defaults.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

/// The version of links. One without a version is read as the first.
const FORMAT: &str = "1";
/// A drag makes one entry in the history, once it has rested this long.
const SETTLE: Duration = Duration::from_millis(250);

/// All that a link can set on one page.
pub trait Settings:
    Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// Whether the page's own controls could have set these.
    fn are_valid(&self) -> bool;
}

/// The address's route and query.
pub fn address() -> (String, String) {
    let mut fragment = window().location().hash().unwrap_or_default().replace("&amp;", "&");
    // Some mail systems escape a whole link once more.
    if !fragment.contains('=') {
        for (escape, sign) in [("%2F", "/"), ("%3F", "?"), ("%3D", "="), ("%26", "&")] {
            fragment = fragment.replace(escape, sign).replace(&escape.to_ascii_lowercase(), sign);
        }
    }
    let mut parts = fragment.trim_start_matches(['#', '/']).split(['?', '&']);
    let route = parts.next().unwrap_or_default().trim_end_matches('/').to_lowercase();
    (route, Vec::from_iter(parts.filter(|it| !is_tracking(it))).join("&"))
}

/// Whether a mail system or a social site added this `pair`, as `utm_source=mail` or `fbclid=…`. No
/// setting has an underscore in its name.
fn is_tracking(pair: &str) -> bool {
    let name = pair.split('=').next().unwrap_or_default();
    name.contains('_')
        || ["clid", "braid", "shid", "Tracking"].iter().any(|it| name.ends_with(it))
        || ["ref", "si", "source", "trk"].contains(&name)
}

/// Calls `react` now, and at each later navigation, if the address gives that `setting`.
pub fn when_named(setting: &'static str, react: impl Fn() + 'static) {
    let check = move || {
        if address().1.split('&').any(|it| it.split('=').next() == Some(setting)) {
            react();
        }
    };
    check();
    on_navigation(check);
}

/// Calls `react` whenever the visitor changes the address, until the caller leaves the page.
pub fn on_navigation(react: impl Fn() + 'static) {
    let listener = window_event_listener(ev::hashchange, move |_| react());
    on_cleanup(move || listener.remove());
}

fn parse<S: Settings>(query: &str) -> Result<S, &'static str> {
    const DAMAGED: &str = "This link is damaged, so the page starts from its usual settings.";
    let (versions, pairs): (Vec<&str>, Vec<&str>) =
        query.split('&').partition(|it| it.starts_with("v="));
    match versions.first().map_or(FORMAT, |it| &it[2..]) {
        FORMAT => {}
        other if other.parse::<u32>().is_ok_and(|it| it > 1) => {
            return Err(
                "This link is from a newer flatlab, so the page starts from its usual settings.",
            );
        }
        _ => return Err(DAMAGED),
    }
    serde_urlencoded::from_str(&pairs.join("&")).ok().filter(S::are_valid).ok_or(DAMAGED)
}

/// The part of the address that sets `settings` on the page at `route`.
pub fn fragment<S: Settings>(route: &str, settings: &S) -> Option<String> {
    Some(format!("#/{route}?v={FORMAT}&{}", serde_urlencoded::to_string(settings).ok()?))
}

/// A page's settings, kept in step with the address both ways.
pub struct Link<S: Settings> {
    /// Change these, and the address follows.
    pub settings: RwSignal<S>,
    /// Why the address was not followed.
    pub problem: RwSignal<Option<&'static str>>,
}

impl<S: Settings> Link<S> {
    /// Reads the address, and follows it from now on.
    pub fn open() -> Self {
        let (settings, problem) = (RwSignal::new(S::default()), RwSignal::new(None));
        let (route, shown) = (StoredValue::new(address().0), StoredValue::new(S::default()));
        let is_here = move || route.with_value(|it| *it == address().0);
        let follow = move || {
            if is_here() {
                let parsed = parse::<S>(&address().1);
                problem.set(parsed.as_ref().err().copied());
                shown.set_value(parsed.unwrap_or_default());
                settings.set(shown.get_value());
            }
        };
        follow();
        on_navigation(follow);

        let record = move || {
            let now = settings.get_untracked();
            if is_here() && shown.with_value(|it| *it != now) {
                let address = fragment(&route.get_value(), &now)?;
                let history = window().history().ok()?;
                history.push_state_with_url(&JsValue::NULL, "", Some(&address)).ok()?;
                shown.set_value(now);
                problem.set(None);
            }
            Some(())
        };
        Effect::new(move || {
            settings.track();
            if let Ok(timer) = set_timeout_with_handle(move || _ = record(), SETTLE) {
                on_cleanup(move || timer.clear());
            }
        });
        Self { settings, problem }
    }
}

/// One setting, to hand to a control.
pub struct Binding<T: Send + Sync + 'static> {
    /// Its value.
    pub value: Signal<T>,
    /// Changes it.
    pub set: Callback<T>,
}

/// The [`Binding`] of one field: `bind!(settings.noise)`.
#[macro_export]
macro_rules! bind {
    ($settings:ident . $($field:tt)+) => {
        $crate::link::Binding {
            value: Signal::derive(move || $settings.read().$($field)+.clone()),
            set: Callback::new(move |value| $settings.write().$($field)+ = value),
        }
    };
}
