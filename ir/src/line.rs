//! Places in a kernel's Rust source.

use std::collections::BTreeSet;
use std::fmt;

use parking_lot::Mutex;

/// A place in Rust source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// The path, as `file!()` gives it.
    pub file: &'static str,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1.
    pub column: u32,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The index of one of a kernel's [`Line`]s. The default is the line of the kernel's definition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location(pub(crate) u32);

/// Gives a name or a path that is known only at run time a static lifetime. Each distinct text is stored once.
pub fn intern(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock();
    let kept = texts.get(text).copied().unwrap_or_else(|| Box::leak(text.into()));
    texts.insert(kept);
    kept
}
