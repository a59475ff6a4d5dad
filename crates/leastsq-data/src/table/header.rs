//! Column names, and finding one as the user wrote it.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::{ColumnSpec, normalize};
use crate::error::shorten;
use crate::{Error, Result};

pub(crate) struct Header {
    pub file: Arc<str>,
    pub names: Vec<String>,
    /// The fields that hold a data frame's index.
    pub index_fields: Vec<usize>,
    /// Each field under the hash of its name in lower case, sorted. Thousands of short files each have a header.
    lookup: Vec<(u64, usize)>,
}

/// What names share that differ only in case, padding or Unicode form.
pub(super) fn fold_name(name: &str) -> Cow<'_, str> {
    let name = name.trim();
    let is_folded = name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_folded { name.into() } else { normalize(name).to_lowercase().into() }
}

fn hash_name(name: &str) -> u64 {
    FixedState::default().hash_one(fold_name(name))
}

impl Header {
    pub fn new(file: &str, mut names: Vec<String>, number_duplicates: bool) -> Self {
        let mut counts = HashMap::<String, usize>::default();
        for name in names.iter_mut().filter(|name| number_duplicates && !name.is_empty()) {
            let earlier = counts.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            if *earlier > 0 {
                *name = format!("{name}.{earlier}");
            }
        }
        let mut lookup: Vec<(u64, usize)> = names.iter().map(|name| hash_name(name)).zip(0..).collect();
        lookup.sort_unstable();
        Self { file: file.into(), names, index_fields: Vec::new(), lookup }
    }

    pub fn push(&mut self, name: String) {
        let entry = (hash_name(&name), self.names.len());
        self.lookup.insert(self.lookup.partition_point(|other| *other < entry), entry);
        self.names.push(name);
    }

    /// The fields with this name in any case.
    pub fn find_in_any_case(&self, name: &str) -> impl Iterator<Item = usize> + Clone {
        let hash = hash_name(name);
        let entries = self.lookup[self.lookup.partition_point(|entry| entry.0 < hash)..].iter();
        let fields = entries.take_while(move |entry| entry.0 == hash).map(|entry| entry.1);
        fields.filter(move |&field| self.names[field] == name || fold_name(&self.names[field]) == fold_name(name))
    }

    fn is_named(&self, field: usize, name: &str) -> bool {
        self.names[field] == name || normalize(&self.names[field]) == normalize(name.trim())
    }

    /// The field with this name, or with it in another case if that is unambiguous.
    pub fn find(&self, name: &str) -> Result<usize> {
        let mut similar = self.find_in_any_case(name);
        let mut exact = similar.clone().filter(|&field| self.is_named(field, name));
        match ([exact.next(), exact.next()], [similar.next(), similar.next()]) {
            ([Some(field), None], _) | (_, [Some(field), None]) => Ok(field),
            ([Some(first), Some(second)], _) => Err(Error::column(
                name,
                format!(
                    "{} has duplicate names: it is both column {} and column {}; rename one, or pass --number-duplicates to call the second {name}.1",
                    self.file,
                    first + 1,
                    second + 1
                ),
            )),
            (_, [Some(first), Some(second)]) => Err(Error::column(
                name,
                format!("it could be {:?} or {:?}; match the case", self.names[first], self.names[second]),
            )),
            _ => Err(self.report_unknown(name, self.make_hint(name))),
        }
    }

    /// The field of each column. No field serves two.
    pub fn find_distinct(&self, columns: &[ColumnSpec]) -> Result<Vec<usize>> {
        let mut is_taken = vec![false; self.names.len()];
        let mut find = |spec: &ColumnSpec| {
            let field = self.find(&spec.name)?;
            let actual = &self.names[field];
            if std::mem::replace(&mut is_taken[field], true) {
                let mut names = columns.iter().map(|other| &other.name);
                let other = names.find(|&name| *name != spec.name && self.find(name).is_ok_and(|k| k == field));
                let reason = format!(
                    "both {:?} and {:?} match it in {}; give each a column of its own, or use one spelling",
                    other.unwrap_or(actual),
                    spec.name,
                    self.file
                );
                return Err(Error::column(actual, reason));
            } else if spec.is_case_sensitive && !self.is_named(field, &spec.name) {
                let hint = format!("{actual:?} cannot stand for it, as the first table has both; add or rename it");
                return Err(self.report_unknown(&spec.name, hint));
            }
            Ok(field)
        };
        columns.iter().map(&mut find).collect()
    }

    fn report_unknown(&self, name: &str, hint: String) -> Error {
        Error::UnknownColumn { file: self.file.to_string(), name: shorten(name), hint }
    }

    fn make_hint(&self, name: &str) -> String {
        let (expected, names) = (shorten(name).to_lowercase(), self.names.iter().map(|name| shorten(name)));
        let nearest = names
            .clone()
            .map(|name| (strsim::jaro_winkler(&expected, &name.to_lowercase()), name))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        match nearest {
            Some((_, nearest)) if nearest.contains(char::REPLACEMENT_CHARACTER) => {
                "its header is not UTF-8 text, so save it as UTF-8, or pass --encoding windows-1252".to_owned()
            }
            Some((_, only)) if self.names.len() == 1 && only.to_lowercase().contains(&expected) => {
                format!("it has the single column {only:?}, so give the separator with --separator")
            }
            Some((likeness, nearest)) if likeness > 0.8 => format!("did you mean {nearest:?}?"),
            _ => {
                let listed: Vec<String> = names.take(12).map(|name| format!("{name:?}")).collect();
                let more = if self.names.len() > listed.len() { " and more" } else { "" };
                format!("its columns are {}{more} (if those are not names, see --header-line)", listed.join(", "))
            }
        }
    }
}
