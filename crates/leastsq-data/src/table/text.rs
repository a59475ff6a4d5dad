//! Cuts a text file into pieces of whole records, and parses them on all cores.

use std::io::{self, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::{DecodingReader, MalformedError};
use flate2::read::MultiGzDecoder;
use memchr::{memchr, memrchr};
use rayon::prelude::*;

use super::dialect::Dialect;
use super::input::{FileCursor, Input};
use super::records::RecordParser;
use super::{CellFormat, Chunk, Header, ReadOptions, Reader, ScanRequest};
use crate::{Error, Result, limits};

/// Sizes are fixed, so that sums are split alike for any number of threads.
const PIECE_BYTES: usize = 1 << 19;
const PIECES_PER_BATCH: usize = 16;

pub(super) const GZIP: [u8; 2] = [0x1f, 0x8b];
pub(super) const NOT_A_TABLE: &str = "it is not a text table; save it as CSV, TSV, Parquet, .xlsx or .dta";

/// Where a text file has its rows and fields.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub dialect: &'a Dialect,
    pub field_count: usize,
    pub dropped_lines: &'a [u64],
}

pub(super) fn find_encoding(options: &ReadOptions) -> io::Result<Option<&'static Encoding>> {
    let find = |name: &String| {
        let reason = || format!("the encoding {name:?} is not known; give a name such as windows-1252");
        Encoding::for_label(name.as_bytes()).ok_or_else(|| io::Error::other(reason()))
    };
    options.encoding.as_ref().map(find).transpose()
}

/// The file as UTF-8. A byte order mark overrides `encoding`. Text that is UTF-8 already is validated cell by cell.
fn decode(cursor: FileCursor, encoding: Option<&'static Encoding>) -> io::Result<Box<dyn Read + Send>> {
    let mut bytes: Box<dyn Read + Send> =
        if cursor.peek(2)? == GZIP { Box::new(MultiGzDecoder::new(cursor)) } else { Box::new(cursor) };
    let mut prefix = Vec::new();
    bytes.by_ref().take(3).read_to_end(&mut prefix)?;
    let (encoding, mark_len) = Encoding::for_bom(&prefix).unwrap_or((encoding.unwrap_or(UTF_8), 0));
    let text = io::Cursor::new(prefix.split_off(mark_len)).chain(bytes);
    Ok(match encoding == UTF_8 {
        true => Box::new(text),
        false => Box::new(DecodingReader::new(BufReader::new(text), encoding.new_decoder_without_bom_handling())),
    })
}

fn report_read_error(file: &str, error: io::Error) -> Error {
    match MalformedError::wrapped_in(&error) {
        Some(_) => Error::file(file, "it has bytes that are not valid in its encoding; pass the right --encoding"),
        None => Error::file(file, format!("{error}; if it is cut short, make it again")),
    }
}

fn report_long_record(file: &str) -> Error {
    Error::TooLarge(format!(
        "{file} has a record of over {} MB; look for a quote that is never closed",
        limits::LINE_BYTES >> 20
    ))
}

/// The first few whole lines.
pub(super) fn read_sample(cursor: FileCursor, file: &str, options: &ReadOptions) -> Result<Vec<u8>> {
    let encoding = find_encoding(options).map_err(|error| Error::file(file, error))?;
    let mut sample = Vec::with_capacity((cursor.byte_count as usize + 1).min(1 << 16));
    let mut stream = decode(cursor, encoding).map_err(|error| report_read_error(file, error))?;
    loop {
        let more = sample.len().max(1 << 16);
        let result = stream.by_ref().take(more as u64).read_to_end(&mut sample);
        let has_ended = result.map_err(|error| report_read_error(file, error))? < more;
        if sample[..sample.len().min(4096)].contains(&0) {
            return Err(Error::file(file, NOT_A_TABLE));
        }
        let mut ends = memchr::memchr2_iter(b'\n', b'\r', &sample);
        match (ends.next_back(), ends.count()) {
            _ if has_ended => return Ok(sample),
            (Some(last), others) if others >= 8 || sample.len() >= limits::LINE_BYTES => {
                sample.truncate(last);
                return Ok(sample);
            }
            _ if sample.len() >= limits::LINE_BYTES => return Err(report_long_record(file)),
            _ => {}
        }
    }
}

