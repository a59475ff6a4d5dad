//! The exact answer to a small problem, in rational arithmetic. It shares no numerical code with the solvers.

use dashu::base::{Abs, FloatEncoding, Signed};
use dashu::integer::{IBig, UBig};
use dashu::rational::RBig;
use leastsq_core::{Coefficients, Penalty, Problem, Result};
use leastsq_linalg::{DependenceTerm, MIN_RIDGE_FRACTION, RANK_TOLERANCE, Rounding, bound_single_precision_residual};
use rayon::prelude::*;

use crate::Score;
use crate::referee::digits;

/// The exact optimum for the `f64` inputs. Its cost grows quickly past 30 columns.
///
/// Columns are those of `[1, X, y]`, each divided by a power of two that brings it near 1.
pub struct Oracle {
    gram: Vec<Vec<RBig>>,
    units: Vec<RBig>,
    norms: Vec<f64>,
    ridge: Vec<RBig>,
    l1: Vec<RBig>,
    optimum: Vec<RBig>,
    aliased: Vec<usize>,
    least_loss: RBig,
    /// The norms about the means, if there is an intercept.
    spreads: Vec<f64>,
    intercept: bool,
    penalised: bool,
    is_saturated: bool,
    /// For each feature.
    rounding: Vec<Rounding>,
}

fn exact(value: f64) -> RBig {
    RBig::try_from(value).expect("the values are finite")
}

fn round(value: &RBig) -> f64 {
    value.to_f64().value()
}

fn power_of_two(exponent: i64) -> RBig {
    let power = UBig::ONE << exponent.unsigned_abs() as usize;
    if exponent < 0 { RBig::from_parts(IBig::ONE, power) } else { power.into() }
}

/// A column of sums of two `f64`s as integers, with the exponent of their unit and that of the largest.
fn integers(values: impl Iterator<Item = [f64; 2]>) -> (Vec<IBig>, i64, i64) {
    let decoded: Vec<[(i64, i16); 2]> =
        values.map(|words| words.map(|word| word.decode().expect("the values are finite"))).collect();
    let exponents = || decoded.iter().flatten().filter(|word| word.0 != 0).map(|word| i64::from(word.1));
    let (least, most) = (exponents().min().unwrap_or(0), exponents().max().map_or(0, |most| most + 52));
    let integer =
        |&(mantissa, exponent): &(i64, i16)| IBig::from(mantissa) << (i64::from(exponent) - least).max(0) as usize;
    (decoded.iter().map(|words| integer(&words[0]) + integer(&words[1])).collect(), least, most)
}

impl Oracle {
    /// Solves a problem that has rows.
    pub fn new(problem: &Problem<'_>) -> Result<Self> {
        let rows = problem.rows_for("the oracle")?;
        leastsq_linalg::Moments::of(&rows, true)?;
        let (n_rows, last) = (rows.n_rows(), rows.n_features() + 1);
        let low = |i: usize, j: usize| {
            rows.low.filter(|_| (1..last).contains(&j)).map_or(0.0, |low| low[(rows.index(i), j - 1)])
        };
        let columns: Vec<_> =
            (0..=last).map(|j| integers((0..n_rows).map(|i| [rows.value(i, j), low(i, j)]))).collect();
        let (weights, weight_least, weight_most) = integers((0..n_rows).map(|i| [rows.weight(i), 0.0]));
        let row_of = |(left, left_least, left_most): &(Vec<IBig>, i64, i64)| {
            let weighted: Vec<IBig> = left.iter().zip(&weights).map(|(value, weight)| value * weight).collect();
            let entry = |(right, least, most): &(Vec<IBig>, i64, i64)| {
                let sum: IBig = weighted.iter().zip(right).map(|(a, b)| a * b).sum();
                power_of_two(left_least - left_most + least - most + weight_least - weight_most) * sum
            };
            columns.iter().map(entry).collect::<Vec<RBig>>()
        };
        let gram: Vec<Vec<RBig>> = columns.par_iter().map(row_of).collect();
        let mut oracle = Self {
            units: columns.iter().map(|column| power_of_two(column.2)).collect(),
            norms: (0..=last).map(|j| round(&gram[j][j]).sqrt()).collect(),
            ridge: vec![RBig::ZERO; last],
            l1: vec![RBig::ZERO; last],
            optimum: Vec::new(),
            aliased: Vec::new(),
            least_loss: RBig::ZERO,
            spreads: Vec::new(),
            intercept: problem.has_intercept(),
            penalised: problem.regularization().is_active(),
            is_saturated: problem.is_saturated(),
            rounding: rows.get_rounding(true),
            gram,
        };
        oracle.solve(problem.has_intercept(), problem.regularization());
        Ok(oracle)
    }

