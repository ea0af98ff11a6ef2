//! One setting: its name, help and limit, and the value that it has.

use super::limit::Limit;
use super::value::{Form, Value};

/// What a flag, a key in a study file and a check are made from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setting {
    /// Its flag without the dashes, which is also its key.
    pub key: String,
    /// One sentence, with the default.
    pub help: String,
    /// The part of `--help` that lists it.
    pub heading: Option<&'static str>,
    /// What `--help` calls its value, if not by the setting's name.
    pub placeholder: Option<&'static str>,
    /// How its flag takes a value.
    pub form: Form,
    /// Another setting, without which this one means nothing.
    pub requires: Option<&'static str>,
    /// Its value, unless it is left open.
    pub text: Option<String>,
    pub(super) limit: Option<Limit>,
    /// A switch that is on by default has the key `no-NAME`, with the opposite value.
    is_negated: bool,
    has_flag: bool,
}

impl Setting {
    /// The setting `name`, at its `default`. `help` gains that default, unless it states its own.
    pub fn new<T: Value>(name: &str, default: &T, help: &str) -> Self {
        let (name, help) = (name.replace('_', "-"), help.trim());
        let is_negated = T::FORM == Form::Switch && default.text().is_some_and(|it| it == "true");
        let stated =
            default.text().filter(|_| T::FORM != Form::Switch && !help.contains("[default"));
        let setting = Self {
            key: if is_negated { format!("no-{name}") } else { name },
            help: stated.map_or(help.into(), |default| format!("{help} [default: {default}]")),
            heading: None,
            placeholder: None,
            form: T::FORM,
            requires: None,
            text: None,
            limit: None,
            is_negated,
            has_flag: true,
        };
        setting.at(default)
    }

    /// With what `--help` calls its value.
    pub fn placeholder(self, placeholder: &'static str) -> Self {
        Self { placeholder: Some(placeholder), ..self }
    }

    /// With other help than its field's comment, as a `no-` switch needs.
    pub fn help(self, help: &str) -> Self {
        Self { help: help.into(), ..self }
    }

    /// With a limit.
    pub fn limit(self, limit: Limit) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// A number of things, from `least` to `most`.
    pub fn count(self, least: u64, most: u64) -> Self {
        self.placeholder("N").limit(Limit::Whole(least, most))
    }

    /// Listed under `heading`, unless it has one already.
    pub fn under(self, heading: &'static str) -> Self {
        Self { heading: self.heading.or(Some(heading)), ..self }
    }

    /// Refused without the setting `other`.
    pub fn requires(self, other: &'static str) -> Self {
        Self { requires: Some(other), ..self }
    }

    /// For a field that is stored with the settings, but is chosen elsewhere.
    pub fn without_flag(self) -> Self {
        Self { has_flag: false, ..self }
    }

    /// Whether users choose it by its key.
    pub fn has_flag(&self) -> bool {
        self.has_flag
    }

    /// With its present `value`.
    pub fn at(self, value: &impl Value) -> Self {
        Self { text: value.text().map(|text| self.turned(&text).into()), ..self }
    }

    /// The value that `text` gives this setting, or why it gives none.
    pub fn read<T: Value>(&self, text: &str) -> Result<T, String> {
        T::read(self.turned(text))
    }

    /// The command-line argument that gives it its value, if it needs one.
    pub fn argument(&self) -> Option<String> {
        match (self.form, self.text.as_deref()?) {
            (Form::Switch, text) => (text == "true").then(|| format!("--{}", self.key)),
            (_, text) => Some(format!("--{}={text}", self.key)),
        }
    }

    fn turned<'a>(&self, text: &'a str) -> &'a str {
        match text {
            "true" if self.is_negated => "false",
            "false" if self.is_negated => "true",
            _ => text,
        }
    }
}
