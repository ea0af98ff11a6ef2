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

/// Past Okabe and Ito's, the hues are Paul Tol's, made to show on both grounds.
const METHODS: [(&str, Colour); 12] = [
    ("sgd", BLUE),
    ("fsfp", ORANGE),
    ("sam", GREEN),
    ("asam", PURPLE),
    ("fsfp-random", RED),
    ("fsfp-worst", Colour([0x7a, 0x62, 0xd3])),
    ("fsfp-sign", SKY),
    ("fsfp-expected", Colour([0x99, 0x99, 0x33])),
    ("logit-noise", Colour([0xaa, 0x44, 0x99])),
    ("smoothing", Colour([0x3b, 0x7d, 0x80])),
    ("fsfp-scalar", Colour([0xa0, 0x6a, 0x42])),
    ("fsfp-adaptive", Colour([0xe0, 0x5c, 0x78])),
];

impl Colour {
    /// A method keeps its colour on every page and in every picture. One that is not listed is grey.
    pub fn of_method(name: &str) -> Self {
        METHODS.iter().find(|it| it.0 == name).map_or(GREY, |it| it.1)
    }

    /// A colour for each arm, given its name and its method. An arm named after a method has that
    /// method's; then so has each method's first arm; the rest take what is left.
    pub fn of_arms(arms: &[[&str; 2]]) -> Vec<Self> {
        let mut colours = vec![GREY; arms.len()];
        for key in 0..2 {
            for (place, arm) in arms.iter().enumerate() {
                let own = Self::of_method(arm[key]);
                if colours[place] == GREY && !colours.contains(&own) {
                    colours[place] = own;
                }
            }
        }
        let mut palette = METHODS.map(|it| it.1);
        // Those of the three usual methods mean the most, so they are lent last.
        palette.rotate_left(3);
        let shades = [([0; 3], 0.3), ([255; 3], 0.35)]
            .into_iter()
            .flat_map(|(end, share)| palette.map(|it| it.towards(Self(end), share)));
        let spare: Vec<Self> =
            palette.into_iter().chain(shades).filter(|it| !colours.contains(it)).collect();
        let wanting = colours.iter_mut().filter(|it| **it == GREY);
        wanting.zip(spare.iter().cycle()).for_each(|(colour, spare)| *colour = *spare);
        colours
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
        write!(f, "#{red:02X}{green:02X}{blue:02X}")
    }
}
