//! An array that stays in its file's encoding, and is decoded a few rows at a time.

use std::borrow::Cow;
use std::ops::Range;

use half::{bf16, f16};

use crate::{Error, Result, require};

/// How one number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// IEEE 754, of this many bytes.
    Float(usize),
    /// bfloat16.
    BrainFloat,
    /// x86's `long double`: 80 bits, padded to 16 bytes.
    Extended,
    /// Two's complement, of this many bytes.
    Signed(usize),
    /// A whole number from 0, of this many bytes.
    Unsigned(usize),
}

impl Element {
    fn size(self) -> usize {
        match self {
            Self::Float(size) | Self::Signed(size) | Self::Unsigned(size) => size,
            Self::BrainFloat => 2,
            Self::Extended => 16,
        }
    }
}

/// How an array's values lie in its file.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// The type of every value.
    pub element: Element,
    /// Whether a value's highest byte comes first.
    pub big_endian: bool,
    /// Fortran's order: the first index runs fastest.
    pub column_major: bool,
}

impl Layout {
    /// Refuses a shape that `stored` bytes do not bear out, before anything is allocated for it.
    pub fn check(&self, stored: u64) -> Result<()> {
        let size = self.element.size() as u64;
        let needed = self.shape.iter().try_fold(size, |bytes, &length| bytes.checked_mul(length));
        require!(needed != Some(0), "its array has shape {:?}, and so is empty", self.shape);
        require!(
            needed.is_some_and(|needed| needed <= stored),
            "its header claims shape {:?}, which the {stored} bytes after it cannot hold\n  \
             The file is cut off or damaged.",
            self.shape
        );
        require!(
            needed == Some(stored),
            "more follows its array of shape {:?}\n  \
             If several arrays were saved to one file, join them and save that.",
            self.shape
        );
        Ok(())
    }
}

#[derive(Clone, Debug)]
enum Storage<'a> {
    Decoded(Vec<f64>),
    Encoded(Cow<'a, [u8]>, Layout),
    Logarithms(Box<Numbers<'a>>),
}

/// An array of numbers. Its last axis is the columns; all others together are the rows.
#[derive(Clone, Debug)]
pub struct Numbers<'a> {
    shape: Vec<usize>,
    storage: Storage<'a>,
}

impl<'a> Numbers<'a> {
    /// Refuses `bytes` that are more or fewer than `layout` needs.
    pub fn encoded(bytes: Cow<'a, [u8]>, layout: Layout) -> Result<Self> {
        layout.check(bytes.len() as u64)?;
        let shape: Vec<usize> = layout.shape.iter().map(|&length| length as usize).collect();
        if shape.is_empty() {
            return Err(Error::Invalid("it holds a single number".into()));
        }
        Ok(Self { shape, storage: Storage::Encoded(bytes, layout) })
    }

    /// Row-major `values`, in rows of so many `columns`.
    pub fn decoded(columns: usize, values: Vec<f64>) -> Self {
        Self { shape: vec![values.len() / columns, columns], storage: Storage::Decoded(values) }
    }

    /// The natural logarithm of each value, taken as it is read.
    pub fn logarithms(self) -> Self {
        Self { shape: self.shape.clone(), storage: Storage::Logarithms(Box::new(self)) }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The length of the last axis.
    pub fn columns(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// The product of all axes but the last.
    pub fn row_count(&self) -> usize {
        self.shape[..self.shape.len() - 1].iter().product()
    }

    /// How many values it holds.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The rows in stretches of at most `size`.
    pub fn stretches(&self, size: usize) -> Vec<Range<usize>> {
        let rows = self.row_count();
        (0..rows).step_by(size).map(|start| start..rows.min(start.saturating_add(size))).collect()
    }

    /// The values of these rows, one row after another.
    pub fn rows(&self, rows: Range<usize>) -> Vec<f64> {
        let (bytes, layout) = match &self.storage {
            Storage::Decoded(values) => {
                return values[rows.start * self.columns()..rows.end * self.columns()].to_vec();
            }
            Storage::Logarithms(of) => return of.rows(rows).into_iter().map(libm::log).collect(),
            Storage::Encoded(bytes, layout) => (&**bytes, layout),
        };
        let part = Part { array: self, bytes, layout, rows };
        match layout.element {
            Element::Float(2) => part.decode(|it| f16::from_le_bytes(it).to_f64()),
            Element::Float(4) => part.decode(|it| f32::from_le_bytes(it).into()),
            Element::Float(8) => part.decode(f64::from_le_bytes),
            Element::Float(_) => part.decode(|it| quadruple(u128::from_le_bytes(it))),
            Element::BrainFloat => part.decode(|it| bf16::from_le_bytes(it).to_f64()),
            Element::Extended => part.decode(|it| extended(u128::from_le_bytes(it))),
            Element::Signed(1) => part.decode(|it| i8::from_le_bytes(it).into()),
            Element::Signed(2) => part.decode(|it| i16::from_le_bytes(it).into()),
            Element::Signed(4) => part.decode(|it| i32::from_le_bytes(it).into()),
            Element::Signed(_) => part.decode(|it| i64::from_le_bytes(it) as f64),
            Element::Unsigned(1) => part.decode(|it| u8::from_le_bytes(it).into()),
            Element::Unsigned(2) => part.decode(|it| u16::from_le_bytes(it).into()),
            Element::Unsigned(4) => part.decode(|it| u32::from_le_bytes(it).into()),
            Element::Unsigned(_) => part.decode(|it| u64::from_le_bytes(it) as f64),
        }
    }
}

struct Part<'a> {
    array: &'a Numbers<'a>,
    bytes: &'a [u8],
    layout: &'a Layout,
    rows: Range<usize>,
}

impl Part<'_> {
    fn decode<const N: usize>(self, from_little_endian: impl Fn([u8; N]) -> f64) -> Vec<f64> {
        let (cells, columns) = (self.bytes.as_chunks::<N>().0, self.array.columns());
        let convert = |&(mut cell): &[u8; N]| {
            if self.layout.big_endian {
                cell.reverse();
            }
            from_little_endian(cell)
        };
        if !self.layout.column_major {
            let cells = &cells[self.rows.start * columns..self.rows.end * columns];
            return cells.iter().map(convert).collect();
        }
        let (leading, stride) = (self.array.shape.split_last(), self.array.row_count());
        let leading = leading.map_or(&[][..], |(_, leading)| leading);
        let mut values = Vec::with_capacity(self.rows.len() * columns);
        for row in self.rows.clone() {
            // The row's indices, taken last first, and counted first fastest.
            let peel = |(rest, start): (usize, usize), &length: &usize| {
                (rest / length, start * length + rest % length)
            };
            let (_, start) = leading.iter().rev().fold((row, 0), peel);
            values.extend(cells[start..].iter().step_by(stride).map(convert));
        }
        values
    }
}

/// `top` is the sign and the 15-bit exponent; `significand` has its point after the highest bit.
fn wide_float(top: u16, significand: u64) -> f64 {
    let size = match (top & 0x7fff, significand << 1) {
        (0x7fff, 0) => f64::INFINITY,
        (0x7fff, _) => f64::NAN,
        (exponent, _) => libm::scalbn(significand as f64, i32::from(exponent) - 16_383 - 63),
    };
    if top >> 15 == 1 { -size } else { size }
}

fn extended(bits: u128) -> f64 {
    wide_float((bits >> 64) as u16, bits as u64)
}

fn quadruple(bits: u128) -> f64 {
    wide_float((bits >> 112) as u16, (bits >> 49) as u64 | 1 << 63)
}
