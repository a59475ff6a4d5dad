//! A suite's results, printed as Markdown while they come.

use serde::Serialize;

use super::peers::Timing;

#[derive(Serialize)]
struct Row {
    job: String,
    contestant: String,
    seconds: Option<f64>,
    /// Its time over ours.
    ratio: Option<f64>,
    accuracy: Option<f64>,
    note: String,
}

#[derive(Serialize)]
pub struct Table {
    title: &'static str,
    /// What the accuracy column holds.
    measure: &'static str,
    rows: Vec<Row>,
    summary: Vec<String>,
    #[serde(skip)]
    ours: (String, f64),
}

impl Table {
    pub fn new(title: &'static str, measure: &'static str) -> Self {
        println!(
            "## {title}\n\n| Job | Contestant | ms | Time over ours | {measure} | Note |\n|---|---|--:|--:|--:|---|"
        );
        Self { title, measure, rows: Vec::new(), summary: Vec::new(), ours: (String::new(), f64::NAN) }
    }

    /// Begins a job with the row that its other rows are compared with.
    pub fn ours(&mut self, job: &str, contestant: &str, seconds: f64, accuracy: Option<f64>, note: String) {
        self.ours = (job.to_owned(), seconds);
        self.row(contestant, Some(seconds), accuracy, note);
    }

    /// Adds a row to the current job, and returns its time over ours.
    pub fn row(&mut self, contestant: &str, seconds: Option<f64>, accuracy: Option<f64>, note: String) -> Option<f64> {
        let (job, ratio) = (self.ours.0.clone(), seconds.map(|seconds| seconds / self.ours.1));
        self.push(job, contestant, seconds, ratio, accuracy, note);
        ratio
    }

    fn push(
        &mut self,
        job: String,
        contestant: &str,
        seconds: Option<f64>,
        ratio: Option<f64>,
        accuracy: Option<f64>,
        note: String,
    ) {
        let cell = |value: Option<f64>| value.map_or(String::new(), three_digits);
        println!(
            "| {job} | {contestant} | {} | {} | {} | {note} |",
            cell(seconds.map(|s| 1e3 * s)),
            cell(ratio),
            cell(accuracy)
        );
        self.rows.push(Row { job, contestant: contestant.to_owned(), seconds, ratio, accuracy, note });
    }

    /// Adds a job of one row, if we ran it. Its ratio is the peer's time over ours.
    pub fn against(&mut self, job: &str, interface: &str, ours: Option<f64>, peer: Option<f64>) {
        if let Some(seconds) = ours {
            self.push(job.to_owned(), interface, ours, peer.map(|peer| peer / seconds), None, String::new());
        }
    }

    /// Adds rows for peers whose answers are not scored.
    pub fn peers(&mut self, timings: Vec<Timing>) {
        for peer in timings {
            self.row(&peer.name, peer.seconds, None, peer.note);
        }
    }

    /// Adds a line on the ratios of several jobs, if there are any.
    pub fn summarize(&mut self, what: &str, ratios: &[f64]) {
        let ratios: Vec<f64> = ratios.iter().copied().filter(|ratio| ratio.is_finite()).collect();
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        if let Some(least) = ratios.into_iter().reduce(f64::min) {
            self.summary.push(format!("{what}: geometric mean {mean:.2}, least {least:.2}."));
        }
    }

    pub fn finish(self) -> Self {
        println!("\n{}\n", self.summary.join("\n"));
        self
    }
}

fn three_digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-3..1e6).contains(&size) => format!("{value:.1e}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).max(0.0) as usize),
    }
}
