//! Arrow record batches as chunks.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use rayon::prelude::*;

use super::arrow_values::{append, compact_dictionary, visit_strings};
use super::{Chunk, ColumnType, Header, ReadOptions, Reader, Values, classify_total_label};
use crate::{Error, Result};

/// The key of field metadata that marks a placeholder for a column. Its value is why the column cannot be used.
pub const UNREADABLE_KEY: &str = "leastsq:unreadable";
/// Chunks that are read at once.
const CHUNKS_PER_BATCH: usize = 16;

pub(super) fn make_header(file: &str, schema: &Schema, options: &ReadOptions) -> Header {
    let pandas = schema.metadata().get("pandas").and_then(|text| serde_json::from_str::<PandasMetadata>(text).ok());
    let index_names = pandas.map(|pandas| pandas.index_columns).unwrap_or_default();
    let names = schema.fields().iter().map(|field| field.name().trim().to_owned()).collect();
    let mut header = Header::new(file, names, options.number_duplicates);
    let is_index = |name: &str| name.starts_with("__index_level_") || index_names.iter().any(|index| index == name);
    header.index_fields = (0..schema.fields().len()).filter(|&field| is_index(schema.field(field).name())).collect();
    header
}

#[derive(serde::Deserialize)]
struct PandasMetadata {
    /// The names of columns, or objects that describe a range.
    index_columns: Vec<serde_json::Value>,
}

/// Rows in a chunk: about half a megabyte.
fn get_chunk_row_count(column_count: usize) -> usize {
    (65_536 / column_count.max(1)).max(256)
}

pub(super) fn get_batch_row_count(column_count: usize) -> usize {
    CHUNKS_PER_BATCH * get_chunk_row_count(column_count)
}

pub(super) fn has_strings(data_type: &DataType) -> bool {
    if let DataType::Dictionary(_, entries) = data_type { entries.is_string() } else { data_type.is_string() }
}

/// Some rows of the columns of a [`Projection`].
pub(super) struct Slice<'a> {
    pub arrays: std::borrow::Cow<'a, [ArrayRef]>,
    pub rows: std::ops::Range<usize>,
}

/// The arrays that a scan reads.
pub(super) struct Projection {
    /// For each requested column, the index of its array in a [`Slice`], and its field.
    pub columns: Vec<(usize, FieldRef)>,
    /// The indices of the arrays that are searched for labels such as "Total".
    pub label_indices: Vec<usize>,
}

/// Adds the rows with a label such as "Total", counted from `first_row`.
fn find_total_labels(array: &dyn Array, first_row: usize, found: &mut Vec<(usize, String)>) {
    if let DataType::Dictionary(..) = array.data_type() {
        let (mut labels, all_entries) = (Vec::new(), array.as_any_dictionary().values());
        // A short dictionary usually shows that there is no such label.
        if all_entries.len() <= array.len() {
            find_total_labels(all_entries, 0, &mut labels);
            if std::mem::take(&mut labels).is_empty() {
                return;
            }
        }
        // An unused column is no reason to fail.
        let Ok((entries, _, rows)) = compact_dictionary(array) else { return };
        find_total_labels(&entries, 0, &mut labels);
        for (row, entry) in rows.into_iter().enumerate() {
            let label = labels.binary_search_by_key(&entry, |label| Some(label.0));
            found.extend(label.ok().map(|index| (first_row + row, labels[index].1.clone())));
        }
    }
    let mut row = first_row;
    visit_strings(array, |cell| {
        let label = cell.filter(|label| classify_total_label(label.as_bytes()).is_some());
        found.extend(label.map(|label| (row, label.trim().to_owned())));
        row += 1;
    });
}

