//! The parts of a forward pass that leave no trace in the tensors.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::find_by_name;
use crate::setting::{Declared, Value};
use crate::{Error, Result, setting_values, settings};

/// Declares a choice whose options each have a name, for flags and files, and a phrase.
macro_rules! choice {
    ($(#[doc = $doc:literal])+ $type:ident, $kind:literal {
        $($(#[doc = $option_doc:literal])+ $option:ident = $name:literal, $phrase:literal;)+
    }) => {
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[doc = $option_doc])+ #[serde(rename = $name)] $option,)+
        }

        impl $type {
            pub(super) const ALL: &[Self] = &[$(Self::$option),+];

            fn name(self) -> &'static str {
                match self { $(Self::$option => $name,)+ }
            }

            fn phrase(self) -> String {
                match self { $(Self::$option => $phrase.into(),)+ }
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                find_by_name($kind, name, Self::ALL, Self::name)
            }
        }

        setting_values!(name: $type);
    };
}

choice! {
    /// A 3 × 3 pool of stride 2, padded by 1.
    Pool, "pool" {
        /// There is none.
        None = "none", "no pool";
        /// Each window's largest value.
        Max = "max", "a max-pool";
        /// Each window's mean, in which the padding counts.
        Average = "average", "an average pool";
    }
}

choice! {
    /// The shortcuts of a ResNet that has no projections.
    Shortcuts, "kind of shortcut" {
        /// He et al.'s option A: every other pixel, between equal numbers of zero channels.
        Padded = "padded", "zero-padded shortcuts";
        /// The same, with all the zero channels last.
        Appended = "appended", "shortcuts with zeros appended";
        /// A plain network.
        None = "none", "no shortcuts";
    }
}

choice! {
    /// The function after each batch norm.
    Activation, "activation" {
        /// max(0, x).
        Relu = "relu", "ReLU";
        /// x Φ(x).
        Gelu = "gelu", "GELU";
        /// x σ(x).
        Silu = "silu", "SiLU";
        /// max(x / 10, x).
        LeakyTenth = "leaky-0.1", "leaky ReLU of slope 0.1";
        /// max(x / 5, x).
        LeakyFifth = "leaky-0.2", "leaky ReLU of slope 0.2";
    }
}

choice! {
    /// The order in which the first layer takes the normalised colours.
    Channels, "order of channels" {
        /// Red, green, blue.
        Rgb = "rgb", "RGB input";
        /// Blue, green, red, as OpenCV reads images.
        Bgr = "bgr", "BGR input";
    }
}

settings! {
    /// How a network's layers are joined. `None` leaves a choice open, or marks one that it lacks.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    pub struct Structure under "Structure (found from a weights file, unless stated)" {
        /// The stride of a ResNet's first convolution: 1 or 2
        stem_stride: Option<usize> = None, count(1, 2);
        /// The pool after it: none, max or average
        stem_pool: Option<Pool> = None, placeholder("POOL");
        /// The shortcuts of a ResNet without projections: padded, appended or none
        shortcuts: Option<Shortcuts> = None, placeholder("KIND");
        /// Which convolution of a bottleneck has its stride: 1, or torchvision's 2
        strided_conv: Option<usize> = None, count(1, 2);
        /// relu, gelu, silu, leaky-0.1 or leaky-0.2
        activation: Option<Activation> = None, placeholder("NAME");
        /// The order of the colours: rgb, or OpenCV's bgr
        channels: Option<Channels> = None, placeholder("ORDER");
        /// A transformer's attention heads
        heads: Option<usize> = None, count(1, 1024);
    }
}

impl Structure {
    /// With the choices that this leaves open made as in `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            stem_stride: self.stem_stride.or(other.stem_stride),
            stem_pool: self.stem_pool.or(other.stem_pool),
            shortcuts: self.shortcuts.or(other.shortcuts),
            strided_conv: self.strided_conv.or(other.strided_conv),
            activation: self.activation.or(other.activation),
            channels: self.channels.or(other.channels),
            heads: self.heads.or(other.heads),
        }
    }

    /// Only the choices in which this differs from `usual`.
    pub fn unlike(self, usual: Self) -> Self {
        let differing = self.texts().filter(|choice| !usual.texts().any(|it| it == *choice));
        Self::default().with(differing).expect("a structure reads its own texts")
    }

    /// Without the choices that set the scale at which the blocks see an image.
    pub fn blocks(self) -> Self {
        Self { stem_stride: None, stem_pool: None, ..self }
    }

    /// Each choice that is made: its flag's name, and its value.
    pub fn texts(self) -> impl Iterator<Item = (String, String)> {
        self.settings().into_iter().filter_map(|setting| Some((setting.key, setting.text?)))
    }

    /// Each choice that is made, as a phrase that follows "with".
    pub fn phrases(self) -> Vec<String> {
        let phrases = [
            self.stem_stride.map(|stride| format!("a stem of stride {stride}")),
            self.stem_pool.map(Pool::phrase),
            self.shortcuts.map(Shortcuts::phrase),
            self.strided_conv.map(|conv| format!("each bottleneck's stride in conv{conv}")),
            self.activation.map(Activation::phrase),
            self.channels.map(Channels::phrase),
            self.heads.map(|heads| {
                format!("{heads} attention head{}", if heads == 1 { "" } else { "s" })
            }),
        ];
        phrases.into_iter().flatten().collect()
    }
}

/// The choices that every convolutional network has.
pub(super) fn of_any_network() -> Vec<Structure> {
    let all = varied(vec![Structure::default()], Channels::ALL, |it| &mut it.channels);
    varied(all, Activation::ALL, |it| &mut it.activation)
}

/// Each of `structures` with each of `options`, as `choose` puts it in. The first stays first.
pub(super) fn varied<T: Copy>(
    structures: Vec<Structure>,
    options: &[T],
    choose: impl Fn(&mut Structure) -> &mut Option<T>,
) -> Vec<Structure> {
    let with = |mut structure: Structure, option: T| {
        *choose(&mut structure) = Some(option);
        structure
    };
    let each = |structure| options.iter().map(move |&option| with(structure, option));
    structures.into_iter().flat_map(each).collect()
}
