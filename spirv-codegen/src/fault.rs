//! The record that the first work-item to fault leaves for the host.

use falx_ir::Site;

/// The size of a record: eight words, all zero until a fault.
pub const RECORD_BYTES: usize = 64;
/// How many words of detail a check may carry. They follow the word that holds the site, plus one.
pub const DETAILS: usize = RECORD_BYTES / 8 - 1;

/// A fault, as read from its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// The check that failed.
    pub site: Site,
    /// The details that the check carried, then zeros.
    pub details: [u64; DETAILS],
}

impl Record {
    /// Reads a record, or gives `None` if nothing faulted.
    pub fn read(bytes: &[u8; RECORD_BYTES]) -> Option<Self> {
        let (words, _) = bytes.as_chunks::<8>();
        let site = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).checked_sub(1)?;
        Some(Self { site: Site(site), details: std::array::from_fn(|k| u64::from_le_bytes(words[k + 1])) })
    }
}
