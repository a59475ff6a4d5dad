//! Parquet files, decoded a group of columns to a thread.

use std::io::{BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use super::arrow::{Projection, Slice, get_batch_row_count, has_strings, make_header};
use super::arrow_values::UNORDERED_KEY;
use super::input::{FileCursor, Input};
use super::{Header, ReadOptions, Reader};
use crate::{Error, Result};

/// An unused column with more bytes than this in an average row is no column of labels, and is not read.
const MAX_LABEL_BYTES: i64 = 64;
/// The groups of columns that a long file is decoded in.
const GROUP_COUNT: usize = 8;
/// A file up to this size is read with one call. Its pages are so short that a call for each would dominate.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;
/// The columns of a short file that are decoded together. Each has a decompressor, and these fit in the cache.
const SHORT_GROUP_LEN: usize = 16;

impl Length for FileCursor {
    fn len(&self) -> u64 {
        self.byte_count
    }
}

impl ChunkReader for FileCursor {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut cursor = self.clone();
        cursor.position = start;
        Ok(BufReader::with_capacity(1024, cursor))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.byte_count {
            return Err(ParquetError::EOF(format!("{length} bytes at offset {start} pass the end of the file")));
        }
        let (mut cursor, mut bytes) = (self.clone(), vec![0; length]);
        cursor.position = start;
        cursor.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

fn report_damage(file: &str, error: impl ToString) -> Error {
    Error::file(file, format!("{}; if it is damaged or cut short, write it again", error.to_string()))
}

/// Some writers leave the footer's row count at 0, and the decoder would then read no rows.
fn correct_row_count(metadata: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let mut counts = metadata.row_groups().iter().map(|group| group.num_rows());
    let row_count = counts.try_fold(0_i64, |sum, count| sum.checked_add(count).filter(|_| count >= 0));
    let row_count = row_count.ok_or_else(|| ParquetError::General("a row count is out of range".to_owned()))?;
    let footer = metadata.file_metadata();
    if footer.num_rows() == row_count {
        return Ok(metadata);
    }
    let (creator, pairs) = (footer.created_by().map(str::to_owned), footer.key_value_metadata().cloned());
    let footer = FileMetaData::new(footer.version(), row_count, creator, pairs, footer.schema_descr_ptr(), None);
    Ok(ParquetMetaData::new(footer, metadata.row_groups().to_vec()))
}

/// The type to decode a field as. Row groups with different dictionaries can overflow narrow keys, and the decoder
/// keeps the order only of a dictionary of strings.
fn choose_field_type(field: &FieldRef) -> FieldRef {
    let DataType::Dictionary(_, entries) = field.data_type() else { return field.clone() };
    let mut field = field.as_ref().clone();
    if entries.is_string() {
        field.set_data_type(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()));
    } else {
        field.set_data_type(entries.as_ref().clone());
        field.metadata_mut().insert(UNORDERED_KEY.to_owned(), String::new());
    }
    field.into()
}

fn load_metadata(cursor: &FileCursor) -> Result<ArrowReaderMetadata, ParquetError> {
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = Arc::new(correct_row_count(
        ParquetMetaDataReader::new().with_metadata_options(Some(options)).parse_and_finish(cursor)?,
    )?);
    let apply = |options| ArrowReaderMetadata::try_new(metadata.clone(), options);
    // One unknown type spoils the stored Arrow schema, and Parquet's own types then stand in for it.
    let stored = apply(ArrowReaderOptions::new())
        .or_else(|_| apply(ArrowReaderOptions::new().with_skip_arrow_metadata(true)))?;
    let fields: Fields = stored.schema().fields().iter().map(choose_field_type).collect();
    if fields == *stored.schema().fields() {
        return Ok(stored);
    }
    let schema = Schema::new(fields).with_metadata(stored.schema().metadata().clone());
    apply(ArrowReaderOptions::new().with_schema(schema.into()))
}

/// The header and the number of rows.
pub(super) fn read_header(cursor: &FileCursor, file: &str, options: &ReadOptions) -> Result<(Header, u64)> {
    let metadata = load_metadata(cursor).map_err(|error| report_damage(file, error))?;
    Ok((make_header(file, metadata.schema(), options), metadata.metadata().file_metadata().num_rows() as u64))
}

/// The fields that may hold labels such as "Total".
fn find_label_fields(metadata: &ArrowReaderMetadata) -> Vec<usize> {
    let (schema, row_groups) = (metadata.parquet_schema(), metadata.metadata().row_groups());
    let is_short = |&leaf: &usize| {
        let sizes = row_groups.iter().map(|group| group.column(leaf).uncompressed_size());
        sizes.fold(0, i64::saturating_add) / MAX_LABEL_BYTES <= metadata.metadata().file_metadata().num_rows().max(1024)
    };
    let has_labels = |&leaf: &usize| has_strings(metadata.schema().field(schema.get_column_root_idx(leaf)).data_type());
    (0..schema.num_columns()).filter(has_labels).filter(is_short).map(|leaf| schema.get_column_root_idx(leaf)).collect()
}

/// Decodes some fields of some row groups.
struct Decoder<'a> {
    input: &'a Input,
    file: &'a str,
    metadata: ArrowReaderMetadata,
    /// The whole file, if it is short.
    content: Option<Bytes>,
    /// In rising order.
    fields: Vec<usize>,
    batch_row_count: usize,
}

