//! The files that a visitor chooses or drops, and which of them are read.

use flatlab_web::lessons::dropped;
use flatlab_web::lessons::logits::MAX_BYTES;
use js_sys::Array;
use wasm_bindgen::prelude::*;
use web_sys::{DragEvent, File};

/// More names than this are counted.
const MOST_NAMED: usize = 8;
/// `dropped-files.js` stops one past this.
const MOST_FILES: usize = 500;

#[wasm_bindgen]
extern "C" {
    /// In `dropped-files.js`.
    #[wasm_bindgen(js_name = droppedFiles)]
    fn dropped_files(event: &DragEvent, most: usize, receive: JsValue);
}

/// Gives `receive` the files of a drop, with those in its folders, if it has any.
pub fn when_dropped(event: &DragEvent, receive: impl FnOnce(Vec<File>) + 'static) {
    let receive = Closure::once_into_js(move |files: JsValue| receive(listed(&files)));
    dropped_files(event, MOST_FILES, receive);
}

/// The files of an array or a `FileList`.
pub fn listed(files: &JsValue) -> Vec<File> {
    Array::from(files).iter().map(JsCast::unchecked_into).collect()
}

/// What became of the latest files.
#[derive(Clone, Default)]
pub struct Offer {
    /// How many times there have been any.
    pub count: u32,
    /// The names of the logits and their labels.
    pub read: String,
    /// Those of the others.
    pub unread: String,
    /// Why none is read.
    pub refusal: Option<String>,
}

fn named(mut names: Vec<String>) -> String {
    if names.len() > MOST_NAMED {
        let rest = names.split_off(MOST_NAMED).len();
        names.push(format!("and {rest} more"));
    }
    names.join(", ")
}

impl Offer {
    /// It comes with the files to read: the logits, and then any labels.
    pub fn of(count: u32, files: Vec<File>) -> (Self, Vec<File>) {
        let refused = |text| (Self { count, refusal: Some(text), ..Self::default() }, Vec::new());
        let names = Vec::from_iter(files.iter().map(File::name));
        let choice = match names.len() {
            0 => Err("That folder has no files."),
            1..=MOST_FILES => dropped::choose(&names),
            _ => Err("There are too many files to look through."),
        };
        let places = match choice {
            Ok(places) => places,
            Err(cause) => {
                return refused(format!(
                    "{cause} Give one file of logits, and at most one with “labels” in its name.\n{}",
                    named(names)
                ));
            }
        };
        let chosen = Vec::from_iter(places.iter().map(|&place| files[place].clone()));
        if let Some(huge) = chosen.iter().find(|it| it.size() > MAX_BYTES as f64) {
            return refused(format!(
                "Cannot read {}: it is larger than {} MiB\nThe command `flatlab probe` reads larger files.",
                huge.name(),
                MAX_BYTES >> 20
            ));
        }
        let read = Vec::from_iter(chosen.iter().map(File::name)).join(", with the labels in ");
        let others = names.into_iter().enumerate().filter(|it| !places.contains(&it.0));
        (
            Self { count, read, unread: named(others.map(|it| it.1).collect()), refusal: None },
            chosen,
        )
    }
}
