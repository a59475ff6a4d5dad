//! A formula matched against a table's header, before any row is read.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::calls::Call;
use crate::formula::{Expr, Terms};
use crate::table::{ColumnSpec, Header, NumberFormat, ScanRequest};
use crate::{Error, Formula, LevelCase, Result, Table, limits};

/// Columns that play a part outside the formula. `.` passes over them, and a row that misses one is dropped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roles {
    /// The weights.
    pub weights: Option<String>,
    /// Whether they are counts of rows, and so must be whole.
    pub frequencies: bool,
    /// Labels that group the rows: clusters or folds.
    pub groups: Option<String>,
}

impl Roles {
    pub(super) fn list_columns(&self) -> impl Iterator<Item = &str> {
        self.weights.iter().chain(&self.groups).map(String::as_str)
    }

    /// With the names as the table spells them.
    pub(super) fn resolve(&self, header: &Header) -> Result<Self> {
        let resolve = |name: &Option<String>| name.as_deref().map(|name| get_spelling(header, name)).transpose();
        Ok(Self { weights: resolve(&self.weights)?, groups: resolve(&self.groups)?, ..*self })
    }
}

fn get_spelling(header: &Header, name: &str) -> Result<String> {
    header.find(name).map(|field| header.names[field].clone())
}

/// The distinct columns that some expressions read, followed by `others`.
pub(super) fn list_columns<'a>(
    expressions: impl IntoIterator<Item = &'a Expr>,
    others: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let (mut names, mut seen) = (Vec::new(), HashSet::default());
    expressions.into_iter().for_each(|expr| expr.visit(&mut |node| names.extend(node.name())));
    names.into_iter().chain(others).filter(|&name| seen.insert(name)).map(str::to_owned).collect()
}

/// How a model uses a column. Clusters and comparisons with text take labels, and set none of these.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct ColumnUsage {
    /// Inside `factor()`.
    pub is_factor: bool,
    /// As a variable by itself, which is a number or a factor as its cells are.
    pub is_bare: bool,
    /// As the response, as weights or in arithmetic.
    pub is_numeric: bool,
}

impl ColumnUsage {
    pub fn may_be_numeric(self) -> bool {
        self.is_bare || self.is_numeric
    }
}

fn record_usage<'a>(expr: &'a Expr, usages: &mut HashMap<&'a str, ColumnUsage>) {
    match (expr.name(), Call::of(expr)) {
        (Some(name), _) => usages.entry(name).or_default().is_numeric = true,
        (_, Ok(Some(Call::Factor { column, .. }))) => usages.entry(column).or_default().is_factor = true,
        _ if expr.text_comparison().is_some() => {}
        _ => expr.children().into_iter().for_each(|child| record_usage(child, usages)),
    }
}

/// Refuses calls with the wrong arguments, and chained comparisons.
fn check_expression(expr: &Expr) -> Result<()> {
    if let Some(meant) = expr.rewrite_chained_comparison() {
        return Err(Error::term(expr, format!("comparisons do not chain; join them with &, as in {meant}")));
    }
    Call::of(expr)?;
    expr.children().into_iter().try_for_each(check_expression)
}

/// The formula with its columns as the table spells them.
fn resolve_names(formula: &Formula, header: &Header) -> Result<Formula> {
    let mut formula = formula.clone();
    [&formula.response, &formula.right].into_iter().try_for_each(check_expression)?;
    let names = list_columns([&formula.response, &formula.right], std::iter::empty());
    header.find_distinct(&Vec::from_iter(names.iter().map(|name| ColumnSpec::new(name))))?;
    formula.response.rename(&|name| get_spelling(header, name))?;
    formula.right.rename(&|name| get_spelling(header, name))?;
    if matches!(formula.response, Expr::Sum(_) | Expr::Dot)
        || list_columns([&formula.response], std::iter::empty()).is_empty()
    {
        let reason = "the response is one column, or arithmetic inside I() such as I(a + b)";
        return Err(Error::term(&formula.response, reason));
    }
    Ok(formula)
}

