//! Evaluates expressions on rows. Sums, products and whole powers keep their low words.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use leastsq_kernels::{Dd, vectorized};

use super::calls::Call;
use super::formats::SavedReading;
use super::levels::{describe_non_number, fold_level};
use super::transform::Transform;
use crate::formula::{Expr, Operator};
use crate::table::{Chunk, ColumnType, ISO_FORMAT, Values, normalize, normalize_boolean, parse_date};
use crate::{Error, Result};

/// A column of numbers, with what rounding took from them if that is known.
#[derive(Clone)]
pub(super) struct Numbers<'a> {
    pub hi: Cow<'a, [f64]>,
    pub lo: Option<Vec<f64>>,
}

impl From<Vec<f64>> for Numbers<'_> {
    fn from(hi: Vec<f64>) -> Self {
        Self { hi: hi.into(), lo: None }
    }
}

impl Numbers<'_> {
    fn map(&self, function: impl Fn(f64) -> f64) -> Numbers<'static> {
        self.hi.iter().map(|&value| function(value)).collect::<Vec<f64>>().into()
    }

    fn combine(&self, other: &Numbers<'_>, operation: impl Fn(Dd, Dd) -> Dd) -> Numbers<'static> {
        let (mut hi, mut lo) = (vec![0.0; self.hi.len()], vec![0.0; self.hi.len()]);
        let get =
            |numbers: &Numbers<'_>, i: usize| Dd { hi: numbers.hi[i], lo: numbers.lo.as_ref().map_or(0.0, |lo| lo[i]) };
        vectorized(
            #[inline(always)]
            || {
                for (i, (hi, lo)) in hi.iter_mut().zip(&mut lo).enumerate() {
                    Dd { hi: *hi, lo: *lo } = operation(get(self, i), get(other, i));
                }
            },
        );
        Numbers { hi: hi.into(), lo: lo.iter().any(|&lo| lo != 0.0).then_some(lo) }
    }

    pub fn times(&self, other: &Numbers<'_>) -> Numbers<'static> {
        self.combine(other, |a, b| a * b)
    }
}

/// 0 for zero, NaN for NaN, and otherwise 1.
#[inline(always)]
fn convert_to_truth(value: f64) -> f64 {
    if value.is_nan() { value } else { f64::from(value != 0.0) }
}

/// The number or the date that a level spells.
pub(super) fn parse_level_value(level: &str) -> Option<f64> {
    level
        .parse()
        .ok()
        .or_else(|| parse_date(level, ISO_FORMAT))
        .filter(|value| !value.is_nan())
        .map(|value| value + 0.0)
}

/// Some rows of a chunk, with the names of its columns.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub chunk: &'a Chunk,
    pub rows: Range<usize>,
    pub columns: &'a HashMap<&'a str, usize>,
    pub transforms: &'a BTreeMap<String, Transform>,
    pub fold_case: bool,
    pub reading: &'a SavedReading,
    /// Whether the numbers go into a comparison, where an `f32` must equal the literal that it was rounded from.
    pub is_comparing: bool,
}