/// The end of the first or last line break that is not inside quotes.
fn find_record_end(text: &[u8], separator: u8, line_end: u8, first: bool) -> Option<usize> {
    let (mut at, mut end) = (0, None);
    loop {
        // A quote opens a field only at its start.
        let opens = |&quote: &usize| quote == 0 || [separator, b'\n', b'\r', b'"'].contains(&text[quote - 1]);
        let opening = memchr::memchr_iter(b'"', &text[at..]).map(|offset| at + offset).find(opens);
        let outside = &text[at..opening.unwrap_or(text.len())];
        end = if first { memchr::memchr2(b'\r', b'\n', outside) } else { memrchr(line_end, outside) }
            .map(|offset| at + offset + 1)
            .or(end);
        match opening.and_then(|opening| Some(opening + 2 + memchr(b'"', &text[opening + 1..])?)) {
            Some(after) if !(first && end.is_some()) => at = after,
            _ => return end,
        }
    }
}

/// `columns` are the fields to read, each with its format.
pub(super) fn make_reader<'a>(
    input: &Input,
    header: &'a Header,
    layout: Layout<'a>,
    columns: impl Iterator<Item = (usize, &'a CellFormat)>,
    request: ScanRequest<'_>,
    options: &ReadOptions,
) -> Result<Reader<'a>> {
    let (dialect, report) = (layout.dialect, |error: io::Error| report_read_error(&header.file, error));
    let cursor = input.open().map_err(report)?;
    let (file, byte_count) = (cursor.clone(), cursor.byte_count.max(1));
    let encoding = find_encoding(options).map_err(report)?.filter(|_| !dialect.is_decoded);
    let mut stream = decode(cursor, encoding).map_err(report)?;
    io::copy(&mut stream.by_ref().take(dialect.header_offset), &mut io::sink()).map_err(report)?;
    let (separator, line_end) = (dialect.separator, dialect.line_end);
    let parser = RecordParser::new(header, layout, columns, request, options);
    // Wide tables get longer pieces, so that a chunk is more than a few rows.
    let piece_bytes = (1024 * header.names.len()).clamp(PIECE_BYTES, 8 * PIECE_BYTES);
    let (mut pieces, mut carried) = (vec![Vec::new(); PIECES_PER_BATCH], Vec::new());
    let (mut line, mut is_past_header, mut has_ended) = (dialect.header_line, false, false);
    Ok(Box::new(move || {
        let mut cut = Vec::new();
        for piece in &mut pieces {
            if has_ended {
                break;
            }
            piece.clear();
            piece.append(&mut carried);
            let end = loop {
                let more = piece.len().max(piece_bytes);
                piece.reserve(more.min(byte_count as usize));
                has_ended = stream.by_ref().take(more as u64).read_to_end(piece).map_err(report)? < more;
                match find_record_end(piece, separator, line_end, false) {
                    _ if has_ended => break piece.len(),
                    Some(end) => break end,
                    None if piece.len() > limits::LINE_BYTES => return Err(report_long_record(&header.file)),
                    None => {}
                }
            };
            carried.extend(piece.drain(end..));
            let mut start = 0;
            if !std::mem::replace(&mut is_past_header, true) {
                start = find_record_end(piece, separator, line_end, true).unwrap_or(end);
                start += usize::from(piece[start.saturating_sub(1)..].starts_with(b"\r\n"));
            }
            let count_lines = |text: &[u8]| memchr::memchr_iter(line_end, text).count() as u64;
            let (first_line, count) = (line + count_lines(&piece[..start]), count_lines(&piece[start..]));
            line = first_line + count;
            cut.push((&piece[start..], first_line, count as usize));
        }
        let parse = |&(text, first_line, count): &(&[u8], u64, usize)| parser.parse(text, first_line, count);
        let chunks: Vec<Chunk> =
            if cut.len() > 1 { cut.par_iter().map(parse).collect() } else { cut.iter().map(parse).collect() };
        let get_fraction = || file.get_last_read_end().map(|end| (end as f64 / byte_count as f64).min(0.999));
        Ok((chunks, if has_ended { 1.0 } else { get_fraction().map_err(report)? }))
    }))
}
