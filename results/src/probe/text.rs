//! The probe's findings for people.

use flatlab_shared::metrics::{Calibration, TEMPERATURES};
use flatlab_shared::probe::{Survey, Sweep};

use super::findings::Findings;
use crate::digits::{bar, figure, percent};
use crate::render::terminal::table;

/// Of more trials or classes, the JSON has the rest.
const MAX_TRIALS: usize = 40;
const MAX_CLASSES: usize = 10;

/// For a terminal. `notes` say how the logits were read.
pub fn describe(findings: &Findings, notes: &[String]) -> String {
    let mut sections = vec![working(findings), correlations(&findings.survey), exact(findings)];
    sections.push(sweep(&findings.sweep, findings.survey.rows.len()));
    sections.extend(findings.calibrations.as_ref().map(calibration));
    sections.extend(
        (!notes.is_empty()).then(|| format!("How the input was read: {}.", notes.join("; "))),
    );
    sections.join("\n\n")
}

fn working(Findings { settings, survey, is_noise_given, .. }: &Findings) -> String {
    let (rows, size, trials) = (survey.rows.len(), survey.batches[0].rows, survey.flips.len());
    let noise = if *is_noise_given {
        "the given noise".into()
    } else {
        format!("noise {}", settings.noise)
    };
    let mut text = format!(
        "{rows} rows × {} classes; {trials} trials of {noise}\n",
        survey.correlations.len()
    );
    let flips: Vec<String> = survey.flips.iter().take(MAX_TRIALS).map(usize::to_string).collect();
    let flips = flips.join(" ") + if trials > MAX_TRIALS { " …" } else { "" };
    if survey.batches.len() == 1 {
        return text
            + &format!(
                "\nFlips in each trial: {flips}\nSelected: trial {}, the first with the fewest",
                survey.selected_trial
            );
    }
    text += &format!(
        "R_flat depends on the batch size, so the file is probed in {} batches of {size} (--batch-size).\n\
         Each selects its own trial. Correlations and R_flat are means over the {} full batches.\n\n\
         Flips in each trial, over all batches: {flips}\nSelected by the first batches: trials ",
        survey.batches.len(),
        rows / size,
    );
    let selected: Vec<String> =
        survey.batches.iter().take(10).map(|it| it.selected_trial.to_string()).collect();
    text + &selected.join(" ")
}

fn correlations(survey: &Survey) -> String {
    let mut classes: Vec<(usize, f64)> = survey.correlations.iter().copied().enumerate().collect();
    classes.sort_by(|a, b| b.1.total_cmp(&a.1));
    let row = |&(class, size): &(usize, f64)| {
        vec![class.to_string(), figure(size), bar(size / classes[0].1)]
    };
    let title = if classes.len() > MAX_CLASSES { "largest correlations" } else { "correlation" };
    let place = if survey.batches.len() == 1 {
        format!(", at class {}", survey.worst_class)
    } else {
        String::new()
    };
    format!(
        "{}\n\nR_flat: {}{place}",
        table(&["class", title, ""], 0, classes.iter().take(MAX_CLASSES).map(row)),
        figure(survey.r_flat)
    )
}

fn exact(Findings { settings, survey, fragile, .. }: &Findings) -> String {
    let text = format!(
        "Exactly, at noise {}: a trial flips {} rows on average ({}); without selection, R_flat averages {}.\n\
         The median margin is {}. A row cannot flip unless some logit moves by its certificate.",
        settings.noise,
        figure(survey.expected_flips()),
        percent(survey.expected_flips() / survey.rows.len() as f64),
        figure(survey.expected_r_flat),
        figure(survey.median_margin()),
    );
    let row = |&index: &usize| {
        let row = survey.rows[index];
        let numbers = [row.margin, row.certificate(), row.flip_probability].map(figure);
        [index, row.prediction].map(|it| it.to_string()).into_iter().chain(numbers).collect()
    };
    let header = ["most fragile row", "prediction", "margin", "certificate", "flip probability"];
    if fragile.is_empty() {
        text
    } else {
        format!("{text}\n\n{}", table(&header, 0, fragile.iter().map(row)))
    }
}

fn sweep(points: &[Sweep], rows: usize) -> String {
    let sampled = points.iter().find(|it| it.rows < rows);
    let sample =
        sampled.map(|it| format!("over a random {} of the rows", it.rows)).unwrap_or_default();
    let row = |it: &Sweep| vec![it.noise.to_string(), percent(it.flip_rate), bar(it.flip_rate)];
    table(&["noise", "flip rate", &sample], 0, points.iter().map(row))
}

fn calibration(both: &[Calibration; 2]) -> String {
    let summary = |it: &Calibration| {
        vec![
            figure(it.temperature),
            percent(it.scores.accuracy),
            figure(it.scores.nll),
            figure(it.scores.ece),
        ]
    };
    let mut edges: Vec<[f64; 2]> =
        both.iter().flat_map(|it| &it.reliability).map(|bin| [bin.low, bin.high]).collect();
    edges.sort_by(|a, b| a[0].total_cmp(&b[0]));
    edges.dedup();
    let row = |&[low, high]: &[f64; 2]| {
        let cells =
            both.iter().flat_map(|it| match it.reliability.iter().find(|bin| bin.low == low) {
                Some(bin) => {
                    [bin.examples.to_string(), percent(bin.confidence), percent(bin.accuracy)]
                }
                None => Default::default(),
            });
        [format!("({low:.2}, {high:.2}]")].into_iter().chain(cells).collect()
    };
    let is_at_limit =
        TEMPERATURES.iter().any(|limit| (both[1].temperature / limit - 1.0).abs() < 1e-3);
    format!(
        "{}\nThe second temperature is fitted to these same rows, which flatters it{}.\n\n{}",
        table(&["temperature", "accuracy", "NLL", "ECE"], 0, both.iter().map(summary)),
        if is_at_limit { "; it is at the end of the range tried" } else { "" },
        table(
            &[
                "confidence bin",
                "rows",
                "confidence",
                "accuracy",
                "scaled: rows",
                "confidence",
                "accuracy"
            ],
            1,
            edges.iter().map(row)
        )
    )
}
