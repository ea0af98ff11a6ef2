//! A sheet of an `.xlsx` or `.ods` workbook as tab-separated text, with a line for each row.

use std::fmt::Display;
use std::io::{BufReader, Cursor, Read};

use calamine::{Data, Ods, Reader, SheetType, SheetVisible, Xlsx};
use flatlab_shared::{Error, Result, require};
use quick_xml::events::Event;
use zip::ZipArchive;

/// The most bytes in a workbook once it is inflated, and once its repeated cells are written out.
const MAX_UNPACKED: usize = 256 << 20;
/// What calamine keeps for a cell of an `.ods` sheet, filled or not, and its copies.
const CELL_BYTES: f64 = 128.0;

pub(super) fn is_zip(bytes: &[u8]) -> bool {
    matches!(bytes, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
}

/// Whether `bytes` are a whole `.ods` or `.xlsx` file.
pub(super) fn is_workbook(bytes: &[u8]) -> bool {
    let has_part = |it: ZipArchive<_>| {
        ["content.xml", "[Content_Types].xml"].iter().any(|name| it.index_for_name(name).is_some())
    };
    is_zip(bytes) && ZipArchive::new(Cursor::new(bytes)).is_ok_and(has_part)
}

pub(super) fn damaged(cause: impl Display) -> Error {
    Error::Invalid(format!("it is cut off or damaged ({cause})"))
}

fn admit(bytes: f64) -> Result<()> {
    let fits = bytes <= MAX_UNPACKED as f64;
    require!(fits, "its sheets unpack to more than the limit of 256 MiB\n  Save the one as CSV.");
    Ok(())
}

/// The sheet that is `wanted`, else the only visible one with a number in it.
pub(super) fn read(bytes: &[u8], wanted: Option<&str>) -> Result<String> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let is_ods = archive.index_for_name("content.xml").is_some();
    require!(
        is_workbook(bytes),
        "it is a ZIP archive, but no workbook\n  Unpack it, or save its numbers as CSV or .npy. If it holds logits, `report` compares those."
    );
    let mut weight = 0.0;
    for index in 0..archive.len() {
        weight += weigh(archive.by_index(index).map_err(damaged)?)?;
        admit(weight)?;
    }
    let names = |sheets: &[calamine::Sheet]| -> Vec<String> {
        let is_shown =
            |it: &&calamine::Sheet| wanted.is_some() || it.visible == SheetVisible::Visible;
        let sheets = sheets.iter().filter(|it| it.typ == SheetType::WorkSheet).filter(is_shown);
        sheets.map(|it| it.name.clone()).collect()
    };
    let mut sheets = Sheets::default();
    if is_ods {
        let mut book = Ods::new(Cursor::new(bytes)).map_err(damaged)?;
        for name in names(book.sheets_metadata()) {
            let range = book.worksheet_range(&name).map_err(damaged)?;
            let (top, _) = range.start().unwrap_or_default();
            sheets.open(name)?;
            range.used_cells().try_for_each(|it| sheets.put([top as usize + it.0, it.1], it.2))?;
        }
    } else {
        let mut book = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
        for name in names(book.sheets_metadata()) {
            let mut cells = book.worksheet_cells_reader(&name).map_err(damaged)?;
            sheets.open(name)?;
            while let Some(cell) = cells.next_cell().map_err(damaged)? {
                let (row, column) = cell.get_position();
                sheets.put([row as usize, column as usize], &cell.get_value().clone().into())?;
            }
        }
    }
    let names: Vec<String> = sheets.all.iter().map(|it| format!("`{}`", it.0)).collect();
    let is_one = names.len() == 1;
    sheets.all.retain(|(name, _, has_numbers)| match wanted {
        Some(wanted) => name.to_lowercase() == wanted.to_lowercase(),
        None => *has_numbers || is_one,
    });
    let names = names.join(", ");
    require!(
        sheets.all.len() == 1,
        "it has the sheets {names}\n  Name the one to read with --sheet."
    );
    Ok(sheets.all.remove(0).1)
}

