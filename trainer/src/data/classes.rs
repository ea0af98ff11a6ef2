//! The names of classes, and which of a model's logits each one means.

use std::collections::HashMap;

use anyhow::{Context, Result};

const FASHION: &str = "t-shirt/top trouser pullover dress coat sandal shirt sneaker bag ankle_boot";
const CIFAR10: &str = "airplane automobile bird cat deer dog frog horse ship truck";
const CIFAR100: &str = "\
    apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus \
    butterfly camel can castle caterpillar cattle chair chimpanzee clock cloud cockroach couch \
    crab crocodile cup dinosaur dolphin elephant flatfish forest fox girl hamster house kangaroo \
    keyboard lamp lawn_mower leopard lion lizard lobster man maple_tree motorcycle mountain \
    mouse mushroom oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree plain \
    plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk \
    skyscraper snail snake spider squirrel streetcar sunflower sweet_pepper table tank telephone \
    television tiger tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm";

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}

pub(super) fn fashion() -> Vec<String> {
    words(FASHION)
}

pub(super) fn cifar(classes: usize) -> Vec<String> {
    words(if classes == 10 { CIFAR10 } else { CIFAR100 })
}

/// The classes of the data set called `name`, if there is one.
pub(crate) fn built_in_names(name: &str) -> Option<Vec<String>> {
    match name {
        "fashion" => Some(fashion()),
        "cifar10" => Some(cifar(10)),
        "cifar100" => Some(cifar(100)),
        _ => None,
    }
}

/// For each of the data's `names`, its place among a model's `outputs`.
///
/// Names match as they are; or else apart from letter case and punctuation; or else, if the data
/// only numbers its classes from 0, as those numbers.
pub(super) fn places(names: &[String], outputs: &[String]) -> Result<Vec<u32>> {
    let plain = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    let by = |spelling: &dyn Fn(&str) -> String| -> Vec<Option<u32>> {
        let known: HashMap<String, u32> = outputs.iter().map(|it| spelling(it)).zip(0..).collect();
        let is_clear = known.len() == outputs.len();
        names.iter().map(|it| known.get(&spelling(it)).copied().filter(|_| is_clear)).collect()
    };
    let is_numbered = |all: &[String]| all.iter().all(|it| it.parse::<u32>().is_ok());
    let number = |name: &String| {
        let is_place = |&it: &u32| (it as usize) < outputs.len();
        name.parse()
            .ok()
            .filter(is_place)
            .filter(|_| names.len() == outputs.len() && !is_numbered(outputs))
    };
    let attempts = [by(&str::to_owned), by(&plain), names.iter().map(number).collect()];
    let is_whole = |places: &Vec<u32>| {
        let mut taken = vec![false; outputs.len()];
        places.iter().all(|&it| !std::mem::replace(&mut taken[it as usize], true))
    };
    let found =
        attempts.iter().find_map(|it| it.iter().copied().collect::<Option<_>>().filter(is_whole));
    let unknown = names.iter().zip(&attempts[0]).filter(|it| it.1.is_none()).map(|it| it.0);
    found.with_context(|| {
        format!("{} not among {}", some_of(unknown, [" is", " are"]), some_of(outputs, ["", ""]))
    })
}

/// The first few `names`, followed by the singular or the plural of a `verb`.
fn some_of<'a>(names: impl IntoIterator<Item = &'a String>, verb: [&str; 2]) -> String {
    const SHOWN: usize = 6;
    let mut names: Vec<String> = names.into_iter().map(|it| format!("`{it}`")).collect();
    let count = names.len();
    names.truncate(SHOWN);
    let more = if count > SHOWN { format!(" and {} more", count - SHOWN) } else { String::new() };
    format!("{}{more}{}", names.join(", "), verb[usize::from(count > 1)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(names: &str, outputs: &str) -> Result<Vec<u32>, String> {
        places(&words(names), &words(outputs)).map_err(|it| it.to_string())
    }

    #[test]
    fn classes_match_by_name_in_any_order_and_spelling() {
        assert_eq!(matched("cat dog", "dog bird cat"), Ok(vec![2, 0]));
        assert_eq!(matched("Ankle-Boot T-shirt_top", FASHION), Ok(vec![9, 0]));
        assert_eq!(matched("A a", "a A"), Ok(vec![1, 0]));
        assert_eq!(matched("0 02 1", "x y z"), Ok(vec![0, 2, 1]));
        assert_eq!(matched("10 2", "1 10 2"), Ok(vec![1, 2]));
        assert_eq!((cifar(100).len(), cifar(10).len(), fashion().len()), (100, 10, 10));
    }

    #[test]
    fn classes_that_cannot_be_told_are_named() {
        assert_eq!(matched("c1 c5", "c0 c1"), Err("`c5` is not among `c0`, `c1`".into()));
        for (names, outputs) in
            [("1 2", "x y"), ("0 1", "3 4"), ("Cat cat", "cat dog"), ("A b", "a a. b")]
        {
            assert!(matched(names, outputs).is_err(), "{names} in {outputs}");
        }
    }
}
