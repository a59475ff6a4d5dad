//! What a formula has learned of its table: the levels, the transforms and the coding of each term.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::formats::SavedReading;
use super::plan::{Plan, list_columns};
use super::survey::Survey;
use super::transform::Transform;
use crate::error::list_levels;
use crate::formula::{Expr, Operator};
use crate::table::normalize;
use crate::{Error, LevelCase, Result, limits};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Variable {
    pub expression: Expr,
    /// The first is the reference. `None` for numbers.
    pub levels: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Part {
    pub variable: usize,
    /// Whether a factor has a dummy for its reference level too.
    pub all_levels: bool,
}

/// Turns rows into design matrices as it turned those it learned from.
///
/// Its serialised form is part of the saved model's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Encoder {
    formula: String,
    pub(super) response: Expr,
    intercept: bool,
    pub(super) variables: Vec<Variable>,
    pub(super) terms: Vec<Vec<Part>>,
    pub(super) transforms: BTreeMap<String, Transform>,
    pub(super) fold_case: bool,
    /// A code such as -999 that meant no value in training must not become a value in new rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) missing: Vec<String>,
    /// Version 1 of the format has none.
    #[serde(default)]
    pub(super) reading: SavedReading,
}

/// A term of the formula.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TermInfo {
    /// Its name, as R gives it.
    pub label: String,
    /// Its columns of the design matrix, which has none for the intercept.
    pub columns: Range<usize>,
    /// Numbers for the variables in it. One term contains another when it has all of its variables.
    pub variables: Vec<usize>,
    /// The table's columns that it is made from. A sum of several columns counts as a column of its own.
    pub sources: Vec<String>,
    /// Whether it has a polynomial or a power in it.
    pub has_power: bool,
    /// Whether it has a logarithm in it.
    pub has_logarithm: bool,
}

impl Variable {
    fn new(expression: &Expr, plan: &Plan, survey: &Survey, columns: &HashMap<&str, usize>) -> Result<Self> {
        let mut levels = match (expression, Call::of(expression)?) {
            (Expr::Name(name), _) => survey.find_levels(plan, columns[&name[..]], false)?,
            (_, Some(Call::Factor { column, .. })) => survey.find_levels(plan, columns[column], true)?,
            _ if expression.bare().is_logical() => Some(vec!["FALSE".to_owned(), "TRUE".to_owned()]),
            _ => None,
        };
        if let Some([only]) = levels.as_deref() {
            return Err(Error::term(
                expression,
                format!("it has only the level {only:?} in the rows used; leave it out"),
            ));
        }
        if let (Some(levels), Some(Call::Factor { reference: Some(reference), .. })) =
            (&mut levels, Call::of(expression)?)
        {
            let index = find_reference(levels, reference).map_err(|reason| Error::term(expression, reason))?;
            levels[..=index].rotate_right(1);
        }
        Ok(Self { expression: expression.clone(), levels })
    }

    /// The column that it is, by itself or inside `factor()`.
    pub(super) fn get_column(&self) -> Option<&str> {
        match Call::of(&self.expression) {
            Ok(Some(Call::Factor { column, .. })) => Some(column),
            _ => self.expression.name(),
        }
    }

    pub(super) fn width(&self, all_levels: bool) -> usize {
        match (&self.levels, Call::of(&self.expression)) {
            (Some(levels), _) => levels.len() - usize::from(!all_levels),
            (_, Ok(Some(Call::Poly { degree, .. }))) => degree,
            _ => 1,
        }
    }
}

/// The index of the level that `relevel`'s `ref` names. As in R, a small number counts the levels from 1.
fn find_reference(levels: &[String], reference: &Expr) -> Result<usize, String> {
    let (by_name, by_position) = match *reference {
        Expr::Number(number) => (
            levels.iter().position(|level| level.parse() == Ok(number)),
            (0..levels.len()).find(|&index| (index + 1) as f64 == number),
        ),
        Expr::Text(ref text) => (levels.iter().position(|level| *level == normalize(text)), None),
        _ => (None, None),
    };
    match (by_name, by_position) {
        (Some(named), Some(counted)) if named != counted => Err(format!(
            "ref = {reference} is ambiguous; write ref = {:?} for the level of that name, or ref = {:?} for level number {reference}",
            levels[named], levels[counted]
        )),
        _ => by_name.or(by_position).ok_or_else(|| format!("there is no level {reference}; {}", list_levels(levels))),
    }
}

fn list_sources(expression: &Expr) -> Vec<String> {
    let (columns, mut has_sum) = (list_columns([expression], std::iter::empty()), false);
    expression.visit(&mut |node| has_sum |= matches!(node, Expr::Sum(_)));
    if has_sum && columns.len() > 1 { vec![expression.to_string()] } else { columns }
}

