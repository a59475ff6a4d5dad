//! Self-contained pages.

use minijinja::Environment;
use serde_json::json;

use crate::{Chart, Document, printable};

impl Document {
    /// A whole page, which needs no network and runs no script.
    pub fn page(&self) -> String {
        self.html(true)
    }

    /// The same content as an element, for a notebook.
    pub fn fragment(&self) -> String {
        self.html(false)
    }

    fn html(&self, whole: bool) -> String {
        let charts: Vec<String> = self.charts.iter().map(Chart::svg).collect();
        let notices: Vec<_> = self.notices.iter().map(|notice| printable(notice)).collect();
        let context = json!({ "whole": whole, "prefix": PAGE_PREFIX, "title": self.title, "parts": self.parts, "notices": notices, "charts": charts });
        // The name's ending turns escaping on.
        let page = Environment::new().render_named_str(
            "page.html",
            include_str!("page.html"),
            minijinja::value::Serde(context),
        );
        page.expect("the template is tested")
    }
}

/// How every report starts, so that one can be told from a user's own page.
pub const PAGE_PREFIX: &str = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"#;
