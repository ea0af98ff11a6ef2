//! Labels that are too long for their room.

/// Each of `names` in at most `most` characters. Names that differ keep what tells them apart.
pub(super) fn shortened(names: &[&str], most: usize) -> Vec<String> {
    let plain = Vec::from_iter(names.iter().map(|name| around(name, &[], most)));
    let mut labels = Vec::<String>::new();
    for (name, label) in names.iter().zip(&plain) {
        let twins = names.iter().zip(&plain).filter(|it| it.1 == label && it.0 != name);
        let parting =
            |other: &str| name.chars().zip(other.chars()).take_while(|it| it.0 == it.1).count();
        let mut label = around(name, &Vec::from_iter(twins.map(|it| parting(it.0))), most);
        // As where one name only repeats a letter more often than the other.
        if labels.iter().zip(names).any(|it| *it.0 == label && it.1 != name) {
            label = format!("{} #{}", around(name, &[], most.saturating_sub(4)), labels.len() + 1);
        }
        labels.push(label);
    }
    labels
}

/// As much of `text` as fits, from its two ends and from around each of `places`.
fn around(text: &str, places: &[usize], most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let within = |reach: usize| {
        let mut label = String::new();
        for (place, letter) in text.chars().enumerate() {
            let is_kept = place.min(length - 1 - place) < reach
                || places.iter().any(|it| it.abs_diff(place) < reach);
            if is_kept || !label.ends_with('…') {
                label.push(if is_kept { letter } else { '…' });
            }
        }
        label
    };
    let fitting = (0..=most).map(within).take_while(|it| it.chars().count() <= most);
    fitting.last().unwrap_or_default()
}
