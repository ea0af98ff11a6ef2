//! What one group's statistics say of one metric, in sentences. None says more than the tests do.

use std::collections::BTreeSet;

use super::column::Column;
use super::part::Part;
use super::words::{counted, listed, p_value, shortfall};
use crate::comparison::{Arm, Difference, Selection, TestKind};
use crate::runs::{SECONDS, Status};
use crate::spelling::capitalised;

/// More arms than this, or names that are longer in all, are counted and not named.
const MOST_NAMED: usize = 4;
const MOST_LETTERS: usize = 70;

/// What a test found.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Higher,
    Lower,
    Undetected,
    Untested,
}

impl Outcome {
    const ALL: [Self; 4] = [Self::Higher, Self::Lower, Self::Undetected, Self::Untested];

    fn of(difference: &Difference) -> Self {
        match difference.holm_p {
            None => Self::Untested,
            Some(_) if !difference.is_significant() => Self::Undetected,
            Some(_) if difference.difference > Some(0.0) => Self::Higher,
            Some(_) => Self::Lower,
        }
    }

    /// What is said of `count` arms, and the word that leads on to their baseline.
    fn predicate(self, count: usize) -> [&'static str; 2] {
        match (self, count) {
            (Self::Higher, 1) => ["is significantly higher", "than"],
            (Self::Higher, _) => ["are significantly higher", "than"],
            (Self::Lower, 1) => ["is significantly lower", "than"],
            (Self::Lower, _) => ["are significantly lower", "than"],
            (Self::Undetected, 1) => ["shows no detectable difference", "from"],
            (Self::Undetected, _) => ["show no detectable difference", "from"],
            (Self::Untested, _) => ["cannot be tested", "against"],
        }
    }

    fn among<'a>(self, all: &[&'a Difference]) -> Vec<&'a Difference> {
        all.iter().copied().filter(|it| Self::of(it) == self).collect()
    }
}

/// A difference with its unit.
fn amount(text: String, column: Column<'_>) -> String {
    text + if column.in_percent { " points" } else { "" }
}

