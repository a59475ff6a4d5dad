//! The layout of a packed block: strips of a few columns, each stored row after row.

use pulp::Simd;

use crate::simd::WIDEST;

pub(crate) trait Float: bytemuck::Pod + Into<f64> + Send + Sync {
    type Vector<S: Simd>: bytemuck::Pod;
    /// Whether it holds fewer digits than the data.
    const ROUNDS: bool = size_of::<Self>() < size_of::<f64>();
    fn round(value: f64) -> Self;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn mul_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
}

macro_rules! float {
    ($type:ty, $vector:ident, $splat:ident, $mul_add:ident) => {
        impl Float for $type {
            type Vector<S: Simd> = S::$vector;
            #[inline(always)]
            fn round(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }
            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$mul_add(a, b, c)
            }
        }
    };
}
float!(f32, f32s, splat_f32s, mul_add_e_f32s);
float!(f64, f64s, splat_f64s, mul_add_e_f64s);

/// The sizes that follow from the vector width.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub lanes: usize,
    /// Columns across a register tile. Eight lanes of `f64` come with 32 registers.
    pub across: usize,
    /// Columns in a strip.
    pub strip: usize,
    /// Rows in a block, such that a tile's three strips about fill the first-level cache.
    pub block_rows: usize,
}

impl Shape {
    pub const MOST_BLOCK_ROWS: usize = 384;

    pub const fn new<T>(f64_lanes: usize) -> Self {
        let lanes = if f64_lanes == 1 { 1 } else { f64_lanes * size_of::<f64>() / size_of::<T>() };
        let (across, block_rows) = if f64_lanes == WIDEST {
            (8, 160)
        } else {
            (4, if size_of::<T>() == 4 { Self::MOST_BLOCK_ROWS } else { 256 })
        };
        Self { lanes, across, strip: if lanes > across { lanes } else { across }, block_rows }
    }

    /// Two spare rows keep the strips out of each other's cache sets.
    pub const fn strip_len(self) -> usize {
        (self.block_rows + 2) * self.strip
    }

    pub const fn place(self, column: usize) -> usize {
        column / self.strip * self.strip_len() + column % self.strip
    }
}
