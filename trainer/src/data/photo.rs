//! One image file as a square of bytes.

use std::path::Path;

use anyhow::{Result, ensure};
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

/// The bits of a value in a 16-bit file.
pub(crate) const FULL_DEPTH: usize = 16;

/// How the files of a data set are read.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Decoding {
    pub(super) ignore_exif: bool,
    /// How many of a 16-bit file's bits are in use, once that is known.
    pub(super) bit_depth: Option<usize>,
}

/// What a file turned out to hold.
pub(super) struct Photo {
    /// The pixels along its shorter side.
    pub(super) side: usize,
    /// Whether EXIF says to turn or mirror it.
    pub(super) is_turned: bool,
    /// Whether it has more than 8 bits.
    pub(super) is_deep: bool,
    /// Its largest colour value, if it has 16 bits.
    pub(super) peak: Option<u16>,
}

/// Turns the image upright, crops it about its centre, and scales it into `planes` of that `side`.
pub(super) fn decode(
    file: &Path,
    decoding: Decoding,
    side: usize,
    planes: &mut [u8],
) -> Result<Photo> {
    let (mut image, orientation) = open(file)?;
    if !decoding.ignore_exif {
        image.apply_orientation(orientation);
    }
    let value_bytes = image.color().bytes_per_pixel() / image.color().channel_count();
    let peak = (value_bytes == 2).then(|| image.to_rgb16().iter().copied().max().unwrap_or(0));
    if value_bytes == 4 && decoding.bit_depth.is_none() {
        ensure!(
            image.to_rgb32f().iter().all(|value| (0.0..=1.0).contains(value)),
            "it holds floating-point values outside 0 to 1, so black and white are unknown\n  \
             Scale it to that range, or give --bit-depth {FULL_DEPTH} to clip it."
        );
    }
    let (width, height) = (image.width(), image.height());
    ensure!(width > 0 && height > 0, "it has no pixels");
    let square = width.min(height);
    if [width, height] != [side as u32; 2] {
        let centre = image.crop_imm((width - square) / 2, (height - square) / 2, square, square);
        image = centre.resize_exact(side as u32, side as u32, FilterType::Triangle);
    }
    let bytes = match decoding.bit_depth.filter(|&bits| peak.is_some() && bits < FULL_DEPTH) {
        Some(bits) => {
            let white = f32::from((1u16 << bits) - 1);
            image
                .into_rgb16()
                .iter()
                .map(|&it| (f32::from(it) / white * 255.0).round() as u8)
                .collect()
        }
        None => image.into_rgb8().into_raw(),
    };
    for (index, value) in bytes.into_iter().enumerate() {
        planes[index % 3 * side * side + index / 3] = value;
    }
    Ok(Photo {
        side: square as usize,
        is_turned: orientation != Orientation::NoTransforms,
        is_deep: value_bytes > 1,
        peak,
    })
}

fn open(file: &Path) -> Result<(DynamicImage, Orientation)> {
    let reader = ImageReader::open(file)?.with_guessed_format()?;
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let image = DynamicImage::from_decoder(decoder)?;
    ensure!(!is_jpeg || jpeg_is_whole(&std::fs::read(file)?), "it is cut off");
    Ok((image, orientation))
}

/// Whether a JPEG has its end marker. The decoder fills in what a cut-off one lacks, without a word.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    // The segments before the scan are passed over, since a thumbnail there has an end of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xFF, marker, high, low, ..] = *rest
        && ![START_OF_SCAN, 0xFF].contains(&marker)
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xFF, 0xD9])
}
