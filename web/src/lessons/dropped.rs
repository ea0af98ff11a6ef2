//! Which of several dropped files hold the logits and their labels, going by their names.

const DATA: [&str; 10] =
    [".npy", ".npz", ".safetensors", ".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".ods"];
const LABELS: [&str; 7] = ["label", "labels", "target", "targets", "true", "truth", "y"];
const LOGITS: [&str; 5] = ["logit", "pred", "output", "prob", "score"];

/// The place of the logits among the `names`, and then that of their labels, if they have any.
pub fn choose(names: &[String]) -> Result<Vec<usize>, &'static str> {
    if names.len() == 1 {
        return Ok(vec![0]);
    }
    let (mut logits, mut labels, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (place, name) in names.iter().map(|it| it.to_ascii_lowercase()).enumerate() {
        let mut words = name.split(|it: char| !it.is_ascii_alphabetic());
        if !DATA.iter().any(|it| name.ends_with(it)) {
            continue;
        } else if LOGITS.iter().any(|it| name.contains(it)) {
            logits.push(place);
        } else if words.any(|it| LABELS.contains(&it)) {
            labels.push(place);
        } else {
            others.push(place);
        }
    }
    match (if logits.is_empty() { others } else { logits }, labels.len()) {
        (found, _) if found.is_empty() => Err("No file here looks like logits."),
        (found, 0 | 1) if found.len() == 1 => Ok([found, labels].concat()),
        (found, _) if found.len() == 1 => Err("More than one file could hold the labels."),
        _ => Err("More than one file could hold the logits."),
    }
}

#[cfg(test)]
mod tests {
    fn choose(names: &str) -> Result<Vec<usize>, &'static str> {
        super::choose(&Vec::from_iter(names.split_whitespace().map(String::from)))
    }

    #[test]
    fn logits_and_labels_are_found_in_any_order_among_other_files() {
        assert_eq!(choose("anything"), Ok(vec![0]));
        assert_eq!(choose("README.md Labels.CSV notes.txt Logits.npy"), Ok(vec![3, 1]));
        assert_eq!(choose("y_true.npy y_pred.npy"), Ok(vec![1, 0]));
        assert_eq!(choose("resnet.npy test-targets.npy"), Ok(vec![0, 1]));
        assert_eq!(choose("plot.png logits_and_labels.npz"), Ok(vec![1]));
    }

    #[test]
    fn nothing_is_guessed() {
        for (names, cause) in [
            ("sgd.npy sam.npy", "could hold the logits"),
            ("sgd-logits.npy sam-logits.npy labels.npy", "could hold the logits"),
            ("logits.npy train_labels.npy test_labels.npy", "could hold the labels"),
            ("labels.npy plot.png", "No file"),
            ("", "No file"),
        ] {
            assert!(choose(names).unwrap_err().contains(cause), "{names}");
        }
    }
}
