//! Options that settle what a file leaves ambiguous.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use leastsq::tables::{LevelCase, ReadOptions};

use super::Usage;
use crate::progress;

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n.+-".contains(&byte) => Ok(byte),
        _ => Err("it must be tab, space or one sign that is no part of a number"),
    }
}

fn line(text: &str) -> Result<(Option<PathBuf>, u64), &'static str> {
    let (file, line) = text.rsplit_once(':').map_or((None, text), |(file, line)| (Some(file.into()), line));
    line.parse().map(|line| (file, line)).map_err(|_| "it must be LINE or FILE:LINE")
}

fn mark(allowed: &'static str) -> impl Fn(&str) -> Result<char, String> + Clone {
    move |text| {
        text.parse()
            .ok()
            .filter(|&mark: &char| allowed.contains(mark))
            .ok_or_else(|| format!("it must be one of {allowed:?}"))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    Fold,
    Keep,
}

#[derive(Args)]
#[command(next_help_heading = "Reading (needed only where a message asks for one)")]
pub struct Reading {
    /// The sign between fields, or tab or space
    #[arg(long, value_name = "SIGN", value_parser = separator)]
    separator: Option<u8>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "MARK", value_parser = mark(".,"))]
    decimal: Option<char>,
    /// The mark between thousands
    #[arg(long, value_name = "MARK", value_parser = mark(".,' _"))]
    thousands: Option<char>,
    /// Another spelling of a missing value; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// A unit or currency sign to take off numbers; may be repeated
    #[arg(long, value_name = "TEXT")]
    unit: Vec<String>,
    /// Take NA and its like as levels in a text file's columns of labels
    #[arg(long)]
    keep_na: bool,
    /// How dates are written, such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
    /// The sheet to read from a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The line that names the columns
    #[arg(long, value_name = "LINE", value_parser = value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// Lines to leave out, such as units or totals. With several files, write FILE:LINE
    #[arg(long, value_name = "LINE,...", value_delimiter = ',', value_parser = line)]
    drop_lines: Vec<(Option<PathBuf>, u64)>,
    /// The text's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Take a row that looks like a total as data
    #[arg(long)]
    keep_totals: bool,
    /// Take the fields that a short row lacks as missing
    #[arg(long)]
    pad_rows: bool,
    /// Call repeated columns a, a.1, a.2 and so on
    #[arg(long)]
    number_duplicates: bool,
    /// Join or keep apart levels that differ only in case
    #[arg(long, value_enum)]
    level_case: Option<Case>,
}

impl Reading {
    pub fn options(&self) -> Result<ReadOptions> {
        if self.decimal.is_some() && self.decimal == self.thousands {
            Err(Usage("--decimal and --thousands name the same mark; give one of them".to_owned()))?;
        }
        Ok(ReadOptions {
            separator: self.separator,
            decimal: self.decimal,
            thousands: self.thousands,
            missing: self.missing.clone(),
            keep_na: self.keep_na,
            date_format: self.date_format.clone(),
            sheet: self.sheet.clone(),
            units: self.unit.clone(),
            encoding: self.encoding.clone(),
            header_line: self.header_line,
            drop_lines: self.drop_lines.clone(),
            keep_totals: self.keep_totals,
            pad_rows: self.pad_rows,
            number_duplicates: self.number_duplicates,
            level_case: match self.level_case {
                None => LevelCase::Ask,
                Some(Case::Fold) => LevelCase::Fold,
                Some(Case::Keep) => LevelCase::Keep,
            },
            progress: progress::is_wanted()
                .then(|| Arc::new(|share| progress::show(share, || "reading".to_owned())) as _),
            cancel: None,
        })
    }
}
