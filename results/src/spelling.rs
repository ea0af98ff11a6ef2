//! Names, however they were typed.

/// `Test Accuracy` as `test_accuracy`.
pub(crate) fn plain_name(name: &str) -> String {
    let words = name.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// Whether `word` is one of those in `list`, in any letter case.
pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it.eq_ignore_ascii_case(word))
}

/// Only a plain word gets a capital; a symbol, or a name that has capitals, keeps its case.
pub(crate) fn capitalised(mut text: String) -> String {
    let word = text.split([' ', ':', ',']).next().unwrap_or_default();
    let is_plain = !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase());
    if is_plain || word == "worst-case" {
        text[..1].make_ascii_uppercase();
    }
    text
}

/// `text` in lines of at most `most` characters. Only a word that is longer than that is broken.
pub(crate) fn wrapped(text: &str, most: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        for piece in Vec::from_iter(word.chars()).chunks(most.max(1)) {
            match lines.last_mut().filter(|line| line.chars().count() + piece.len() < most) {
                Some(line) => line.extend([&' '].into_iter().chain(piece)),
                None => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measures_name_opens_a_heading_with_a_capital_and_a_users_name_stays() {
        assert_eq!(capitalised("worst-case sharpness".into()), "Worst-case sharpness");
        assert_eq!(capitalised("val-loss by epoch".into()), "val-loss by epoch");
    }
}