    fn solve(&mut self, intercept: bool, penalty: &Penalty) {
        let (last, total) = (self.ridge.len(), self.gram[0][0].clone());
        let centred = |j: usize| {
            if intercept { &self.gram[j][j] - self.gram[j][0].sqr() / &total } else { self.gram[j][j].clone() }
        };
        self.spreads = (0..=last).map(|j| round(&centred(j)).sqrt()).collect();
        let varies = |j: usize| j == 0 || round(&centred(j)).sqrt() > 2.0 * RANK_TOLERANCE * self.norms[j];
        let columns: Vec<usize> = (usize::from(!intercept)..last).filter(|&j| !self.penalised || varies(j)).collect();
        for &j in columns.iter().filter(|&&j| j > 0 && self.penalised) {
            let size = if penalty.standardize {
                exact(round(&(centred(j) / &total)).sqrt())
            } else {
                RBig::ONE / &self.units[j]
            };
            let strength = exact(penalty.lambda) * exact(penalty.factor(j - 1)) * &total * &size;
            self.ridge[j] = &strength * (RBig::ONE - exact(penalty.l1_ratio)) * size;
            self.l1[j] = strength * exact(penalty.l1_ratio) / &self.units[last];
            // A trace of ridge lets the lasso's active set pass through dependent columns.
            if penalty.l1_ratio == 1.0 && !self.l1[j].is_zero() {
                self.ridge[j] = power_of_two(-200) * &total;
            }
        }
        (self.optimum, self.aliased) = self.active_set(&columns);
        self.least_loss = self.loss(&self.optimum);
    }

    /// The textbook active-set method: add the worst violator, solve with the signs held, back off at a sign change.
    fn active_set(&self, columns: &[usize]) -> (Vec<RBig>, Vec<usize>) {
        let last = self.ridge.len();
        let mut active: Vec<usize> = columns.iter().copied().filter(|&j| self.l1[j].is_zero()).collect();
        let (mut point, mut pulls) = (vec![RBig::ZERO; last], vec![RBig::ZERO; last]);
        loop {
            let (target, aliased) = self.eliminate(&active, &pulls);
            let crossing = |&j: &usize| (j, &point[j] / (&point[j] - &target[j]));
            let crossings = active.iter().filter(|&&j| (&target[j] * &pulls[j]).is_negative()).map(crossing);
            if let Some((leaving, length)) = crossings.min_by(|a, b| a.1.cmp(&b.1)) {
                point = point.iter().zip(&target).map(|(from, to)| from + (to - from) * &length).collect();
                active.retain(|&j| j != leaving);
                continue;
            }
            point = target;
            let correlation =
                |j: usize| point.iter().zip(&self.gram[j]).fold(self.gram[j][last].clone(), |sum, (v, g)| sum - v * g);
            let outside = columns.iter().filter(|j| !active.contains(j)).map(|&j| (j, correlation(j) / &self.l1[j]));
            // The margin ignores a tie between columns that are equal but for the rounding of their scales.
            let worst =
                outside.max_by_key(|entry| entry.1.clone().abs()).filter(|entry| round(&entry.1).abs() > 1.0 + 1e-14);
            let Some((entering, ratio)) = worst else { return (point, aliased) };
            pulls[entering] = if ratio.is_negative() { -&self.l1[entering] } else { self.l1[entering].clone() };
            active.push(entering);
        }
    }

