//! The state of one trace.

use std::fmt::Display;
use std::panic::Location;
use std::rc::Rc;

use falx_hal::{Capabilities, DeviceInfo};
use falx_ir::{Builder, Kernel, Line, Value};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::call::Frame;
use super::closure::{Borrowed, Closure};
use super::{FaultSite, Input, Message, Packed, Ty, Types};

/// The most instructions that a kernel may have, after inlining.
const MAX_INSTRUCTIONS: usize = 1 << 20;
/// The deepest that branches, loops, blocks and calls may nest.
const MAX_NESTING: usize = 256;

/// A value or a place of the kernel being traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(u32);

impl Id {
    /// The result of any operation in unreachable code.
    pub const NONE: Self = Self(u32::MAX);
}

/// What an [`Id`] stands for.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub(crate) ty: Ty,
    pub(super) held: Held,
    /// In a pattern that has gone through a reference, whether bindings borrow mutably.
    pub(super) borrows: Option<bool>,
}

#[derive(Clone, Debug)]
pub(super) enum Held {
    /// A scalar, or a reference.
    Leaves(Leaves),
    /// A place that the program can use again.
    Place(Address),
    /// An aggregate that only one operation will use, so that operation may take over its memory.
    Temporary(Address),
    /// A variable of which a closure has captured just these fields.
    Fields(Rc<[(&'static str, Operand)]>),
    /// A variable whose type holds a closure that has not been seen yet. It takes the type of its first value.
    Untyped(Value),
}

pub(crate) type Leaves = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub base: Value,
    pub offset: Value,
    /// The length of a slice, or the extents and strides of a grid. See [`Types::extent_leaves`].
    pub extent: Leaves,
}

impl Operand {
    pub(crate) fn value(ty: Ty, value: Value) -> Self {
        Self { ty, held: Held::Leaves([value][..].into()), borrows: None }
    }

    pub(crate) fn place(ty: Ty, address: Address) -> Self {
        Self { ty, held: Held::Place(address), borrows: None }
    }
}

/// Why a step of the trace has no result.
#[derive(Clone, Debug)]
pub(crate) enum Stop {
    /// The kernel is invalid. The text ends a sentence that starts "cannot run `kernel`:".
    Invalid(String),
    /// The kernel exceeds a limit. The text ends the same sentence.
    Limit(String),
    /// The step called a function that never returns, so the rest of the step is unreachable.
    Diverged,
}

pub(crate) type Traced<T = Operand> = Result<T, Stop>;

/// The source location of the caller.
#[track_caller]
pub(crate) fn caller() -> Line {
    let at = Location::caller();
    Line { file: at.file(), line: at.line(), column: at.column() }
}

/// Builds the IR of one kernel.
///
/// After a refusal, and in unreachable code, every method does nothing and returns [`Id::NONE`].
pub struct Tracer {
    pub(crate) b: Builder,
    pub(crate) types: Types,
    pub(crate) capabilities: Capabilities,
    /// The bytes of local memory that the device gives a work-group.
    pub(super) local_limit: u64,
    /// Whether the device gives every kernel sub-groups of one size.
    pub(super) has_fixed_sub_groups: bool,
    /// Whether the lines of local tiles are swizzled. That slows a CPU's vector loads, but local products need it.
    pub(super) swizzles_tiles: bool,
    /// What each declared parameter of the module is for.
    pub(crate) inputs: Vec<Input>,
    /// The id of the work-item, for fault records.
    pub(crate) item: Leaves,
    /// How many of the open loops belong to the entry point, and not to the kernel's function.
    pub(crate) entry_loops: usize,
    pub(crate) sites: Vec<FaultSite>,
    pub(crate) messages: Vec<Message>,
    /// The base and offset of the area that `println!` writes to, and the value of [`Input::FirstNumber`].
    pub(crate) print: Option<(Value, Value, Value)>,
    /// The call stack.
    pub(super) frames: Vec<Frame>,
    pub(super) closures: FxHashMap<Ty, Closure>,
    pub(super) borrowed: Vec<Borrowed>,
    pub(super) tables: FxHashMap<(Ty, Packed), Address>,
    operands: Vec<Operand>,
    refused: Option<Stop>,
}

impl Tracer {
    pub(crate) fn new(kernel: Kernel, device: &DeviceInfo, dimensions: usize) -> Self {
        let mut b = Builder::new(kernel);
        Self {
            inputs: Vec::new(),
            item: Leaves::from_elem(b.size(0), dimensions),
            b,
            types: Types::default(),
            capabilities: device.capabilities,
            local_limit: device.limits.local_memory_bytes as u64,
            has_fixed_sub_groups: device.sub_group_size.is_some(),
            swizzles_tiles: device.kind != falx_hal::DeviceKind::Cpu
                || device.capabilities.contains(Capabilities::LOCAL_PRODUCTS),
            entry_loops: 0,
            sites: Vec::new(),
            messages: Vec::new(),
            print: None,
            frames: Vec::new(),
            closures: FxHashMap::default(),
            borrowed: Vec::new(),
            tables: FxHashMap::default(),
            operands: Vec::new(),
            refused: None,
        }
    }

    /// The first refusal, if there has been one.
    pub(crate) fn status(&self) -> Traced<()> {
        self.refused.clone().map_or(Ok(()), Err)
    }

    pub(super) fn is_live(&self) -> bool {
        self.refused.is_none() && self.b.is_reachable()
    }

    /// Runs one step of the trace, at the caller's source location. The macros give each call the span of the user's
    /// token.
    #[track_caller]
    pub(super) fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Traced<T>) -> Option<T> {
        if !self.is_live() {
            return None;
        }
        // Code in the device library keeps the location of the user's call to it.
        if !self.frames.last().is_some_and(|frame| frame.is_library) {
            self.b.at(caller());
        }
        match step(self).and_then(|done| self.within_limits().map(|()| done)) {
            Ok(done) => return Some(done),
            Err(Stop::Diverged) => self.b.never(),
            Err(refusal) => drop(self.refused.get_or_insert(refusal)),
        }
        None
    }

    /// As [`attempt`](Self::attempt), for a step that gives a value or a place.
    #[track_caller]
    pub(super) fn step(&mut self, step: impl FnOnce(&mut Self) -> Traced) -> Id {
        self.attempt(step).map_or(Id::NONE, |operand| self.register(operand))
    }

    fn within_limits(&self) -> Traced<()> {
        if self.b.count() > MAX_INSTRUCTIONS {
            return self.exceed(format_args!(
                "with its functions inlined it has more than {MAX_INSTRUCTIONS} instructions; call a function in a \
                 loop, not many times over"
            ));
        }
        if self.b.depth() > MAX_NESTING {
            return self.exceed(format_args!(
                "with its functions inlined, its nesting of branches and loops is deeper than {MAX_NESTING}; use \
                 `match`, or return early"
            ));
        }
        if self.types.lacks_closure {
            return self
                .refuse("a value whose type holds a closure is made before the closure is; make the closure first");
        }
        match self.types.recursive {
            Some(name) => self.refuse(format_args!("the type `{name}` refers to itself; link by index instead")),
            None => Ok(()),
        }
    }

    pub(crate) fn refuse<T>(&self, why: impl Display) -> Traced<T> {
        Err(Stop::Invalid(format!("at {}, {why}", self.b.line())))
    }

    pub(super) fn exceed<T>(&self, limit: impl Display) -> Traced<T> {
        Err(Stop::Limit(format!("at {}, {limit}", self.b.line())))
    }

    /// Refuses code in which rustc applied a conversion that the tracer does not support.
    pub(super) fn mismatch<T>(&self, what: &str) -> Traced<T> {
        self.refuse(format_args!(
            "{what} goes through a `Deref` or another conversion that kernels cannot see; mark its `impl` with \
             `#[device]`, and give that no bounds but those of its type"
        ))
    }

    pub(crate) fn register(&mut self, operand: Operand) -> Id {
        self.operands.push(operand);
        Id(self.operands.len() as u32 - 1)
    }

    pub(crate) fn get(&self, id: Id) -> Traced<Operand> {
        match self.operands.get(id.0 as usize) {
            Some(operand) => Ok(operand.clone()),
            None => self.refuse("a value from unreachable code was used, which is a bug in Falx"),
        }
    }

    /// Changes what `id` stands for.
    pub(super) fn replace(&mut self, id: Id, operand: Operand) {
        self.operands[id.0 as usize] = operand;
    }

    pub(super) fn get_all(&self, ids: &[Id]) -> Traced<SmallVec<[Operand; 3]>> {
        ids.iter().map(|&id| self.get(id)).collect()
    }
}
