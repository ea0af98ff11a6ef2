//! Sets of loss series, as they are shown.

use flatlab_shared::dynamics::{Series, Stability};

use crate::chart::{Axis, Figure, Mark};
use crate::colour::Colour;
use crate::titles;

/// One set, as it is shown.
pub struct SeriesSet<'a> {
    /// Its runs.
    pub series: &'a Series,
    pub(super) found: &'a Stability,
    /// What it goes by in a legend: its method if it compares methods, else its name.
    pub(super) label: String,
    pub(super) colour: Colour,
    /// Whether the sets are of several methods, and differ only in that and in label noise.
    pub(super) compares_methods: bool,
}

/// Whether no two of `all` share both a method and a level of label noise.
pub(super) fn form_a_grid<'a>(all: impl Iterator<Item = &'a Series>) -> bool {
    let cells = Vec::from_iter(all.map(|it| (&it.method, it.label_noise)));
    cells.iter().enumerate().all(|(place, it)| it.1.is_some() && !cells[..place].contains(it))
}

/// The sets that share a `key`, with the first to appear first.
pub(super) fn grouped<'a, 'b, K: PartialEq>(
    sets: &'a [SeriesSet<'b>],
    key: impl Fn(&SeriesSet<'b>) -> K,
) -> Vec<Vec<&'a SeriesSet<'b>>> {
    let mut groups: Vec<Vec<&SeriesSet<'_>>> = Vec::new();
    for set in sets {
        match groups.iter_mut().find(|it| key(it[0]) == key(set)) {
            Some(group) => group.push(set),
            None => groups.push(vec![set]),
        }
    }
    groups
}

impl<'a> SeriesSet<'a> {
    /// One for each of `all`, given what was `found` of each.
    pub fn all(all: &'a [Series], found: &'a [Stability]) -> Vec<Self> {
        let compares_methods = form_a_grid(all.iter())
            && all.iter().all(|it| it.method.is_some())
            && all.iter().any(|it| it.method != all[0].method);
        let label = |series: &'a Series| -> &'a str {
            series.method.as_ref().filter(|_| compares_methods).unwrap_or(&series.name)
        };
        let mut arms = Vec::<[&str; 2]>::new();
        for series in all {
            if !arms.iter().any(|it| it[0] == label(series)) {
                arms.push([label(series), series.method.as_deref().unwrap_or_default()]);
            }
        }
        let colours = Colour::of_arms(&arms);
        let set = |(series, found)| {
            let label = label(series);
            let colour = colours[arms.iter().take_while(|it| it[0] != label).count()];
            let label = titles::series(series, label);
            Self { series, found, label, colour, compares_methods }
        };
        all.iter().zip(found).map(set).collect()
    }

    /// Such as `10% label noise`, for a chart that it shares with the other methods' sets.
    pub(super) fn level(&self) -> Option<String> {
        let noise = self.series.label_noise.filter(|_| self.compares_methods)?;
        Some(format!("{}% label noise", (1e4 * noise).round() / 100.0))
    }
}

/// A row for each set. `marks` is given the set and the number of its row.
pub(super) fn in_rows(
    title: &str,
    axis: impl FnOnce(&[Mark]) -> Axis,
    sets: &[SeriesSet<'_>],
    marks: impl Fn(&SeriesSet<'_>, usize) -> Vec<Mark>,
) -> Option<Figure> {
    let marks = Vec::from_iter(sets.iter().enumerate().flat_map(|(row, it)| marks(it, row)));
    let name = |it: &SeriesSet<'_>| match it.level() {
        Some(level) => format!("{}, {}", it.label, level.replace(" label", "")),
        None => it.label.clone(),
    };
    Figure::in_rows(title.into(), axis(&marks), ("series", sets.iter().map(name).collect()), marks)
}
