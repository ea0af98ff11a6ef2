//! NumPy's `.npy`: a header that `npyz` parses, then the bare values.

use std::borrow::Cow;

use flatlab_shared::numbers::{Element, Layout, Numbers};
use flatlab_shared::{Error, Result, require};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit, with the 12 bytes before the header's text.
pub const MAX_HEADER: usize = 10_012;

/// The array in a whole file.
pub fn read(mut bytes: Cow<'_, [u8]>) -> Result<Numbers<'_>> {
    let (mut layout, start) = header(&bytes)?;
    match &mut bytes {
        Cow::Borrowed(bytes) => *bytes = &bytes[start..],
        Cow::Owned(bytes) => drop(bytes.drain(..start)),
    }
    if layout.element == Element::Float(16) && is_extended(&bytes, layout.big_endian) {
        layout.element = Element::Extended;
    }
    Numbers::encoded(bytes, layout)
}

/// The array's layout, and where its values start.
pub fn header(bytes: &[u8]) -> Result<(Layout, usize)> {
    // npyz allocates whatever length is claimed, and its parser recurses on every bracket.
    let end = match *bytes.strip_prefix(MAGIC).unwrap_or_default() {
        [1, _, a, b, ..] => 10 + u64::from(u16::from_le_bytes([a, b])),
        [_, _, a, b, c, d, ..] => 12 + u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => u64::MAX,
    };
    require!(end <= bytes.len().min(MAX_HEADER) as u64, "its .npy header is cut off or damaged");
    let header = &bytes[..end as usize];
    let not_numbers = |what: &str| {
        Error::Invalid(format!("its array holds {what}\n  Save plain floats or integers."))
    };
    if header[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 3 {
        return Err(not_numbers("records"));
    }
    if header.windows(3).any(|it| it == b"|O'") {
        return Err(not_numbers("pickled Python objects"));
    }
    // Python 2 may write a length as `3L`.
    let mut text = header.to_vec();
    for at in (12..text.len()).filter(|&at| header[at] == b'L' && header[at - 1].is_ascii_digit()) {
        text[at] = b' ';
    }
    let header = NpyHeader::from_reader(&text[..])
        .map_err(|cause| Error::Invalid(format!("its .npy header is damaged ({cause})")))?;
    let DType::Plain(kind) = header.dtype() else { return Err(not_numbers("records")) };
    let element = match (kind.type_char(), kind.size_field() as usize) {
        (TypeChar::Float, size) => Element::Float(size),
        (TypeChar::Int, size) => Element::Signed(size),
        (TypeChar::Uint | TypeChar::Bool, size) => Element::Unsigned(size),
        _ => return Err(not_numbers(&format!("values of type `{kind}`"))),
    };
    let layout = Layout {
        shape: header.shape().to_vec(),
        element,
        big_endian: kind.endianness() == Endianness::Big,
        column_major: header.order() == Order::Fortran,
    };
    Ok((layout, end as usize))
}

/// NumPy writes `f16` both for x86's 80-bit floats and for ARM's 128-bit ones. Only the first kind
/// stores its leading one, as bit 63 of every value whose exponent is not zero.
fn is_extended(bytes: &[u8], big_endian: bool) -> bool {
    let read = if big_endian { u128::from_be_bytes } else { u128::from_le_bytes };
    let values = bytes.as_chunks::<16>().0.iter().map(|&it| read(it));
    let leads = |bits: u128| bits >> 63 & 1 == 1;
    values.clone().all(|bits| leads(bits) == (bits >> 64 & 0x7fff != 0))
        && values.clone().any(leads)
}