impl Part<'_> {
    /// The answer in one sentence.
    pub(crate) fn verdict(&self, column: Option<Column<'_>>) -> String {
        let is_under_way = self.runs.iter().any(|run| run.status >= Status::Unfinished);
        let none = if is_under_way { " yet" } else { "" };
        let none = format!("There are no final figures to compare{none}.");
        let Some(column) = column else { return none };
        let all = self.differences_in(column.name);
        if all.is_empty() {
            return self.means_in_words(column).unwrap_or(none);
        }
        let mut clauses = Vec::new();
        for outcome in Outcome::ALL {
            let alike = outcome.among(&all);
            if alike.is_empty() {
                continue;
            }
            let [predicate, joint] = outcome.predicate(alike.len());
            let mut clause = format!("{} {predicate}", self.subject(&alike, &all));
            if clauses.is_empty() {
                clause += &format!(" {joint} {} in {}", self.against(&all), column.words());
            }
            if let ([only], Outcome::Higher | Outcome::Lower) = (&alike[..], outcome) {
                let size = column.rough(only.difference.unwrap_or_default().abs());
                clause += &format!(", by {}", amount(size, column));
            }
            clauses.push(clause);
        }
        format!("{}{}.", if is_under_way { "So far, " } else { "" }, clauses.join("; "))
    }

    /// The verdict on the headline metric, with what it must not be read without.
    pub(super) fn opening(&self) -> Vec<String> {
        let column = self.headline().copied();
        let grounds = column.map(|column| self.grounds(column)).unwrap_or_default();
        [self.verdict(column)].into_iter().chain(grounds).chain(self.progress()).collect()
    }

    /// The arms of `some` differences by name or, if `all` are too many for that, by number.
    fn subject(&self, some: &[&Difference], all: &[&Difference]) -> String {
        let name = |it: &&Difference| self.title(&it.method).short();
        let names: Vec<String> = some.iter().take(MOST_NAMED + 1).map(name).collect();
        let letters: usize = names.iter().map(|it| it.chars().count()).sum();
        if all.len() == 1 || (names.len() <= MOST_NAMED && letters <= MOST_LETTERS) {
            return listed(&names);
        }
        let methods = BTreeSet::from_iter(all.iter().map(|it| self.title(&it.method).method));
        let what = match methods.first() {
            Some(only) if methods.len() == 1 => format!("settings of {only}"),
            _ if methods.len() < all.len() => "variants".into(),
            _ => "methods".into(),
        };
        if some.len() == all.len() {
            return format!("All {} {what}", all.len());
        }
        format!("{} of {} {what}", some.len(), all.len())
    }

    /// Where no arm meets a baseline, the means are all there is.
    fn means_in_words(&self, column: Column<'_>) -> Option<String> {
        let mean = |arm: &&Arm| {
            let sample = arm.metrics.get(column.name)?.sample;
            let unit = if column.in_percent { "%" } else { "" };
            let name = self.title(&arm.method).short();
            Some(format!("{}{unit} for {name}", column.spread(sample.mean, sample.sd)))
        };
        let (means, metric) = (Vec::from_iter(self.arms.iter().filter_map(mean)), column.words());
        Some(match means.len() {
            0 => return None,
            1 => format!("The {metric} is {}; with one method there is nothing to test.", means[0]),
            2..=MOST_NAMED => format!("The {metric} is {}; nothing is tested.", listed(&means)),
            count => format!("The {metric} of {count} methods is shown; nothing is tested."),
        })
    }

    /// What the verdict must not be read without: how little a null result rules out, and why a test
    /// is missing or weak.
    pub(crate) fn grounds(&self, column: Column<'_>) -> Vec<String> {
        let all = self.differences_in(column.name);
        let nulls = Outcome::Undetected.among(&all);
        let sizes = nulls.iter().filter_map(|it| it.detectable);
        let [least, most] = [f64::min, f64::max].map(|end| sizes.clone().reduce(end));
        let power = least.zip(most).map(|(least, most)| {
            let [least, most] = [least, most].map(|it| column.rough(it));
            let (sizes, which) =
                if least == most { (most, "") } else { (format!("{least} to {most}"), ", by method") };
            let sizes = amount(sizes, column);
            format!("The least that these runs could detect is {sizes}{which}; a smaller effect may be real.")
        });
        let notes = BTreeSet::from_iter(all.iter().filter_map(|it| it.note));
        let notes = notes.into_iter().map(|note| {
            let alike = Vec::from_iter(all.iter().copied().filter(|it| it.note == Some(note)));
            if alike.len() == all.len() {
                capitalised(format!("{note}."))
            } else {
                format!("For {}, {note}.", self.subject(&alike, &all))
            }
        });
        self.choices().into_iter().chain(power).chain(notes).collect()
    }

    /// What was chosen from how many, and on what.
    pub(crate) fn choices(&self) -> Option<String> {
        let metric = Column { name: &self.selections.first()?.metric, in_percent: false }.words();
        let choice = |it: &&Selection| {
            format!("{} from {} settings", self.title(&it.chosen).short(), it.arms.len())
        };
        let choices = match Vec::from_iter(self.selections.iter().map(choice)) {
            few if few.len() <= MOST_NAMED => listed(&few),
            many => format!("the best setting in each of {} sweeps", many.len()),
        };
        Some(format!("The mean {metric} chose {choices}. The other settings are not tested."))
    }

    /// How many runs count, unless all do.
    pub(crate) fn progress(&self) -> Option<String> {
        let count =
            |wanted: fn(Status) -> bool| self.runs.iter().filter(|run| wanted(run.status)).count();
        let (finished, all) = (count(|it| it == Status::Finished), self.runs.len());
        let others = shortfall(self.arms.iter().map(|arm| &arm.runs));
        let effect = match (finished, count(|it| it >= Status::Unfinished)) {
            (0, _) => "",
            (_, 0) => " Only those count, which may flatter a method whose other runs were lost.",
            _ => " Only those count, so the figures may still change.",
        };
        (finished < all)
            .then(|| format!("{finished} of {} finished{others}.{effect}", counted(all, "run")))
    }

    /// What else a reader would ask: the other main metrics, the cost, and what goes with the gap.
    pub(crate) fn asides(&self, column: Column<'_>) -> Vec<String> {
        [self.other_metrics(column), self.cost(), self.best_measure()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The significant differences in the main metrics other than `column`.
    fn other_metrics(&self, column: Column<'_>) -> Option<String> {
        let mut found = Vec::<(String, Vec<String>)>::new();
        for other in self.main_columns().into_iter().filter(|it| it.name != column.name) {
            let all = self.differences_in(other.name);
            for outcome in [Outcome::Higher, Outcome::Lower] {
                let alike = outcome.among(&all);
                if alike.is_empty() {
                    continue;
                }
                let [predicate, _] = outcome.predicate(alike.len());
                let claim = format!("{} {predicate}", self.subject(&alike, &all));
                match found.iter_mut().find(|it| it.0 == claim) {
                    Some((_, metrics)) => metrics.push(other.words()),
                    None => found.push((claim, vec![other.words()])),
                }
            }
        }
        let clauses =
            found.iter().map(|(claim, metrics)| format!("{claim} in {}", listed(metrics)));
        let clauses = Vec::from_iter(clauses).join("; ");
        (!found.is_empty()).then(|| format!("{clauses} (not corrected for the number of metrics)."))
    }

    fn cost(&self) -> Option<String> {
        let cost = |arm: &&Arm| Some((arm.cost_relative_to_baseline?, self.title(&arm.method)));
        let mut costs = Vec::from_iter(self.arms.iter().filter_map(cost));
        self.columns.iter().find(|it| it.name == SECONDS && !costs.is_empty())?;
        if costs.len() > MOST_NAMED {
            costs.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let each = costs.iter().map(|(cost, title)| format!("{cost:.2}× with {}", title.short()));
        let range = match &Vec::from_iter(each)[..] {
            [least, .., most] if costs.len() > MOST_NAMED => format!("from {least} to {most}"),
            each => listed(each),
        };
        let span =
            if self.arms.iter().any(|it| it.epochs.is_some()) { "a whole run" } else { "an epoch" };
        let against = self.against(&self.differences_in(SECONDS));
        Some(format!("Against {against}, the time of {span} is {range}."))
    }

    /// Whether the measure that best follows the gap does so detectably, and the figures behind that.
    fn best_measure(&self) -> Option<String> {
        let tested = self.correlations.iter().filter(|it| it.holm_p.is_some());
        let all: Vec<_> = tested.filter_map(|it| Some((it, it.rho?, it.p?))).collect();
        let &(best, rho, _) = all.iter().min_by(|a, b| a.2.total_cmp(&b.2))?;
        let name = Column { name: &best.metric, in_percent: false }.words();
        let figures = format!(
            "Spearman {rho:+.2} within methods, over {} runs; Holm p {} over {}",
            best.runs,
            p_value(best.holm_p),
            counted(all.len(), "measure")
        );
        Some(if best.is_significant() {
            let way = if rho > 0.0 { "rises" } else { "falls" };
            format!(
                "The generalisation gap {way} with {name}. That is among runs that differ in their seed alone ({figures})."
            )
        } else {
            format!(
                "No measure detectably tracks the generalisation gap. The nearest is {name} ({figures})."
            )
        })
    }
}

/// The test behind `differences`, such as `two-sided paired t-test`. `None` if none was tested.
pub(crate) fn test_in_words<'a>(
    differences: impl Iterator<Item = &'a Difference> + Clone,
) -> Option<String> {
    let kinds = [TestKind::Paired, TestKind::Welch, TestKind::Student];
    let used =
        kinds.into_iter().filter(|&kind| differences.clone().any(|it| it.test == Some(kind)));
    let used: Vec<TestKind> = used.collect();
    let name = |&kind: &TestKind| {
        let names = ["paired t-test", "Welch's t-test", "Student's t-test"];
        let cases =
            [" where every seed pairs", " where seeds do not pair", " against a single run"];
        names[kind as usize].to_owned() + if used.len() > 1 { cases[kind as usize] } else { "" }
    };
    let names = Vec::from_iter(used.iter().map(name)).join("; ");
    (!used.is_empty()).then(|| format!("two-sided {names}"))
}
