//! Arrow arrays as values. The type decides what a cell is.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, UInt64Array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, TimeUnit};
use foldhash::HashMap;

use super::dates::{convert_to_days, get_month_start};
use super::{ColumnType, UNREADABLE_KEY, Values};

/// The metadata that marks a categorical whose array is no dictionary, or whose dictionary has no declared order.
pub(super) const UNORDERED_KEY: &str = "leastsq:unordered";

/// The error is why the column cannot be used.
type Result<T> = std::result::Result<T, String>;

/// By default, a cast turns a value that it cannot convert into a null.
fn cast(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, data_type, &options).map_err(|error| format!("{error}; correct or remove that value"))
}

/// Calls `visit` with each cell of an array of strings. Returns whether it is one.
pub(super) fn visit_strings(array: &dyn Array, visit: impl FnMut(Option<&str>)) -> bool {
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().for_each(visit),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().for_each(visit),
        DataType::Utf8View => array.as_string_view().iter().for_each(visit),
        _ => return false,
    }
    true
}

/// The distinct entries that a dictionary array uses, their keys, and each row's index among them.
///
/// The cost follows the rows, although a slice shares the whole dictionary.
pub(super) fn compact_dictionary(array: &dyn Array) -> Result<(ArrayRef, Vec<u64>, Vec<Option<usize>>)> {
    let (dictionary, mut indices, mut used_keys) = (array.as_any_dictionary(), HashMap::default(), Vec::new());
    let mut add_key = |key: u64| {
        *indices.entry(key).or_insert_with(|| {
            used_keys.push(key);
            used_keys.len() - 1
        })
    };
    let keys = cast(dictionary.keys(), &DataType::UInt64)?;
    let rows = keys.as_primitive::<UInt64Type>().iter().map(|key| key.map(&mut add_key)).collect();
    let options = Some(arrow_select::take::TakeOptions { check_bounds: true });
    let entries = arrow_select::take::take(dictionary.values(), &UInt64Array::from(used_keys.clone()), options);
    Ok((entries.map_err(|error| error.to_string())?, used_keys, rows))
}

fn append_dictionary(values: &mut Values, array: &dyn Array, field: &Field) -> Result<()> {
    let ((entries, keys, rows), mut levels) = (compact_dictionary(array)?, Values::default());
    append(&mut levels, &entries, field)?;
    (values.column_type, values.is_categorical) = (levels.column_type, true);
    values.extend_from_rows(&levels, rows.into_iter());
    // The keys of a polars `Categorical` follow first appearance in the process. Those of an `Enum` are declared.
    if !field.metadata().keys().any(|key| key == UNORDERED_KEY || key.starts_with("_PL_CATEGORICAL")) {
        let present = keys.into_iter().enumerate().filter(|&(index, _)| !levels.is_missing(index));
        values.level_ranks.extend(present.map(|(index, key)| (levels.get_level(index), key as i64)));
    }
    Ok(())
}

fn convert_ticks_to_days(ticks: i64, unit: TimeUnit) -> f64 {
    let ticks_per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let nanoseconds = ticks.rem_euclid(ticks_per_second) * (1_000_000_000 / ticks_per_second);
    convert_to_days(ticks.div_euclid(ticks_per_second), nanoseconds as u32)
}

/// The start of a pandas `Period` in days. `frequency` is such as `M` or `Q-DEC`.
fn convert_period(ordinal: i64, frequency: &str) -> Option<f64> {
    match frequency.trim_start_matches(|character: char| character.is_ascii_digit()) {
        "Y-DEC" | "A-DEC" => get_month_start(ordinal.checked_mul(12)?),
        "Q-DEC" => get_month_start(ordinal.checked_mul(3)?),
        "M" => get_month_start(ordinal),
        // Week 1 starts on Monday, 1969-12-29.
        "W-SUN" => Some(7.0 * ordinal as f64 - 10.0),
        "D" => Some(ordinal as f64),
        "h" | "H" => Some(convert_to_days(ordinal.checked_mul(3600)?, 0)),
        "min" | "T" => Some(convert_to_days(ordinal.checked_mul(60)?, 0)),
        "s" | "S" => Some(convert_to_days(ordinal, 0)),
        _ => None,
    }
}

