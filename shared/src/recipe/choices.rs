//! The settings of training that take one of a few names.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::find_by_name;
use crate::setting::Value;
use crate::{Error, Result, setting_values};

macro_rules! choice {
    ($(#[$attribute:meta])+ $type:ident, $kind:literal {
        $($(#[$option_attribute:meta])+ $option:ident = $name:literal;)+
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        $(#[$attribute])+
        pub enum $type {
            $($(#[$option_attribute])+ #[serde(rename = $name)] $option,)+
        }

        impl $type {
            /// The name used in flags and files.
            pub fn name(self) -> &'static str {
                match self { $(Self::$option => $name,)+ }
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                find_by_name($kind, name, &[$(Self::$option),+], Self::name)
            }
        }

        setting_values!(name: $type);
    };
}

choice! {
    /// How the learning rate falls, epoch by epoch.
    Schedule, "schedule" {
        /// Half a cosine wave, which would reach zero one epoch after the last.
        Cosine = "cosine";
        /// It does not fall.
        Constant = "constant";
        /// Tenfold at half the epochs, and again at three quarters.
        Step = "step";
    }
}

choice! {
    /// Which of flatlab's optimisers makes the updates.
    #[derive(Default)]
    #[non_exhaustive]
    OptimiserName, "optimizer" {
        /// SGD with heavy-ball momentum.
        #[default]
        Sgd = "sgd";
        /// SGD with Nesterov's momentum.
        Nesterov = "nesterov";
        /// Adam with decoupled weight decay.
        AdamW = "adamw";
    }
}

choice! {
    /// The order of the examples, where every epoch has the same.
    FixedOrder, "order" {
        /// The data's own.
        Data = "data";
        /// One shuffle, which the seed fixes.
        Shuffled = "shuffled";
    }
}

choice! {
    /// The arithmetic of the training passes. Evaluation is always in f32.
    Precision, "precision" {
        /// f32 throughout.
        F32 = "f32";
        /// Convolutions and a transformer's linear layers in f16; all else in f32.
        Mixed = "mixed";
    }
}
