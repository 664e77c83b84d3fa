//! A kernel: its parameters, its memories and its body.

use crate::{Base, Inst, Kind, Label, Line, Location, Memory, Region, Scope, Space, Type, Value, Values};

/// What the host passes for a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The input that the front end gave this number.
    Declared(u32),
    /// The memory that holds the fault record.
    FaultMemory,
    /// The offset of the fault record in its memory.
    FaultOffset,
    /// An `I32` that is added to the site in the fault record, so that several kernels can share one record.
    FirstSite,
    /// Local memory for shuffles: this many bytes for each work-item of a group.
    Shuffle(u64),
}

/// A parameter of the entry point.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// The scalar that it defines, or the base of the memory that it points to.
    pub value: Value,
    pub purpose: Purpose,
    /// Whether a driver may assume that no other pointer reaches its bytes, as with C's `restrict`.
    pub no_alias: bool,
}

/// One entry point, with everything that it calls inlined.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name in the source.
    pub name: String,
    /// Whether float arithmetic may be contracted and reordered.
    pub fast_math: bool,
    /// The only size of work-group that it runs in, if it has one. The first dimension varies fastest.
    pub group_size: Option<[u32; 3]>,
    /// Whether its global memories are disjoint, except where two of them are both only read.
    pub is_unaliased: bool,
    /// The bytes of private memory that the front end added for itself. They do not count towards the limit.
    pub uncounted_private_bytes: u64,
    /// Whether its private variables fit only if some share their bytes, so that none may live longer than it does.
    pub is_short_of_room: bool,
    /// How many work-items a CPU's driver should run in one vector, or `None` to let it choose.
    pub vector_width: Option<u32>,
    /// Whether its only collective instructions are those that the compiler added to keep a vector's lanes together.
    pub is_convergent: bool,
    /// Whether it shares matrices among lanes, and so needs sub-groups of [`TILE_LANES`](crate::TILE_LANES).
    pub has_tiles: bool,
    /// The loops that should be unrolled: by Falx until its own pass has run, and by the driver after that.
    pub unrolled: Vec<Label>,
    pub values: Values,
    pub parameters: Vec<Parameter>,
    /// Its memories, indexed by [`Base`].
    pub memories: Vec<Memory>,
    pub labels: usize,
    pub body: Region,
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
            is_short_of_room: false,
            vector_width: None,
            is_convergent: false,
            has_tiles: false,
            unrolled: Vec::new(),
            values: Values::default(),
            parameters: Vec::new(),
            memories: Vec::new(),
            labels: 0,
            body: Region::default(),
            lines: vec![line],
        }
    }

    pub fn add_memory(&mut self, memory: Memory) -> Value {
        self.memories.push(memory);
        self.values.base(Base(self.memories.len() as u32 - 1))
    }

    /// The memory that `base` names, or `None` if it is not a constant base.
    pub fn memory(&self, base: Value) -> Option<&Memory> {
        self.values.as_base(base).map(|base| &self.memories[base.index()])
    }

    /// Whether `base` is a constant that names a memory in `space`.
    pub fn is_in(&self, base: Value, space: Space) -> bool {
        self.memory(base).is_some_and(|memory| memory.space() == space)
    }

    /// The type that an access moves.
    pub fn accessed_type(&self, access: &Inst) -> Type {
        if let Kind::Tile(_) = access.kind {
            return Type::WORDS;
        }
        self.values.ty(*access.results.first().unwrap_or_else(|| &access.args[2]))
    }

    /// The contents of a constant memory, as at least one little-endian 64-bit word.
    pub fn constant_words(&self, bytes: u64, cells: &[(u64, Value)]) -> Vec<u64> {
        let mut words = vec![0; bytes.div_ceil(8).max(1) as usize];
        for &(offset, value) in cells {
            words[offset as usize / 8] |= self.values.bits(value).unwrap_or(0) << (8 * (offset % 8));
        }
        words
    }

    pub fn add_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels as u32 - 1)
    }

    pub(crate) fn add_line(&mut self, line: Line) -> Location {
        if self.lines.last() != Some(&line) {
            self.lines.push(line);
        }
        Location(self.lines.len() as u32 - 1)
    }

    pub fn line(&self, location: Location) -> Line {
        self.lines[location.0 as usize]
    }

    pub fn has_collectives(&self) -> bool {
        self.body.contains(&|inst| inst.kind.is_collective())
    }

    /// Whether its work-items may pass data to each other.
    pub fn cooperates(&self) -> bool {
        !self.is_convergent && self.has_collectives()
    }

    pub fn has_collectives_of(&self, scope: Scope) -> bool {
        self.body.contains(&|inst| inst.kind.scope() == Some(scope))
    }

    pub fn is_inexact(&self) -> bool {
        self.body.contains(&|inst| matches!(inst.kind, Kind::Op(op) if op.is_inexact()))
    }

    /// The bases that some access names, in rising order.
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
