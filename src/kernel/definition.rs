//! The facts about a kernel that need no tracing.

/// What the macro knows of a kernel.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// Its name.
    pub name: &'static str,
    /// Its source file.
    pub file: &'static str,
    /// The line of its name.
    pub line: u32,
    /// Whether it has that option.
    pub fast_math: bool,
    /// The names of its parameters, less the work-item.
    pub parameters: &'static [&'static str],
}
