//! Dates and times as days since 1970-01-01, and the inference of their format in text.

use chrono::format::{Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub(crate) const ISO_FORMAT: &str = "%Y-%m-%d";
const SECONDS_PER_DAY: f64 = 86_400.0;
/// Formats that the data can confirm. `%B` also reads a month's abbreviation.
const COMPLETE_FORMATS: [&str; 15] = [
    ISO_FORMAT,
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %B %d, %Y",
    "%H:%M:%S%.f",
];
/// Formats that leave out the century, or that other labels share. They are only suggested.
const INCOMPLETE_FORMATS: [&str; 7] = ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d-%B-%y", "%H:%M"];
/// What may follow a date. Each is tried without a UTC offset and with one.
const TIME_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// Every source goes through this, so that one instant gives the same bits from all.
pub(super) fn convert_to_days(seconds: i64, nanoseconds: u32) -> f64 {
    (seconds as f64 + f64::from(nanoseconds) / 1e9) / SECONDS_PER_DAY
}

/// The first day of a month, counted from January 1970.
#[cfg(any(feature = "arrow", feature = "stata"))]
pub(super) fn get_month_start(month_index: i64) -> Option<f64> {
    let year = i32::try_from(1970 + month_index.div_euclid(12)).ok()?;
    NaiveDate::from_ymd_opt(year, 1 + month_index.rem_euclid(12) as u32, 1).map(|date| date.to_epoch_days().into())
}

/// In ISO 8601 to the microsecond, with no time at midnight.
pub(crate) fn format_date(days: f64) -> String {
    let microseconds = days.floor() as i128 * 86_400_000_000 + ((days - days.floor()) * 8.64e10).round() as i128;
    match i64::try_from(microseconds).ok().and_then(DateTime::from_timestamp_micros) {
        Some(instant) if days.fract() == 0.0 => instant.date_naive().to_string(),
        Some(instant) => instant.naive_utc().to_string(),
        None => days.to_string(),
    }
}

fn parse_time(date: &Parsed, text: &str, format: &str) -> Option<Parsed> {
    let mut parsed = date.clone();
    let zone = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?.trim_start();
    (["", "UTC"].contains(&zone) || parse(&mut parsed, zone, StrftimeItems::new("%#z")).is_ok()).then_some(parsed)
}

/// Reads a date in `format`, and any time after it. A time with an offset is converted to UTC.
pub(crate) fn parse_date(text: &str, format: &str) -> Option<f64> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    if !rest.is_empty() {
        let time = rest.strip_prefix(['T', ' ', ','])?.trim_start();
        parsed = TIME_FORMATS.iter().find_map(|format| parse_time(&parsed, time, format))?;
    }
    let has_year = parsed.year().is_some() || parsed.year_mod_100().is_some();
    // These fail where the field is set already. A format such as `%Y-%m` means the start of the period.
    if has_year && parsed.ordinal().is_none() {
        _ = (parsed.set_month(1), parsed.set_day(1));
    }
    let date = if has_year || parsed.month().is_some() { parsed.to_naive_date().ok()? } else { NaiveDate::default() };
    // `%Y` takes any number of digits, and would read 01/02/21 as the year 21.
    (date.year() >= 1000).then_some(())?;
    let time = if has_year && parsed.minute().is_none() { NaiveTime::MIN } else { parsed.to_naive_time().ok()? };
    let instant = date.and_time(time).and_utc();
    let seconds = instant.timestamp() - i64::from(parsed.offset().unwrap_or(0));
    Some(convert_to_days(seconds, instant.timestamp_subsec_nanos()))
}

/// Refuses a `format` that is no `strftime` format.
pub(super) fn check_date_format(format: &str) -> Result<()> {
    if format.contains('%') && StrftimeItems::new(format).parse().is_ok() {
        return Ok(());
    }
    let reason = format!("--date-format is {format:?}; expected a strftime format such as \"%d/%m/%Y\"");
    Err(Error::file("the table", reason))
}

fn list_formats(given: Option<&str>) -> impl Iterator<Item = &str> + Clone {
    given.into_iter().chain(COMPLETE_FORMATS).chain(INCOMPLETE_FORMATS)
}

/// How many of a column's labels each date format reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DateEvidence {
    /// The cells that are labels.
    cell_count: u64,
    /// For each of [`list_formats`]. Empty while all are zero.
    match_counts: Vec<u64>,
}

impl DateEvidence {
    /// From the distinct labels and the rows that have each. `given` is the user's format.
    pub fn measure(labels: &[String], row_counts: &[u64], given: Option<&str>) -> Self {
        /// A column whose first labels include no date is not searched further, as identifiers are many.
        const MAX_MISMATCHES: usize = 16;
        let (mut evidence, formats) = (Self::default(), Vec::from_iter(list_formats(given)));
        for (index, (label, &count)) in labels.iter().zip(row_counts).filter(|pair| *pair.1 > 0).enumerate() {
            evidence.cell_count += count;
            let is_searched = index < MAX_MISMATCHES || !evidence.match_counts.is_empty();
            if is_searched && label.len() <= 64 && label.contains(|character: char| character.is_ascii_digit()) {
                for format_index in (0..formats.len()).filter(|&k| parse_date(label, formats[k]).is_some()) {
                    evidence.match_counts.resize(formats.len(), 0);
                    evidence.match_counts[format_index] += count;
                }
            }
        }
        evidence
    }

    pub fn merge(&mut self, other: &Self) {
        self.cell_count += other.cell_count;
        self.match_counts.resize(self.match_counts.len().max(other.match_counts.len()), 0);
        self.match_counts.iter_mut().zip(&other.match_counts).for_each(|(own, other)| *own += other);
    }

    pub fn has_matches(&self) -> bool {
        !self.match_counts.is_empty()
    }

    /// The format that reads the most labels, or `None` if none reads over half.
    ///
    /// A tie goes to `given`. The error is a remedy for any other.
    pub fn choose_format(&self, given: Option<&str>) -> Result<Option<String>, String> {
        let max_count = self.match_counts.iter().copied().max().unwrap_or(0);
        let counted = list_formats(given).zip(&self.match_counts);
        let best: Vec<&str> = counted.filter(|pair| *pair.1 == max_count).map(|pair| pair.0).collect();
        let preferred = given.filter(|format| best.contains(format));
        match (preferred, &best[..]) {
            _ if 2 * max_count <= self.cell_count => Ok(None),
            (Some(format), _) => Ok(Some(format.to_owned())),
            (None, [format]) if COMPLETE_FORMATS.contains(format) => Ok(Some((*format).to_owned())),
            _ => {
                let formats: Vec<String> = best.iter().map(|format| format!("--date-format {format:?}")).collect();
                Err(format!("a date or time whose format the column does not settle; pass {}", formats.join(" or ")))
            }
        }
    }
}
