//! What people, and the tools that log their runs, call things.

use unicode_normalization::UnicodeNormalization;

use crate::runs::{Status, is_accuracy};
use crate::spelling::{is_among, plain_name};

/// What a column is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Method,
    Seed,
    /// It tells runs, or examples, apart.
    Id,
    Status,
    /// How far training had got.
    Position,
    Clock,
    Setting,
    Metric,
    Aside,
    /// Its name does not say.
    Unknown,
}

/// Whole names. These and all other lists are [plainly](plain_name) spelt.
const NAMES: [(Role, &str); 9] = [
    (Role::Method, "method"),
    (Role::Seed, "random_state"),
    (
        Role::Id,
        "id idx index row run runname name uuid trial rep repeat repetition replicate version without \
         left_out",
    ),
    (Role::Status, "status state"),
    (
        Role::Position,
        "epoch step train_epoch train_step trainer_epoch iteration iter round epoch_num current_epoch",
    ),
    (Role::Clock, "created updated"),
    (Role::Setting, "data_dir data_path"),
    (Role::Metric, "seconds_per_epoch lambda_max max_lambda top_lambda"),
    (Role::Aside, "user username tags sweep source source_type host hostname device gpu problem"),
];
const LAST_WORDS: [(Role, &str); 4] = [
    (Role::Seed, "seed"),
    (
        Role::Aside,
        "path dir uri url file filename commit hash workers description wandb \
                   note notes comment comments remark remarks",
    ),
    (Role::Clock, "time timestamp walltime date runtime duration elapsed"),
    (Role::Setting, "weight scale coef type fn threshold steps"),
];
const ANY_WORDS: [(Role, &str); 3] = [
    (
        Role::Metric,
        "loss nll ece error err f1 auc auroc score recall bleu rouge ppl perplexity gap \
                    sharpness mae mse rmse iou miou map reward eigenvalue trace flip flips best \
                    sensitivity",
    ),
    (Role::Clock, "time runtime duration seconds secs"),
    (
        Role::Setting,
        "lr learning rho lambda lam wd decay momentum batch batchsize bs dropout width \
                     depth layers hidden epochs alpha beta gamma eps epsilon sigma noise radius \
                     temperature size bits trials smoothing warmup patience model \
                     arch architecture data dataset task optimizer optimiser fold",
    ),
];
/// Methods so common that their names show where a table keeps its methods.
pub(super) const METHODS: &str = "sgd sam asam fsfp adam adamw erm baseline ours";
pub(super) const LABELS: &str =
    "label labels target targets y y_true true true_label true_class class truth gt";
/// What Weights & Biases exports beside each run's column.
const COMPANIONS: [&str; 3] = ["__MIN", "__MAX", " - _step"];
const MISSING: &str = "na n/a #n/a <na> null none - – — #div/0! #num! #value! #ref! #name? #null!";
pub(super) const TOTALS: &str = "total totals subtotal grand_total overall";
pub(super) const STATISTICS: &str =
    "sum mean average avg median min max count sd std stdev stddev std_dev standard_deviation sem";
/// Other tools' words, in the order of [`Status::ALL`].
const STATUSES: [&str; 5] =
    ["ok done complete completed success", "", "crashed", "running killed preempted", "scheduled"];

/// What all spellings of one name share, whatever their letter case and Unicode form.
pub(crate) fn name_key(name: &str) -> String {
    name.nfkc().collect::<String>().to_lowercase()
}

/// Whether any word of `name` is in `list`.
pub(super) fn has_word(name: &str, list: &str) -> bool {
    plain_name(name).split('_').any(|word| is_among(word, list))
}

/// A heading without the prefix that MLflow or pandas gave it, and the role that it suggests.
pub(super) fn heading(name: &str) -> (&str, Role) {
    let prefixes = "metrics summary params config tags";
    let split = name.split_once('.').filter(|it| is_among(it.0, prefixes));
    let (prefix, name) = split.unwrap_or(("", name));
    let role = match (prefix, role_of(name)) {
        ("metrics" | "summary", Role::Unknown | Role::Setting) => Role::Metric,
        ("params" | "config", Role::Unknown | Role::Metric | Role::Position) => Role::Setting,
        ("tags", _) if name.starts_with("mlflow.") && !name.ends_with("runName") => Role::Aside,
        (_, role) => role,
    };
    (name, role)
}

