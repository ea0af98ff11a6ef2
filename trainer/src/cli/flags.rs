//! Flags for any struct of declared settings.

use std::ops::Deref;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use flatlab_shared::setting::{Declared, Form, Setting};

/// `T`, from a flag for each of its settings. Limits are left to the library, which has other callers.
#[derive(Clone, Default)]
pub struct FlagsOf<T>(pub T);

impl<T> Deref for FlagsOf<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

fn flag<T: Declared>(setting: Setting) -> Arg {
    let Setting { key, help, heading, placeholder, form, requires, .. } = setting;
    let flag = Arg::new(&key).long(&key).help(help).help_heading(heading);
    let flag = requires.into_iter().fold(flag, Arg::requires);
    let action = match form {
        Form::Switch => return flag.action(ArgAction::SetTrue),
        Form::Single => ArgAction::Set,
        Form::List => ArgAction::Append,
    };
    let placeholder = placeholder.map_or(key.to_uppercase().replace('-', "_"), String::from);
    let parse = move |text: &str| {
        T::default().try_set(&key, text).expect("it is declared").map(|()| text.to_owned())
    };
    flag.action(action).value_name(placeholder).value_parser(parse)
}

impl<T: Declared> Args for FlagsOf<T> {
    fn augment_args(command: Command) -> Command {
        command.args(T::default().settings().into_iter().map(flag::<T>))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: Declared> FromArgMatches for FlagsOf<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self::default();
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let typed = |Setting { key, form, .. }| {
            let text = match form {
                Form::Switch => matches.get_flag(&key).then(|| "true".into())?,
                _ => matches.get_many::<String>(&key)?.cloned().collect::<Vec<_>>().join(","),
            };
            Some((key, text))
        };
        let typed = self.0.settings().into_iter().filter_map(typed);
        let settings = std::mem::take(&mut self.0).with(typed);
        self.0 = settings.map_err(|cause| clap::Error::raw(ErrorKind::InvalidValue, cause))?;
        Ok(())
    }
}
