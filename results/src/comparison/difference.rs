//! One arm against its baseline, in one metric.

use std::collections::BTreeMap;

use flatlab_shared::statistics::{Corrected, LEVEL, Sample, Test};
use serde::{Serialize, Serializer};

use super::replicates::replicates;
use crate::runs::{Group, Run};

/// An arm's mean less its baseline's, with every test that the runs allow.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// The group of both.
    pub group: Group,
    /// What is compared.
    pub metric: String,
    /// The arm.
    pub method: String,
    /// The arm that it is held against.
    pub baseline: String,
    /// How many independent runs the arm has, and how many the baseline.
    pub counts: [usize; 2],
    /// `None` if either has none.
    pub difference: Option<f64>,
    /// With one variance for both.
    #[serde(serialize_with = "with_all_keys")]
    pub student: Option<Test>,
    /// With a variance for each.
    #[serde(serialize_with = "with_all_keys")]
    pub welch: Option<Test>,
    /// Over the seeds that both have.
    pub paired: Option<Test>,
    /// The test behind the four figures below. The design chooses it, never the p-values.
    pub test: Option<TestKind>,
    /// See [`Corrected::level`].
    pub level: Option<f64>,
    /// See [`Corrected::interval`].
    pub interval: Option<[f64; 2]>,
    /// See [`Corrected::detectable`].
    pub detectable: Option<f64>,
    /// The p-value under Holm's correction over all of the group's arms, in this metric.
    pub holm_p: Option<f64>,
    /// Why a test is missing, or covers only some runs.
    pub note: Option<&'static str>,
}

/// One of a [`Difference`]'s tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TestKind {
    /// Where every run has a partner with its seed.
    Paired,
    /// Where they do not.
    Welch,
    /// Where one side has a single run.
    Student,
}

impl TestKind {
    /// Its name for people.
    pub fn name(self) -> &'static str {
        ["paired", "Welch", "Student"][self as usize]
    }
}

/// A script may always index `student` and `welch`; where there is no test, it finds nulls.
fn with_all_keys<S: Serializer>(test: &Option<Test>, serializer: S) -> Result<S::Ok, S::Error> {
    let keys = ["difference", "t", "df", "p", "interval", "detectable"];
    match test {
        Some(test) => test.serialize(serializer),
        None => serializer.collect_map(keys.map(|key| (key, ()))),
    }
}

/// One side of a difference.
struct Side {
    sample: Option<Sample>,
    by_seed: BTreeMap<String, f64>,
    shares_seeds: bool,
}

impl Side {
    fn of(runs: &[&Run], metric: &str) -> Self {
        let all = replicates(runs, [metric]);
        Self {
            sample: Sample::of(&all.iter().map(|it| it.means[0]).collect::<Vec<_>>()),
            shares_seeds: all.iter().any(|it| it.runs > 1),
            by_seed: all.into_iter().filter_map(|it| Some((it.seed?, it.means[0]))).collect(),
        }
    }
}

impl Difference {
    /// The differences of these (arm, baseline) `pairs`, corrected together.
    pub(super) fn family(pairs: &[[&[&Run]; 2]], metric: &str) -> Vec<Self> {
        let mut baselines = BTreeMap::new();
        let difference = |[arm, baseline]: &[&[&Run]; 2]| {
            let other = baselines
                .entry(baseline[0].method.clone())
                .or_insert_with(|| Side::of(baseline, metric));
            Self::of([arm[0], baseline[0]], [&Side::of(arm, metric), other], metric)
        };
        let mut family: Vec<Self> = pairs.iter().map(difference).collect();
        family.retain(|it| it.counts != [0, 0]);
        let corrected = Corrected::all(&family.iter().map(Self::chosen).collect::<Vec<_>>());
        for (it, corrected) in family.iter_mut().zip(corrected) {
            let Some(Corrected { holm_p, level, interval, detectable }) = corrected else {
                continue;
            };
            (it.holm_p, it.level) = (Some(holm_p), Some(level));
            (it.interval, it.detectable) = (Some(interval), Some(detectable));
        }
        family
    }

    fn of([run, baseline]: [&Run; 2], [own, other]: [&Side; 2], metric: &str) -> Self {
        let samples = own.sample.zip(other.sample);
        let counts = [own, other].map(|side| side.sample.map_or(0, |it| it.count));
        let pairs =
            own.by_seed.iter().filter_map(|(seed, &a)| Some([a, *other.by_seed.get(seed)?]));
        let pairs: Vec<[f64; 2]> = pairs.collect();
        let paired = pairs.len();
        let kind = match counts {
            [1, _] | [_, 1] => TestKind::Student,
            _ if counts == [paired; 2] => TestKind::Paired,
            _ => TestKind::Welch,
        };
        let mut this = Self {
            group: run.group.clone(),
            metric: metric.into(),
            method: run.method.clone(),
            baseline: baseline.method.clone(),
            counts,
            difference: samples.map(|(a, b)| a.mean - b.mean),
            student: samples.and_then(|(a, b)| Test::student(&a, &b)),
            welch: samples.and_then(|(a, b)| Test::welch(&a, &b)),
            paired: Test::paired(&pairs),
            test: Some(kind),
            level: None,
            interval: None,
            detectable: None,
            holm_p: None,
            note: None,
        };
        let chosen = this.chosen();
        this.test = chosen.map(|_| kind);
        let shares_seeds = own.shares_seeds || other.shares_seeds;
        this.note = match (counts, chosen) {
            ([0, _], _) => Some("the method has no value"),
            ([_, 0], _) => Some("the baseline has no value"),
            ([1, 1], _) if shares_seeds => {
                Some("runs that share a seed count as one, and one each shows no spread")
            }
            ([1, 1], _) => Some("one run each shows no spread"),
            (_, None) if kind == TestKind::Paired => Some("every seed gives the same difference"),
            (_, None) => Some("the runs do not vary"),
            _ if shares_seeds => Some("runs that share a seed count as one, by their mean"),
            _ if kind == TestKind::Student => {
                Some("a single run is assumed to vary as the others do")
            }
            _ if kind == TestKind::Welch && paired > 0 => Some("only some seeds pair"),
            _ => None,
        };
        this
    }

    /// At 5%, after Holm's correction.
    pub(crate) fn is_significant(&self) -> bool {
        self.holm_p.is_some_and(|it| it < LEVEL)
    }

    fn chosen(&self) -> Option<Test> {
        [self.paired, self.welch, self.student][self.test? as usize]
    }
}
