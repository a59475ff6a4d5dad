//! The names of the features.

use foldhash::HashMap;

use super::encoder::{Encoder, Part, Variable};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spelling {
    R,
    /// A level or a degree stands in brackets.
    Brackets,
    /// A plain column stands in backticks.
    Backticks,
}

impl Variable {
    fn get_names(&self, all_levels: bool, spelling: Spelling) -> Vec<String> {
        let label = self.expression.to_string();
        let add_suffix = |suffix: &String| {
            if spelling == Spelling::Brackets { format!("{label}[{suffix}]") } else { format!("{label}{suffix}") }
        };
        match (&self.levels, self.width(all_levels)) {
            (Some(levels), _) => levels[usize::from(!all_levels)..].iter().map(add_suffix).collect(),
            (_, 1) if spelling == Spelling::Backticks && self.expression.name() == Some(&label) => {
                vec![format!("`{label}`")]
            }
            (_, 1) => vec![label],
            (_, degree) => (1..=degree).map(|power| add_suffix(&power.to_string())).collect(),
        }
    }
}

impl Encoder {
    fn spell_features(&self, spelling: Spelling) -> Vec<String> {
        let spell_term = |term: &Vec<Part>| {
            let parts = term.iter().map(|part| self.variables[part.variable].get_names(part.all_levels, spelling));
            parts
                .reduce(|left, right| right.iter().flat_map(|b| left.iter().map(move |a| format!("{a}:{b}"))).collect())
        };
        self.terms.iter().filter_map(spell_term).flatten().collect()
    }

    /// The features' names as R gives them, where two may be equal.
    pub fn get_r_names(&self) -> Vec<String> {
        self.spell_features(Spelling::R)
    }

    /// The features' names, all distinct. They are R's, except that equal ones become `dose[high]` and `` `dosehigh` ``.
    pub fn feature_names(&self) -> Vec<String> {
        let (r_names, mut counts) = (self.get_r_names(), HashMap::<&str, usize>::default());
        r_names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
        if counts.len() == r_names.len() {
            return r_names;
        }
        let mut occurrences = HashMap::<String, usize>::default();
        let choose_name = |((r_name, bracketed), quoted): ((&String, String), String)| {
            let explicit = if bracketed == *r_name { quoted } else { bracketed };
            let name = if counts[&r_name[..]] == 1 { r_name.clone() } else { explicit };
            // Levels that hold brackets themselves can still collide.
            match *occurrences.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => name,
                count => format!("{name} #{count}"),
            }
        };
        r_names
            .iter()
            .zip(self.spell_features(Spelling::Brackets))
            .zip(self.spell_features(Spelling::Backticks))
            .map(choose_name)
            .collect()
    }
}