/// Whether a setting of that name says where, when or as what a run was made, and not how.
#[cfg(feature = "folders")]
pub(crate) fn is_bookkeeping(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    matches!(role_of(last), Role::Method | Role::Seed | Role::Aside)
        || is_among(&plain_name(name), "name run run_name run_id exp_name out output")
        || is_of_one_start(name)
}

/// Whether a setting of that name may change when the same run is started again.
#[cfg(feature = "folders")]
pub(crate) fn is_of_one_start(name: &str) -> bool {
    let names = "resume resume_from resume_path resume_from_checkpoint ckpt_path start_epoch \
                 device gpu workers num_workers host hostname job_id";
    is_among(&plain_name(name.rsplit('.').next().unwrap_or(name)), names)
}

fn role_of(name: &str) -> Role {
    if COMPANIONS.iter().any(|it| name.ends_with(it)) || name.starts_with("Unnamed: ") {
        return Role::Aside;
    }
    let plain = plain_name(run_and_metric(name).1);
    let stem = plain.strip_suffix("_name").or(plain.strip_suffix("_id")).unwrap_or(&plain);
    let find = |lists: &[(Role, &str)], words: &[&str]| {
        lists.iter().find(|it| words.iter().any(|word| is_among(word, it.1))).map(|it| it.0)
    };
    let words: Vec<&str> = stem.split('_').collect();
    let role = find(&NAMES, &[stem.strip_prefix("mlflow_").unwrap_or(stem)])
        .or(stem.ends_with("global_step").then_some(Role::Position))
        .or(find(&LAST_WORDS, &words[words.len() - 1..]))
        .or(is_accuracy(stem).then_some(Role::Metric));
    match role.or(find(&ANY_WORDS, &words)) {
        // `lr 0.1` and `model a` name runs.
        Some(Role::Setting)
            if stem.ends_with(char::is_numeric) || words[words.len() - 1].len() == 1 =>
        {
            Role::Unknown
        }
        None if plain.ends_with("_id") => Role::Id,
        role => role.unwrap_or(Role::Unknown),
    }
}

/// The two parts of `sam-seed0 - val_loss`, as Weights & Biases heads a chart's columns, or of `sam_acc`.
pub(super) fn run_and_metric(name: &str) -> (&str, &str) {
    let is_pair = |&(method, metric): &(&str, &str)| {
        is_among(method, METHODS) && (is_accuracy(metric) || has_word(metric, ANY_WORDS[0].1))
    };
    let short = || name.split_once(['_', ' ', '/']).filter(is_pair);
    name.rsplit_once(" - ").or_else(short).unwrap_or(("", name))
}

/// `sam-seed2` and `seed2-sam` as `sam` and seed 2; `sam/version_2` and `sam_2` as `sam` and no seed.
pub(crate) fn method_and_seed(run: &str) -> (&str, Option<u64>) {
    let is_mark = |it: char| " -_=/".contains(it);
    if let Some((first, method)) = run.split_once(is_mark)
        && let Some(Ok(seed)) = first.to_lowercase().strip_prefix("seed").map(str::parse)
    {
        return (method, Some(seed));
    }
    let unnumbered = run.trim_end_matches(|it: char| it.is_ascii_digit());
    let stem = unnumbered.trim_end_matches(is_mark);
    let method = stem.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let (word, number) = (&stem[method.len()..], run[unnumbered.len()..].parse().ok());
    if number.is_some() && is_among(word, "seed s run version trial without") {
        return (method.trim_end_matches(is_mark), number.filter(|_| is_among(word, "seed s")));
    }
    (if is_among(stem, METHODS) { stem } else { run }, None)
}

pub(super) fn status_named(cell: &str) -> Option<Status> {
    let mut all = Status::ALL.into_iter().zip(STATUSES);
    all.find(|it| is_among(cell, it.0.name()) || is_among(cell, it.1)).map(|it| it.0)
}

/// Whether `cell` says that there is no value, as a spreadsheet's errors and `diverged` do too.
pub(super) fn is_missing(cell: &str) -> bool {
    cell.is_empty() || is_among(cell, MISSING) || status_named(cell) > Some(Status::Finished)
}

/// Whether `cell` is missing, or is NaN, as pandas writes what is.
pub(super) fn is_void(cell: &str) -> bool {
    is_missing(cell) || is_among(cell, "nan -nan")
}

/// Whether `name` is that of a row or a column which sums up the others.
pub(super) fn is_summary(name: &str) -> bool {
    let plain = plain_name(name);
    is_among(&plain, TOTALS) || is_among(&plain, STATISTICS)
}