    /// Solves `(G + ridge) v = G_y - pulls` on `columns` by Gauss-Jordan elimination, under the rank rule.
    fn eliminate(&self, columns: &[usize], pulls: &[RBig]) -> (Vec<RBig>, Vec<usize>) {
        let (last, size) = (self.ridge.len(), columns.len());
        let row = |&i: &usize| {
            let entry = |&j: &usize| if i == j { &self.gram[i][j] + &self.ridge[j] } else { self.gram[i][j].clone() };
            columns.iter().map(entry).chain([&self.gram[i][last] - &pulls[i]]).collect::<Vec<RBig>>()
        };
        let (mut system, mut kept, mut aliased) =
            (columns.iter().map(row).collect::<Vec<_>>(), Vec::<usize>::new(), Vec::new());
        for k in 0..size {
            let regression = kept.iter().map(|&i| (columns[i], round(&system[i][k]).abs()));
            let relation: Vec<(usize, f64)> = regression.chain([(columns[k], 1.0)]).collect();
            if self.l1[columns[k]].is_zero() && self.is_aliased(&relation, round(&system[k][k]).sqrt()) {
                aliased.push(columns[k] - 1);
                continue;
            }
            let pivot_row: Vec<RBig> = system[k].iter().map(|entry| entry / &system[k][k]).collect();
            system.par_iter_mut().for_each(|row| {
                let factor = row[k].clone();
                row[k..].iter_mut().zip(&pivot_row[k..]).for_each(|(entry, pivot)| *entry -= &factor * pivot);
            });
            system[k] = pivot_row;
            kept.push(k);
        }
        let mut point = vec![RBig::ZERO; last];
        kept.into_iter().for_each(|k| point[columns[k]] = system[k][size].clone());
        (point, aliased)
    }

    /// The rank rule, for the columns of a near dependence with the sizes of their multiples. The last is tested.
    fn is_aliased(&self, relation: &[(usize, f64)], residual_norm: f64) -> bool {
        let features = relation.iter().filter(|term| term.0 > 0);
        let get_term = |&(j, multiple): &(usize, f64)| DependenceTerm {
            rounding: self.rounding[j - 1],
            centred_norm: multiple * self.spreads[j],
            raw_norm: multiple * self.norms[j],
            unit_norm: multiple * self.norms[0] * round(&(&self.units[0] / &self.units[j])),
        };
        let terms: Vec<DependenceTerm> = features.clone().map(get_term).collect();
        let magnitude: f64 = relation.iter().map(|&(j, multiple)| multiple * self.norms[j]).sum();
        let bound = (RANK_TOLERANCE * magnitude).max(bound_single_precision_residual(&terms, residual_norm));
        let has_ridge =
            features.zip(&terms).any(|(&(j, _), term)| !self.ridge[j].is_zero() && term.centred_norm > bound);
        let ridge_bound = MIN_RIDGE_FRACTION * terms.iter().map(|term| term.centred_norm).sum::<f64>();
        residual_norm <= if has_ridge { bound.min(ridge_bound) } else { bound }
    }

    fn quadratic_form(&self, vector: &[RBig]) -> RBig {
        let times = |row: &[RBig]| row.iter().zip(vector).fold(RBig::ZERO, |sum, (entry, v)| sum + entry * v);
        times(&self.gram[..vector.len()].iter().map(|row| times(row)).collect::<Vec<RBig>>())
    }

    fn loss(&self, point: &[RBig]) -> RBig {
        let squares = self.quadratic_form(&[point, &[RBig::NEG_ONE]].concat());
        let terms = point.iter().zip(self.ridge.iter().zip(&self.l1));
        terms.fold(squares, |sum, (v, (ridge, l1))| sum + ridge * v.sqr() + l1 * v.clone().abs() * RBig::from(2))
    }

