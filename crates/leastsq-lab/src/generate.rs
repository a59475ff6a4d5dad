//! Seeded regression problems with known properties.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};
use leastsq_core::{Error, Problem, Result};
use ndarray::{Array1, Array2, Axis, ShapeBuilder, s};
use rand::{RngExt, SeedableRng};
use rand_distr::{StandardNormal, StudentT};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Each chunk of rows has its own random stream, so the data does not depend on the thread count.
const CHUNK_ROWS: usize = 1024;
/// 16 GB of `f64`.
const MOST_ELEMENTS: usize = 2_000_000_000;

/// How the singular values fall from 1 to one over the condition number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spectrum {
    /// By a constant ratio.
    #[default]
    Geometric,
    /// By a constant difference.
    Linear,
    /// Only the last is small.
    OneSmall,
    /// Only the first is large.
    OneLarge,
}

/// How a matrix lies in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// Row after row.
    #[default]
    RowMajor,
    /// Column after column.
    ColumnMajor,
    /// With gaps between both rows and columns.
    Strided,
}

/// A description of a random problem. The same recipe gives the same data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// The number of rows.
    pub rows: usize,
    /// The number of features.
    pub columns: usize,
    /// The condition number of the features' population.
    pub condition: f64,
    /// How the singular values reach it.
    pub spectrum: Spectrum,
    /// The correlation of neighbouring features.
    pub correlation: f64,
    /// The standard deviation of the noise. The true coefficients are standard normal.
    pub noise: f64,
    /// Student's degrees of freedom for the features and the noise, or 0 for normal ones.
    pub tails: f64,
    /// How many true coefficients are not zero, or 0 for all.
    pub support: usize,
    /// What is added to every other feature, in standard deviations.
    pub offset: f64,
    /// The features' units are spread over this many powers of ten on each side of 1.
    pub units: f64,
    /// Whether rows have weights, which span four powers of ten and are sometimes zero.
    pub weighted: bool,
    /// How many of the last features are sums of two earlier ones.
    pub dependent: usize,
    /// Whether the first feature is a dummy that is 1 in only three rows.
    pub rare: bool,
    /// Whether the rows are sorted by the response.
    pub sorted: bool,
    /// How the features lie in memory.
    pub layout: Layout,
    /// The seed.
    pub seed: u64,
}

impl Default for Recipe {
    fn default() -> Self {
        Self::new(1000, 10)
    }
}

/// A problem's arrays.
#[derive(Clone, Debug)]
pub struct Data {
    /// The features.
    pub x: Array2<f64>,
    /// The response.
    pub y: Array1<f64>,
    /// The weights, if any.
    pub weights: Option<Array1<f64>>,
    /// What rounding took from the features, if known.
    pub low: Option<Array2<f64>>,
    /// Whether the model has an intercept.
    pub intercept: bool,
    /// The coefficients that made the response, if known.
    pub truth: Option<Vec<f64>>,
}

impl Data {
    /// Unweighted data for a model with an intercept.
    pub fn new(x: Array2<f64>, y: Array1<f64>) -> Self {
        Self { x, y, weights: None, low: None, intercept: true, truth: None }
    }

    /// The least-squares problem.
    pub fn problem(&self) -> Result<Problem<'_>> {
        let mut problem = Problem::new(self.x.view(), self.y.view())?.intercept(self.intercept);
        if let Some(low) = &self.low {
            problem = problem.low_words(low.view())?;
        }
        self.weights.as_ref().map_or(Ok(problem.clone()), |weights| problem.weights(weights.view()))
    }

    /// The same data with the features laid out otherwise.
    pub fn in_layout(self, layout: Layout) -> Self {
        let (n_rows, n_columns) = self.x.dim();
        let mut x = match layout {
            Layout::RowMajor if self.x.is_standard_layout() => return self,
            Layout::RowMajor => Array2::zeros((n_rows, n_columns)),
            Layout::ColumnMajor => Array2::zeros((n_rows, n_columns).f()),
            Layout::Strided => Array2::zeros((2 * n_rows, 3 * n_columns)).slice_move(s![..;-2, ..;3]),
        };
        for (mut target, source) in x.axis_chunks_iter_mut(Axis(0), 256).zip(self.x.axis_chunks_iter(Axis(0), 256)) {
            target.assign(&source);
        }
        Self { x, ..self }
    }
}

