//! Least squares by the textbook formulas, in rational arithmetic.

use dashu::base::Gcd;
use dashu::integer::{IBig, UBig};
use dashu::rational::RBig;

use super::generator::Sample;

pub type Vector = Vec<RBig>;

pub fn to_rational(value: f64) -> RBig {
    RBig::try_from(value).unwrap()
}

pub fn to_f64(value: &RBig) -> f64 {
    value.to_f64().value()
}

pub fn sum(terms: impl IntoIterator<Item = RBig>) -> RBig {
    terms.into_iter().fold(RBig::ZERO, |sum, term| sum + term)
}

pub fn dot(left: &[RBig], right: &[RBig]) -> RBig {
    sum(left.iter().zip(right).map(|(left, right)| left * right))
}

pub fn multiply(left: &[RBig], right: &[RBig]) -> Vector {
    left.iter().zip(right).map(|(left, right)| left * right).collect()
}

pub fn transpose(vectors: &[Vector]) -> Vec<Vector> {
    (0..vectors[0].len()).map(|i| vectors.iter().map(|vector| vector[i].clone()).collect()).collect()
}

/// The sample's used rows: the square roots of the weights, the columns of `[1, X]` or `X`, and the response.
///
/// The last two are not weighted.
pub fn convert_sample(sample: &Sample) -> (Vector, Vec<Vector>, Vector) {
    let data = &sample.data;
    let collect =
        |get_value: &dyn Fn(usize) -> f64| sample.used_rows.iter().map(|&i| to_rational(get_value(i))).collect();
    let features = data.x.columns().into_iter().map(|column| collect(&|i| column[i]));
    let columns = data.intercept.then(|| collect(&|_| 1.0)).into_iter().chain(features).collect();
    (collect(&|i| data.weights.as_ref().map_or(1.0, |weights| weights[i].sqrt())), columns, collect(&|i| data.y[i]))
}

/// Solves `(X'X + diag(ridge)) B = R` by Bareiss's fraction-free Gauss-Jordan elimination. Dependent columns get zeros.
///
/// Returns the columns of `B`, and the rank.
pub fn solve_normal_equations(columns: &[Vector], ridge: &[RBig], right_sides: &[Vector]) -> (Vec<Vector>, usize) {
    let size = columns.len();
    let build_row = |i: usize| {
        let mut row: Vector = columns.iter().map(|column| dot(&columns[i], column)).collect();
        row[i] += ridge.get(i).unwrap_or(&RBig::ZERO);
        row.extend(right_sides.iter().map(|side| side[i].clone()));
        let multiple = row
            .iter()
            .fold(UBig::ONE, |multiple, entry| entry.denominator() / (&multiple).gcd(entry.denominator()) * multiple);
        row.iter().map(|entry| entry.numerator() * (&multiple / entry.denominator())).collect()
    };
    let (mut system, mut rank, mut divisor): (Vec<Vec<IBig>>, _, _) =
        ((0..size).map(build_row).collect(), 0, IBig::ONE);
    for k in 0..size {
        let pivot_row = system[k].clone();
        if pivot_row[k].is_zero() {
            system[k].fill(IBig::ZERO);
            continue;
        }
        for (_, row) in system.iter_mut().enumerate().filter(|(i, _)| *i != k) {
            for j in k + 1..row.len() {
                row[j] = (&row[j] * &pivot_row[k] - &row[k] * &pivot_row[j]) / &divisor;
            }
        }
        (divisor, rank) = (pivot_row[k].clone(), rank + 1);
    }
    let get_solution =
        |j: usize| system.iter().map(|row| RBig::from_parts_signed(row[size + j].clone(), divisor.clone())).collect();
    ((0..right_sides.len()).map(get_solution).collect(), rank)
}

/// The ridge or least-squares coefficients, and the rank.
pub fn regress(columns: &[Vector], ridge: &[RBig], response: &[RBig]) -> (Vector, usize) {
    let (mut solutions, rank) =
        solve_normal_equations(columns, ridge, &[columns.iter().map(|column| dot(column, response)).collect()]);
    (solutions.remove(0), rank)
}

pub fn compute_residuals(columns: &[Vector], coefficients: &[RBig], response: &[RBig]) -> Vector {
    let get_fit =
        |i: usize| sum(columns.iter().zip(coefficients).map(|(column, coefficient)| &column[i] * coefficient));
    response.iter().enumerate().map(|(i, value)| value - get_fit(i)).collect()
}

/// The residual sum of squares, and the rank.
pub fn compute_rss(columns: &[Vector], response: &[RBig]) -> (RBig, usize) {
    let (coefficients, rank) = regress(columns, &[], response);
    let explained =
        sum(columns.iter().zip(&coefficients).map(|(column, coefficient)| dot(column, response) * coefficient));
    (dot(response, response) - explained, rank)
}