/// What `.` leaves out although the model does not use it.
fn describe_omitted_columns(header: &Header) -> impl Iterator<Item = String> {
    let unnamed = header.names.windows(2).position(|pair| pair[0].is_empty() && !pair[1].is_empty());
    let describe_index = |&field: &usize| format!("{} is a stored index, so . leaves it out", header.names[field]);
    let notice = unnamed.map(|field| format!("column {} has no name, so . leaves it out", field + 1));
    notice.into_iter().chain(header.index_fields.iter().map(describe_index))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub formula: String,
    pub response: Expr,
    pub variables: Vec<Expr>,
    pub terms: Vec<Vec<usize>>,
    pub intercept: bool,
    pub roles: Roles,
    /// Every column to read, the response's first.
    pub columns: Vec<ColumnSpec>,
    /// For each of them.
    pub usages: Vec<ColumnUsage>,
    pub level_case: LevelCase,
    pub keep_totals: bool,
    pub keep_na: bool,
    pub missing: Vec<String>,
    pub number_format: NumberFormat,
    pub date_format: Option<String>,
    pub notices: Vec<String>,
}

impl Plan {
    /// The index of the clusters or folds among the columns.
    pub fn get_groups_index(&self) -> Option<usize> {
        self.columns.iter().position(|column| Some(&column.name) == self.roles.groups.as_ref())
    }

    /// The index of the weights among the columns.
    pub fn get_weights_index(&self) -> Option<usize> {
        self.columns.iter().position(|column| Some(&column.name) == self.roles.weights.as_ref())
    }

    /// Only the first pass looks for totals.
    pub fn make_request(&self, is_first_pass: bool) -> ScanRequest<'_> {
        ScanRequest { columns: &self.columns, finds_totals: is_first_pass && !self.keep_totals, ..Default::default() }
    }

    pub fn new(table: &Table, formula: &Formula, roles: &Roles) -> Result<Self> {
        let (header, options) = (table.get_header(), &table.options);
        let (roles, formula) = (roles.resolve(header)?, resolve_names(formula, header)?);
        let taken = list_columns([&formula.response], roles.list_columns());
        let is_in_dot = |&(field, name): &(usize, &String)| {
            !name.is_empty() && !taken.contains(name) && !header.index_fields.contains(&field)
        };
        let dot: Vec<&str> = header.names.iter().enumerate().filter(is_in_dot).map(|(_, name)| &name[..]).collect();
        let Terms { variables: mentioned, mut terms, intercept } = Terms::expand(&formula.right, &dot)?;
        terms.retain(|term| term.len() > 1 || mentioned[term[0]] != formula.response);
        if terms.len() > limits::COLUMNS {
            let reason = format!("the formula has {} terms, and the limit is {}", terms.len(), limits::COLUMNS);
            return Err(Error::TooLarge(reason));
        } else if terms.is_empty() && !intercept {
            return Err(Error::term(&formula.right, "it leaves nothing to fit; add a term or the intercept"));
        }
        let mut used: Vec<usize> = terms.iter().flatten().copied().collect();
        used.sort_unstable();
        used.dedup();
        terms.iter_mut().flatten().for_each(|variable| *variable = used.partition_point(|other| other < variable));
        let variables: Vec<Expr> = used.into_iter().map(|index| mentioned[index].clone()).collect();
        let names = list_columns([&formula.response].into_iter().chain(&variables), roles.list_columns());
        let mut usages = HashMap::<&str, ColumnUsage>::default();
        record_usage(&formula.response, &mut usages);
        roles.weights.iter().for_each(|name| usages.entry(name).or_default().is_numeric = true);
        for variable in &variables {
            match variable.name() {
                Some(name) => usages.entry(name).or_default().is_bare = true,
                None => record_usage(variable, &mut usages),
            }
        }
        let make_spec = |name: &String| ColumnSpec {
            is_case_sensitive: header.find_in_any_case(name).count() > 1,
            ..ColumnSpec::new(name)
        };
        let has_dot = formula.columns().contains(&".");
        Ok(Self {
            formula: formula.to_string(),
            columns: names.iter().map(make_spec).collect(),
            usages: names.iter().map(|name| usages.get(&name[..]).copied().unwrap_or_default()).collect(),
            response: formula.response,
            variables,
            terms,
            intercept,
            roles,
            level_case: options.level_case,
            keep_totals: options.keep_totals,
            keep_na: options.keep_na,
            missing: options.missing.clone(),
            number_format: NumberFormat::from_options(options),
            date_format: options.date_format.clone(),
            notices: describe_omitted_columns(header).filter(|_| has_dot).collect(),
        })
    }
}
