//! Lets the caller watch and stop a computation that runs on other threads.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// Progress, in units of the computation's choosing, and a request to stop.
#[derive(Debug, Default)]
pub struct Control {
    stop: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
}

impl Control {
    /// Announces more work.
    pub fn expect(&self, units: usize) {
        self.total.fetch_add(units as u64, Relaxed);
    }

    /// Records finished work, and fails once the caller has asked to stop.
    pub fn advance(&self, units: usize) -> Result<()> {
        self.done.fetch_add(units as u64, Relaxed);
        self.check()
    }

    /// Fails once the caller has asked to stop.
    pub fn check(&self) -> Result<()> {
        if self.stop.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    /// Units done and units expected.
    pub fn progress(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }
}
