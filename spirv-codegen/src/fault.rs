//! The record that the first work-item to fault leaves for the host.

use falx_ir::{MAX_CHECK_DETAILS, Site};

/// How many 64-bit words of detail a record has.
pub const DETAILS: usize = MAX_CHECK_DETAILS;
/// The size of a record. Its first word holds the site plus one, and the details follow. It is zero until a fault.
pub const RECORD_BYTES: usize = 8 * (1 + DETAILS);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub site: Site,
    /// The details that the check carried, then zeros.
    pub details: [u64; DETAILS],
}

impl Record {
    /// Reads a record, or returns `None` if nothing faulted.
    pub fn read(bytes: &[u8; RECORD_BYTES]) -> Option<Self> {
        let (words, _) = bytes.as_chunks::<8>();
        let site = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).checked_sub(1)?;
        Some(Self { site: Site(site), details: std::array::from_fn(|k| u64::from_le_bytes(words[k + 1])) })
    }
}