impl Projection {
    /// `slices` are the chunk's rows.
    fn make_chunk(&self, file: &Arc<str>, slices: &[Slice<'_>]) -> Result<Chunk> {
        let row_count = slices.iter().map(|slice| slice.rows.len()).sum();
        let columns = self.columns.iter().map(|_| Values::new(ColumnType::Typed, row_count)).collect();
        let (mut chunk, mut first_row) = (Chunk::new(file, None, columns, row_count), 0);
        for Slice { arrays, rows } in slices {
            let get_array = |index: usize| match &arrays[index] {
                array if array.len() == rows.len() => std::borrow::Cow::Borrowed(array),
                array => std::borrow::Cow::Owned(array.slice(rows.start, rows.len())),
            };
            for (values, (index, field)) in chunk.columns.iter_mut().zip(&self.columns) {
                append(values, &**get_array(*index), field).map_err(|reason| Error::column(field.name(), reason))?;
            }
            for &index in &self.label_indices {
                find_total_labels(&**get_array(index), first_row, &mut chunk.total_labels);
            }
            first_row += rows.len();
        }
        chunk
            .total_labels
            .sort_by_key(|(row, label)| (*row, std::cmp::Reverse(classify_total_label(label.as_bytes()))));
        chunk.total_labels.dedup_by_key(|label| label.0);
        Ok(chunk)
    }

    /// Cuts slices into chunks of equal length, however long each slice is.
    fn make_chunks(&self, file: &Arc<str>, slices: &[Slice<'_>]) -> Result<Vec<Chunk>> {
        let chunk_row_count = get_chunk_row_count(self.columns.len());
        let (mut groups, mut free_count) = (Vec::<Vec<Slice<'_>>>::new(), 0);
        for slice in slices {
            let mut start = slice.rows.start;
            while start < slice.rows.end {
                if free_count == 0 {
                    groups.push(Vec::new());
                    free_count = chunk_row_count;
                }
                let end = slice.rows.end.min(start + free_count);
                let part = Slice { arrays: slice.arrays[..].into(), rows: start..end };
                groups.last_mut().expect("a group was just added").push(part);
                (free_count, start) = (free_count - (end - start), end);
            }
        }
        let chunks: Vec<Result<Chunk>> = groups.par_iter().map(|slices| self.make_chunk(file, slices)).collect();
        chunks.into_iter().collect()
    }

    /// `slices` have `total_row_count` rows in all, and none has more than [`get_batch_row_count`].
    pub fn make_reader<'a>(
        self,
        file: &'a Arc<str>,
        mut slices: impl Iterator<Item = Result<Slice<'a>>> + Send + 'a,
        total_row_count: u64,
    ) -> Reader<'a> {
        let mut done_count = 0;
        Box::new(move || {
            let (mut batch, end) = (Vec::new(), done_count + get_batch_row_count(self.columns.len()) as u64);
            while done_count < end
                && let Some(slice) = slices.next().transpose()?
            {
                done_count += slice.rows.len() as u64;
                batch.push(slice);
            }
            if batch.is_empty() && done_count != total_row_count {
                let reason = format!("it has {done_count} rows and declares {total_row_count}, so it is damaged");
                return Err(Error::file(file, reason + "; write it again"));
            }
            Ok((self.make_chunks(file, &batch)?, done_count as f64 / total_row_count.max(1) as f64))
        })
    }
}

pub(super) fn read_batches<'a>(
    schema: &Fields,
    batches: &'a [RecordBatch],
    header: &'a Header,
    fields: Vec<usize>,
    finds_totals: bool,
) -> Reader<'a> {
    let max_len = get_batch_row_count(fields.len());
    let cut = move |batch: &'a RecordBatch| {
        let get_rows = move |start: usize| start..batch.num_rows().min(start + max_len);
        let starts = (0..batch.num_rows()).step_by(max_len);
        starts.map(move |start| Ok(Slice { arrays: batch.columns().into(), rows: get_rows(start) }))
    };
    let projection = Projection {
        columns: fields.into_iter().map(|field| (field, schema[field].clone())).collect(),
        label_indices: (0..schema.len()).filter(|&k| finds_totals && has_strings(schema[k].data_type())).collect(),
    };
    let row_count = batches.iter().map(|batch| batch.num_rows() as u64).sum();
    projection.make_reader(&header.file, batches.iter().flat_map(cut), row_count)
}
