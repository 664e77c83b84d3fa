//! A decoded module.

use std::ops::Index;

use crate::{BuiltIn, Capability, Operation, Space, TypeId, Types};

/// An index into [`Module::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(pub usize);

/// An index into [`Module::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub usize);

/// An index into [`Function::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId(pub usize);

/// A checked module.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The version of SPIR-V, as major and minor.
    pub version: (u8, u8),
    pub capabilities: Vec<Capability>,
    pub entry_points: Vec<EntryPoint>,
    pub types: Types,
    pub values: Vec<Value>,
    pub functions: Vec<Function>,
    /// The text of each `OpString`.
    pub strings: Vec<String>,
}

impl Index<ValueId> for Module {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}

/// A kernel. Its function has a body and returns nothing.
#[derive(Clone, Debug)]
pub struct EntryPoint {
    /// The name by which it is built.
    pub name: String,
    pub function: FunctionId,
    /// The only work-group size in which it may run, if it has one.
    pub group_size: Option<[u32; 3]>,
    /// Whether float operations may be contracted.
    pub may_contract: bool,
    /// The float controls that it asks for, each with the width that it applies to.
    pub float_controls: Vec<(FloatControl, u32)>,
    /// Whether it has the `MaximallyReconvergesKHR` execution mode.
    pub reconverges: bool,
}

/// An execution mode that makes a shader's floats stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatControl {
    SignedZeroInfNanPreserve,
    DenormPreserve,
    RoundingModeRte,
}

/// Anything that can be an operand.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: TypeId,
    pub kind: ValueKind,
    /// Its `OpName`.
    pub name: Option<String>,
    /// Whether it has the `NoContraction` decoration.
    pub no_contraction: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// A constant number or truth value, zero-extended.
    Scalar(u64),
    /// A constant of any type whose bits are all zero.
    Null,
    Undefined,
    /// A constant made of one earlier constant or variable for each part.
    Composite(Vec<ValueId>),
    /// The address of a variable.
    Variable(Variable),
    /// The address of a built-in variable. It is never an operand: a load of it is [`Operation::BuiltIn`].
    BuiltIn(BuiltIn),
    /// A parameter that points at a copy which the callee may change.
    ByValue,
    /// Any other parameter, a phi, or the result of an instruction.
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Local, private, constant or the push constants.
    pub space: Space,
    /// The type of its contents, which has a size.
    pub ty: TypeId,
    /// The power of two that its address is a multiple of.
    pub align: u32,
    /// A constant of its type.
    pub initializer: Option<ValueId>,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Its `OpName`, or the name under which it is imported.
    pub name: Option<String>,
    pub result: TypeId,
    pub parameters: Vec<ValueId>,
    /// The `NoAlias` parameters: bytes that are written are reached through no other pointer.
    pub no_alias: Vec<ValueId>,
    /// Its blocks, the entry first. Only a function that nothing calls may have none.
    pub blocks: Vec<Block>,
    /// The reachable blocks, each after its dominators.
    pub order: Vec<BlockId>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    /// The block's merge instruction, if it is the header of a construct.
    pub merge: Option<Merge>,
    pub terminator: Terminator,
    pub location: Option<Location>,
}

/// A value that depends on the block that control came from.
#[derive(Clone, Debug)]
pub struct Phi {
    pub result: ValueId,
    /// The incoming value from each predecessor.
    pub sources: Vec<(BlockId, ValueId)>,
}

/// What a merge instruction declares. The blocks exist; nothing more about them is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Merge {
    /// The block after the construct.
    pub exit: BlockId,
    /// The continue target, if the construct is a loop.
    pub continuing: Option<BlockId>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    /// The value that it defines, which may be of type void.
    pub result: Option<ValueId>,
    pub opcode: spirv::Op,
    pub operation: Operation,
    /// The `OpLine` in force.
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// An index into [`Module::strings`].
    pub file: usize,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub enum Terminator {
    Jump(BlockId),
    /// Goes to the first block if the condition is true, and otherwise to the second.
    Branch(ValueId, [BlockId; 2]),
    /// Goes to the case that equals the selector, and otherwise to the default, which is the last field.
    Switch(ValueId, Vec<(u64, BlockId)>, BlockId),
    /// Leaves the function, with a value of its result type unless that is void.
    Return(Option<ValueId>),
    Unreachable,
}

impl Terminator {
    /// The blocks that it may go to, repeats included.
    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Self::Jump(target) => vec![*target],
            Self::Branch(_, targets) => targets.to_vec(),
            Self::Switch(_, cases, default) => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Self::Return(_) | Self::Unreachable => Vec::new(),
        }
    }
}
