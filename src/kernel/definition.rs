//! The facts about a kernel that need no tracing.

/// A kernel's name, source location and options.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// Its name.
    pub name: &'static str,
    /// Its source file.
    pub file: &'static str,
    /// The line of its name.
    pub line: u32,
    /// Whether it is `#[kernel(fast_math)]`.
    pub fast_math: bool,
    /// The names of its parameters, except the work-item.
    pub parameters: &'static [&'static str],
}
