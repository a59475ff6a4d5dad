//! Standard output, reports and plots.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use leastsq::tables::OutputKind;
use leastsq_report::{Document, printable};
use serde::Serialize;

use crate::output_files::{Overwrite, save};
use crate::progress;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Markdown,
    Latex,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print one JSON document; short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The form of the output. JSON and CSV keep every digit
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

impl Output {
    pub fn print(&self, document: &Document, json: &impl Serialize) -> Result<()> {
        notify(&document.notices);
        print(&match if self.json { Format::Json } else { self.format } {
            Format::Text => document.text(),
            Format::Json => to_json(json)? + "\n",
            Format::Csv => document.csv(),
            Format::Markdown => document.markdown(),
            Format::Latex => document.latex(),
        })
    }
}

/// JSON in which no character can act on a terminal. serde escapes only those below a space.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value)?;
    let acts = |c: char| c >= '\u{7f}' && printable(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8();
    Ok(if json.contains(acts) {
        json.chars().map(|c| if acts(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
    } else {
        json
    })
}

pub fn print(text: &str) -> Result<()> {
    progress::clear();
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).context("cannot write to standard output")
}

pub fn notify(notices: &[String]) {
    progress::clear();
    // Notices are not worth failing over.
    notices.iter().for_each(|notice| drop(writeln!(io::stderr(), "note: {}", printable(notice))));
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Pages {
    /// Write a self-contained page with plots
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Write each plot to this folder as SVG
    #[arg(long, value_name = "FOLDER")]
    plots: Option<PathBuf>,
}

impl Pages {
    pub fn are_wanted(&self) -> bool {
        self.report.is_some() || self.plots.is_some()
    }

    /// The report, for [`Overwrite::check_paths`].
    pub fn describe_report(&self) -> (&Option<PathBuf>, OutputKind) {
        (&self.report, OutputKind::Prefixed { description: "a report", prefix: leastsq_report::PAGE_PREFIX.to_owned() })
    }

    pub fn write(&self, document: &Document, overwrite: &Overwrite) -> Result<()> {
        if let Some(directory) = &self.plots {
            fs::create_dir_all(directory).with_context(|| format!("cannot make the folder {}", directory.display()))?;
            let kind = OutputKind::Prefixed { description: "a plot", prefix: leastsq_report::get_svg_prefix() };
            let files = Vec::from_iter(document.charts.iter().map(|chart| directory.join(chart.file_name())));
            files.iter().try_for_each(|file| overwrite.check_replaceable(file, &kind))?;
            files.iter().zip(&document.charts).try_for_each(|(file, chart)| save(file, &chart.svg()))?;
        }
        self.report.iter().try_for_each(|file| save(file, &document.page()))
    }
}
