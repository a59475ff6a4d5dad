//! Fetches the next block from memory while the arithmetic on this one runs.

use std::ops::Range;

use crate::Rows;

const LINE: usize = 64;

/// Asks for a cache line. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A walk over the cache lines of some rows, a few at each tick. A burst would stall the processor.
pub(crate) struct Prefetcher {
    address: usize,
    run_end: usize,
    run_bytes: usize,
    run_stride: usize,
    runs_left: usize,
    bytes_per_tick: usize,
}

impl Prefetcher {
    /// Spreads the features of `range`, as far as it exists, over about `ticks` ticks.
    pub fn new(rows: &Rows<'_>, range: Range<usize>, ticks: usize) -> Self {
        let (x, n_rows) = (rows.x, range.end.min(rows.n_rows()).saturating_sub(range.start));
        // Idle prefetches go to an address that is mapped, as others cost a page walk each.
        let address = std::ptr::from_ref(rows).addr();
        let idle = Self { address, run_end: address, run_bytes: 0, run_stride: 0, runs_left: 0, bytes_per_tick: 0 };
        if rows.picked.is_some() || n_rows == 0 || x.ncols() == 0 {
            return idle;
        }
        let (runs, len, stride) = match (x.row_stride(), x.col_stride()) {
            (stride, 1) if stride == x.ncols() as isize => (1, n_rows * x.ncols(), 0),
            (stride, 1) if stride > 0 => (n_rows, x.ncols(), stride),
            (1, stride) if stride > 0 => (x.ncols(), n_rows, stride),
            _ => return idle,
        };
        let (address, run_bytes) = (x.ptr_at(range.start, 0).addr(), len * size_of::<f64>());
        Self {
            address,
            run_end: address + run_bytes,
            run_bytes,
            run_stride: stride.unsigned_abs() * size_of::<f64>(),
            runs_left: runs - 1,
            bytes_per_tick: run_bytes.div_ceil((ticks / runs).max(1)).next_multiple_of(LINE),
        }
    }

    #[inline(always)]
    pub fn tick(&mut self) {
        let (start, bytes) = self.advance();
        (0..bytes).step_by(LINE).for_each(|offset| prefetch(start.wrapping_add(offset)));
    }

    /// A tick for a loop to make itself in `steps` prefetches: the first address, and the bytes between them.
    #[inline(always)]
    pub fn spread(&mut self, steps: usize) -> (*const u8, usize) {
        let (start, bytes) = self.advance();
        (start, bytes / steps)
    }

    #[inline(always)]
    fn advance(&mut self) -> (*const u8, usize) {
        let (start, bytes) = (self.address, self.bytes_per_tick.min(self.run_end - self.address));
        self.address += bytes;
        if self.address == self.run_end && self.runs_left > 0 {
            self.runs_left -= 1;
            self.run_end += self.run_stride;
            self.address = self.run_end - self.run_bytes;
        }
        (std::ptr::without_provenance(start), bytes)
    }
}
