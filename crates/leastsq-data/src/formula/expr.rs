//! The syntax tree, which prints as R prints it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Times,
    Divide,
    Colon,
    Power,
    /// One of `<`, `<=`, `>`, `>=`, `==` and `!=`.
    Compare(&'static str),
    And,
    Or,
}

/// It is saved as its text, which keeps saved models independent of this type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum Expr {
    Name(String),
    Number(f64),
    Text(String),
    Bool(bool),
    Dot,
    Group(Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    /// Flat, so that thousands of terms nest no deeper than two. `true` marks a subtracted one.
    Sum(Vec<(bool, Expr)>),
    Binary(Operator, Box<[Expr; 2]>),
    Call(String, Vec<(Option<String>, Expr)>),
}

impl Expr {
    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Group(inner) | Self::Negate(inner) | Self::Not(inner) => vec![inner],
            Self::Sum(parts) => parts.iter().map(|part| &part.1).collect(),
            Self::Binary(_, sides) => sides.iter().collect(),
            Self::Call(_, arguments) => arguments.iter().map(|argument| &argument.1).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether its values are `TRUE` and `FALSE`.
    pub fn is_logical(&self) -> bool {
        matches!(self, Self::Not(_) | Self::Binary(Operator::Compare(_) | Operator::And | Operator::Or, _))
    }

    /// For `a < b < c`, which compares a truth value with `c`: what was probably meant.
    pub fn rewrite_chained_comparison(&self) -> Option<String> {
        let Self::Binary(Operator::Compare(symbol), sides) = self else { return None };
        let [first @ Self::Binary(Operator::Compare(_), inner), last] = &**sides else { return None };
        Some(format!("{first} & {} {symbol} {last}", inner[1]))
    }

    /// For `column == "text"` or `column != "text"`: the column, the text and whether they must be equal.
    pub fn text_comparison(&self) -> Option<(&str, &str, bool)> {
        let Self::Binary(Operator::Compare(symbol @ ("==" | "!=")), sides) = self else { return None };
        let ([Self::Name(name), Self::Text(text)] | [Self::Text(text), Self::Name(name)]) = &**sides else {
            return None;
        };
        Some((name, text, *symbol == "=="))
    }

    /// Visits every node, children first.
    pub fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Self)) {
        self.children().into_iter().for_each(|child| child.visit(visitor));
        visitor(self);
    }

    pub fn rename<E>(&mut self, new_name: &dyn Fn(&str) -> Result<String, E>) -> Result<(), E> {
        match self {
            Self::Name(name) => new_name(name).map(|new| *name = new),
            Self::Group(inner) | Self::Negate(inner) | Self::Not(inner) => inner.rename(new_name),
            Self::Sum(parts) => parts.iter_mut().try_for_each(|part| part.1.rename(new_name)),
            Self::Binary(_, sides) => sides.iter_mut().try_for_each(|side| side.rename(new_name)),
            Self::Call(_, arguments) => arguments.iter_mut().try_for_each(|argument| argument.1.rename(new_name)),
            _ => Ok(()),
        }
    }

    /// The expression inside any parentheses and `I()`.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Group(inner) => inner.bare(),
            Self::Call(name, arguments) if name == "I" && arguments.len() == 1 => arguments[0].1.bare(),
            _ => self,
        }
    }
}

fn quote(f: &mut fmt::Formatter<'_>, text: &str, mark: char) -> fmt::Result {
    write!(f, "{mark}{}{mark}", text.replace('\\', "\\\\").replace(mark, &format!("\\{mark}")))
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) if super::parse::is_plain_name(name) => f.write_str(name),
            Self::Name(name) => quote(f, name, '`'),
            Self::Number(value) if *value == 0.0 || (1e-4..1e15).contains(value) => write!(f, "{value}"),
            Self::Number(value) => write!(f, "{value:e}"),
            Self::Text(text) => quote(f, text, '"'),
            Self::Bool(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Self::Dot => f.write_str("."),
            Self::Group(inner) => write!(f, "({inner})"),
            Self::Negate(inner) => write!(f, "-{inner}"),
            Self::Not(inner) => write!(f, "!{inner}"),
            Self::Sum(parts) => parts.iter().enumerate().try_for_each(|(index, (subtracted, part))| match index {
                0 => write!(f, "{part}"),
                _ => write!(f, " {} {part}", if *subtracted { '-' } else { '+' }),
            }),
            Self::Binary(operator, sides) => {
                let [left, right] = &**sides;
                match operator {
                    Operator::Times => write!(f, "{left} * {right}"),
                    Operator::Divide => write!(f, "{left}/{right}"),
                    Operator::Colon => write!(f, "{left}:{right}"),
                    Operator::Power => write!(f, "{left}^{right}"),
                    Operator::Compare(symbol) => write!(f, "{left} {symbol} {right}"),
                    Operator::And => write!(f, "{left} & {right}"),
                    Operator::Or => write!(f, "{left} | {right}"),
                }
            }
            Self::Call(name, arguments) => {
                write!(f, "{name}(")?;
                for (index, (key, value)) in arguments.iter().enumerate() {
                    f.write_str(if index == 0 { "" } else { ", " })?;
                    key.iter().try_for_each(|key| write!(f, "{key} = "))?;
                    write!(f, "{value}")?;
                }
                f.write_str(")")
            }
        }
    }
}

impl From<Expr> for String {
    fn from(expr: Expr) -> Self {
        expr.to_string()
    }
}

impl TryFrom<String> for Expr {
    type Error = crate::Error;

    fn try_from(text: String) -> crate::Result<Self> {
        super::parse::expression(&text)
    }
}
