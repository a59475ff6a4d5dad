//! Labels that are numbers in a form that needs an option, such as `12 kg` or `1,234`.

const MULTIPLES: [&str; 6] = ["k", "K", "M", "B", "bn", "mn"];

/// A number in a form that was not read as one.
pub(crate) enum Numeral<'a> {
    /// `(5)` or `5-`.
    Accounting,
    Multiple(&'a str),
    Unit(&'a str),
    /// The first mark between digits, whether three digits follow it, and whether it could be the decimal mark.
    Marked {
        mark: char,
        has_group: bool,
        may_be_decimal: bool,
    },
}

impl<'a> Numeral<'a> {
    pub fn parse(label: &'a str) -> Option<Self> {
        let is_digit = |character: char| character.is_ascii_digit();
        let (first, last) = (label.find(is_digit)?, label.rfind(is_digit)?);
        let (prefix, body) = (label[..first].trim_matches(['-', '+', ' ']), &label[first..=last]);
        let suffix = label[last + 1..].trim();
        let marks: Vec<char> = body.chars().filter(|&character| !is_digit(character)).collect();
        let groups: Vec<&str> = body.split(|character| !is_digit(character)).collect();
        let is_number = marks.iter().all(|&mark| ".,' \u{a0}\u{202f}".contains(mark))
            && groups.iter().all(|group| !group.is_empty())
            && (marks.len() < 2 || groups[1..].iter().rev().take(2).any(|group| group.len() == 3));
        let is_symbol = prefix.chars().all(|character| !character.is_alphanumeric() && !"<>#[".contains(character));
        let is_currency_code =
            prefix.len() == 3 && prefix.bytes().all(|byte| byte.is_ascii_uppercase()) && label[3..].starts_with(' ');
        let is_ordinal = ["st", "nd", "rd", "th"].contains(&suffix);
        if !is_number || !(is_symbol || is_currency_code) || is_ordinal || suffix.len() > 12 {
            return None;
        }
        match suffix {
            _ if (prefix.contains('(') && suffix.ends_with(')')) || suffix == "-" => Some(Self::Accounting),
            _ if suffix.starts_with(['+', '.', '_', '-', ':', ')', ']']) => None,
            _ if MULTIPLES.contains(&suffix) => Some(Self::Multiple(suffix)),
            _ if !prefix.is_empty() => Some(Self::Unit(prefix)),
            "" => {
                let (&mark, has_group) = (marks.first()?, groups[1].len() == 3);
                let may_be_decimal = marks.len() == 1 && ".,".contains(mark);
                (has_group || may_be_decimal).then_some(Self::Marked { mark, has_group, may_be_decimal })
            }
            _ => Some(Self::Unit(suffix)),
        }
    }

    /// The cause and the remedy, to follow the label in a message.
    pub fn describe(&self) -> String {
        match *self {
            Self::Accounting => {
                "which may be a negative number as accountants write it; write it with a minus sign in front".to_owned()
            }
            Self::Multiple(suffix) => format!(
                "where {suffix:?} may be a multiple or a unit; write the number in full, or pass --unit {suffix:?} if it is a unit"
            ),
            Self::Unit(unit) => format!("which looks like a number with a unit; pass --unit {unit:?} to take that off"),
            Self::Marked { mark, has_group: false, .. } => format!(
                "whose decimal mark is not the one in the rest of the file; make them agree, or pass --decimal \"{mark}\""
            ),
            Self::Marked { mark, may_be_decimal: true, .. } => format!(
                "whose {mark:?} may mark thousands or decimals; pass --thousands \"{mark}\" or --decimal \"{mark}\""
            ),
            Self::Marked { mark, .. } => {
                let mark = if mark.is_whitespace() { ' ' } else { mark };
                format!("which seems to have a thousands separator; pass --thousands \"{mark}\"")
            }
        }
    }
}

/// The first of `labels` as a numeral, if three quarters have digits, and all of those are numerals with no two units.
pub(crate) fn find_shared_numeral<'a>(
    labels: impl ExactSizeIterator<Item = &'a String>,
) -> Option<(&'a str, Numeral<'a>)> {
    let label_count = labels.len();
    let with_digits = labels.filter(|label| label.contains(|character: char| character.is_ascii_digit()));
    let numerals: Vec<_> =
        with_digits.map(|label| Some((&label[..], Numeral::parse(label)?))).collect::<Option<_>>()?;
    let mut units = numerals.iter().filter_map(|pair| if let Numeral::Unit(unit) = pair.1 { Some(unit) } else { None });
    let has_one_unit = units.next().is_none_or(|first| units.all(|unit| unit.eq_ignore_ascii_case(first)));
    (has_one_unit && 4 * numerals.len() >= 3 * label_count).then(|| numerals.into_iter().next())?
}
