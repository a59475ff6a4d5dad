//! Undoes the transform of the response.

use super::calls::Call;
use super::encoder::Encoder;
use super::transform::Transform;
use crate::formula::{Expr, Operator};
use crate::{Error, Result};

impl Encoder {
    /// The column under the response's transform, and a function back to its scale. It gives NaN out of range.
    pub fn inverse_response(&self) -> Result<(String, impl Fn(f64) -> f64 + Sync + use<>)> {
        let (mut expr, mut steps) = (self.response.bare(), Vec::<Box<dyn Fn(f64) -> f64 + Sync>>::new());
        while expr.name().is_none() {
            let constant = |side: &Expr| {
                if let Expr::Number(value) = side.bare() { Some(*value).filter(|&value| value != 0.0) } else { None }
            };
            let (inner, step): (&Expr, Box<dyn Fn(f64) -> f64 + Sync>) = match (expr, Call::of(expr)?) {
                (_, Some(Call::Log { argument, base })) => (argument, Box::new(move |value| base.powf(value))),
                (_, Some(Call::Scale(argument)))
                    if let Some(&Transform { centre, unit, .. }) = self.transforms.get(&expr.to_string()) =>
                {
                    (argument, Box::new(move |value| centre + unit * value))
                }
                (Expr::Call(name, _), Some(Call::Function(_, argument))) if let Some(inverse) = inverse_of(name) => {
                    (argument, Box::new(inverse))
                }
                (Expr::Negate(inner), _) => (inner, Box::new(|value| -value)),
                (Expr::Sum(parts), _)
                    if let [(_, inner), (subtracted, last)] = &parts[..]
                        && let Some(by) = constant(last) =>
                {
                    let by = if *subtracted { by } else { -by };
                    (inner, Box::new(move |value| value + by))
                }
                (Expr::Binary(operator, sides), _) => match (operator, constant(&sides[0]), constant(&sides[1])) {
                    (Operator::Times, Some(by), None) => (&sides[1], Box::new(move |value| value / by)),
                    (Operator::Times, None, Some(by)) => (&sides[0], Box::new(move |value| value / by)),
                    (Operator::Divide, None, Some(by)) => (&sides[0], Box::new(move |value| value * by)),
                    (Operator::Divide, Some(over), None) => (&sides[1], Box::new(move |value| over / value)),
                    _ => break,
                },
                _ => break,
            };
            expr = inner.bare();
            steps.push(step);
        }
        let name = expr.name().ok_or_else(|| {
            Error::term(
                &self.response,
                "it has no inverse, so predictions stay on its scale; leave out --scale response",
            )
        })?;
        Ok((name.to_owned(), move |value| steps.iter().fold(value, |value, step| step(value))))
    }
}

fn inverse_of(function: &str) -> Option<fn(f64) -> f64> {
    Some(match function {
        "log" => f64::exp,
        "log2" => f64::exp2,
        "log10" => |value| 10_f64.powf(value),
        "log1p" => f64::exp_m1,
        "exp" => f64::ln,
        "sqrt" => |value| value.max(0.0).powi(2),
        _ => return None,
    })
}
