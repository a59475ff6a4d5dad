//! Expands the right side of a formula into its terms.

use foldhash::{HashMap, HashSet};

use super::{Expr, Operator};
use crate::{Error, Result, limits};

/// A product of variables, as their rising indices.
type Term = Vec<usize>;

/// Variables in the order of first mention, and terms from main effects up.
pub(crate) struct Terms {
    pub variables: Vec<Expr>,
    pub terms: Vec<Term>,
    pub intercept: bool,
}

impl Terms {
    /// `dot` is the columns that `.` stands for.
    pub fn expand(right: &Expr, dot: &[&str]) -> Result<Self> {
        let mut expander =
            Expander { dot, variables: Vec::new(), indices: HashMap::default(), intercept: true, work: 0 };
        let mut terms = expander.expand(right, true)?;
        terms.sort_by_key(Vec::len);
        Ok(Self { variables: expander.variables, terms, intercept: expander.intercept })
    }
}

struct Expander<'a> {
    dot: &'a [&'a str],
    variables: Vec<Expr>,
    indices: HashMap<String, usize>,
    intercept: bool,
    /// Terms made so far, repeats included.
    work: usize,
}

fn unique(terms: impl IntoIterator<Item = Term>) -> Vec<Term> {
    let mut seen = HashSet::default();
    terms.into_iter().filter(|term| seen.insert(term.clone())).collect()
}

fn join<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Term {
    let mut joined: Term = terms.into_iter().flatten().copied().collect();
    joined.sort_unstable();
    joined.dedup();
    joined
}

impl Expander<'_> {
    fn variable(&mut self, expr: &Expr) -> Term {
        let index = self.indices.entry(expr.to_string()).or_insert_with(|| {
            self.variables.push(expr.clone());
            self.variables.len() - 1
        });
        vec![*index]
    }

    fn spend(&mut self, terms: usize) -> Result<()> {
        self.work = self.work.saturating_add(terms);
        if self.work > 20 * limits::COLUMNS {
            return Err(Error::TooLarge(format!(
                "the formula expands to over {} terms; ask for fewer interactions",
                limits::COLUMNS
            )));
        }
        Ok(())
    }

    fn cross(&mut self, left: &[Term], right: &[Term]) -> Result<Vec<Term>> {
        let longest = |terms: &[Term]| terms.iter().map(Vec::len).max().unwrap_or(0);
        self.spend(left.len().saturating_mul(right.len()).saturating_mul(1 + (longest(left) + longest(right)) / 16))?;
        Ok(unique(left.iter().flat_map(|a| right.iter().map(move |b| join([a, b])))))
    }

    /// `adding` is false inside a subtracted part, where 1 removes the intercept and 0 restores it.
    fn expand(&mut self, expr: &Expr, adding: bool) -> Result<Vec<Term>> {
        match expr {
            Expr::Name(_) | Expr::Call(..) => Ok(vec![self.variable(expr)]),
            Expr::Dot => {
                self.spend(self.dot.len())?;
                Ok(self.dot.iter().map(|&name| self.variable(&Expr::Name(name.to_owned()))).collect())
            }
            &Expr::Number(value) if value == 0.0 || value == 1.0 => {
                self.intercept = (value == 1.0) == adding;
                Ok(Vec::new())
            }
            Expr::Group(inner) => self.expand(inner, adding),
            Expr::Negate(inner) => self.expand(inner, !adding).map(|_| Vec::new()),
            Expr::Sum(parts) => self.sum(parts, adding),
            Expr::Binary(Operator::Power, sides) => self.power(expr, sides, adding),
            _ if expr.is_logical() => Err(Error::term(expr, format!("a condition goes inside I(), as in I({expr})"))),
            Expr::Binary(operator, sides) => {
                let (left, right) = (self.expand(&sides[0], adding)?, self.expand(&sides[1], adding)?);
                if left.is_empty() || right.is_empty() {
                    return Err(Error::term(expr, "one side has no term; for arithmetic, write it inside I()"));
                }
                Ok(match operator {
                    Operator::Colon => self.cross(&left, &right)?,
                    Operator::Times => unique([left.clone(), right.clone(), self.cross(&left, &right)?].concat()),
                    _ => unique([left.clone(), self.cross(&[join(&left)], &right)?].concat()),
                })
            }
            Expr::Text(text) => Err(Error::term(expr, format!("a column's name goes in backticks, as in `{text}`"))),
            _ => Err(Error::term(expr, "a constant is no term; for arithmetic, write it inside I(), as in I(2 * x)")),
        }
    }

    fn sum(&mut self, parts: &[(bool, Expr)], adding: bool) -> Result<Vec<Term>> {
        // Each term with the time at which it was last added, so that removing one costs no search.
        let (mut present, mut clock) = (HashMap::<Term, usize>::default(), 0);
        for (subtracted, part) in parts {
            for term in self.expand(part, adding != *subtracted)? {
                clock += 1;
                if *subtracted {
                    present.remove(&term);
                } else {
                    present.entry(term).or_insert(clock);
                }
            }
        }
        self.spend(clock)?;
        let mut terms: Vec<(Term, usize)> = present.into_iter().collect();
        terms.sort_unstable_by_key(|entry| entry.1);
        Ok(terms.into_iter().map(|entry| entry.0).collect())
    }

    fn power(&mut self, expr: &Expr, [base, exponent]: &[Expr; 2], adding: bool) -> Result<Vec<Term>> {
        let base = self.expand(base, adding)?;
        let order = match exponent {
            &Expr::Number(order) if order >= 1.0 && order.fract() == 0.0 && base.len() > 1 => order as usize,
            _ => {
                let reason = format!(
                    "outside I(), ^ crosses a sum of terms with itself; for a power you probably meant I({expr})"
                );
                return Err(Error::term(expr, reason));
            }
        };
        let mut terms = base.clone();
        for _ in 1..order.min(base.len()) {
            terms = self.cross(&base, &terms)?;
        }
        Ok(terms)
    }
}