impl Recipe {
    /// Independent standard normal features and noise.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            condition: 1.0,
            spectrum: Spectrum::Geometric,
            correlation: 0.0,
            noise: 1.0,
            tails: 0.0,
            support: 0,
            offset: 0.0,
            units: 0.0,
            weighted: false,
            dependent: 0,
            rare: false,
            sorted: false,
            layout: Layout::RowMajor,
            seed: 0,
        }
    }

    /// Checks that the recipe makes sense.
    pub fn validate(&self) -> Result<()> {
        let check = Error::check_setting;
        let within = |name, value: f64, range: std::ops::RangeInclusive<f64>, expected| {
            check(range.contains(&value), name, value, expected)
        };
        let elements = self.rows as f64 * self.columns as f64;
        within("number of rows times columns", elements, 1.0..=MOST_ELEMENTS as f64, "from 1 to 2e9")?;
        within("condition", self.condition, 1.0..=1e16, "from 1 to 1e16")?;
        check(self.condition == 1.0 || self.columns <= 10_000, "condition", self.condition, "1 past 10000 columns")?;
        within("correlation", self.correlation, -1.0..=1.0, "from -1 to 1")?;
        within("noise", self.noise, 0.0..=1e100, "from 0 to 1e100")?;
        check(self.tails == 0.0 || (1.0..=1e9).contains(&self.tails), "tails", self.tails, "0, or from 1 to 1e9")?;
        within("offset", self.offset, -1e15..=1e15, "at most 1e15 in size")?;
        within("units", self.units, 0.0..=200.0, "from 0 to 200")?;
        within(
            "dependent",
            self.dependent as f64,
            0.0..=self.columns.saturating_sub(2) as f64,
            "at most the columns less 2",
        )
    }

    /// The data.
    pub fn generate(&self) -> Result<Data> {
        self.draw(self.rows, 0)
    }

    /// Other rows from the same population.
    pub fn held_out(&self, rows: usize) -> Result<Data> {
        self.draw(rows, 1 << 40)
    }

    fn draw(&self, n_rows: usize, stream: u64) -> Result<Data> {
        self.validate()?;
        let (p, stream_of) = (self.columns, |index: u64| {
            Xoshiro256PlusPlus::seed_from_u64(self.seed.wrapping_mul(0x2545_F491_4F6C_DD1D) ^ index)
        });
        let mut rng = stream_of(0);
        let mixing = (self.condition > 1.0 && p > 1).then(|| self.mixing(&mut rng));
        let in_support = |j: usize| self.support == 0 || j * self.support % p < self.support;
        let truth: Vec<f64> = (0..p).map(|j| if in_support(j) { rng.sample(StandardNormal) } else { 0.0 }).collect();
        let units: Vec<f64> = (0..p).map(|_| 10_f64.powf(self.units * rng.random_range(-1.0..1.0))).collect();
        let student = StudentT::new(self.tails).ok();
        let (mut x, mut y) = (vec![0.0; n_rows * p], vec![0.0; n_rows]);
        x.par_chunks_mut(CHUNK_ROWS * p).zip(y.par_chunks_mut(CHUNK_ROWS)).enumerate().for_each(|(chunk, (x, y))| {
            let mut rng = stream_of(stream + 1 + chunk as u64);
            let mut draw = || match student {
                Some(student) => rng.sample(student),
                None => rng.sample(StandardNormal),
            };
            let fresh = (1.0 - self.correlation.powi(2)).sqrt();
            for row in x.chunks_mut(p) {
                row[0] = draw();
                (1..p).for_each(|j| row[j] = self.correlation * row[j - 1] + fresh * draw());
            }
            if let Some(mixing) = &mixing {
                let mut rows = MatMut::from_column_major_slice_mut(x, p, y.len());
                let drawn = rows.to_owned();
                matmul(&mut rows, Accum::Replace, mixing, drawn, 1.0, Par::Seq);
            }
            for (i, (row, y)) in x.chunks_mut(p).zip(y).enumerate() {
                if self.rare {
                    row[0] = f64::from(u8::from([1, n_rows / 3, n_rows / 2].contains(&(chunk * CHUNK_ROWS + i))));
                }
                (p - self.dependent..p)
                    .for_each(|j| row[j] = row[j % (p - self.dependent)] + row[(j + 1) % (p - self.dependent)]);
                *y = 1.0 + row.iter().zip(&truth).map(|(x, b)| x * b).sum::<f64>() + self.noise * draw();
                row.iter_mut()
                    .zip(&units)
                    .enumerate()
                    .for_each(|(j, (x, unit))| *x = (*x + self.offset * (j % 2) as f64) * unit);
            }
        });
        let mut data = Data::new(Array2::from_shape_vec((n_rows, p), x).expect("the length is the product"), y.into());
        if self.sorted {
            let mut order: Vec<usize> = (0..n_rows).collect();
            order.sort_by(|&a, &b| data.y[a].total_cmp(&data.y[b]));
            (data.x, data.y) = (data.x.select(Axis(0), &order), data.y.select(Axis(0), &order));
        }
        let weight = |i| if i % 17 == 16 { 0.0 } else { 10_f64.powf(rng.random_range(-2.0..2.0)) };
        data.weights = self.weighted.then(|| Array1::from_shape_fn(n_rows, weight));
        data.truth = Some(truth.iter().zip(&units).map(|(b, unit)| b / unit).collect());
        Ok(data.in_layout(self.layout))
    }

    /// A random rotation times the singular values, scaled so that the features' mean variance stays 1.
    fn mixing(&self, rng: &mut Xoshiro256PlusPlus) -> Mat<f64> {
        let (p, least) = (self.columns, 1.0 / self.condition);
        let value = |k: usize| match (self.spectrum, k as f64 / (p - 1) as f64) {
            (Spectrum::Geometric, along) => least.powf(along),
            (Spectrum::Linear, along) => 1.0 - along + along * least,
            (Spectrum::OneSmall, _) if k + 1 < p => 1.0,
            (Spectrum::OneLarge, _) if k == 0 => 1.0,
            _ => least,
        };
        let size = ((0..p).map(|k| value(k).powi(2)).sum::<f64>() / p as f64).sqrt();
        // Gram-Schmidt, as a library's QR may split its work by the thread count.
        let mut rotation: Mat<f64> = Mat::from_fn(p, p, |_, _| rng.sample(StandardNormal));
        for k in 0..p {
            let (done, mut rest) = rotation.split_at_col_mut(k);
            let mut amounts = Mat::zeros(k, 1);
            matmul(&mut amounts, Accum::Replace, done.as_ref().transpose(), rest.as_ref().subcols(0, 1), 1.0, Par::Seq);
            matmul(rest.as_mut().subcols_mut(0, 1), Accum::Add, &done, amounts, -1.0, Par::Seq);
            let norm = rest.as_ref().col(0).norm_l2();
            rest.col_mut(0).iter_mut().for_each(|entry| *entry /= norm);
        }
        Mat::from_fn(p, p, |j, k| rotation[(j, k)] * value(k) / size)
    }
}
