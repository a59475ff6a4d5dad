//! Turns rows into columns.

use crate::simd::Isa;

/// Writes element `k` of each line `i` to `target[k * stride + i]`.
#[inline(always)]
pub(crate) fn transpose<'a>(
    isa: Isa,
    n_lines: usize,
    len: usize,
    line: impl Fn(usize) -> &'a [f64],
    target: &mut [f64],
    stride: usize,
) {
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if isa.lanes() >= 4 && len >= 2 && std::is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX, as just checked.
        done = unsafe { in_fours(n_lines, len, &line, target, stride) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (isa, &mut done);
    for i in done..n_lines {
        for (k, &value) in line(i)[..len].iter().enumerate() {
            target[k * stride + i] = value;
        }
    }
}

/// Transposes whole groups of four lines, and returns how many lines that was.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn in_fours<'a>(
    n_lines: usize,
    len: usize,
    line: &impl Fn(usize) -> &'a [f64],
    target: &mut [f64],
    stride: usize,
) -> usize {
    use std::arch::x86_64::{_mm256_loadu2_m128d, _mm256_storeu_pd, _mm256_unpackhi_pd, _mm256_unpacklo_pd};

    assert!(len >= 2 && (len - 1) * stride + n_lines <= target.len());
    let whole = n_lines / 4 * 4;
    for i in (0..whole).step_by(4) {
        let [a, b, c, d] = [line(i), line(i + 1), line(i + 2), line(i + 3)];
        let [a, b, c, d] = [a[..len].as_ptr(), b[..len].as_ptr(), c[..len].as_ptr(), d[..len].as_ptr()];
        let target = target[i..].as_mut_ptr();
        let pair = |k: usize| {
            // SAFETY: `k + 1 < len`, each line has `len` elements, and the assertion above covers the stores.
            unsafe {
                let even = _mm256_loadu2_m128d(c.add(k), a.add(k));
                let odd = _mm256_loadu2_m128d(d.add(k), b.add(k));
                _mm256_storeu_pd(target.add(k * stride), _mm256_unpacklo_pd(even, odd));
                _mm256_storeu_pd(target.add((k + 1) * stride), _mm256_unpackhi_pd(even, odd));
            }
        };
        (0..len / 2).for_each(|half| pair(2 * half));
        if len % 2 == 1 {
            pair(len - 2);
        }
    }
    whole
}