impl<'a> Scope<'a> {
    pub fn column(&self, name: &str) -> &'a Values {
        &self.chunk.columns[self.columns[name]]
    }

    /// The columns of a numeric variable, all finite.
    pub fn variable(&self, expr: &Expr) -> Result<Vec<Numbers<'a>>> {
        let columns = match Call::of(expr)? {
            Some(Call::Poly { argument, degree, raw: true }) => {
                let base = self.numbers(argument)?;
                std::iter::successors(Some(base.clone()), |power| Some(power.times(&base))).take(degree).collect()
            }
            Some(Call::Poly { argument, .. }) => self.transformed(expr, argument)?,
            _ => vec![self.numbers(expr)?],
        };
        columns.iter().try_for_each(|column| self.check_finite(expr, &column.hi))?;
        Ok(columns)
    }

    pub fn check_finite(&self, term: &dyn ToString, values: &[f64]) -> Result<()> {
        if vectorized(
            #[inline(always)]
            || values.iter().fold(true, |all, value| all & value.is_finite()),
        ) {
            return Ok(());
        }
        let (row, value) = self.rows.clone().zip(values).find(|pair| !pair.1.is_finite()).expect("one was just seen");
        let reason = "which is not finite; correct or remove the row, or use a term that is defined there";
        Err(Error::cell(self.chunk.locate(row), term.to_string(), &value.to_string(), reason))
    }

    fn transformed(&self, expr: &Expr, argument: &Expr) -> Result<Vec<Numbers<'a>>> {
        let transform =
            self.transforms.get(&expr.to_string()).ok_or_else(|| Error::term(expr, "the model has not learned it"))?;
        Ok(transform.apply(&self.numbers(argument)?.hi).into_iter().map(Numbers::from).collect())
    }

    pub fn numbers(&self, expr: &Expr) -> Result<Numbers<'a>> {
        Ok(match expr {
            Expr::Name(name) => self.read_column(name)?,
            &Expr::Number(value) => vec![value; self.rows.len()].into(),
            &Expr::Bool(value) => vec![f64::from(u8::from(value)); self.rows.len()].into(),
            Expr::Text(text) if let Some(days) = parse_date(text, ISO_FORMAT) => vec![days; self.rows.len()].into(),
            Expr::Group(inner) => self.numbers(inner)?,
            Expr::Not(inner) => self.numbers(inner)?.map(|value| 1.0 - convert_to_truth(value)),
            Expr::Negate(inner) => self.numbers(inner).map(|inner| inner.combine(&inner, |a, _| -a))?,
            Expr::Sum(parts) => parts[1..].iter().try_fold(self.numbers(&parts[0].1)?, |sum, (subtracted, part)| {
                self.numbers(part).map(|part| {
                    if *subtracted { sum.combine(&part, |a, b| a - b) } else { sum.combine(&part, |a, b| a + b) }
                })
            })?,
            _ if let Some((name, text, equal)) = expr.text_comparison() => self.compare_with_text(name, text, equal),
            Expr::Binary(operator, sides) if *operator != Operator::Colon => self.binary(*operator, sides)?,
            _ => match Call::of(expr)? {
                Some(Call::Identity(inner)) => self.numbers(inner)?,
                Some(Call::Function(function, argument)) => self.numbers(argument)?.map(function),
                Some(Call::Log { argument, base }) => self.numbers(argument)?.map(|value| value.log(base)),
                Some(Call::Scale(argument)) => self.transformed(expr, argument)?.swap_remove(0),
                _ => return Err(Error::term(expr, "one number for each row is needed here")),
            },
        })
    }

    fn read_column(&self, name: &str) -> Result<Numbers<'a>> {
        let (values, date_format) = (self.column(name), self.reading.get_date_format(name));
        let report = |row, reason: &str| Error::cell(self.chunk.locate(row), name, &values.get_level(row), reason);
        let is_date = values.column_type == ColumnType::Date;
        if is_date != date_format.is_some() && !self.rows.is_empty() {
            let reason = match is_date {
                true => "a date, where the model has numbers; give the column one type throughout",
                false => {
                    "which is not stored as a date, where the model has dates; give the column one type throughout"
                }
            };
            return Err(report(self.rows.start, reason));
        }
        let numbers = Numbers { hi: values.numbers[self.rows.clone()].into(), lo: None };
        if self.is_comparing && values.column_type == ColumnType::Single {
            return Ok(numbers.map(|number| values.convert_for_comparison(number)));
        } else if values.labels.levels.is_empty() {
            return Ok(numbers);
        }
        let get_number = |row: usize| match values.labels.get(row).filter(|_| values.numbers[row].is_nan()) {
            None => Ok(values.numbers[row]),
            Some(label) if let word @ ("TRUE" | "FALSE") = normalize_boolean(label) => Ok(f64::from(word == "TRUE")),
            Some(label)
                if !is_date
                    && !label.contains(|character: char| character.is_ascii_digit())
                    && values.numbers.iter().all(|number| number.is_nan()) =>
            {
                Err(report(row, "which is not a number, and a response, a weight or arithmetic needs numbers"))
            }
            Some(label) => Err(report(row, &describe_non_number(&self.chunk.locate(row), label, date_format))),
        };
        Ok(self.rows.clone().map(get_number).collect::<Result<Vec<f64>>>()?.into())
    }

    fn compare_with_text(&self, name: &str, text: &str, is_equality: bool) -> Numbers<'a> {
        let (values, text) = (self.column(name), normalize(text));
        let make_key = |level: &str| match self.fold_case {
            true => fold_level(level),
            false => normalize_boolean(level).to_owned(),
        };
        let (key, number) = (make_key(&text), parse_level_value(&text));
        let label_matches: Vec<bool> = values.labels.levels.iter().map(|level| make_key(level) == key).collect();
        let is_match = |row: usize| match values.labels.get_code(row) {
            Some(code) => label_matches[code],
            None => Some(values.convert_for_comparison(values.numbers[row])) == number,
        };
        self.rows.clone().map(|row| f64::from(is_match(row) == is_equality)).collect::<Vec<f64>>().into()
    }

    fn binary(&self, operator: Operator, sides: &[Expr; 2]) -> Result<Numbers<'a>> {
        let scope =
            Self { is_comparing: self.is_comparing || matches!(operator, Operator::Compare(_)), ..self.clone() };
        let (left, right) = (scope.numbers(&sides[0])?, scope.numbers(&sides[1])?);
        Ok(match (operator, &sides[1]) {
            (Operator::Power, &Expr::Number(power)) if power.fract() == 0.0 && (1.0..=64.0).contains(&power) => {
                (1..power as usize).fold(left.clone(), |product, _| product.times(&left))
            }
            (Operator::Power, _) => left.combine(&right, |a, b| a.hi.powf(b.hi).into()),
            (Operator::Divide, _) => {
                left.combine(&right, |a, b| if b.hi == 0.0 { (a.hi / b.hi).into() } else { a / b })
            }
            (Operator::Compare(symbol), _) => left.combine(&right, |a, b| match a.hi.partial_cmp(&b.hi) {
                None => f64::NAN.into(),
                Some(order) if symbol == "!=" => f64::from(u8::from(order.is_ne())).into(),
                Some(order) => f64::from(u8::from(symbol.contains(['<', '=', '>'][(order as i8 + 1) as usize]))).into(),
            }),
            (Operator::And, _) => left.combine(&right, |a, b| (convert_to_truth(a.hi) * convert_to_truth(b.hi)).into()),
            (Operator::Or, _) => {
                left.combine(&right, |a, b| convert_to_truth(convert_to_truth(a.hi) + convert_to_truth(b.hi)).into())
            }
            _ => left.times(&right),
        })
    }
}
