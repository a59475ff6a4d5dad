//! The functions that a formula may call, with their arguments checked.

use crate::formula::Expr;
use crate::{Error, Result, limits};

type Function = fn(f64) -> f64;

const FUNCTIONS: [(&str, Function); 9] = [
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("exp", f64::exp),
    ("sqrt", f64::sqrt),
    ("abs", f64::abs),
    ("sin", f64::sin),
    ("cos", f64::cos),
];

pub(super) enum Call<'a> {
    Identity(&'a Expr),
    Function(fn(f64) -> f64, &'a Expr),
    Log {
        argument: &'a Expr,
        base: f64,
    },
    Scale(&'a Expr),
    Poly {
        argument: &'a Expr,
        degree: usize,
        raw: bool,
    },
    /// `factor` or `relevel`.
    Factor {
        column: &'a str,
        reference: Option<&'a Expr>,
    },
}

impl<'a> Call<'a> {
    /// `None` if the expression is no call.
    pub fn of(expr: &'a Expr) -> Result<Option<Self>> {
        let Expr::Call(name, arguments) = expr else { return Ok(None) };
        let fault = |reason: &str| Error::term(expr, reason);
        let bind = |keys: &[&str]| {
            let mut bound = [None; 3];
            for (position, (key, value)) in arguments.iter().enumerate() {
                let place = key.as_ref().map_or(Some(position), |key| keys.iter().position(|known| known == key));
                match place.filter(|&place| place < keys.len() && bound[place].is_none()) {
                    Some(place) => bound[place] = Some(value),
                    None => return Err(fault(&format!("it takes only {name}({})", keys.join(", ")))),
                }
            }
            Ok((bound[0].ok_or_else(|| fault("it needs a column to work on"))?, bound[1], bound[2]))
        };
        Ok(Some(match name.as_str() {
            "I" => Self::Identity(bind(&["x"])?.0),
            "scale" => Self::Scale(bind(&["x"])?.0),
            "log" if arguments.len() > 1 => match bind(&["x", "base"])? {
                (argument, Some(&Expr::Number(base)), _) if base > 0.0 && base != 1.0 => Self::Log { argument, base },
                _ => return Err(fault("the base must be a positive number other than 1")),
            },
            "poly" => {
                let (argument, degree, raw) = bind(&["x", "degree", "raw"])?;
                match (degree.unwrap_or(&Expr::Number(1.0)), raw.unwrap_or(&Expr::Bool(false))) {
                    (&Expr::Number(degree), &Expr::Bool(raw))
                        if degree.fract() == 0.0 && (1.0..=limits::DEGREE as f64).contains(&degree) =>
                    {
                        Self::Poly { argument, degree: degree as usize, raw }
                    }
                    _ => {
                        return Err(fault(&format!(
                            "write poly(x, 3) or poly(x, 3, raw = TRUE), with a degree from 1 to {}",
                            limits::DEGREE
                        )));
                    }
                }
            }
            "factor" | "as.factor" | "relevel" => {
                let (inner, reference, _) = bind(if name == "relevel" { &["x", "ref"] } else { &["x"] })?;
                if name == "relevel" && !matches!(reference, Some(Expr::Text(_) | Expr::Number(_))) {
                    return Err(fault("name the level to compare against in quotes, as in ref = \"control\""));
                }
                match (inner.name(), Self::of(inner)?) {
                    (Some(column), _) | (_, Some(Self::Factor { column, reference: None })) => {
                        Self::Factor { column, reference }
                    }
                    _ => return Err(fault("it takes the name of a column")),
                }
            }
            _ => match FUNCTIONS.iter().find(|function| function.0 == name) {
                Some(&(_, function)) => Self::Function(function, bind(&["x"])?.0),
                None => {
                    let names = FUNCTIONS.map(|function| function.0).join(", ");
                    return Err(fault(&format!("the functions are I, {names}, scale, poly, factor and relevel")));
                }
            },
        }))
    }
}
