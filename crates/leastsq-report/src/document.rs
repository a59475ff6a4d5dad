//! A result as headings, paragraphs and tables, in no format yet.

use serde::Serialize;

use crate::table::{latex, markdown};
use crate::{Chart, Table, printable};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Part {
    Heading(String),
    /// Lines that stand together.
    Lines(Vec<String>),
    Table(Table),
}

/// What a command has to say.
#[derive(Clone, Debug)]
pub struct Document {
    pub(crate) title: String,
    pub(crate) parts: Vec<Part>,
    /// What the user should know. Only pages show these; a command prints them apart from its output.
    pub notices: Vec<String>,
    /// Its plots, which only pages show.
    pub charts: Vec<Chart>,
    /// Its main table with every digit, for CSV.
    pub data: Option<Table>,
}

impl Document {
    /// A document with only a title.
    pub fn new(title: &str) -> Self {
        Self {
            title: printable(title).into_owned(),
            parts: Vec::new(),
            notices: Vec::new(),
            charts: Vec::new(),
            data: None,
        }
    }

    pub(crate) fn heading(&mut self, text: &str) {
        self.parts.push(Part::Heading(printable(text).into_owned()));
    }

    /// Adds a paragraph of lines, unless there are none.
    pub fn lines(&mut self, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<String> = lines.into_iter().map(|line| printable(&line).into_owned()).collect();
        self.parts.extend((!lines.is_empty()).then_some(Part::Lines(lines)));
    }

    /// Adds a table.
    pub fn table(&mut self, table: Table) {
        self.parts.push(Part::Table(table));
    }

    /// Adds another document's parts after its own.
    pub fn append(&mut self, other: Self) {
        self.parts.extend(other.parts);
        self.charts.extend(other.charts);
    }

    fn render(
        &self,
        heading: impl Fn(&str) -> String,
        line: impl Fn(&str) -> String,
        table: fn(&Table) -> String,
    ) -> String {
        let part = |part: &Part| match part {
            Part::Heading(text) => heading(text),
            Part::Lines(lines) => lines.iter().map(|text| line(text)).collect(),
            Part::Table(content) => table(content),
        };
        std::iter::once(heading(&self.title)).chain(self.parts.iter().map(part)).collect::<Vec<_>>().join("\n")
    }

    /// For a terminal.
    pub fn text(&self) -> String {
        self.render(|text| format!("{text}\n"), |text| format!("{text}\n"), Table::text)
    }

    /// As Markdown.
    pub fn markdown(&self) -> String {
        self.render(
            |text| format!("### {}\n", markdown(text)),
            |text| format!("- {}\n", markdown(text)),
            Table::markdown,
        )
    }

    /// As a fragment of LaTeX.
    pub fn latex(&self) -> String {
        self.render(
            |text| format!("\\textbf{{{}}}\n", latex(text)),
            |text| format!("{}\\par\n", latex(text)),
            Table::latex,
        )
    }

    /// Its main table as CSV.
    pub fn csv(&self) -> String {
        self.data.as_ref().map_or_else(String::new, Table::csv)
    }
}
