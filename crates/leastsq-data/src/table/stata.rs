//! Stata's `.dta` files.

use std::io::BufReader;

use dta::stata::dta::dta_error::DtaError;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::record_reader::RecordReader;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label::ValueLabelSet;
use dta::stata::dta::value_label_table::ValueLabelTable;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use dta::stata::temporal::TemporalKind;
use foldhash::HashMap;

use super::dates::{convert_to_days, get_month_start};
use super::input::{FileCursor, Input};
use super::{Chunk, ColumnType, Header, ReadOptions, Reader, Values, classify_total_label, normalize, text};
use crate::{Error, Result};

/// Stata counts from 1960-01-01.
const EPOCH_DAYS: i64 = -3653;
const EPOCH_MONTHS: i64 = -120;
const CELLS_PER_CHUNK: usize = 1 << 16;
const CHUNKS_PER_BATCH: usize = 8;

type Records = RecordReader<BufReader<FileCursor>>;
/// Each `strL` under its variable and observation. `None` if it is no text.
type LongStringTable = HashMap<(u32, u64), Option<String>>;

/// Releases from 117 on start with a tag. Earlier ones start with their number, a byte order, and the bytes 1 and 0.
pub(super) fn is_stata(magic: &[u8]) -> bool {
    magic.starts_with(b"<stata_dta>") || matches!(magic, [102..=115, 0..=2, 1, ..])
}

fn report_damage(file: &str, error: impl ToString) -> Error {
    let remedy = "if it is damaged or cut short, save it again; if its text has another encoding, pass --encoding";
    Error::file(file, format!("{}; {remedy}", error.to_string()))
}

fn open_records(cursor: FileCursor, file: &str, options: &ReadOptions) -> Result<Records> {
    let encoding = text::find_encoding(options).map_err(|error| Error::file(file, error))?;
    let reader = encoding.into_iter().fold(DtaReader::new(), DtaReader::encoding);
    let open = || {
        let mut characteristics = reader.from_reader(BufReader::new(cursor)).read_header()?.read_schema()?;
        characteristics.skip_to_end()?;
        characteristics.into_record_reader()
    };
    open().map_err(|error| report_damage(file, error))
}

pub(super) fn read_header(cursor: FileCursor, file: &str, options: &ReadOptions) -> Result<Header> {
    let records = open_records(cursor, file, options)?;
    let names = records.schema().variables().iter().map(|variable| variable.name().to_owned()).collect();
    Ok(Header::new(file, names, options.number_duplicates))
}

/// A date in days since 1970-01-01. A week, month, quarter or half year stands for its first day.
fn convert_date(value: f64, kind: TemporalKind) -> Option<f64> {
    let count = value.floor() as i64;
    let get_start = |month_count: i64| get_month_start(month_count.checked_add(EPOCH_MONTHS)?);
    match kind {
        TemporalKind::DateTime | TemporalKind::DateTimeLeap => {
            let nanoseconds = count.rem_euclid(1000) as u32 * 1_000_000;
            Some(convert_to_days(count.div_euclid(1000) + EPOCH_DAYS * 86_400, nanoseconds))
        }
        TemporalKind::Week => Some(get_start(12 * count.div_euclid(52))? + 7.0 * count.rem_euclid(52) as f64),
        TemporalKind::Month => get_start(count),
        TemporalKind::Quarter => get_start(count.checked_mul(3)?),
        TemporalKind::HalfYear => get_start(count.checked_mul(6)?),
        _ => Some(value + EPOCH_DAYS as f64),
    }
}

/// Each code's label. Codes that share one stay apart, as `other (8)` and `other (9)`.
fn index_labels(set: &ValueLabelSet) -> HashMap<i32, String> {
    let mut counts = HashMap::<&str, usize>::default();
    set.entries().iter().for_each(|entry| *counts.entry(entry.label()).or_default() += 1);
    let get_name = |code: i32, label: &str| if counts[label] > 1 { format!("{label} ({code})") } else { label.into() };
    set.entries().iter().map(|entry| (entry.value(), normalize(&get_name(entry.value(), entry.label())))).collect()
}

struct Column {
    field: usize,
    column_type: ColumnType,
    date_kind: Option<TemporalKind>,
    labels: HashMap<i32, String>,
}

impl Column {
    fn new(field: usize, variable: &Variable, label_table: &ValueLabelTable) -> Self {
        let is_string = matches!(variable.variable_type(), VariableType::FixedString(_) | VariableType::LongString);
        // A year is a number already.
        let date_kind = TemporalKind::from_format(variable.format()).filter(|&kind| kind != TemporalKind::Year);
        let labels = label_table.get(variable.value_label_name()).map(index_labels).unwrap_or_default();
        let column_type = match variable.variable_type() {
            _ if is_string => ColumnType::Typed,
            _ if date_kind.is_some() => ColumnType::Date,
            _ if !labels.is_empty() => ColumnType::Coded,
            VariableType::Float => ColumnType::Single,
            _ => ColumnType::Typed,
        };
        Self { field, column_type, date_kind, labels }
    }

