//! A bifurcation diagram as a picture: in the terminal, or as bare pixels.

use std::io::Cursor;

use anyhow::Result;
use flatlab_results::digits::figure;
use flatlab_results::output::FileKind;
use flatlab_shared::dynamics::Diagram;
use image::{GrayImage, ImageFormat, Luma};

/// Of the terminal's picture, in letters. Each has 2 × 4 of Braille's dots.
const LETTERS: [usize; 2] = [78, 20];
const DOTS: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// Each visited cell's place from the top left, and its shade.
fn cells(Diagram { window, columns }: &Diagram) -> impl Iterator<Item = ([usize; 2], f64)> {
    columns.iter().enumerate().flat_map(move |(x, column)| {
        column.shades(window).map(move |(row, shade)| ([x, window.rows - 1 - row], shade))
    })
}

pub fn text(diagram: &Diagram) -> String {
    let (window, mut letters) = (&diagram.window, [[0x2800; LETTERS[0]]; LETTERS[1]]);
    for ([x, y], _) in cells(diagram) {
        let [x, y] = [x * 2 * LETTERS[0] / window.rates, y * 4 * LETTERS[1] / window.rows];
        letters[y / 4][x / 2] |= DOTS[y % 4][x % 2];
    }
    let line = |row: &[u32; LETTERS[0]]| {
        format!("│{}│\n", row.iter().filter_map(|&it| char::from_u32(it)).collect::<String>())
    };
    let ([left, right], [bottom, top]) = (window.lr.map(figure), window.w);
    let lines: String = letters.iter().map(line).collect();
    format!(
        "{lines}the learning rate runs across, from {left} to {right}; w runs up, from {bottom} to {top}"
    )
}

/// A pixel for each cell.
pub fn png(diagram: &Diagram) -> Result<Vec<u8>> {
    let window = &diagram.window;
    let mut image = GrayImage::from_pixel(window.rates as u32, window.rows as u32, Luma([255]));
    for ([x, y], shade) in cells(diagram) {
        image.put_pixel(x as u32, y as u32, Luma([(255.0 * (1.0 - shade)) as u8]));
    }
    encode(&image)
}

/// No other program packs grey pixels into the very same bytes.
pub const PNG: FileKind = FileKind {
    extension: "png",
    is_ours: |bytes| {
        let image = image::load_from_memory_with_format(bytes, ImageFormat::Png);
        image.is_ok_and(|image| encode(&image.into_luma8()).is_ok_and(|again| again == bytes))
    },
};

fn encode(image: &GrayImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}