impl Decoder<'_> {
    fn open_reader(&self, fields: &[usize], row_groups: &[usize]) -> Result<ParquetRecordBatchReader> {
        let reader = match &self.content {
            Some(content) => self.build_reader(content.clone(), fields, row_groups),
            None => {
                self.build_reader(self.input.open().map_err(|error| Error::file(self.file, error))?, fields, row_groups)
            }
        };
        reader.map_err(|error| report_damage(self.file, error))
    }

    fn build_reader(
        &self,
        source: impl ChunkReader + 'static,
        fields: &[usize],
        row_groups: &[usize],
    ) -> Result<ParquetRecordBatchReader, ParquetError> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source, self.metadata.clone());
        let mask = ProjectionMask::roots(builder.parquet_schema(), fields.iter().copied());
        builder.with_projection(mask).with_row_groups(row_groups.to_vec()).with_batch_size(self.batch_row_count).build()
    }

    fn decode_batch(&self, reader: &mut ParquetRecordBatchReader) -> Result<Option<RecordBatch>> {
        // The decoder panics on some damaged pages.
        match catch_unwind(AssertUnwindSafe(|| reader.next())) {
            Ok(batch) => batch.transpose().map_err(|error| report_damage(self.file, error)),
            Err(_) => Err(report_damage(self.file, "a page does not decode")),
        }
    }

    /// The fields in groups of at most `len`. With no fields, one empty group counts the rows.
    fn split_fields(&self, len: usize) -> impl Iterator<Item = &[usize]> {
        self.fields.chunks(len.max(1)).chain(self.fields.is_empty().then_some(&[][..]))
    }

    /// Batches of the same rows, side by side.
    fn join_batches(&self, batches: Vec<Option<RecordBatch>>) -> Result<Option<Slice<'static>>> {
        let row_count = batches[0].as_ref().map(RecordBatch::num_rows);
        if batches.iter().any(|batch| batch.as_ref().map(RecordBatch::num_rows) != row_count) {
            return Err(report_damage(self.file, "its columns differ in length"));
        }
        let arrays = batches.iter().flatten().flat_map(RecordBatch::columns).cloned().collect();
        Ok(row_count.map(|row_count| Slice { arrays, rows: 0..row_count }))
    }

    /// The next rows. `readers` are those of the current run of row groups, if it is longer than one batch.
    fn decode_slice(
        &self,
        runs: &mut impl Iterator<Item = Vec<usize>>,
        readers: &mut Vec<ParquetRecordBatchReader>,
    ) -> Result<Option<Slice<'static>>> {
        loop {
            let batches = if !readers.is_empty() {
                readers.par_iter_mut().map(|reader| self.decode_batch(reader)).collect::<Result<_>>()?
            } else if let Some(run) = runs.next() {
                let row_count: i64 =
                    run.iter().map(|&index| self.metadata.metadata().row_group(index).num_rows()).sum();
                if row_count as usize > self.batch_row_count / GROUP_COUNT {
                    let groups = self.split_fields(self.fields.len().div_ceil(GROUP_COUNT));
                    *readers = groups.map(|fields| self.open_reader(fields, &run)).collect::<Result<_>>()?;
                    continue;
                }
                let decode_group = |fields| self.decode_batch(&mut self.open_reader(fields, &run)?);
                self.split_fields(SHORT_GROUP_LEN).map(decode_group).collect::<Result<_>>()?
            } else {
                return Ok(None);
            };
            match self.join_batches(batches)? {
                None => readers.clear(),
                slice => return Ok(slice),
            }
        }
    }
}

pub(super) fn make_reader<'a>(
    input: &'a Input,
    header: &'a Header,
    fields: Vec<usize>,
    finds_totals: bool,
) -> Result<Reader<'a>> {
    let file = &*header.file;
    let cursor = input.open().map_err(|error| Error::file(file, error))?;
    let metadata = load_metadata(&cursor).map_err(|error| report_damage(file, error))?;
    let schema = metadata.schema().fields().clone();
    (schema.len() <= header.names.len() && fields.iter().all(|&field| field < schema.len())).ok_or(Error::Changed)?;
    let label_fields = if finds_totals { find_label_fields(&metadata) } else { Vec::new() };
    let mut decoded = [&fields[..], &label_fields].concat();
    decoded.sort_unstable();
    decoded.dedup();
    let get_index = |field: usize| decoded.partition_point(|&other| other < field);
    let projection = Projection {
        columns: fields.iter().map(|&field| (get_index(field), schema[field].clone())).collect(),
        label_indices: label_fields.into_iter().map(get_index).collect(),
    };
    // A batch that spans row groups gets a new dictionary, without the declared order.
    let has_dictionary = fields.iter().any(|&field| matches!(schema[field].data_type(), DataType::Dictionary(..)));
    let row_groups = Vec::from_iter(0..metadata.metadata().num_row_groups());
    let run_len = if has_dictionary { 1 } else { row_groups.len().max(1) };
    let mut runs = Vec::from_iter(row_groups.chunks(run_len).map(<[usize]>::to_vec)).into_iter();
    let row_count = metadata.metadata().file_metadata().num_rows() as u64;
    let content = (cursor.byte_count <= MAX_BUFFERED_BYTES).then(|| cursor.get_bytes(0, cursor.byte_count as usize));
    let content = content.transpose().map_err(|error| report_damage(file, error))?;
    let batch_row_count = get_batch_row_count(fields.len());
    let (decoder, mut readers) =
        (Decoder { input, file, metadata, content, fields: decoded, batch_row_count }, Vec::new());
    let slices = std::iter::from_fn(move || decoder.decode_slice(&mut runs, &mut readers).transpose());
    Ok(projection.make_reader(&header.file, slices, row_count))
}
