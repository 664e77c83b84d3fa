//! The sizes past which a kernel is refused, on any device.

/// Bytes of private memory for one work-item, not counting what fits in registers.
pub const PRIVATE_BYTES: u64 = 16 << 10;
/// Bytes of statics and constant tables.
pub const CONSTANT_BYTES: u64 = 64 << 10;
