//! One row's leverage in double-double, for rows where `1 - leverage` cancels in `f64`.

use leastsq_kernels::{Dd, Rows};

use crate::Factor;

/// A row's leverage under a double-double factor.
pub struct RowLeverage {
    /// `weight * z' G^-1 z` for the row `z`.
    pub value: f64,
    /// `1 - value`, or `None` if the factor's rounding leaves that under eight digits and it may be zero.
    pub complement: Option<Dd>,
    /// `G^-1 z`.
    pub sensitivity: Vec<Dd>,
}

impl Factor {
    /// The leverage of row `i` at a weight. The factor must be in double-double.
    pub fn compute_leverage(&self, rows: &Rows<'_>, i: usize, weight: f64) -> RowLeverage {
        let row: Vec<Dd> = (0..self.frame().width()).map(|j| rows.get_framed_value(i, j, self.frame())).collect();
        let sensitivity = self.solve(&row);
        let value = Dd::dot(&sensitivity, &row) * weight;
        // An error `E` in the Gram matrix moves the leverage by `weight * sensitivity' E sensitivity`.
        let magnitude: f64 = self.kept().map(|j| sensitivity[j].hi.abs() * self.moments().squares(j).sqrt()).sum();
        let min_complement = (1e-23 * weight * magnitude * magnitude).clamp(1e-23, 1e-6);
        let complement = Some(Dd::ONE - value).filter(|complement| complement.hi > min_complement);
        RowLeverage { value: value.hi, complement, sensitivity }
    }
}