    /// `None` if the value is out of range, or refers to a string that the file lacks.
    fn push(&self, values: &mut Values, value: Value<'_>, long_strings: &LongStringTable) -> Option<()> {
        let mut push_string = |string: &str| match string {
            // This is Stata's null for strings.
            "" => values.numbers.push(f64::NAN),
            _ => values.push_label(string, f64::NAN),
        };
        let number = match value {
            Value::Byte(value) => value.present().map(f64::from),
            Value::Int(value) => value.present().map(f64::from),
            Value::Long(value) => value.present().map(f64::from),
            Value::Float(value) => value.present().map(f64::from),
            Value::Double(value) => value.present(),
            Value::String(string) => {
                push_string(&string);
                return Some(());
            }
            Value::LongStringRef(key) if key.variable() == 0 => None,
            Value::LongStringRef(key) => {
                return long_strings.get(&(key.variable(), key.observation()))?.as_deref().map(push_string);
            }
        };
        match (number, self.date_kind) {
            (Some(number), Some(kind)) => values.numbers.push(convert_date(number, kind)?),
            (Some(number), _) if let Some(label) = self.find_label(number) => {
                let level_count = values.labels.levels.len();
                values.push_label(label, number);
                if values.labels.levels.len() > level_count {
                    values.is_categorical = true;
                    values.level_ranks.push((label.clone(), number as i64));
                }
            }
            _ => values.numbers.push(number.unwrap_or(f64::NAN)),
        }
        Some(())
    }

    fn find_label(&self, number: f64) -> Option<&String> {
        self.labels.get(&(number as i32)).filter(|_| f64::from(number as i32) == number)
    }
}

/// Reads what follows the records.
fn read_tables(mut records: Records) -> Result<(LongStringTable, ValueLabelTable), DtaError> {
    let (mut long_strings, mut label_table) = (LongStringTable::default(), ValueLabelTable::new());
    records.skip_to_end()?;
    let mut reader = records.into_long_string_reader()?;
    let encoding = reader.encoding();
    while let Some(string) = reader.read_long_string()? {
        long_strings.insert((string.variable(), string.observation()), string.data_str(encoding).map(String::from));
    }
    reader.into_value_label_reader()?.read_remaining_into(&mut label_table)?;
    Ok((long_strings, label_table))
}

pub(super) fn make_reader<'a>(
    input: &Input,
    header: &'a Header,
    fields: Vec<usize>,
    options: &ReadOptions,
) -> Result<Reader<'a>> {
    let file = &header.file;
    let open = || open_records(input.open().map_err(|error| Error::file(file, error))?, file, options);
    let (long_strings, label_table) = read_tables(open()?).map_err(|error| report_damage(file, error))?;
    let mut records = open()?;
    let (variables, total_row_count) = (records.schema().variables(), records.header().observation_count());
    let make_column = |field: usize| Some(Column::new(field, variables.get(field)?, &label_table));
    let columns: Vec<Column> = fields.into_iter().map(make_column).collect::<Option<_>>().ok_or(Error::Changed)?;
    let is_string = |&field: &usize| matches!(variables[field].variable_type(), VariableType::FixedString(_));
    let string_fields: Vec<usize> = (0..variables.len()).filter(is_string).collect();
    let chunk_row_count = (CELLS_PER_CHUNK / columns.len().max(1)).max(256);
    let mut read_chunk = move || {
        let mut values: Vec<Values> = columns.iter().map(|column| Values::new(column.column_type, 0)).collect();
        let (mut row_count, mut total_labels) = (0, Vec::new());
        while row_count < chunk_row_count
            && let Some(record) = records.read_lazy_record().map_err(|error| report_damage(file, error))?
        {
            for (column, values) in columns.iter().zip(&mut values) {
                let value = record.value(column.field).map_err(|error| report_damage(file, error))?;
                let reason = || format!("a value of {:?} does not decode", header.names[column.field]);
                column.push(values, value, &long_strings).ok_or_else(|| report_damage(file, reason()))?;
            }
            let find_label = |&field: &usize| match record.value(field) {
                Ok(Value::String(label)) => {
                    classify_total_label(label.as_bytes()).map(|kind| (kind, label.into_owned()))
                }
                _ => None,
            };
            total_labels.extend(string_fields.iter().filter_map(find_label).max().map(|(_, label)| (row_count, label)));
            row_count += 1;
        }
        let mut chunk = Chunk::new(file, None, values, row_count);
        chunk.total_labels = total_labels;
        Ok(chunk)
    };
    let mut done_count = 0;
    Ok(Box::new(move || {
        let mut chunks: Vec<Chunk> = (0..CHUNKS_PER_BATCH).map(|_| read_chunk()).collect::<Result<_>>()?;
        chunks.retain(|chunk| chunk.len() > 0);
        done_count += chunks.iter().map(Chunk::len).sum::<usize>();
        Ok((chunks, done_count as f64 / total_row_count.max(1) as f64))
    }))
}