#[derive(Default)]
struct Sheets {
    /// Each one's name, its text, and whether it has any number.
    all: Vec<(String, String, bool)>,
    /// The last cell's row and column.
    at: [usize; 2],
    bytes: f64,
}

impl Sheets {
    fn open(&mut self, name: String) -> Result<()> {
        require!(self.all.len() < 100, "it has more than the limit of 100 sheets");
        self.all.push((name, String::new(), false));
        self.at = [0, 0];
        Ok(())
    }

    fn put(&mut self, place: [usize; 2], value: &Data) -> Result<()> {
        let cell = match value {
            Data::Empty => return Ok(()),
            Data::Error(_) => "#N/A".into(),
            Data::DateTime(date) => format!("day {date}"),
            Data::String(text) => {
                format!("\"{}\"", text.replace(['\n', '\r'], " ").replace('"', "\"\""))
            }
            other => other.to_string(),
        };
        let Some((_, text, has_numbers)) = self.all.last_mut() else { return Ok(()) };
        require!(place > self.at || text.is_empty(), "it is damaged: its cells are out of order");
        let rows = place[0] - self.at[0];
        let columns = place[1] - if rows == 0 { self.at[1] } else { 0 };
        self.bytes += rows as f64 + columns as f64 + cell.len() as f64;
        admit(self.bytes)?;
        text.extend(["\n".repeat(rows), "\t".repeat(columns), cell]);
        *has_numbers |= matches!(value, Data::Int(_) | Data::Float(_));
        self.at = place;
        Ok(())
    }
}

/// About the bytes that calamine needs for a `part` of a workbook. It believes whatever counts the
/// XML claims, and would wait for ever for a table that is not closed.
fn weigh(part: impl Read) -> Result<f64> {
    let mut xml =
        quick_xml::Reader::from_reader(BufReader::new(part.take(MAX_UNPACKED as u64 + 1)));
    xml.config_mut().expand_empty_elements = true;
    let (mut buffer, mut weight, mut open_tables) = (Vec::new(), 0.0, 0);
    // Each as rows and columns: where the cell ends, its repeats, and the extent of the filled ones.
    let [mut at, mut repeats, mut extent] = [[0.0f64; 2]; 3];
    while weight <= MAX_UNPACKED as f64 {
        buffer.clear();
        let before = xml.buffer_position();
        let event = xml.read_event_into(&mut buffer);
        weight += (xml.buffer_position() - before) as f64 * (repeats[0] * repeats[1]).max(1.0);
        let tag = match event {
            Ok(Event::Start(tag)) => tag,
            Ok(Event::End(tag)) if tag.name().0 == "table:table" => {
                weight += extent[0] * extent[1] * CELL_BYTES;
                ([at, repeats, extent], open_tables) = ([[0.0; 2]; 3], open_tables - 1);
                continue;
            }
            // A picture is no XML, and calamine passes it by.
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => continue,
        };
        let count = |name: &str| {
            let value = tag.try_get_attribute(name).ok().flatten();
            value.and_then(|it| it.value.trim().parse::<u64>().ok()).unwrap_or(1).max(1) as f64
        };
        match tag.name().0 {
            "table:table" => open_tables += 1,
            "table:table-row" => {
                repeats = [count("table:number-rows-repeated"), 0.0];
                at = [at[0] + repeats[0], 0.0];
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let (copies, text) = (count("table:number-columns-repeated"), tag.attributes_raw());
                (at[1], repeats[1]) = (at[1] + copies, 0.0);
                if text.contains("value") || text.contains("formula") {
                    (extent, repeats[1]) = ([at[0], at[1].max(extent[1])], copies);
                    weight += text.len() as f64 * repeats[0] * copies;
                }
            }
            "text:s" => weight += count("text:c") * repeats[0] * repeats[1],
            name if name.ends_with("sst") => weight += count("uniqueCount") * 24.0,
            _ => {}
        }
    }
    admit(weight)?;
    require!(open_tables == 0, "it is cut off or damaged (a sheet has no end)");
    Ok(weight)
}
