//! Where and why a kernel stopped.

use std::fmt;

/// A work-item's panic, or its access out of bounds. If several work-items fault, this is one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    kernel: String,
    /// The words that follow the kernel's name in a message: "indexed past the end", "panicked with `...`".
    message: String,
    file: String,
    line: u32,
    column: u32,
    work_item: Vec<usize>,
    index: Option<usize>,
    length: Option<usize>,
}

/// Makes a [`Fault`]. An access out of bounds has `bounds`: its index, and the length that it was checked against.
pub fn fault(
    kernel: &str,
    message: String,
    (file, line, column): (&str, u32, u32),
    work_item: Vec<usize>,
    bounds: Option<(usize, usize)>,
) -> Fault {
    let (index, length) = bounds.unzip();
    Fault { kernel: kernel.into(), message, file: file.into(), line, column, work_item, index, length }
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

    /// The line of that operation, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The column of that operation, from 1.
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
