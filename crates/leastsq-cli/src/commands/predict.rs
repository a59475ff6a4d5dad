//! `leastsq predict` and `leastsq score`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use leastsq::tables::{Interval, Model, OutputKind, Predictor, Table};
use leastsq_report as report;

use crate::arguments::{Reading, count, level, use_threads};
use crate::csv::write_numbers;
use crate::output::{self, Output};
use crate::output_files::{Overwrite, write_file};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scale {
    /// That of the formula's left side, such as log(y)
    Formula,
    /// That of the column under it
    Response,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// For the mean response
    Confidence,
    /// For a new observation
    Prediction,
}

#[derive(Args)]
struct NewRows {
    /// A file from fit --save or cv --save
    model: PathBuf,
    /// CSV, Parquet, Excel or Stata files, or directories of them, that make one table; - is standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The level of the intervals
    #[arg(long, default_value = "0.95", value_parser = level)]
    level: f64,
    /// The new rows' column of precision weights
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// The scale to predict on
    #[arg(long, value_enum, default_value = "formula")]
    scale: Scale,
    /// The threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = count(1024))]
    threads: Option<usize>,
    #[command(flatten)]
    reading: Reading,
}

impl NewRows {
    fn load_model(&self) -> Result<Model> {
        use_threads(self.threads)?;
        let file = File::open(&self.model).with_context(|| format!("cannot read {}", self.model.display()))?;
        Model::from_json(file).with_context(|| self.model.display().to_string())
    }

    fn open_table(&self, model: &Model, with_response: bool) -> Result<Table> {
        let columns = model.encoder().columns(with_response);
        Ok(Table::open(&self.data, self.reading.options()?, &Vec::from_iter(columns.iter().map(String::as_str)))?)
    }

    fn predictor<'a>(&self, model: &'a Model) -> Predictor<'a> {
        Predictor {
            level: self.level,
            weights: self.weights.clone(),
            response_scale: self.scale == Scale::Response,
            ..model.predictor()
        }
    }
}

#[derive(Args)]
#[command(after_help = "Example:
  leastsq fit examples/engel.csv 'log(foodexp) ~ log(income)' --save model.json
  leastsq predict model.json examples/engel.csv --interval prediction --scale response")]
pub struct Predict {
    /// Give an interval for each row
    #[arg(long, value_enum)]
    interval: Option<Kind>,
    /// Write JSON, not CSV
    #[arg(long)]
    json: bool,
    /// Write to this file, not standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    overwrite: Overwrite,
    #[command(flatten)]
    rows: NewRows,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        let model = self.rows.load_model()?;
        let kind = OutputKind::Predictions { inputs: model.encoder().columns(false) };
        self.overwrite.check_paths(self.rows.data.iter().chain([&self.rows.model]), &[(&self.output, kind)])?;
        let table = self.rows.open_table(&model, false)?;
        let interval = self.interval.map(|kind| [Interval::Confidence, Interval::Prediction][kind as usize]);
        let predictor = Predictor { interval, ..self.rows.predictor(&model) };
        match &self.output {
            Some(file) => write_file(file, |file| self.write(&predictor, &table, file)),
            None => self.write(&predictor, &table, &mut io::stdout()),
        }
    }

    fn write(&self, predictor: &Predictor<'_>, table: &Table, target: &mut (dyn Write + Send)) -> Result<()> {
        let (label, width, flagged) =
            (predictor.label()?, if self.interval.is_some() { 3 } else { 1 }, predictor.has_dependences());
        let header = match self.json {
            true => format!("{{\n  \"response\": {},\n  \"predictions\": [", output::to_json(&label)?),
            false => report::Table::new(
                [&["row", &label, "lower", "upper"][..=width], &["undetermined"][..usize::from(flagged)]].concat(),
            )
            .csv(),
        };
        // The header waits for the first row, so that a table that is refused leaves no output.
        let (mut header, mut file) = (Some(header), BufWriter::with_capacity(1 << 16, target));
        let mut row = 0;
        let notices = predictor.predict_with_notices(table, |prediction| {
            row += 1;
            header.take().iter().try_for_each(|header| file.write_all(header.as_bytes()))?;
            if self.json {
                file.write_all(if row == 1 { b"\n    " } else { b",\n    " })?;
                return Ok(serde_json::to_writer(&mut file, &prediction).map_err(io::Error::from)?);
            }
            write_numbers(&mut file, row, &[prediction.fit, prediction.lower, prediction.upper][..width])?;
            let end: &[u8] = if !flagged {
                b"\n"
            } else if prediction.undetermined {
                b",true\n"
            } else {
                b",false\n"
            };
            Ok::<_, anyhow::Error>(file.write_all(end)?)
        })?;
        write!(file, "{}{}", header.unwrap_or_default(), if self.json { "\n  ]\n}\n" } else { "" })?;
        file.flush()?;
        output::notify(&notices);
        Ok(())
    }
}

#[derive(Args)]
#[command(after_help = "Example:
  leastsq fit examples/engel.csv 'foodexp ~ income' --save model.json
  leastsq score model.json examples/engel.csv")]
pub struct Score {
    #[command(flatten)]
    rows: NewRows,
    #[command(flatten)]
    output: Output,
}

impl Score {
    pub fn run(self) -> Result<()> {
        let model = self.rows.load_model()?;
        let table = self.rows.open_table(&model, true)?;
        let scores = self.rows.predictor(&model).score(&table)?;
        self.output.print(&report::scores(&scores), &scores)
    }
}
