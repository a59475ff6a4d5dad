//! Allocation failures, which Rust otherwise answers with an abort.

use std::alloc::{GlobalAlloc, Layout, System};

/// Whether the system would grant `byte_count` more bytes now. No page is touched.
pub fn can_allocate(byte_count: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(byte_count.max(1)) else { return false };
    // SAFETY: the size is not zero, and a block that was granted is freed with its own layout.
    unsafe {
        // Without `black_box`, the optimiser removes the unused allocation and assumes success.
        let pointer = std::hint::black_box(System.alloc(layout));
        if !pointer.is_null() {
            System.dealloc(pointer, layout);
        }
        !pointer.is_null()
    }
}

/// A global allocator that calls a handler when the inner allocator fails.
pub struct GuardedAllocator<A> {
    /// The allocator that does the work.
    pub inner: A,
    /// Receives the size that was refused. If it returns, the allocation fails as usual.
    ///
    /// `extern "C"` turns a panic into an abort, as an allocator must not unwind.
    pub on_failure: extern "C" fn(usize),
}

impl<A> GuardedAllocator<A> {
    #[inline]
    fn check_result(&self, pointer: *mut u8, size: usize) -> *mut u8 {
        if pointer.is_null() {
            (self.on_failure)(size);
        }
        pointer
    }
}

// SAFETY: every call is forwarded unchanged to `inner`, and the handler cannot unwind.
unsafe impl<A: GlobalAlloc> GlobalAlloc for GuardedAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        self.check_result(unsafe { self.inner.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        self.check_result(unsafe { self.inner.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        self.check_result(unsafe { self.inner.realloc(pointer, layout, new_size) }, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { self.inner.dealloc(pointer, layout) }
    }
}
