//! The macro that declares a struct of settings.

/// Declares a struct of settings, with its `Default`, its [`Declared`](crate::setting::Declared) and a
/// method `check`.
///
/// A field's comment is its help. After its default come any of [`Setting`](crate::setting::Setting)'s
/// methods. The fields under `with` are other such structs, whose settings join these. A last
/// `checked by FUNCTION;` adds a check of several settings together.
///
/// ```
/// use flatlab_shared::setting::{Declared, Limit};
///
/// flatlab_shared::settings! {
///     /// How to warm up.
///     pub struct WarmUp under "Training" {
///         /// Epochs of rising learning rate
///         warm_epochs: usize = 5, count(1, 100);
///         /// The share of the rate to start from
///         start: f64 = 0.1, limit(Limit::POSITIVE);
///     }
/// }
///
/// let chosen = WarmUp::default().with([("warm-epochs", "200")]).unwrap();
/// assert_eq!(chosen.check().unwrap_err().to_string(), "warm-epochs must be from 1 to 100, not 200");
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident $(under $heading:literal)? {
            $(
                $(#[doc = $help:literal])+
                $(#[serde $serde:tt])?
                $field:ident: $type:ty = $default:expr $(, $detail:ident $arguments:tt)*;
            )*
        }
        $(with { $(
            $(#[$part_attribute:meta])*
            $part:ident: $part_type:ty $(, except $except:expr)?;
        )+ })?
        $(checked by $more:path;)?
    ) => {
        $(#[$attribute])*
        pub struct $name {
            $($(#[doc = $help])+ $(#[serde $serde])? pub $field: $type,)*
            $($($(#[$part_attribute])* pub $part: $part_type,)+)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $default,)*
                    $($($part: Default::default(),)+)?
                }
            }
        }

        impl $name {
            /// Refuses a setting that makes no sense, by name.
            #[allow(dead_code, reason = "a struct within another is checked with it")]
            pub fn check(&self) -> $crate::Result<()> {
                Declared::check_limits(self)$(.and_then(|()| $more(self)))?
            }
        }

        impl Declared for $name {
            fn settings(&self) -> Vec<$crate::setting::Setting> {
                use $crate::setting::Setting;
                let own: Vec<Setting> = vec![$(
                    Setting::new::<$type>(stringify!($field), &$default, concat!($($help),+))
                        $(.$detail $arguments)*
                        .at(&self.$field)
                ),*];
                let all = own.into_iter().filter(Setting::has_flag)$($(.chain(
                    self.$part.settings().into_iter()
                        $(.filter(|setting| !$except.contains(&setting.key.as_str())))?
                ))+)?;
                all$(.map(|setting| setting.under($heading)))?.collect()
            }

            fn try_set(&mut self, key: &str, text: &str) -> Option<::std::result::Result<(), String>> {
                $(
                    let setting = $crate::setting::Setting::new::<$type>(stringify!($field), &$default, "")
                        $(.$detail $arguments)*;
                    if setting.has_flag() && setting.key == key {
                        return Some(setting.read(text).map(|value| self.$field = value));
                    }
                )*
                None$($(.or_else(|| {
                    $((!$except.contains(&key)).then_some(())?;)?
                    self.$part.try_set(key, text)
                }))+)?
            }
        }
    };
}