fn find_period_frequency(field: &Field) -> Option<String> {
    let metadata = field.extension_type_metadata().filter(|_| field.extension_type_name() == Some("pandas.period"))?;
    Some(serde_json::from_str::<serde_json::Value>(metadata).ok()?["freq"].as_str()?.to_owned())
}

fn append_dates(values: &mut Values, array: &dyn Array, convert: impl Fn(i64) -> Result<f64>) -> Result<()> {
    values.column_type = ColumnType::Date;
    for ticks in cast(array, &DataType::Int64)?.as_primitive::<Int64Type>() {
        values.numbers.push(ticks.map_or(Ok(f64::NAN), &convert)?);
    }
    Ok(())
}

fn append_numbers(values: &mut Values, array: &dyn Array) -> Result<()> {
    let Some(numbers) = array.as_primitive_opt::<Float64Type>() else {
        return append_numbers(values, &cast(array, &DataType::Float64)?);
    };
    let start = values.numbers.len();
    values.numbers.extend_from_slice(numbers.values());
    if numbers.null_count() > 0 {
        (0..numbers.len()).filter(|&row| numbers.is_null(row)).for_each(|row| values.numbers[start + row] = f64::NAN);
    }
    Ok(())
}

/// The shortest decimal that rounds to a half-precision number, which is what a text file of the column would hold.
fn widen_half(half: <Float16Type as ArrowPrimitiveType>::Native) -> f64 {
    let mut decimals = (0..5).filter_map(|precision| format!("{:.precision$e}", half.to_f64()).parse().ok());
    let rounds_back = |&decimal: &f64| <Float16Type as ArrowPrimitiveType>::Native::from_f64(decimal) == half;
    decimals.find(rounds_back).unwrap_or(f64::NAN)
}

/// Adds the cells of an array of the column `field`.
pub(super) fn append(values: &mut Values, array: &dyn Array, field: &Field) -> Result<()> {
    values.column_type = ColumnType::Typed;
    if !field.metadata().is_empty() {
        field.metadata().get(UNREADABLE_KEY).map_or(Ok(()), |reason| Err(reason.clone()))?;
        values.is_categorical |= field.metadata().contains_key(UNORDERED_KEY);
    }
    match *array.data_type() {
        DataType::Float64 => append_numbers(values, array),
        DataType::Dictionary(..) => append_dictionary(values, array, field),
        DataType::Int64 if let Some(frequency) = find_period_frequency(field) => {
            let reason = || format!("its periods have the frequency {frequency}; convert them with to_timestamp()");
            append_dates(values, array, |ordinal| convert_period(ordinal, &frequency).ok_or_else(reason))
        }
        DataType::Date32 => append_dates(values, array, |days| Ok(days as f64)),
        DataType::Date64 => {
            append_dates(values, array, |ticks| Ok(convert_ticks_to_days(ticks, TimeUnit::Millisecond)))
        }
        DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            append_dates(values, array, |ticks| Ok(convert_ticks_to_days(ticks, unit)))
        }
        DataType::Float32 => {
            values.column_type = ColumnType::Single;
            append_numbers(values, array)
        }
        DataType::Float16 => {
            let halves = array.as_primitive::<Float16Type>().iter();
            values.numbers.extend(halves.map(|half| half.map_or(f64::NAN, widen_half)));
            Ok(())
        }
        DataType::Boolean => {
            for cell in array.as_boolean() {
                match cell {
                    Some(value) => values.push_label(if value { "TRUE" } else { "FALSE" }, f64::NAN),
                    None => values.numbers.push(f64::NAN),
                }
            }
            Ok(())
        }
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            append(values, &cast(array, &DataType::LargeUtf8)?, field)
        }
        ref data_type if data_type.is_numeric() || data_type.is_null() => append_numbers(values, array),
        ref data_type => {
            let push = |cell: Option<&str>| match cell {
                Some(label) => values.push_label(label, f64::NAN),
                None => values.numbers.push(f64::NAN),
            };
            visit_strings(array, push)
                .ok_or_else(|| format!("its type is {data_type}; give numbers, strings, booleans or dates"))
        }
    }
}
