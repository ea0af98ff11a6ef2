//! Colours, after Okabe and Ito's palette for colour-blind readers. Each shows on white and on black.

/// Red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

/// SGD's.
pub const BLUE: Colour = Colour([0x12, 0x80, 0xc4]);
/// FSFP's.
pub const ORANGE: Colour = Colour([0xe6, 0x8a, 0x00]);
/// SAM's.
pub const GREEN: Colour = Colour([0x00, 0x9e, 0x73]);
/// A flip's.
pub const RED: Colour = Colour([0xd8, 0x1b, 0x60]);
/// For what is neither a method nor a flip.
pub const PURPLE: Colour = Colour([0xcc, 0x79, 0xa7]);
/// For references and context.
pub const GREY: Colour = Colour([0x80, 0x86, 0x8f]);
const SKY: Colour = Colour([0x56, 0xb4, 0xe9]);

impl Colour {
    /// A method keeps its colour on every page.
    pub fn of_method(name: &str) -> Self {
        match name {
            "sgd" => BLUE,
            "fsfp" => ORANGE,
            "sam" => GREEN,
            _ => GREY,
        }
    }

    /// The colour of class number `class`.
    pub fn of_class(class: usize) -> Self {
        let colours = [BLUE, ORANGE, GREEN, PURPLE, SKY, GREY];
        colours[class % colours.len()]
    }

    /// `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f32) -> Self {
        let mix = |a: u8, b: u8| (f32::from(a) + share * (f32::from(b) - f32::from(a))) as u8;
        Self(std::array::from_fn(|channel| mix(self.0[channel], other.0[channel])))
    }
}

impl std::fmt::Display for Colour {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}
