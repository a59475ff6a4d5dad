//! Formulas as R has them.

mod expr;
mod parse;
mod terms;

use std::fmt;
use std::str::FromStr;

pub(crate) use self::expr::{Expr, Operator};
pub(crate) use self::terms::Terms;
use crate::{Error, Result};

/// A response and its terms, such as `log(y) ~ a * b + poly(x, 2)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub(crate) response: Expr,
    pub(crate) right: Expr,
}

impl Formula {
    /// The columns that it names, and `.` if it has one. They help to find a file's header.
    pub fn columns(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.response.visit(&mut |expr| names.extend(expr.name()));
        self.right.visit(&mut |expr| names.extend(expr.name().or((*expr == Expr::Dot).then_some("."))));
        names
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse::formula(text)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ~ {}", self.response, self.right)
    }
}
