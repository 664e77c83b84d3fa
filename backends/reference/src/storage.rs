//! Bytes that know whether anything has written them.

use std::ops::Range;

use falx_hal::{Error, Result};

/// What fresh memory holds: not zero, so that code which counts on zeros shows itself.
const GARBAGE: u8 = 0xa5;

#[derive(Clone, Default)]
pub(crate) struct Storage {
    pub bytes: Vec<u8>,
    /// One flag for each byte.
    pub written: Vec<bool>,
}

impl Storage {
    /// Memory that nothing has written.
    pub fn new(size: usize) -> Result<Self> {
        let mut storage = Self::default();
        if storage.bytes.try_reserve_exact(size).is_err() || storage.written.try_reserve_exact(size).is_err() {
            return Err(Error::OutOfMemory(format!("the host has no room for {size} bytes of the reference device")));
        }
        storage.bytes.resize(size, GARBAGE);
        storage.written.resize(size, false);
        Ok(storage)
    }

    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
        self.written[at..at + bytes.len()].fill(true);
    }

    /// Keeps the values, but counts them as unwritten.
    pub fn forget(&mut self, range: Range<usize>) {
        self.written[range].fill(false);
    }

    pub fn copy_from(&mut self, at: usize, source: &Self, range: Range<usize>) {
        self.bytes[at..at + range.len()].copy_from_slice(&source.bytes[range.clone()]);
        self.written[at..at + range.len()].copy_from_slice(&source.written[range]);
    }

    pub fn copy_within(&mut self, at: usize, range: Range<usize>) {
        self.bytes.copy_within(range.clone(), at);
        self.written.copy_within(range, at);
    }
}
