//! Whether a table has several rows for each run, and which rows then make one run.

use super::names::{Role, has_word};
use super::roles::Roles;
use super::table::{Column, Sets, Table};

pub(super) struct Log<'t> {
    /// The column of epochs, else that of steps.
    pub(super) unit: &'t str,
    /// Each row's place in those two columns.
    pub(super) at: Vec<[f64; 2]>,
    /// The rows of each run, but for what their settings tell apart.
    pub(super) runs: Sets,
    /// Whether the column of ids names runs, and not rows.
    pub(super) has_id: bool,
}

impl<'t> Log<'t> {
    /// `None` if the epochs only say how far each run went.
    pub(super) fn of(table: &Table, roles: &Roles<'t>) -> Option<Self> {
        let mut positions: Vec<_> = roles.all(Role::Position).collect();
        positions.sort_by_key(|it| !has_word(it.name, "epoch"));
        let (unit, mut at) = (positions.first()?.name, vec![[0.0; 2]; table.rows()]);
        // Lightning leaves the epoch blank where it logs a learning rate.
        for (axis, column) in positions.iter().take(2).enumerate() {
            let mut last = 0.0;
            for (row, at) in at.iter_mut().enumerate() {
                last = Some(column.number(row)).filter(|it| it.is_finite()).unwrap_or(last);
                at[axis] = last;
            }
        }
        let [method, seed, id] = [Role::Method, Role::Seed, Role::Id].map(|it| roles.one(it));
        let names_rows = |it: Column<'_>| table.sets(None, [it]).count == table.rows();
        let id = id.filter(|&it| it.is_text() || !names_rows(it));
        let runs = table.sets(None, [method, seed, id].into_iter().flatten());
        let mut log = Self { unit, at, runs, has_id: id.is_some() };

        // A log's runs start together, or each has many rows that go forward.
        let starts = log.starts(&log.runs);
        let least = starts.iter().fold(starts[0], |a, &b| if b < a { b } else { a });
        let start_together = 2 * starts.iter().filter(|&&it| it == least).count() > starts.len();
        let (mut lasts, mut forward) = (vec![None; starts.len()], 0);
        let mut restarts = vec![0; starts.len()];
        let passes = log.runs.split(|row| {
            let (run, at) = (log.runs.of_row[row], log.at[row]);
            let (first, last) = lasts[run].unwrap_or((at, at));
            forward += usize::from(at > last);
            restarts[run] += usize::from(at == first && at != last);
            lasts[run] = Some((first, at));
            restarts[run]
        });
        let goes_forward = 4 * forward >= 3 * table.rows();
        let moves = log.runs.of_row.iter().zip(&log.at).any(|(&run, &at)| at != starts[run]);
        if method.is_some() && seed.is_none() && id.is_none() {
            log.runs = passes;
        }
        (moves && (start_together || goes_forward)).then_some(log)
    }

    fn starts(&self, sets: &Sets) -> Vec<[f64; 2]> {
        let mut starts = vec![[f64::INFINITY; 2]; sets.count];
        for (&set, &at) in sets.of_row.iter().zip(&self.at) {
            starts[set] = if at < starts[set] { at } else { starts[set] };
        }
        starts
    }

    /// If a `setting` changes during a run, as a scheduled learning rate does, then for each row
    /// the one that has its run's first value.
    pub(super) fn first_rows(&self, table: &Table, setting: Column<'_>) -> Option<Vec<usize>> {
        let levels = table.sets(Some(&self.runs), [setting]);
        let (of_runs, of_levels) = (self.starts(&self.runs), self.starts(&levels));
        let mut sets = self.runs.of_row.iter().zip(&levels.of_row);
        let is_sparse =
            self.runs.count == 1 && (0..table.rows()).any(|it| setting.text(it).is_empty());
        (is_sparse || sets.any(|(&run, &level)| of_runs[run] != of_levels[level])).then_some(())?;
        let mut firsts = vec![None; self.runs.count];
        let rank = |row: usize| (setting.text(row).is_empty(), self.at[row]);
        for (row, &run) in self.runs.of_row.iter().enumerate() {
            firsts[run] = firsts[run].filter(|&first| rank(first) <= rank(row)).or(Some(row));
        }
        self.runs.of_row.iter().map(|&run| firsts[run]).collect()
    }
}
