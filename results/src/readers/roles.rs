//! What each column of a table of runs is for, from the user's flags, its name and its cells.

use flatlab_shared::{Result, require};

use super::hints::Hints;
use super::names::{METHODS, Role, has_word, is_summary, method_and_seed, run_and_metric};
use super::table::{Column, MANY_ROWS, Sets, Table, titles};
use crate::runs::group_by;
use crate::spelling::{is_among, plain_name};

/// Where no column is called `method`, the first of these that varies stands in.
const METHOD_NAMES: &str = "algorithm algo arm approach variant condition optimizer optimiser \
                            optim opt group model arch";

/// Beside a column for each method, these are worked out from the others.
const DIFFERENCES: &str = "diff difference improvement";

/// Where a table names its methods.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// In a column.
    Long,
    /// In a column, and each heading names a seed.
    Seeds,
    /// In the headings.
    Wide,
    /// Nowhere.
    OneMethod,
}

/// A table's columns, each with the role that it has there.
pub(super) struct Roles<'t> {
    columns: Vec<Column<'t>>,
    pub(super) shape: Shape,
    /// Whether the column of methods holds names of runs, such as `sam-seed2`.
    pub(super) names_runs: bool,
}

impl<'t> Roles<'t> {
    pub(super) fn of(table: &'t Table, hints: &Hints) -> Result<Self> {
        let mut this =
            Self { columns: table.columns().collect(), shape: Shape::Long, names_runs: false };
        this.columns.iter_mut().for_each(|it| it.role = first_role(table, *it, hints));
        this.choose_seed(table, hints);
        this.choose_method(table)?;
        let is_run = |(_, name): (usize, &str)| method_and_seed(name).0 != name;
        this.names_runs |= this
            .one(Role::Method)
            .is_some_and(|it| it.is_text() && it.words().all(is_run) && !it.is("method"));
        // Of several ids, the one that tells most rows apart counts.
        let best = this.all(Role::Id).rev().max_by_key(|&it| table.sets(None, [it]).count);
        this.recast(Role::Aside, |it| {
            it.role == Role::Id && best.is_some_and(|best| best.place != it.place)
        });
        this.settle_unknown(table, hints)?;
        this.check_independent(table, hints)?;
        if this.one(Role::Metric).is_none() {
            this.recast(Role::Metric, |it| it.role == Role::Clock && it.has_numbers());
        }
        require!(
            this.one(Role::Metric).is_some(),
            "it has no column of numbers to compare\n  If there is one, name it with --metrics."
        );
        if this.shape == Shape::Long
            && this.all(Role::Metric).all(|it| method_and_seed(it.name).0.is_empty())
        {
            this.shape = Shape::Seeds;
        }
        Ok(this)
    }