    /// The features that the rank rule aliases.
    pub fn aliased(&self) -> &[usize] {
        &self.aliased
    }

    /// The optimum, rounded.
    pub fn coefficients(&self) -> Coefficients {
        let last = self.ridge.len();
        let mut values = self.optimum.iter().zip(&self.units).map(|(v, unit)| round(&(v * &self.units[last] / unit)));
        Coefficients { intercept: values.next().unwrap_or(0.0), slopes: values.collect() }
    }

    /// Coefficients as a point in the oracle's units, and the optimum to two words, which is far cheaper than in full.
    fn convert_points(&self, coefficients: &Coefficients) -> (Vec<RBig>, Vec<RBig>) {
        let values = std::iter::once(&coefficients.intercept).chain(&coefficients.slopes);
        let point = values.zip(&self.units).map(|(&value, unit)| exact(value) * unit / &self.units[self.ridge.len()]);
        let shorten = |v: &RBig| exact(round(v)) + exact(round(&(v - exact(round(v)))));
        (point.collect(), self.optimum.iter().map(shorten).collect())
    }

    fn compute_contributions(&self, vector: &[RBig]) -> Vec<f64> {
        vector.iter().zip(&self.norms).map(|(v, norm)| round(v).abs() * norm).collect()
    }

    /// The correct digits of the worst coefficient, against the solution with zeros in the aliased columns.
    pub fn count_coefficient_digits(&self, coefficients: &Coefficients) -> f64 {
        let (point, optimum) = self.convert_points(coefficients);
        let errors: Vec<RBig> = point.iter().zip(&optimum).map(|(actual, expected)| actual - expected).collect();
        digits(&self.compute_contributions(&errors), &self.compute_contributions(&optimum))
    }

    /// The true accuracy of some coefficients.
    pub fn score(&self, coefficients: &Coefficients) -> Score {
        let (last, (point, optimum)) = (self.ridge.len(), self.convert_points(coefficients));
        let magnitude = self.compute_contributions(&optimum).iter().sum::<f64>() + self.norms[last];
        let digits = if self.aliased.is_empty() {
            self.count_coefficient_digits(coefficients)
        } else {
            let errors: Vec<RBig> = point.iter().zip(&optimum).map(|(actual, expected)| actual - expected).collect();
            digits(&[round(&self.quadratic_form(&errors)).sqrt()], &[round(&self.quadratic_form(&optimum)).sqrt()])
        };
        let (loss, least) = (self.loss(&point), round(&self.least_loss));
        // The judge allows for rounding once in the point it judges, and the point is then rounded.
        let rounding = 5.0 * f64::EPSILON * magnitude;
        // Aliased columns depend on the others only to within rounding, so equivalent answers differ that much.
        let equivalence = if self.aliased.is_empty() { 0.0 } else { 2.0 * rounding * least.sqrt() };
        let off_level =
            point.iter().zip(&self.gram[0]).fold(self.gram[0][last].clone(), |sum, (v, g)| sum - v * g).sqr()
                / &self.gram[0][0];
        let off_level = if self.intercept { off_level.min(exact(rounding.powi(2))) } else { RBig::ZERO };
        let centred = optimum
            .iter()
            .chain([&RBig::ONE])
            .zip(&self.spreads)
            .map(|(v, spread)| round(v).abs() * spread)
            .sum::<f64>();
        let excess =
            (round(&(&loss - &self.least_loss - off_level)) - (5.0 * f64::EPSILON * centred).powi(2) - equivalence)
                .max(0.0);
        let unexplained = if self.penalised { 0.0 } else { (RANK_TOLERANCE * magnitude).powi(2) };
        let excess_loss = match excess {
            0.0 => 0.0,
            _ if least <= unexplained || (self.is_saturated && !self.penalised) => {
                (excess.sqrt() / self.spreads[last]).min(excess / least)
            }
            _ => excess / least,
        };
        Score { digits, excess_loss }
    }
}