impl Encoder {
    /// With the transforms still to be learned.
    pub(super) fn new(plan: &Plan, survey: &Survey) -> Result<Self> {
        let columns: HashMap<&str, usize> = plan.columns.iter().map(|column| &column.name[..]).zip(0..).collect();
        let variables: Vec<Variable> =
            plan.variables.iter().map(|expr| Variable::new(expr, plan, survey, &columns)).collect::<Result<_>>()?;
        let mut compared = Vec::new();
        plan.variables
            .iter()
            .chain([&plan.response])
            .for_each(|expr| expr.visit(&mut |node| compared.extend(node.text_comparison())));
        compared.into_iter().try_for_each(|(name, ..)| survey.check_case(plan, columns[name]))?;
        let is_factor = |variable: usize| variables[variable].levels.is_some();
        // A factor needs contrasts alone where an earlier term has all the rest of its term, as that supplies the level.
        let (mut terms, mut earlier, mut containing) =
            (Vec::new(), HashSet::<&[usize]>::default(), vec![Vec::<&[usize]>::new(); variables.len()]);
        for term in &plan.terms {
            let part = |&variable: &usize| {
                let rest: Vec<usize> = term.iter().copied().filter(|&other| other != variable).collect();
                let covered = || {
                    rest.is_empty()
                        || earlier.contains(&rest[..])
                        || containing[rest[0]].iter().any(|other| rest.iter().all(|v| other.contains(v)))
                };
                Part { variable, all_levels: is_factor(variable) && !covered() }
            };
            terms.push(term.iter().map(part).collect::<Vec<Part>>());
            earlier.insert(term);
            term.iter().for_each(|&variable| containing[variable].push(term));
        }
        if let Some(first) =
            terms.iter_mut().flatten().find(|part| is_factor(part.variable)).filter(|_| !plan.intercept)
        {
            first.all_levels = true;
        }
        let (formula, response, fold_case) =
            (plan.formula.clone(), plan.response.clone(), plan.level_case == LevelCase::Fold);
        let encoder = Self {
            formula,
            response,
            intercept: plan.intercept,
            variables,
            terms,
            transforms: BTreeMap::new(),
            fold_case,
            missing: plan.missing.clone(),
            reading: SavedReading::new(plan, survey),
        };
        match encoder.n_features() {
            0..=limits::COLUMNS => Ok(encoder),
            _ => Err(Error::TooLarge(format!(
                "the formula expands to over {} columns; use fewer levels or interactions",
                limits::COLUMNS
            ))),
        }
    }

    /// Whether its parts fit together, which those from a damaged file may not.
    pub fn is_sound(&self) -> bool {
        let variable_is_sound = |variable: &Variable| match Call::of(&variable.expression) {
            Ok(Some(Call::Poly { degree, raw: false, .. })) => {
                variable.levels.is_none()
                    && self
                        .transforms
                        .get(&variable.expression.to_string())
                        .is_some_and(|known| known.alpha.len() == degree)
            }
            call => call.is_ok() && variable.levels.as_ref().is_none_or(|levels| levels.len() >= 2),
        };
        self.variables.iter().all(variable_is_sound)
            && self
                .terms
                .iter()
                .all(|term| !term.is_empty() && term.iter().all(|part| part.variable < self.variables.len()))
            && self
                .transforms
                .values()
                .all(|known| known.alpha.is_empty() || known.norms.len() == known.alpha.len() + 1)
            && self.n_features() <= limits::COLUMNS
    }

    /// The formula, with columns spelt as in the table.
    pub fn formula(&self) -> &str {
        &self.formula
    }

    /// The left side of the formula.
    pub fn response(&self) -> String {
        self.response.to_string()
    }

    /// Whether the response is anything but a plain column.
    pub fn transforms_response(&self) -> bool {
        self.response.bare().name().is_none()
    }

    /// Whether the formula has an intercept.
    pub fn has_intercept(&self) -> bool {
        self.intercept
    }

    pub(super) fn width(&self, term: &[Part]) -> usize {
        term.iter()
            .fold(1, |width: usize, part| width.saturating_mul(self.variables[part.variable].width(part.all_levels)))
    }

    /// The number of columns in the design matrix, which has none for the intercept.
    pub fn n_features(&self) -> usize {
        self.terms.iter().fold(0, |count, term| count.saturating_add(self.width(term)))
    }

    /// The terms, from main effects up.
    pub fn terms(&self) -> Vec<TermInfo> {
        let mut end = 0;
        let info = |term: &Vec<Part>| {
            let labels: Vec<String> =
                term.iter().map(|part| self.variables[part.variable].expression.to_string()).collect();
            let expressions = term.iter().map(|part| &self.variables[part.variable].expression);
            let (mut has_power, mut has_logarithm) = (false, false);
            for expression in expressions.clone() {
                expression.visit(&mut |node| match node {
                    Expr::Binary(Operator::Power, _) => has_power = true,
                    Expr::Call(name, _) if name == "poly" => has_power = true,
                    Expr::Call(name, _) if name.starts_with("log") => has_logarithm = true,
                    _ => {}
                });
            }
            let start = end;
            end += self.width(term);
            TermInfo {
                label: labels.join(":"),
                columns: start..end,
                variables: term.iter().map(|part| part.variable).collect(),
                sources: expressions.flat_map(list_sources).collect::<BTreeSet<String>>().into_iter().collect(),
                has_power,
                has_logarithm,
            }
        };
        self.terms.iter().map(info).collect()
    }
}
