//! A Cholesky factor that follows the active set as coordinates enter and leave.

use faer::Mat;
use leastsq_kernels::{add_multiple, dot};
use leastsq_linalg::Cholesky;

/// A pivot under this share of its diagonal is rounding noise in an `f64` Gram matrix.
const DEPENDENT: f64 = 1e-13;

#[derive(Default)]
pub(crate) struct ActiveFactor {
    /// The coordinate of each row.
    pub members: Vec<usize>,
    rows: Vec<Vec<f64>>,
}

impl ActiveFactor {
    /// Factors all of `members` at once, or gives an empty factor if they are dependent.
    pub fn new(members: &[usize], entry: impl Fn(usize, usize) -> f64) -> Self {
        let size = members.len();
        let lower = Mat::from_fn(size, size, |i, j| if i < j { 0.0 } else { entry(members[i], members[j]) });
        let sound = |factor: &Cholesky| {
            (0..size).all(|j| factor.lower()[(j, j)].powi(2) > DEPENDENT * entry(members[j], members[j]))
        };
        let Some(factor) = Cholesky::new(lower).filter(sound) else { return Self::default() };
        let rows = (0..size).map(|i| (0..=i).map(|j| factor.lower()[(i, j)]).collect()).collect();
        Self { members: members.to_vec(), rows }
    }

    /// Adds a coordinate. If the members explain its column, returns its regression on them instead.
    pub fn push(&mut self, member: usize, entry: impl Fn(usize, usize) -> f64) -> Result<(), Vec<f64>> {
        let mut row: Vec<f64> = self.members.iter().map(|&other| entry(other, member)).collect();
        self.forward(&mut row);
        let diagonal = entry(member, member);
        let pivot = diagonal - dot(&row, &row);
        if pivot < 1e-6 * diagonal {
            let mut regression = row.clone();
            self.backward(&mut regression);
            // Large coefficients magnify the noise in the pivot.
            if pivot <= DEPENDENT * (diagonal + 1e-2 * dot(&regression, &regression)) {
                return Err(regression);
            }
        }
        row.push(pivot.sqrt());
        self.rows.push(row);
        self.members.push(member);
        Ok(())
    }

    /// Removes a row, and rotates the later ones back to triangular.
    pub fn remove(&mut self, place: usize) {
        self.members.remove(place);
        self.rows.remove(place);
        let mut rotations: Vec<(f64, f64)> = Vec::new();
        for row in &mut self.rows[place..] {
            let mut carried = row[place];
            for (k, (cosine, sine)) in (place..).zip(&rotations) {
                (row[k], carried) = (cosine * carried + sine * row[k + 1], cosine * row[k + 1] - sine * carried);
            }
            let last = row.pop().unwrap_or_default();
            let length = carried.hypot(last);
            row[place + rotations.len()] = length;
            rotations.push((carried / length, last / length));
        }
    }

    /// The least squared diagonal entry.
    pub fn get_min_pivot(&self) -> f64 {
        self.rows.iter().map(|row| row[row.len() - 1].powi(2)).fold(f64::INFINITY, f64::min)
    }

    fn forward(&self, vector: &mut [f64]) {
        for (i, row) in self.rows.iter().enumerate() {
            vector[i] = (vector[i] - dot(&row[..i], vector)) / row[i];
        }
    }

    fn backward(&self, vector: &mut [f64]) {
        for (i, row) in self.rows.iter().enumerate().rev() {
            let (head, tail) = vector.split_at_mut(i);
            tail[0] /= row[i];
            add_multiple(head, -tail[0], row);
        }
    }

    /// Solves for a vector in the order of the members.
    pub fn solve(&self, vector: &mut [f64]) {
        self.forward(vector);
        self.backward(vector);
    }
}
