//! Marks a driver's binary with the translator that made its source, so that a cache never outlives a fix here.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use falx_hal::{Error, Result};

static FINGERPRINT: LazyLock<[u8; 8]> = LazyLock::new(|| {
    let sources = [
        include_str!("control.rs"),
        include_str!("dialect.rs"),
        include_str!("memory.rs"),
        include_str!("numbers.rs"),
        include_str!("packed.cl"),
        include_str!("packed.cu"),
        include_str!("packed.rs"),
        include_str!("prelude.cl"),
        include_str!("prelude.cu"),
        include_str!("printer.rs"),
        include_str!("shared.rs"),
        include_str!("synchronisation.rs"),
        include_str!("tile.cu"),
        include_str!("tile.rs"),
    ];
    BuildHasherDefault::<DefaultHasher>::default().hash_one(sources).to_le_bytes()
});

pub fn stamp(binary: &[u8]) -> Vec<u8> {
    [&*FINGERPRINT, binary].concat()
}

/// The binary, if it has this translator's mark.
pub fn unstamp(stamped: &[u8]) -> Result<&[u8]> {
    stamped.strip_prefix(&*FINGERPRINT).ok_or_else(|| Error::Build("another version of Falx made this binary".into()))
}
