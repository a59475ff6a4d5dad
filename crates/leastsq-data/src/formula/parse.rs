//! A precedence-climbing parser with R's precedences.

use super::{Expr, Formula, Operator};
use crate::{Error, Result, limits};

const COMPARE: u8 = 3;
const SUM: u8 = 4;
const UNARY: u8 = 7;
/// Longer symbols come first.
const OPERATORS: [(&str, Operator, u8); 15] = [
    ("**", Operator::Power, 8),
    ("^", Operator::Power, 8),
    (":", Operator::Colon, 6),
    ("*", Operator::Times, 5),
    ("/", Operator::Divide, 5),
    ("&&", Operator::And, 2),
    ("&", Operator::And, 2),
    ("||", Operator::Or, 1),
    ("|", Operator::Or, 1),
    ("<=", Operator::Compare("<="), COMPARE),
    (">=", Operator::Compare(">="), COMPARE),
    ("==", Operator::Compare("=="), COMPARE),
    ("!=", Operator::Compare("!="), COMPARE),
    ("<", Operator::Compare("<"), COMPARE),
    (">", Operator::Compare(">"), COMPARE),
];

pub(super) fn formula(text: &str) -> Result<Formula> {
    let mut parser = Parser::new(text)?;
    if parser.rest().starts_with('~') {
        return Err(parser.fault("the response is missing; write it before the ~, as in y ~ x"));
    }
    let response = parser.expression(0, 0)?;
    if !parser.eat("~") {
        return Err(parser.unexpected("a ~ between the response and the terms, as in y ~ x"));
    }
    let right = parser.expression(0, 0)?;
    parser.finish(Formula { response, right })
}

pub(super) fn expression(text: &str) -> Result<Expr> {
    let mut parser = Parser::new(text)?;
    let expr = parser.expression(0, 0)?;
    parser.finish(expr)
}

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '.'
}

fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|character: char| character.is_ascii_digit())
}

/// Whether a column's name needs no backticks.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.chars().all(is_name_part) && !starts_number(name) && !["", ".", "TRUE", "FALSE"].contains(&name)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self> {
        if text.len() > limits::FORMULA_BYTES {
            return Err(Error::TooLarge(format!(
                "the formula is over {} bytes; use . for many columns",
                limits::FORMULA_BYTES
            )));
        }
        Ok(Self { text, at: 0 })
    }

    /// What is left, after skipping white space.
    fn rest(&mut self) -> &'a str {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        &self.text[self.at..]
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol);
        self.at += if found { symbol.len() } else { 0 };
        found
    }

    fn fault(&self, reason: impl ToString) -> Error {
        let mut before: Vec<char> = self.text[..self.at].chars().rev().take(40).collect();
        before.reverse();
        let column = before.len();
        let excerpt = before.into_iter().chain(self.text[self.at..].chars().take(30));
        Error::Syntax {
            excerpt: excerpt.map(|c| if c.is_control() { ' ' } else { c }).collect(),
            column,
            reason: reason.to_string(),
        }
    }

    fn unexpected(&mut self, expected: &str) -> Error {
        match self.rest().chars().next() {
            None => self.fault(format!("it ends where it needs {expected}")),
            Some(found) => self.fault(format!(
                "found {found:?} where it needs {expected}; a name with spaces or signs goes in backticks, as in `unit price`"
            )),
        }
    }

    fn finish<T>(&mut self, result: T) -> Result<T> {
        if self.rest().is_empty() { Ok(result) } else { Err(self.unexpected("an operator such as +")) }
    }

    fn expression(&mut self, least: u8, mut depth: usize) -> Result<Expr> {
        let mut left = self.operand(depth)?;
        loop {
            let rest = self.rest();
            if least <= SUM && rest.starts_with(['+', '-']) {
                let mut parts = vec![(false, left)];
                while let Some(sign) = ["+", "-"].into_iter().find(|sign| self.eat(sign)) {
                    parts.push((sign == "-", self.expression(SUM + 1, depth + 1)?));
                }
                left = Expr::Sum(parts);
            } else if let Some(&(symbol, operator, power)) =
                OPERATORS.iter().find(|entry| rest.starts_with(entry.0)).filter(|entry| entry.2 >= least)
            {
                self.at += symbol.len();
                depth += 1;
                let right = self.expression(if operator == Operator::Power { UNARY } else { power + 1 }, depth)?;
                left = Expr::Binary(operator, Box::new([left, right]));
            } else {
                return Ok(left);
            }
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Expr> {
        if depth > limits::FORMULA_DEPTH {
            return Err(self.fault(format!("it nests more than {} deep; simplify it", limits::FORMULA_DEPTH)));
        }
        let rest = self.rest();
        if self.eat("-") {
            Ok(Expr::Negate(self.expression(UNARY, depth + 1)?.into()))
        } else if self.eat("!") {
            Ok(Expr::Not(self.expression(COMPARE, depth + 1)?.into()))
        } else if self.eat("+") {
            self.expression(UNARY, depth + 1)
        } else if self.eat("(") {
            let inner = self.expression(0, depth + 1)?;
            if self.eat(")") { Ok(Expr::Group(inner.into())) } else { Err(self.unexpected("a closing )")) }
        } else if let Some(mark) = rest.chars().next().filter(|mark| "`\"'".contains(*mark)) {
            self.quoted(mark).map(if mark == '`' { Expr::Name } else { Expr::Text })
        } else if starts_number(rest) {
            let parsed = fast_float2::parse_partial::<f64, _>(rest).ok();
            let (value, used) = parsed
                .filter(|&(value, used)| value.is_finite() && !rest[used..].starts_with(is_name_part))
                .ok_or_else(|| {
                    self.fault("this is no number; a name that starts with a digit goes in backticks, as in `2nd`")
                })?;
            self.at += used;
            Ok(Expr::Number(value))
        } else {
            match self.word() {
                "" => Err(self.unexpected("a column, a number or a (")),
                "." => Ok(Expr::Dot),
                word @ ("TRUE" | "FALSE") => Ok(Expr::Bool(word == "TRUE")),
                word if self.eat("(") => Ok(Expr::Call(word.to_owned(), self.arguments(depth + 1)?)),
                word => Ok(Expr::Name(word.to_owned())),
            }
        }
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let word = &rest[..rest.find(|character| !is_name_part(character)).unwrap_or(rest.len())];
        self.at += word.len();
        word
    }

    fn quoted(&mut self, mark: char) -> Result<String> {
        let (mut text, mut characters) = (String::new(), self.text[self.at..].char_indices().skip(1));
        while let Some((offset, character)) = characters.next() {
            if character == mark {
                self.at += offset + 1;
                return Ok(text);
            }
            text.extend(if character == '\\' { characters.next().map(|next| next.1) } else { Some(character) });
        }
        Err(self.fault(format!("this {mark} is never closed")))
    }

    fn arguments(&mut self, depth: usize) -> Result<Vec<(Option<String>, Expr)>> {
        let mut arguments = Vec::new();
        loop {
            let (start, word) = (self.at, self.word());
            let key = (!word.is_empty() && !self.rest().starts_with("==") && self.eat("=")).then(|| word.to_owned());
            self.at = if key.is_some() { self.at } else { start };
            let value = match self.expression(0, depth)? {
                Expr::Name(name) if key.is_some() && (name == "T" || name == "F") => Expr::Bool(name == "T"),
                value => value,
            };
            arguments.push((key, value));
            if self.eat(")") {
                return Ok(arguments);
            }
            if !self.eat(",") {
                return Err(self.unexpected("a , or a closing )"));
            }
        }
    }
}
