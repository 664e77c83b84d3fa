//! What a builder has been told, once it has checked it.

use falx_ir::Line;

use super::{Binary, Reduction, Type, Unary};
use crate::kernel::Definition;

/// The number of a value or a variable.
pub(crate) type Number = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Scalar,
    Input,
    Output,
    Reducer(Reduction),
}

impl Role {
    /// What is passed for it.
    pub fn describe(self, ty: Type) -> String {
        match self {
            Self::Scalar => format!("a value of `{ty}`"),
            Self::Input => format!("elements of `{ty}` to read"),
            Self::Output | Self::Reducer(_) => format!("elements of `{ty}` to write"),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Parameter {
    pub name: String,
    pub ty: Type,
    pub role: Role,
    pub number: Number,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Constant(Type, u64),
    Index,
    Len(Number),
    Load {
        slice: Number,
        index: Number,
    },
    Store {
        slice: Number,
        index: Number,
        value: Number,
    },
    Unary(Unary, Number),
    Binary(Binary, [Number; 2]),
    MulAdd([Number; 3]),
    Select([Number; 3]),
    Cast(Number, Type),
    Variable(Number),
    Get(Number),
    Set {
        variable: Number,
        value: Number,
    },
    Combine {
        total: Number,
        how: (Type, Reduction),
        value: Number,
    },
    When(Number, Vec<Node>),
    /// Its own number is that of the counter.
    Repeat([Number; 2], Vec<Node>),
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub step: Step,
    pub number: Number,
    pub line: Line,
}

/// Its types agree, and each number is used only where it is visible.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Ast {
    pub definition: Definition,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Vec<Node>,
    pub(crate) numbers: usize,
}

impl Ast {
    pub fn parameter_name(&self, position: usize) -> &str {
        &self.parameters[position].name
    }
}
