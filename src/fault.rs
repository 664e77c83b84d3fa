//! Where and why a kernel stopped.

use std::fmt;

/// A work-item's panic, or its access out of bounds. If several work-items fault, this is one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub(crate) kernel: String,
    /// Reads on from the kernel's name: "indexed past the end", "panicked with `...`".
    pub(crate) message: String,
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) work_item: Vec<usize>,
    pub(crate) index: Option<usize>,
    pub(crate) length: Option<usize>,
}

impl Fault {
    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The source file of the operation that faulted.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Its line, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Its column, from 1.
    pub fn column(&self) -> u32 {
        self.column
    }

    /// The work-item's id, with one number for each dimension of the launch.
    pub fn work_item(&self) -> &[usize] {
        &self.work_item
    }

    /// The index, for an access out of bounds.
    pub fn index(&self) -> Option<usize> {
        self.index
    }

    /// The length that the index was checked against.
    pub fn length(&self) -> Option<usize> {
        self.length
    }
}

impl std::error::Error for Fault {}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}` {} at {}:{}: ", self.kernel, self.message, self.file, self.line)?;
        if let Some(index) = self.index {
            write!(f, "index {index}, ")?;
        }
        if let Some(length) = self.length {
            write!(f, "length {length}, ")?;
        }
        write!(f, "work-item {:?}", self.work_item)
    }
}
