//! Settings as flags' names and texts. The flags' own parsers read them, so a key in a file means
//! exactly what its flag does.

use std::collections::BTreeMap;
use std::error::Error as _;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use flatlab_results::refusal::refuse;

use super::flags::StudyFlags;
use crate::run::TrainFlags;

/// One value for each key. A switch is `true` or `false`.
pub type Settings = BTreeMap<String, String>;

pub fn flags_of<T: Args>() -> Vec<Arg> {
    T::augment_args(Command::new("")).get_arguments().cloned().collect()
}

pub fn keys_of<T: Args>() -> Vec<String> {
    flags_of::<T>().iter().filter_map(Arg::get_long).map(String::from).collect()
}

/// `settings` as a command line for `T`.
pub fn arguments<T: Args>(settings: &Settings) -> Vec<String> {
    let argument = |flag: &Arg| {
        let key = flag.get_long()?;
        match (flag.get_action().takes_values(), settings.get(key)?.as_str()) {
            (false, "true") => Some(format!("--{key}")),
            (false, "false") => None,
            (_, value) => Some(format!("--{key}={value}")),
        }
    };
    flags_of::<T>().iter().filter_map(argument).collect()
}

/// The flags of `T` among `settings`.
pub fn parse<T: Args>(settings: &Settings) -> Result<T> {
    let command = T::augment_args(Command::new("").no_binary_name(true));
    let error = match command.try_get_matches_from(arguments::<T>(settings)) {
        Ok(matches) => return Ok(T::from_arg_matches(&matches)?),
        Err(error) => error,
    };
    let part = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (flag, value) = (part(ContextKind::InvalidArg), part(ContextKind::InvalidValue));
    let key = flag.trim_start_matches('-').split(' ').next().unwrap_or_default();
    match (error.kind(), error.source()) {
        (_, Some(cause)) => refuse!("`{key}` cannot be `{value}`: {cause}"),
        (ErrorKind::TooManyValues, _) => refuse!("`{key}` is true or false, not `{value}`"),
        (ErrorKind::MissingRequiredArgument, _) => refuse!("`{key}` must be set too"),
        _ => refuse!("`{key}` cannot be `{value}`"),
    }
}

/// The flags that override a study's file: only those that were typed, never a default.
#[derive(Clone, Default)]
pub struct Overrides(pub Settings);

impl Args for Overrides {
    fn augment_args(command: Command) -> Command {
        TrainFlags::augment_args(StudyFlags::augment_args(command))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Overrides {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Settings::new();
        for flag in flags_of::<Self>() {
            let id = flag.get_id().as_str();
            if let (Some(ValueSource::CommandLine), Some(key)) =
                (matches.value_source(id), flag.get_long())
            {
                let values = matches.get_raw(id).into_iter().flatten().map(|it| it.to_str());
                let values: Option<Vec<&str>> = values.collect();
                settings.insert(
                    key.into(),
                    values.ok_or(clap::Error::new(ErrorKind::InvalidUtf8))?.join(","),
                );
            }
        }
        Ok(Self(settings))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
