//! Pictures made of pixels.

use crate::colour::Colour;

/// A picture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pixels {
    /// Its width and height.
    pub size: [usize; 2],
    /// Red, green, blue and opacity, row by row from the top.
    pub rgba: Vec<u8>,
}

impl Pixels {
    /// `paint` is given a column and a row, counted from the top left, and returns a colour and its
    /// opacity.
    pub fn new(size: [usize; 2], mut paint: impl FnMut(usize, usize) -> (Colour, f32)) -> Self {
        let mut rgba = Vec::with_capacity(4 * size[0] * size[1]);
        for row in 0..size[1] {
            for column in 0..size[0] {
                let (Colour([red, green, blue]), opacity) = paint(column, row);
                rgba.extend_from_slice(&[red, green, blue, (255.0 * opacity) as u8]);
            }
        }
        Self { size, rgba }
    }
}
