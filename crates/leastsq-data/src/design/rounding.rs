//! The rounding in each feature, from that in the columns it is made of.

use foldhash::HashMap;
use leastsq_kernels::Rounding;

use super::calls::Call;
use super::encoder::{Encoder, Part, Variable};
use super::plan::list_columns;

fn select_most_rounded(candidates: impl Iterator<Item = Rounding>) -> Rounding {
    candidates.max_by(|a, b| a.get_relative_error().total_cmp(&b.get_relative_error())).unwrap_or_default()
}

impl Encoder {
    /// `columns` has the rounding in each column that the formula reads, by name.
    pub(super) fn derive_rounding(&self, columns: &HashMap<&str, Rounding>) -> Vec<Rounding> {
        let get_sources = |variable: &Variable| list_columns([&variable.expression], std::iter::empty());
        let mut use_counts = HashMap::<String, usize>::default();
        self.variables.iter().flat_map(get_sources).for_each(|name| *use_counts.entry(name).or_default() += 1);
        let derive_variable = |variable: &Variable| {
            let (expression, sources) = (&variable.expression, get_sources(variable));
            let mut rounding = select_most_rounded(sources.iter().map(|name| columns[&name[..]]));
            rounding.degree = 1;
            match Call::of(expression) {
                _ if variable.levels.is_some() => rounding = Rounding::default(),
                _ if expression.bare().name().is_some() => {}
                Ok(Some(Call::Scale(argument))) if argument.name().is_some() => {
                    rounding = rounding.derive(self.transforms.get(&expression.to_string()).map(|scale| scale.unit));
                }
                // A function of columns that appear nowhere else carries their rounding, as a stored column would.
                _ if variable.width(false) == 1 && sources.iter().all(|name| use_counts[name] == 1) => {
                    rounding = rounding.derive(None)
                }
                _ => {
                    rounding = Rounding::default();
                    rounding.degree = Rounding::NONLINEAR;
                }
            }
            rounding
        };
        let variables: Vec<Rounding> = self.variables.iter().map(derive_variable).collect();
        let derive_term = |term: &Vec<Part>| {
            let parts = term.iter().map(|part| variables[part.variable]);
            let mut rounding = select_most_rounded(parts.clone());
            rounding.degree = parts.map(|part| part.degree).fold(0, u32::saturating_add);
            if rounding.degree > 1 {
                rounding = rounding.derive(None);
            }
            std::iter::repeat_n(rounding, self.width(term))
        };
        self.terms.iter().flat_map(derive_term).collect()
    }
}
