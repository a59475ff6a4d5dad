//! The machine's measured limits.

use std::fmt;

use faer::Mat;
use leastsq::ndarray::aview1;
use rayon::prelude::*;
use serde::Serialize;

use super::time;

#[derive(Serialize)]
pub struct Machine {
    threads: usize,
    bytes_per_second: f64,
    flops: f64,
}

impl Machine {
    /// Sums an array far larger than the cache, and times faer's product of large square matrices.
    pub fn measure() -> Self {
        let values: Vec<f64> = (0..1 << 26).into_par_iter().map(f64::from).collect();
        let reading = time(|| values.par_chunks(1 << 16).map(|chunk| aview1(chunk).sum()).sum::<f64>()).0;
        let square = Mat::from_fn(1536, 1536, |i, j| values[i + j]);
        let flops = 2.0 * 1536_f64.powi(3) / time(|| &square * &square).0;
        Self {
            threads: rayon::current_num_threads(),
            bytes_per_second: size_of_val(&values[..]) as f64 / reading,
            flops,
        }
    }

    /// The seconds to read a matrix once.
    pub fn pass(&self, rows: usize, columns: usize) -> f64 {
        8.0 * (rows * columns) as f64 / self.bytes_per_second
    }

    /// The seconds to read a matrix once or to make its Gram matrix in `f64`, whichever is more.
    pub fn floor(&self, rows: usize, columns: usize) -> f64 {
        self.pass(rows, columns).max((rows * columns * columns) as f64 / self.flops)
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bandwidth, flops) = (self.bytes_per_second / 1e9, self.flops / 1e9);
        write!(f, "{} threads, {bandwidth:.0} GB/s from memory, {flops:.0} GFLOP/s in f64", self.threads)
    }
}
