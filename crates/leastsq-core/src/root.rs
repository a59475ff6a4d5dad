//! A small matrix with the singular values of the features.

use ndarray::{Array2, ShapeBuilder};

use crate::{Factor, Fit, Options, Problem, Result, Solver};

impl Problem<'_> {
    /// As [`Problem::fit_with`], with a [`Problem::root`] if the solver's own work gives one.
    ///
    /// That costs no pass. It has the precision of the solver's factor, which may be that of `f32`.
    pub fn fit_with_root(&self, solver: &dyn Solver, options: &Options) -> Result<(Fit, Option<Array2<f64>>)> {
        let (fit, factor, root) = self.solve(solver, options)?;
        let root = root.map(|root| Array2::from_shape_fn(root.shape().f(), |place| root[place]));
        Ok((fit, root.or_else(|| self.root(&factor?))))
    }

    /// A small matrix with the singular values of the features, once they are weighted and centred.
    ///
    /// There is none under a penalty, or from a factor that has only some of a wide problem's columns.
    pub fn root(&self, factor: &Factor) -> Option<Array2<f64>> {
        let (scale, kept) = (&factor.frame().scale, Vec::from_iter(factor.kept().filter(|&j| j > 0)));
        let entry = |(k, j): (usize, usize)| factor.entry(j + 1, kept[k]) / scale[j + 1];
        (factor.is_complete() && !self.regularization().is_active())
            .then(|| Array2::from_shape_fn((kept.len(), self.n_features()), entry))
    }
}
