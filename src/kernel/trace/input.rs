//! Declares the parameters of a module, and records where a launch will find the value of each.

use falx_ir::{Memory, Purpose, Type, Value};

use super::Tracer;

/// A piece of global memory that a kernel can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    /// The launch's buffer argument with this index, counting only the arguments that name a buffer.
    Operand(usize),
    /// The partial results of a reduction.
    Scratch,
    /// The fault record.
    Fault,
    /// The area that `print!` writes to.
    Print,
}

/// Where the value of a parameter comes from. An `argument` is an index into the launch's arguments, and dimensions
/// count from the slowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Memory(Resource),
    Offset(Resource),
    /// Part of a packed value: `bytes` bytes, from the start of its word `word`.
    Word {
        argument: usize,
        word: usize,
        bytes: u8,
    },
    Extent {
        argument: usize,
        dimension: usize,
    },
    /// In bytes.
    Stride {
        argument: usize,
        dimension: usize,
    },
    Local {
        argument: usize,
    },
    /// What becomes of a reducer's result: 0 if it replaces the old value, 1 if it includes that, and 2 if it is stored as
    /// a partial result.
    KeepsOld {
        argument: usize,
    },
    /// Local memory for shuffles, with this many bytes for each work-item of a group.
    Shuffle(usize),
    Range(usize),
    GroupRange(usize),
    /// The first index of the section of the range that is launched, and the section's extent.
    Origin(usize),
    SectionRange(usize),
    /// The same in work-groups.
    GroupOrigin(usize),
    SectionGroupRange(usize),
    /// The first work-group of this piece of a launch.
    FirstGroup(usize),
    /// In a reduction's first stage, the indices for each work-item. In its second, the number of partial results.
    Count,
    /// The size of a reduction's range divided by the size of a work-group, rounded up.
    Rows,
    /// What the kernel adds to the numbers of its fault sites and messages, so that kernels can share records.
    FirstNumber,
}

impl Tracer {
    fn declare(&mut self, input: Input) -> Purpose {
        self.inputs.push(input);
        Purpose::Declared(self.inputs.len() as u32 - 1)
    }

    pub(crate) fn scalar_input(&mut self, name: impl Into<String>, ty: Type, input: Input) -> Value {
        let purpose = self.declare(input);
        self.b.scalar_parameter(name, ty, purpose)
    }

    pub(crate) fn size_input(&mut self, name: impl Into<String>, input: Input) -> Value {
        self.scalar_input(name, Type::I64, input)
    }

    pub(crate) fn local_input(&mut self, name: &str, argument: usize) -> Value {
        let purpose = self.declare(Input::Local { argument });
        self.b.memory_parameter(name, Memory::LocalParameter, purpose)
    }

    /// Declares two parameters for a resource, and returns its base and its offset.
    pub(crate) fn global_memory(&mut self, name: &str, resource: Resource, read_only: bool) -> (Value, Value) {
        (self.memory_input(name, resource, read_only), self.offset_input(name, resource))
    }

    pub(crate) fn memory_input(&mut self, name: &str, resource: Resource, read_only: bool) -> Value {
        let purpose = self.declare(Input::Memory(resource));
        self.b.memory_parameter(name, Memory::Global { read_only }, purpose)
    }

    pub(crate) fn offset_input(&mut self, name: &str, resource: Resource) -> Value {
        self.size_input(format!("{name}_offset"), Input::Offset(resource))
    }
}
