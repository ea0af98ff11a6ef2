//! An arm's name is the user's text; its folder's name is safe on any system and in any shell.

use anyhow::Result;
use flatlab_results::refusal::refuse;

/// File systems stop at 255 bytes. The rest is for the example that is left out.
const MAX_BYTES: usize = 240;

/// `ARM-seedS`, then `-withoutI` if it leaves out an example. Other than letters, digits and a few marks, bytes are written as in a URL, so that
/// no two names share a folder and none leads out of the study.
pub fn folder(arm: &str, seed: u64, left_out: Option<usize>) -> Result<String> {
    if arm.is_empty() || arm.trim() != arm || arm.contains(char::is_control) {
        refuse!(
            "an arm cannot be called {arm:?}: a name is one line of text, with no space at its ends"
        );
    }
    let mut folder = String::new();
    for (place, letter) in arm.char_indices() {
        if letter.is_alphanumeric() || (place > 0 && "-_.=+".contains(letter)) {
            folder.push(letter);
        } else {
            folder.extend(letter.to_string().bytes().map(|byte| format!("%{byte:02X}")));
        }
    }
    folder += &format!("-seed{seed}");
    if folder.len() > MAX_BYTES {
        refuse!(
            "the name `{arm}` is too long for a folder: the limit is {MAX_BYTES} bytes, once escaped"
        );
    }
    Ok(folder + &left_out.map(|it| format!("-without{it}")).unwrap_or_default())
}