    pub(super) fn all(&self, role: Role) -> impl DoubleEndedIterator<Item = Column<'t>> + Clone {
        self.columns.iter().copied().filter(move |it| it.role == role)
    }

    pub(super) fn one(&self, role: Role) -> Option<Column<'t>> {
        self.all(role).next()
    }

    /// What was inferred.
    pub(super) fn in_words(&self) -> Vec<String> {
        let values = [
            "metrics:",
            "a seed in each of",
            "a method in each of",
            "one method, named after the file; metrics:",
        ];
        let kinds = [
            (Role::Method, "methods in"),
            (Role::Seed, "seeds in"),
            (Role::Id, "runs' names in"),
            (Role::Status, "status in"),
            (Role::Metric, values[self.shape as usize]),
            (Role::Setting, "settings:"),
            (Role::Position, "each run's result is its last row by"),
            (Role::Clock, "clocks, left out:"),
            (Role::Aside, "left out:"),
        ];
        let kinds = kinds.into_iter().filter(|it| self.one(it.0).is_some());
        kinds.map(|(role, words)| format!("{words} {}", titles(self.all(role)))).collect()
    }

    pub(super) fn recast(&mut self, role: Role, is_meant: impl Fn(Column<'t>) -> bool) {
        self.columns.iter_mut().filter(|it| is_meant(**it)).for_each(|it| it.role = role);
    }

    /// Of several seeds, the one that varies most pairs the runs. Where none varies, folds do.
    fn choose_seed(&mut self, table: &Table, hints: &Hints) {
        let levels = |it: Column<'_>| table.sets(None, [it]).count;
        let best = self.all(Role::Seed).rev().max_by_key(|&it| (levels(it), it.is("seed")));
        let is_fold = |it: &Column<'_>| {
            (it.role == Role::Setting && it.is("fold")
                || it.role == Role::Unknown && it.is("split") && it.is_whole())
                && !it.is_among(&hints.settings)
                && best.is_none_or(|best| levels(best) == 1 && levels(*it) > 1)
        };
        if let Some(fold) = self.columns.iter().copied().find(is_fold) {
            self.recast(Role::Setting, |it| it.role == Role::Seed);
            self.recast(Role::Seed, |it| it.place == fold.place);
        } else if let Some(best) = best {
            let runs = table.sets(None, self.all(Role::Method).chain([best]));
            let is_other = |it: Column<'_>| it.role == Role::Seed && it.place != best.place;
            let splits = |it| table.sets(Some(&runs), [it]).count > runs.count;
            self.recast(Role::Setting, |it| is_other(it) && splits(it));
            self.recast(Role::Aside, is_other);
        }
    }

    fn choose_method(&mut self, table: &Table) -> Result<()> {
        if self.one(Role::Method).is_some() {
            return Ok(());
        }
        let open = self.columns.iter().copied();
        let open =
            open.filter(|it| matches!(it.role, Role::Setting | Role::Unknown | Role::Metric));
        let (texts, numbers): (Vec<_>, Vec<_>) = open.partition(|it| it.is_text());
        let is_run = |it: &Column<'_>| {
            let run = run_and_metric(it.name).0;
            !run.is_empty()
                || it.role != Role::Setting && is_among(method_and_seed(it.name).0, METHODS)
        };
        let varies = |it: &Column<'_>| table.sets(None, [*it]).count > 1;
        let varied = texts
            .iter()
            .copied()
            .filter(|it| varies(it) && !has_word(it.name, "data dataset task"));
        let varied: Vec<_> = varied.collect();
        let is_plain = |it: &Column<'_>| it.role == Role::Unknown;
        let usual = |columns: &[Column<'t>]| {
            let is_called = |name| {
                columns.iter().find(|it| plain_name(it.name).trim_end_matches("_name") == name)
            };
            METHOD_NAMES.split_whitespace().find_map(is_called).copied()
        };
        let has_methods = |it: &&Column<'_>| it.words().any(|it| is_among(it.1, METHODS));
        let names_methods = |id: &Column<'_>| {
            let methods = group_by(id.words(), |it| method_and_seed(it.1).0);
            methods.len() > 1 && methods.len() < table.rows()
        };
        let by_cells = varied.iter().find(has_methods).copied().or(usual(&varied));
        if by_cells.is_none() && numbers.iter().any(is_run)
            || texts.is_empty() && numbers.len() > 1 && numbers.iter().all(is_plain)
        {
            self.shape = Shape::Wide;
            self.recast(Role::Aside, |it| is_plain(&it) && has_word(it.name, DIFFERENCES));
            // Beside a seed for each row, `dropout` is a method like any other.
            let names_rows = |it| table.sets(None, [it]).count == table.rows();
            let is_seeded = table.rows() > 1 && self.one(Role::Seed).is_some_and(names_rows);
            self.recast(Role::Metric, |it| {
                !it.is_text()
                    && (is_plain(&it)
                        || it.role == Role::Setting
                            && is_seeded
                            && !it.is_whole()
                            && names_rows(it))
            });
            return Ok(());
        }
        let only = varied.first().copied().filter(|_| varied.len() == 1);
        let chosen = by_cells.or(self.all(Role::Id).find(names_methods)).or(only);
        require!(
            chosen.is_some() || varied.is_empty(),
            "it has no `method` column, and any of {} could name the methods\n  Say which with --method-column.",
            titles(varied)
        );
        match chosen.or(texts.iter().find(has_methods).copied()) {
            Some(column) => {
                self.names_runs = column.role == Role::Id;
                self.recast(Role::Method, |it| it.place == column.place);
            }
            None => self.shape = Shape::OneMethod,
        }
        Ok(())
    }

    /// Text is a setting, unless it has a value for each run. Numbers are a metric, unless they
    /// take a few round values over and over.
    fn settle_unknown(&mut self, table: &Table, hints: &Hints) -> Result<()> {
        let methods = table.sets(None, self.all(Role::Method));
        let seeded = self.one(Role::Seed).map(|it| table.sets(Some(&methods), [it]));
        let is_id = |column: Column<'_>| {
            let own = table.sets(None, [column]).count;
            let runs =
                seeded.as_ref().map_or(table.rows(), |it| table.sets(Some(it), [column]).count);
            own == runs && own > methods.count.max(2)
        };
        let id = if self.one(Role::Id).is_some() { Role::Aside } else { Role::Id };
        self.recast(id, |it| it.role == Role::Unknown && it.is_text() && is_id(it));
        self.recast(Role::Setting, |it| it.role == Role::Unknown && it.is_text());
        let other = if hints.values.is_empty() { Role::Metric } else { Role::Aside };
        self.recast(other, |it| it.role == Role::Unknown && !has_levels(it));
        if self.one(Role::Metric).is_none() {
            self.recast(other, |it| it.role == Role::Unknown);
        }
        let arms = table.sets(Some(&methods), self.all(Role::Setting));
        let runs = table.sets(Some(&arms), self.all(Role::Seed).chain(self.all(Role::Position)));
        let splits = |sets: &Sets, column| table.sets(Some(sets), [column]).count > sets.count;
        let is_placed = seeded.is_some() || self.one(Role::Position).is_some();
        let is_setting =
            |it| !splits(&arms, it) || is_placed && splits(&runs, it) || other == Role::Aside;
        self.recast(Role::Setting, |it| it.role == Role::Unknown && is_setting(it));
        if self.one(Role::Position).is_some()
            && 2 * seeded.map_or(arms.count, |it| it.count) < table.rows()
        {
            self.recast(Role::Metric, |it| it.role == Role::Unknown);
        }
        require!(
            self.one(Role::Unknown).is_none(),
            "{} could be a setting or a metric\n  Say which with --settings or --metrics; or use --step-column or --ignore.",
            titles(self.all(Role::Unknown))
        );
        Ok(())
    }

    /// Refuses what would pass a log's rows for runs, or leave every run in an arm of its own.
    fn check_independent(&self, table: &Table, hints: &Hints) -> Result<()> {
        let methods = table.sets(None, self.all(Role::Method));
        let is_bare =
            [Role::Seed, Role::Id, Role::Position].iter().all(|&it| self.one(it).is_none());
        for clock in
            self.all(Role::Clock).filter(|_| is_bare && table.rows() >= MANY_ROWS * methods.count)
        {
            let rises = (1..table.rows()).filter(|&row| clock.number(row) > clock.number(row - 1));
            require!(
                5 * rises.count() < 4 * table.rows(),
                "{} rises from row to row, so the rows could be runs or a log\n  For a log, name it with --step-column; else use --ignore.",
                clock.title()
            );
        }
        let has_seeds = table.sets(None, self.all(Role::Seed)).count > 1;
        for setting in self.all(Role::Setting).filter(|it| !it.is_among(&hints.settings)) {
            let (levels, arms) =
                (table.sets(None, [setting]), table.sets(Some(&methods), [setting]));
            require!(
                setting.is_text()
                    || levels.count < if has_seeds { 4 } else { 6 }
                    || arms.count < table.rows()
                    || 4 * levels.count <= 3 * table.rows()
                    || methods.count < 2,
                "{} is different in every run, so it could be a setting or a result\n  Say which with --settings or --metrics, or use --ignore.",
                setting.title()
            );
        }
        Ok(())
    }
}

