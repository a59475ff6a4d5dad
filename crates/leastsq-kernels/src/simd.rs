//! Run-time choice of instruction set, and what `pulp` lacks.

use aligned_vec::{AVec, ConstAlign};
use pulp::{Arch, Simd, WithSimd};

/// The most `f64` lanes that any instruction set has.
pub(crate) const WIDEST: usize = 8;

pub(crate) type Buffer<T> = AVec<T, ConstAlign<64>>;

pub(crate) fn zeroed<T: bytemuck::Pod>(len: usize) -> Buffer<T> {
    let mut buffer = Buffer::with_capacity(64, len);
    buffer.resize(len, T::zeroed());
    buffer
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Isa {
    Native(Arch),
    /// Eight lanes in plain Rust: the AVX-512 shapes on a machine without it.
    #[cfg(test)]
    EightLanes,
}

impl Isa {
    pub fn best() -> Self {
        Self::Native(Arch::new())
    }

    #[inline(always)]
    pub fn dispatch<Op: WithSimd>(self, op: Op) -> Op::Output {
        match self {
            Self::Native(arch) => arch.dispatch(op),
            #[cfg(test)]
            Self::EightLanes => Simd::vectorize(pulp::Scalar512b, op),
        }
    }

    pub fn lanes(self) -> usize {
        struct Lanes;
        impl WithSimd for Lanes {
            type Output = usize;
            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F64_LANES
            }
        }
        self.dispatch(Lanes)
    }
}

/// Runs a closure compiled for the best instruction set here. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

#[inline(always)]
pub(crate) fn vectors<S: Simd>(values: &[f64]) -> &[S::f64s] {
    S::as_simd_f64s(values).0
}

#[inline(always)]
pub(crate) fn vectors_mut<S: Simd>(values: &mut [f64]) -> &mut [S::f64s] {
    S::as_mut_simd_f64s(values).0
}

/// `a + b` and its rounding error.
#[inline(always)]
pub(crate) fn two_sum<S: Simd>(simd: S, a: S::f64s, b: S::f64s) -> (S::f64s, S::f64s) {
    let sum = simd.add_f64s(a, b);
    let from_b = simd.sub_f64s(sum, a);
    (sum, simd.add_f64s(simd.sub_f64s(a, simd.sub_f64s(sum, from_b)), simd.sub_f64s(b, from_b)))
}

/// A double-double sum of products at four operations a term instead of ten.
///
/// The sum starts at three times a bound on every partial sum, so consecutive values lie within a factor of two of
/// each other. Their difference is then exact, and one fused multiply-add recovers the rounding error.
#[derive(Clone, Copy)]
pub(crate) struct BiasedSum<S: Simd> {
    hi: S::f64s,
    lo: S::f64s,
}

impl<S: Simd> BiasedSum<S> {
    /// Terms between calls of `carry`. Without it, repeated values make the low word's errors pile up.
    pub const CARRY_EVERY: usize = 16;
    /// The bias over the bound, with room for the bound's own rounding.
    pub const HEADROOM: f64 = 3.01;

    #[inline(always)]
    pub fn new(simd: S, bias: S::f64s) -> Self {
        Self { hi: bias, lo: simd.splat_f64s(0.0) }
    }

    #[inline(always)]
    pub fn add(&mut self, simd: S, a: S::f64s, b: S::f64s) {
        let sum = simd.mul_add_f64s(a, b, self.hi);
        self.lo = simd.add_f64s(self.lo, simd.mul_add_f64s(a, b, simd.sub_f64s(self.hi, sum)));
        self.hi = sum;
    }

    /// Adds a product in which one factor is a low word.
    #[inline(always)]
    pub fn add_small(&mut self, simd: S, a: S::f64s, b: S::f64s) {
        self.lo = simd.mul_add_e_f64s(a, b, self.lo);
    }

    #[inline(always)]
    pub fn carry(&mut self, simd: S) {
        let sum = simd.add_f64s(self.hi, self.lo);
        self.lo = simd.add_f64s(self.lo, simd.sub_f64s(self.hi, sum));
        self.hi = sum;
    }

    /// The two words without the bias. They are not normalised.
    #[inline(always)]
    pub fn finish(self, simd: S, bias: S::f64s) -> (S::f64s, S::f64s) {
        (simd.sub_f64s(self.hi, bias), self.lo)
    }
}
