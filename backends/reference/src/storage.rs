//! Memory that tracks which of its bytes have been written.

use std::ops::Range;

use falx_hal::{Error, Result};

/// What fresh memory holds. It is not zero, to expose code that relies on zeros.
const GARBAGE: u8 = 0xa5;

/// Grows `size` by an allocation of `bytes`, aligned to 16, and returns the allocation's offset.
pub(crate) fn reserve(size: &mut usize, bytes: usize) -> usize {
    let start = size.next_multiple_of(16);
    *size = start + bytes;
    start
}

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

    /// Appends bytes, and returns their offset.
    pub fn append(&mut self, more: Self) -> usize {
        let start = self.bytes.len();
        self.bytes.extend(more.bytes);
        self.written.extend(more.written);
        start
    }

    /// A scalar of 1, 2, 4 or 8 bytes, and whether all of it was written.
    #[inline]
    pub fn load(&self, at: usize, bytes: u8) -> (u64, bool) {
        fn sized<const N: usize>(storage: &Storage, at: usize) -> (u64, bool) {
            let mut bits = [0; 8];
            bits[..N].copy_from_slice(&storage.bytes[at..at + N]);
            (u64::from_le_bytes(bits), storage.written[at..at + N] == [true; N])
        }
        match bytes {
            1 => sized::<1>(self, at),
            2 => sized::<2>(self, at),
            4 => sized::<4>(self, at),
            _ => sized::<8>(self, at),
        }
    }

    /// Stores a scalar of 1, 2, 4 or 8 bytes. An undefined value marks the bytes as unwritten.
    #[inline]
    pub fn store(&mut self, at: usize, bytes: u8, bits: u64, is_defined: bool) {
        fn sized<const N: usize>(storage: &mut Storage, at: usize, bits: u64, is_defined: bool) {
            storage.bytes[at..at + N].copy_from_slice(&bits.to_le_bytes()[..N]);
            storage.written[at..at + N].copy_from_slice(&[is_defined; N]);
        }
        match bytes {
            1 => sized::<1>(self, at, bits, is_defined),
            2 => sized::<2>(self, at, bits, is_defined),
            4 => sized::<4>(self, at, bits, is_defined),
            _ => sized::<8>(self, at, bits, is_defined),
        }
    }

    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
        self.written[at..at + bytes.len()].fill(true);
    }

    /// Keeps the values, but counts them as unwritten.
    pub fn mark_unwritten(&mut self, range: Range<usize>) {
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