fn first_role(table: &Table, column: Column<'_>, hints: &Hints) -> Role {
    let is_empty = !column.has_numbers() && column.words().next().is_none();
    // `4.5 s` and `1.5 ± 0.1` are metrics gone wrong, which are refused as such.
    let is_figure = |(_, word): (usize, &str)| {
        word.starts_with(|it: char| it.is_ascii_digit()) && word.contains(['.', ',', '±'])
    };
    match column.role {
        _ if column.is_among(&hints.ignore) => Role::Aside,
        _ if column.is_among(hints.method.as_slice()) => Role::Method,
        _ if column.is_among(hints.step.as_slice()) => Role::Position,
        _ if column.is_among(&hints.settings) => Role::Setting,
        _ if column.is_among(&hints.values) => Role::Metric,
        Role::Position if hints.step.is_some() => Role::Aside,
        // So many values are no sweep.
        Role::Setting
            if (column.is("epochs") || column.is("steps"))
                && table.sets(None, [column]).count > 4 =>
        {
            Role::Position
        }
        // A step of 0.1 is a step's size.
        Role::Position if column.is("step") && column.has_numbers() && !column.is_whole() => {
            Role::Setting
        }
        Role::Method if hints.method.is_some() => Role::Setting,
        Role::Metric | Role::Unknown | Role::Position | Role::Seed | Role::Id if is_empty => {
            Role::Aside
        }
        Role::Unknown if is_summary(column.name) => Role::Aside,
        Role::Unknown if column.name.is_empty() && !column.is_text() => Role::Aside,
        Role::Unknown if column.words().any(|it| it.1.contains('±')) => Role::Metric,
        Role::Metric | Role::Position if column.is_text() && !column.words().any(is_figure) => {
            Role::Unknown
        }
        Role::Metric if !hints.values.is_empty() => Role::Aside,
        role => role,
    }
}

/// Whether its numbers have three digits at most, and each comes up again.
fn has_levels(column: Column<'_>) -> bool {
    let is_round = |it: f64| it.fract() == 0.0 || format!("{it:.2e}").parse() == Ok(it);
    column.numbers().count() >= 4
        && column.numbers().all(is_round)
        && group_by(column.numbers(), |it| it.to_bits()).iter().all(|it| it.len() > 1)
}
