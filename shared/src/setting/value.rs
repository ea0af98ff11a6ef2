//! The types that a setting may have, and their spelling as text.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// How a flag takes its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It takes none: naming it turns it on.
    Switch,
    /// It takes one.
    Single,
    /// It takes several, with commas between.
    List,
}

/// A type that a setting may have.
pub trait Value: Sized {
    /// How its flag takes it.
    const FORM: Form = Form::Single;

    /// The value that `text` spells, or why it spells none.
    fn read(text: &str) -> Result<Self, String>;

    /// The text that [`Self::read`] takes, or `None` for a setting that is left open.
    fn text(&self) -> Option<String>;
}

/// Makes types into [`Value`](crate::setting::Value)s, through `FromStr` and the method that spells them.
/// The trait must be in scope.
#[macro_export]
macro_rules! setting_values {
    ($spell:ident: $($type:ty),+) => {$(
        impl Value for $type {
            fn read(text: &str) -> ::std::result::Result<Self, String> {
                text.parse::<Self>().map_err(|cause| cause.to_string())
            }

            fn text(&self) -> Option<String> {
                Some(String::from(self.$spell()))
            }
        }
    )+};
}

setting_values!(to_string: u32, u64, usize, f64, String);

impl Value for bool {
    const FORM: Form = Form::Switch;

    fn read(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "it is true or false".into())
    }

    fn text(&self) -> Option<String> {
        Some(self.to_string())
    }
}

impl Value for PathBuf {
    fn read(text: &str) -> Result<Self, String> {
        if text.is_empty() { Err("a path cannot be empty".into()) } else { Ok(text.into()) }
    }

    fn text(&self) -> Option<String> {
        Some(self.to_string_lossy().into())
    }
}

impl<T: Value> Value for Option<T> {
    fn read(text: &str) -> Result<Self, String> {
        T::read(text).map(Some)
    }

    fn text(&self) -> Option<String> {
        self.as_ref()?.text()
    }
}

impl<T: Value> Value for Vec<T> {
    const FORM: Form = Form::List;

    fn read(text: &str) -> Result<Self, String> {
        text.split(',').map(T::read).collect()
    }

    fn text(&self) -> Option<String> {
        let texts: Vec<String> = self.iter().filter_map(T::text).collect();
        (!texts.is_empty()).then(|| texts.join(","))
    }
}

/// Numbers by name, as `a=1,b=2`.
impl Value for BTreeMap<String, f64> {
    fn read(text: &str) -> Result<Self, String> {
        let pair = |pair: &str| {
            let (name, number) = pair.split_once('=').ok_or("give NAME=NUMBER")?;
            Ok((name.into(), f64::read(number)?))
        };
        text.split(',').map(pair).collect()
    }

    fn text(&self) -> Option<String> {
        self.iter().map(|(name, number)| format!("{name}={number}")).collect::<Vec<_>>().text()
    }
}

/// One number for each of red, green and blue, as Python would print them or with commas between.
impl Value for [f64; 3] {
    fn read(text: &str) -> Result<Self, String> {
        let parts = text.trim_matches(['(', ')', '[', ']', ' ']).split([',', ' ']);
        let numbers = parts.filter(|part| !part.is_empty()).map(str::parse);
        match numbers.collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok(&[all]) => Ok([all; 3]),
            Ok(&[red, green, blue]) => Ok([red, green, blue]),
            _ => {
                Err("give three numbers, such as 0.507,0.487,0.441, or one for all channels".into())
            }
        }
    }

    fn text(&self) -> Option<String> {
        self.to_vec().text()
    }
}
