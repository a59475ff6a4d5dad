//! Linear restrictions on coefficients, written as equations.

use std::collections::BTreeSet;

use crate::{Error, Result};

/// Equations to test jointly, such as `a = b, 2 * c + d = 1`. One without `=` is set to zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    pub(crate) text: String,
    /// Each has multiples of coefficients, and what their sum should be.
    pub(crate) equations: Vec<(Vec<(usize, f64)>, f64)>,
}

impl Hypothesis {
    /// Reads equations over coefficients with these names. A name may hold any sign, so the longest that fits is taken.
    ///
    /// `ambiguous_names` has, for each coefficient, its name before those that were equal were made distinct.
    pub fn parse(text: &str, names: &[String], ambiguous_names: &[String]) -> Result<Self> {
        let spellings = names.iter().enumerate().chain(ambiguous_names.iter().enumerate());
        let fault = |rest: &str, needed: &str| {
            let place = if rest.is_empty() {
                "at its end".to_owned()
            } else {
                format!("at {:?}", rest.chars().take(30).collect::<String>())
            };
            Error::Hypothesis { text: text.to_owned(), reason: format!("{place} it needs {needed}") }
        };
        let (mut rest, mut equations) = (text.trim(), Vec::new());
        let (mut terms, mut constant, mut side, mut multiple) = (Vec::new(), 0.0, 1.0, 1.0);
        loop {
            while let Some(after) = rest.strip_prefix(['+', '-']) {
                (multiple, rest) = (if rest.starts_with('-') { -multiple } else { multiple }, after.trim_start());
            }
            let mut name = None;
            loop {
                if let Some((indices, len)) = match_name(rest, spellings.clone()).filter(|_| name.is_none()) {
                    let [index] = indices[..] else {
                        let candidates: Vec<&str> = indices.iter().map(|&index| &names[index][..]).collect();
                        let reason = format!("{} is ambiguous; write {}", &rest[..len], candidates.join(" or "));
                        return Err(Error::Hypothesis { text: text.to_owned(), reason });
                    };
                    (name, rest) = (Some(index), rest[len..].trim_start());
                } else if let Some((value, used)) =
                    fast_float2::parse_partial::<f64, _>(rest).ok().filter(|found| found.0.is_finite())
                {
                    (multiple, rest) = (multiple * value, rest[used..].trim_start());
                } else {
                    let listed: Vec<&str> = names.iter().take(12).map(String::as_str).collect();
                    return Err(fault(
                        rest,
                        &format!("a number or a coefficient's name, such as {}", listed.join(", ")),
                    ));
                }
                match rest.strip_prefix('*') {
                    Some(after) => rest = after.trim_start(),
                    None if name.is_none() && match_name(rest, spellings.clone()).is_some() => {}
                    None => break,
                }
            }
            match name {
                Some(index) => terms.push((index, side * multiple)),
                None => constant -= side * multiple,
            }
            multiple = 1.0;
            match rest.chars().next() {
                Some('+' | '-') => {}
                Some('=') if side > 0.0 => (side, rest) = (-1.0, rest.trim_start_matches('=').trim_start()),
                None | Some(',') if terms.is_empty() => return Err(fault(rest, "a coefficient in each equation")),
                None | Some(',') => {
                    equations.push((std::mem::take(&mut terms), std::mem::take(&mut constant)));
                    let Some(after) = rest.strip_prefix(',') else {
                        return Ok(Self { text: text.to_owned(), equations });
                    };
                    (side, rest) = (1.0, after.trim_start());
                }
                Some(_) => return Err(fault(rest, "a +, a -, one = or a comma")),
            }
        }
    }
}

/// The coefficients whose names fit the start of `text` best, and the length of that name. Exact case wins a tie.
fn match_name<'a>(
    text: &str,
    spellings: impl Iterator<Item = (usize, &'a String)> + Clone,
) -> Option<(Vec<usize>, usize)> {
    let matches = spellings.filter(|(_, name)| {
        text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
            && !text[name.len()..].starts_with(|next: char| next.is_alphanumeric() || "_.:".contains(next))
    });
    let get_rank = |name: &String| (name.len(), text.starts_with(name));
    let best = matches.clone().map(|(_, name)| get_rank(name)).max()?;
    let indices: BTreeSet<usize> = matches.filter(|(_, name)| get_rank(name) == best).map(|(index, _)| index).collect();
    Some((indices.into_iter().collect(), best.0))
}
