//! Double-double numbers.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use serde::{Deserialize, Serialize};

use crate::vectorized;

/// The unevaluated sum of two `f64`s, good for about 32 digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct Dd {
    /// The nearest `f64`.
    pub hi: f64,
    /// What `hi` leaves out.
    pub lo: f64,
}

impl Dd {
    /// Zero.
    pub const ZERO: Self = Self { hi: 0.0, lo: 0.0 };
    /// One.
    pub const ONE: Self = Self { hi: 1.0, lo: 0.0 };

    /// The exact sum.
    #[inline(always)]
    pub fn exact_sum(a: f64, b: f64) -> Self {
        let hi = a + b;
        let from_b = hi - a;
        Self { hi, lo: (a - (hi - from_b)) + (b - from_b) }
    }

    /// The exact product.
    #[inline(always)]
    pub fn exact_product(a: f64, b: f64) -> Self {
        let hi = a * b;
        Self { hi, lo: a.mul_add(b, -hi) }
    }

    #[inline(always)]
    fn normalized(large: f64, small: f64) -> Self {
        let hi = large + small;
        Self { hi, lo: small - (hi - large) }
    }

    /// Multiplies by a power of two, which is exact.
    #[inline(always)]
    pub fn scaled(self, power_of_two: f64) -> Self {
        Self { hi: self.hi * power_of_two, lo: self.lo * power_of_two }
    }

    /// The square root.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        if self.hi == 0.0 {
            return Self::ZERO;
        }
        let root = self.hi.sqrt();
        Self::normalized(root, (self - Self::exact_product(root, root)).hi / (2.0 * root))
    }

    /// The inner product of two vectors.
    pub fn dot(a: &[Self], b: &[Self]) -> Self {
        vectorized(
            #[inline(always)]
            || {
                let mut sum = Self::ZERO;
                for (&a, &b) in a.iter().zip(b) {
                    sum += a * b;
                }
                sum
            },
        )
    }

    /// `target -= factor * source`, element by element.
    pub fn subtract_multiple(target: &mut [Self], factor: Self, source: &[Self]) {
        vectorized(
            #[inline(always)]
            || {
                for (target, &source) in target.iter_mut().zip(source) {
                    *target -= factor * source;
                }
            },
        );
    }
}

impl From<f64> for Dd {
    #[inline(always)]
    fn from(hi: f64) -> Self {
        Self { hi, lo: 0.0 }
    }
}

impl From<[f64; 2]> for Dd {
    fn from([hi, lo]: [f64; 2]) -> Self {
        Self { hi, lo }
    }
}

impl From<Dd> for [f64; 2] {
    fn from(value: Dd) -> Self {
        [value.hi, value.lo]
    }
}

impl Add for Dd {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = Self::exact_sum(self.hi, other.hi);
        Self::normalized(sum.hi, sum.lo + (self.lo + other.lo))
    }
}

impl Neg for Dd {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { hi: -self.hi, lo: -self.lo }
    }
}

impl Sub for Dd {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Dd {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let product = Self::exact_product(self.hi, other.hi);
        Self::normalized(product.hi, self.hi.mul_add(other.lo, self.lo.mul_add(other.hi, product.lo)))
    }
}

impl Mul<f64> for Dd {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: f64) -> Self {
        let product = Self::exact_product(self.hi, other);
        Self::normalized(product.hi, self.lo.mul_add(other, product.lo))
    }
}

impl Div for Dd {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let first = self.hi / other.hi;
        Self::normalized(first, (self - other * first).hi / other.hi)
    }
}

impl AddAssign for Dd {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Dd {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Dd {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}
