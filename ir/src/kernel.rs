//! A kernel: its parameters, its memories and its body.

use std::fmt;

use crate::{Kind, Label, Region, Value, Values};

/// One memory that a kernel can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Base(pub u32);

impl Base {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Seen by the whole launch.
    Global,
    /// Seen by one work-group.
    Local,
    /// Seen by one work-item.
    Private,
    /// Part of the module.
    Constant,
}

/// What lies behind a base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Global memory, from a parameter.
    Global {
        /// Whether nothing changes the bytes that the kernel reaches through it, while it runs.
        read_only: bool,
    },
    /// Local memory, from a parameter.
    LocalParameter,
    /// Local memory of this many bytes.
    Local(u64),
    /// Private memory of this many bytes.
    Private(u64),
    /// Constant data.
    Constant {
        /// Its size.
        bytes: u64,
        /// Constants at their offsets, in rising order.
        cells: Vec<(u64, Value)>,
    },
}

impl Memory {
    /// Its address space.
    pub fn space(&self) -> Space {
        match self {
            Self::Global { .. } => Space::Global,
            Self::LocalParameter | Self::Local(_) => Space::Local,
            Self::Private(_) => Space::Private,
            Self::Constant { .. } => Space::Constant,
        }
    }

    /// Its size, unless a parameter brings it.
    pub fn bytes(&self) -> Option<u64> {
        match *self {
            Self::Local(bytes) | Self::Private(bytes) | Self::Constant { bytes, .. } => Some(bytes),
            Self::Global { .. } | Self::LocalParameter => None,
        }
    }

    pub fn is_immutable(&self) -> bool {
        matches!(self, Self::Global { read_only: true } | Self::Constant { .. })
    }
}

/// What the host passes for a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Whatever the front end gave this number to.
    Declared(u32),
    /// The memory that holds the [fault record](crate::fault).
    FaultMemory,
    /// The offset of the record in that memory.
    FaultOffset,
    /// An `I32` that is added to the site in the record, so that several kernels can share one.
    FirstSite,
    /// Local memory for exchanges: this many bytes for each work-item of a group.
    Shuffle(u64),
}

/// A parameter of the entry point.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// A name for people.
    pub name: String,
    /// A scalar that it defines, or the constant of a base that it brings.
    pub value: Value,
    /// What to pass.
    pub purpose: Purpose,
}

/// A place in Rust source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// As `file!()` gives it.
    pub file: &'static str,
    /// From 1.
    pub line: u32,
    /// From 1.
    pub column: u32,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One of a kernel's [`Line`]s. The default is the kernel's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location(u32);

/// One entry point, with everything that it calls inlined.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name in the source.
    pub name: String,
    /// Whether float arithmetic may be contracted and reordered.
    pub fast_math: bool,
    /// The only size of work-group that it runs in, if it has one. The first dimension varies fastest.
    pub group_size: Option<[u32; 3]>,
    /// Whether no two parameters that bring global memory reach the same bytes, unless both only read.
    pub is_unaliased: bool,
    /// The private memory that the front end uses for purposes of its own, which does not count towards the limit.
    pub uncounted_private_bytes: u64,
    /// Whether it is likely to run faster one work-item at a time than in vectors.
    pub prefers_scalar: bool,
    /// The loops that a driver is asked to unroll.
    pub unrolled: Vec<Label>,
    /// Its values.
    pub values: Values,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// Its code.
    pub body: Region,
    pub memories: Vec<Memory>,
    pub labels: usize,
    lines: Vec<Line>,
}

impl Kernel {
    /// A kernel that does nothing, defined at `line`.
    pub fn new(name: impl Into<String>, line: Line) -> Self {
        Self {
            name: name.into(),
            fast_math: false,
            group_size: None,
            is_unaliased: false,
            uncounted_private_bytes: 0,
            prefers_scalar: false,
            unrolled: Vec::new(),
            values: Values::default(),
            parameters: Vec::new(),
            body: Region::default(),
            memories: Vec::new(),
            labels: 0,
            lines: vec![line],
        }
    }

    /// Adds a memory, and gives the constant that names it.
    pub fn add_memory(&mut self, memory: Memory) -> Value {
        self.memories.push(memory);
        self.values.base(Base(self.memories.len() as u32 - 1))
    }

    /// The memory that a constant names.
    pub fn memory(&self, base: Value) -> Option<&Memory> {
        self.values.as_base(base).map(|base| &self.memories[base.index()])
    }

    /// Whether the value is the base of private memory.
    pub fn is_private(&self, base: Value) -> bool {
        self.memory(base).is_some_and(|memory| memory.space() == Space::Private)
    }

    /// A label that nothing has yet.
    pub fn add_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels as u32 - 1)
    }

    pub fn add_line(&mut self, line: Line) -> Location {
        if self.lines.last() != Some(&line) {
            self.lines.push(line);
        }
        Location(self.lines.len() as u32 - 1)
    }

    /// The source of a location.
    pub fn line(&self, location: Location) -> Line {
        self.lines[location.0 as usize]
    }

    /// Whether it has barriers or group operations.
    pub fn has_collectives(&self) -> bool {
        self.body.contains(&|inst| inst.kind.is_collective())
    }

    /// Whether it has a function whose result is only bounded.
    pub fn is_inexact(&self) -> bool {
        self.body.contains(&|inst| matches!(inst.kind, Kind::Op(op) if op.is_inexact()))
    }

    /// The bases that some access names, in order, each once.
    pub fn accessed_bases(&self) -> Vec<Base> {
        let mut seen = vec![false; self.memories.len()];
        self.body.walk(&mut |inst| {
            if let Some(base) = inst.kind.is_access().then(|| self.values.as_base(inst.args[0])).flatten() {
                seen[base.index()] = true;
            }
        });
        (0..seen.len() as u32).map(Base).filter(|base| seen[base.index()]).collect()
    }
}
