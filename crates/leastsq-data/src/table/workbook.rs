//! Excel and OpenDocument workbooks. A sheet has titles, notes and mixed cells as text has, so it is read as text.

use std::io::{BufReader, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{Data, Range, Reader, SheetType, SheetVisible, Sheets};

use super::dialect::{Dialect, ExpectedNames, detect};
use super::input::FileCursor;
use super::{Header, NumberFormat, ReadOptions};
use crate::{Error, Result};

/// The rows of a sheet that its header is looked for in.
const SAMPLE_ROW_COUNT: usize = 200;

fn format_cell(cell: &Data, decimal_mark: char) -> String {
    let format_number =
        |number: f64| format!("{number:?}").trim_end_matches(".0").replace('.', &decimal_mark.to_string());
    match cell {
        &Data::Float(number) => format_number(number),
        Data::DateTime(duration) if duration.is_duration() => format_number(duration.as_f64()),
        Data::DateTime(instant) => {
            let (year, month, day, hour, minute, second, millisecond) = instant.to_ymd_hms_milli();
            let (date, time) = (format!("{year}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}"));
            let time = if millisecond > 0 { format!("{time}.{millisecond:03}") } else { time };
            match instant.as_f64() {
                ..1.0 => time,
                serial if serial.fract() == 0.0 => date,
                _ => format!("{date} {time}"),
            }
        }
        // Without line breaks in cells, each line has its row's number.
        _ => cell.to_string().replace(['\r', '\n'], " "),
    }
}

/// Writes up to `max_row_count` rows as CSV.
fn write_rows(
    sheet: &Range<Data>,
    max_row_count: usize,
    decimal_mark: char,
    target: &mut dyn Write,
) -> csv::Result<()> {
    target.write_all(&vec![b'\n'; sheet.start().map_or(0, |(row, _)| row as usize)])?;
    let mut writer = csv::Writer::from_writer(target);
    for row in sheet.rows().take(max_row_count) {
        writer.write_record(row.iter().map(|cell| format_cell(cell, decimal_mark)))?;
    }
    Ok(writer.flush()?)
}

/// The fields whose cells below the header are numerals stored as strings, such as postcodes.
fn find_label_fields(sheet: &Range<Data>, header_line: u64) -> Vec<usize> {
    let first_index = header_line as usize - sheet.start().map_or(0, |(row, _)| row as usize);
    let has_labels = |&field: &usize| {
        let mut cells = sheet.rows().skip(first_index).map(|row| &row[field]).filter(|cell| **cell != Data::Empty);
        cells.all(|cell| matches!(cell, Data::String(text) if text.parse::<f64>().is_ok()))
    };
    (0..sheet.width()).filter(has_labels).collect()
}

fn list_names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.take(20).map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}

fn report_damage(file: &str, error: impl ToString) -> Error {
    let remedy = "if it is damaged, protected by a password or no workbook, save the table again as CSV or .xlsx";
    Error::file(file, format!("{}; {remedy}", error.to_string()))
}

fn open_workbook(cursor: &FileCursor) -> Result<Sheets<BufReader<FileCursor>>, calamine::Error> {
    let open = || BufReader::new(cursor.clone());
    if cursor.peek(2)? != b"PK" {
        return Ok(Sheets::Xls(Reader::new(open())?));
    }
    let binary = |_| Reader::new(open()).map(Sheets::Xlsb);
    let other = |error| Reader::new(open()).map(Sheets::Ods).or_else(binary).map_err(|_| error);
    Ok(Reader::new(open()).map(Sheets::Xlsx).or_else(other)?)
}

/// The named sheet, or else the one that has the most of the expected columns.
fn choose_sheet(
    cursor: &FileCursor,
    file: &str,
    options: &ReadOptions,
    detect_header: impl Fn(&str, &Range<Data>) -> Result<(Header, Dialect)>,
    expected: &ExpectedNames,
) -> Result<(Header, Dialect, Range<Data>)> {
    let mut workbook = open_workbook(cursor).map_err(|error| report_damage(file, error))?;
    let sheets = workbook.sheets_metadata().to_vec();
    let is_candidate = |sheet: &&calamine::Sheet| match &options.sheet {
        Some(name) => name.to_lowercase() == sheet.name.to_lowercase(),
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    };
    let (mut best, mut best_names, mut max_count) = (None, Vec::new(), 0);
    for name in sheets.iter().filter(is_candidate).map(|sheet| &sheet.name) {
        let cells = workbook.worksheet_range(name).map_err(|error| report_damage(file, error))?;
        let detected = detect_header(&format!("{file} (sheet {name})"), &cells);
        let count = detected.as_ref().map_or(0, |(header, _)| 1 + expected.count_matches(header.names.iter()));
        if best.is_none() || count > max_count {
            (best_names, max_count) = (Vec::new(), count);
            best = Some(detected.map(|(header, dialect)| (header, dialect, cells)));
        }
        best_names.extend((count == max_count).then_some(name));
    }
    let reason = match (best, &options.sheet) {
        (Some(_), _) if best_names.len() > 1 && max_count > expected.len() => {
            format!("the sheets {} all have the columns; choose one with --sheet", list_names(best_names.into_iter()))
        }
        (Some(best), _) => return best,
        (None, name) => format!(
            "it has no sheet {}; pass --sheet with one of {}",
            name.as_ref().map_or("in view".to_owned(), |name| format!("{name:?}")),
            list_names(sheets.iter().map(|sheet| &sheet.name))
        ),
    };
    Err(Error::file(file, reason))
}

/// A sheet as CSV in a file with no name.
pub(super) fn convert_sheet(
    cursor: FileCursor,
    file: &str,
    options: &ReadOptions,
    expected: &ExpectedNames,
) -> Result<(Header, Dialect, FileCursor)> {
    // Numbers are written with the mark that the user gives for those stored as strings.
    let decimal_mark = NumberFormat::from_options(options).get_decimal_mark().unwrap_or('.');
    let text_options = ReadOptions { separator: Some(b','), decimal: Some(decimal_mark), ..options.clone() };
    let detect_header = |name: &str, sheet: &Range<Data>| {
        let (mut sample, row_count) = (Vec::new(), SAMPLE_ROW_COUNT + options.header_line.unwrap_or(0) as usize);
        write_rows(sheet, row_count, decimal_mark, &mut sample).map_err(|error| Error::file(file, error))?;
        detect(name, &sample, &text_options, expected)
    };
    // The decoder panics on some damaged files.
    let chosen = catch_unwind(AssertUnwindSafe(|| choose_sheet(&cursor, file, options, detect_header, expected)));
    let (header, mut dialect, sheet) = chosen.map_err(|_| report_damage(file, "it does not decode"))??;
    dialect.label_fields = find_label_fields(&sheet, dialect.header_line);
    dialect.is_decoded = true;
    let write_copy = || {
        let mut copy = tempfile::tempfile()?;
        write_rows(&sheet, usize::MAX, decimal_mark, &mut copy)?;
        FileCursor::new(copy)
    };
    Ok((header, dialect, write_copy().map_err(|error| Error::file(file, error))?))
}
