//! Reads and codes another table as the one that a model learned from.

use rayon::prelude::*;

use super::block::{Block, Coder};
use super::encoder::Encoder;
use super::plan::{Roles, list_columns};
use super::rows::{describe_dropped_rows, drop_incomplete, drop_zero_weights};
use super::totals::Totals;
use crate::error::format_count;
use crate::table::{CellFormat, ColumnSpec, DateEvidence, NumberFormat, ScanRequest, is_na};
use crate::{Error, Result, ScanReport, Table};

impl Encoder {
    /// The columns that new rows need.
    pub fn columns(&self, with_response: bool) -> Vec<String> {
        let variables = self.variables.iter().map(|variable| &variable.expression);
        list_columns(with_response.then_some(&self.response).into_iter().chain(variables), std::iter::empty())
    }

    fn make_request<'a>(&'a self, columns: &'a [ColumnSpec]) -> ScanRequest<'a> {
        let saved_numbers = Some(&self.reading.numbers);
        ScanRequest { columns, saved_missing: &self.missing, saved_numbers, ..ScanRequest::default() }
    }

    /// The format that the start of a column of `table` shows. Where several fit, the user's or else `saved` applies.
    fn find_date_format(&self, table: &Table, spec: &ColumnSpec, saved: &str) -> Result<String> {
        let preferred = table.options.date_format.as_deref().unwrap_or(saved);
        let specs = [ColumnSpec { format: CellFormat::Labels, ..spec.clone() }];
        let mut evidence = DateEvidence::default();
        for chunk in table.read_first_batch(self.make_request(&specs))? {
            let labels = &chunk.columns[0].labels;
            evidence.merge(&DateEvidence::measure(&labels.levels, &labels.count_rows(), Some(preferred)));
        }
        let format = evidence.choose_format(Some(preferred));
        let format = format.map_err(|remedy| Error::column(&spec.name, format!("each cell is {remedy}")))?;
        Ok(format.unwrap_or_else(|| preferred.to_owned()))
    }

    fn make_specs(&self, table: &Table, with_response: bool) -> Result<Vec<ColumnSpec>> {
        let has_number_format =
            [&self.reading.numbers, &NumberFormat::from_options(&table.options)] != [&NumberFormat::default(); 2];
        let with_na =
            self.variables.iter().filter(|variable| variable.levels.iter().flatten().any(|level| is_na(level)));
        let names_with_na: Vec<&str> = with_na.filter_map(|variable| variable.get_column()).collect();
        let make_spec = |name: &String| {
            let is_case_sensitive = self.reading.case_sensitive.contains(name);
            let spec = ColumnSpec { is_case_sensitive, ..ColumnSpec::new(name) };
            let format = match self.reading.formats.get(name) {
                Some(CellFormat::Dates(saved)) => CellFormat::Dates(self.find_date_format(table, &spec, saved)?),
                _ if names_with_na.contains(&&name[..]) => CellFormat::LabelsWithNa,
                Some(CellFormat::Labels) if table.options.keep_na => CellFormat::LabelsWithNa,
                Some(format) => format.clone(),
                None if has_number_format => CellFormat::Numbers,
                None => CellFormat::Inferred,
            };
            Ok(ColumnSpec { format, ..spec })
        };
        self.columns(with_response).iter().map(make_spec).collect()
    }

    /// Codes the complete rows of another table, in memory that does not grow with it.
    ///
    /// `map` runs on all cores and `consume` sees its results in order. The report counts incomplete rows too.
    pub fn scan<T: Send>(
        &self,
        table: &Table,
        roles: &Roles,
        with_response: bool,
        map: impl Fn(Block) -> T + Sync,
        mut consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<ScanReport> {
        let header = table.get_header();
        let (mut columns, mut roles) = (self.make_specs(table, with_response)?, roles.resolve(header)?);
        // One field of the file can serve only one name.
        for role in roles.weights.iter_mut().chain(&mut roles.groups) {
            match columns.iter().find(|column| header.find(&column.name).ok() == header.find(role).ok()) {
                Some(column) => role.clone_from(&column.name),
                None => columns.push(ColumnSpec::new(role)),
            }
        }
        let weights_index = columns.iter().position(|column| Some(&column.name) == roles.weights.as_ref());
        let coder = Coder::new(self, &columns, &roles, with_response);
        let finds_totals = with_response && !table.options.keep_totals;
        // Predictions must line up with their rows, so empty ones count there.
        let request = ScanRequest { finds_totals, keeps_empty_rows: !with_response, ..self.make_request(&columns) };
        let (mut totals, mut missing_counts) = (Totals::default(), vec![0; columns.len()]);
        let (mut dropped_count, mut zero_weight_count) = (0, 0);
        let mut report = table.scan(request, |mut batch| {
            batch.iter().filter(|_| finds_totals).for_each(|chunk| totals.merge(Totals::measure(chunk)));
            dropped_count += batch.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
            for counts in batch.par_iter_mut().map(drop_incomplete).collect::<Vec<_>>() {
                missing_counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            }
            for chunk in &mut batch {
                dropped_count -= chunk.len() as u64;
                zero_weight_count += drop_zero_weights(chunk, weights_index.filter(|_| with_response));
            }
            coder.for_each(&batch, &map, &mut consume)
        })?;
        if with_response {
            report.notices.extend(describe_dropped_rows(dropped_count, &columns, missing_counts.into_iter()));
            let rows = format_count(zero_weight_count, "row");
            report.notices.extend((zero_weight_count > 0).then(|| format!("skipped {rows} of weight zero")));
            report.notices.extend(totals.check()?);
        }
        Ok(report)
    }
}
