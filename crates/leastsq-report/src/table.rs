//! A table of text cells, and the escaping that each format needs.

use std::borrow::Cow;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// Text with control characters and direction overrides spelt out, so that a terminal shows and never obeys it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Text that a spreadsheet will not take for a formula. Numbers are left alone.
fn csv_cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text))
}

pub(crate) fn markdown(text: &str) -> String {
    let escape = |c: char| if "\\`*_[]<>|&~!$#".contains(c) { format!("\\{c}") } else { c.to_string() };
    printable(text).chars().map(escape).collect()
}

pub(crate) fn latex(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '`' => "\\textasciigrave{}".to_owned(),
        '<' | '>' | '|' => format!("${c}$"),
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '[' | '*' => format!("{{{c}}}"),
        _ => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

/// Rows of cells under a header.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    header: Vec<String>,
    /// Whether each column holds words and so aligns left.
    left: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table whose first column aligns left, as do any others whose title starts with `<`.
    pub fn new<T: AsRef<str>>(header: impl IntoIterator<Item = T>) -> Self {
        let column = |(k, title): (usize, T)| {
            (title.as_ref().trim_start_matches('<').to_owned(), k == 0 || title.as_ref().starts_with('<'))
        };
        let (header, left) = header.into_iter().enumerate().map(column).unzip();
        Self { header, left, rows: Vec::new() }
    }

    /// Adds a row. Cells past the header's are dropped.
    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().take(self.header.len()).map(|cell| printable(&cell).into_owned()).collect());
    }

    fn lines(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.header).chain(&self.rows)
    }

    /// Aligned for a terminal.
    pub fn text(&self) -> String {
        // One very long name should not push every other row aside.
        let width =
            |k: usize| self.lines().map(|cells| cells[k].width()).filter(|&width| width <= 80).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        let line = |cells: &Vec<String>| {
            let padded = cells.iter().enumerate().map(|(k, cell)| {
                let padding = " ".repeat(widths[k].saturating_sub(cell.width()));
                if self.left[k] { format!("{cell}{padding}") } else { padding + cell }
            });
            padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
        };
        self.lines().map(line).collect()
    }

    /// As a pipe table.
    pub(crate) fn markdown(&self) -> String {
        let mut lines: Vec<String> =
            self.lines().map(|cells| format!("| {} |\n", joined(cells, markdown, " | "))).collect();
        lines.insert(1, self.left.iter().map(|&left| if left { "|---" } else { "|--:" }).chain(["|\n"]).collect());
        lines.concat()
    }

    /// As a `tabular` that needs no package.
    pub(crate) fn latex(&self) -> String {
        let mut lines: Vec<String> =
            self.lines().map(|cells| format!("{} \\\\\n", joined(cells, latex, " & "))).collect();
        lines.insert(1, "\\hline\n".to_owned());
        let alignment: String = self.left.iter().map(|&left| if left { 'l' } else { 'r' }).collect();
        format!("\\begin{{tabular}}{{{alignment}}}\n\\hline\n{}\\hline\n\\end{{tabular}}\n", lines.concat())
    }

    /// As CSV.
    pub fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for cells in self.lines() {
            writer
                .write_record(cells.iter().map(|cell| csv_cell(cell)))
                .expect("rows are equally long, and memory takes any write");
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }
}

fn joined(cells: &[String], escape: fn(&str) -> String, separator: &str) -> String {
    cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(separator)
}
