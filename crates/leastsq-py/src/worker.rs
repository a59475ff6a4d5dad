//! Runs each call on threads of its own, while the calling thread waits without the GIL.
//!
//! The work owns its inputs, so the caller can leave it at once: on Ctrl-C, or when an allocation has failed.

use std::alloc::System;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use leastsq::GuardedAllocator;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::exception;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Pools kept for later calls. More are made when more calls run at once.
const MAX_IDLE_POOLS: usize = 4;

pub type Cancel = Arc<AtomicBool>;

/// Each pool with the id of the process that made it. Only a thread that holds the GIL locks this, so a fork cannot.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());
static ALLOCATION_FAILURE_COUNT: AtomicUsize = AtomicUsize::new(0);
static REFUSED_BYTE_COUNT: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: GuardedAllocator<System> = GuardedAllocator { inner: System, on_failure: suspend_worker };

/// Large jobs check for memory first. An allocation that fails anyway would abort the interpreter, as it cannot unwind.
/// So the worker stops for good, and its caller raises `MemoryError`.
extern "C" fn suspend_worker(byte_count: usize) {
    if rayon::current_thread_index().is_some() {
        REFUSED_BYTE_COUNT.store(byte_count, SeqCst);
        ALLOCATION_FAILURE_COUNT.fetch_add(1, SeqCst);
        loop {
            std::thread::sleep(Duration::from_secs(3600));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A pool that no other call is using. In a shared pool, a short job would wait behind the long jobs of other callers.
fn acquire_pool() -> PyResult<ThreadPool> {
    while let Some((process_id, pool)) = { lock(&IDLE_POOLS).pop() } {
        if process_id == std::process::id() {
            return Ok(pool);
        }
        // Its threads did not survive a fork, and may have held its locks.
        std::mem::forget(pool);
    }
    ThreadPoolBuilder::new().build().map_err(|error| PyMemoryError::new_err(format!("cannot start threads: {error}")))
}

fn release_pool(pool: ThreadPool) {
    let mut idle = lock(&IDLE_POOLS);
    if idle.len() < MAX_IDLE_POOLS {
        idle.push((std::process::id(), pool));
    }
}

/// Runs `work` and waits for it. A signal ends the wait, and sets `cancel` until the work has stopped.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    cancel: &Cancel,
    work: impl FnOnce() -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    // An interrupted call on the same object may still be stopping.
    while cancel.load(SeqCst) {
        py.detach(|| std::thread::sleep(POLL_INTERVAL));
        py.check_signals()?;
    }
    let (pool, failure_count) = (acquire_pool()?, ALLOCATION_FAILURE_COUNT.load(SeqCst));
    let (sender, receiver) = mpsc::sync_channel(1);
    // The flag, for as long as the work is running.
    let active_flag = Arc::new(Mutex::new(Some(cancel.clone())));
    let workers_flag = active_flag.clone();
    pool.spawn(move || {
        let result = catch_unwind(AssertUnwindSafe(work));
        lock(&workers_flag).take().inspect(|flag| flag.store(false, SeqCst));
        drop(sender.send(result));
    });
    let result = py.detach(move || {
        loop {
            if let Ok(result) = receiver.recv_timeout(POLL_INTERVAL) {
                return Ok(result);
            } else if ALLOCATION_FAILURE_COUNT.load(SeqCst) != failure_count {
                return Err(exception(leastsq::Error::OutOfMemory { byte_count: REFUSED_BYTE_COUNT.load(SeqCst) }));
            } else if let Err(signal) = Python::attach(|py| py.check_signals()) {
                lock(&active_flag).iter().for_each(|flag| flag.store(true, SeqCst));
                return Err(signal);
            }
        }
    })?;
    release_pool(pool);
    result.unwrap_or_else(|panic| resume_unwind(panic))
}
