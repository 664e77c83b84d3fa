//! The syntax tree of a kernel that was built at run time.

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
    /// Describes the argument that such a parameter takes, for error messages.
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

/// One operation. The number of a `Repeat` node stands for its counter.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Constant(Type, u64),
    Index,
    Len(Number),
    Load { slice: Number, index: Number },
    Store { slice: Number, index: Number, value: Number },
    Unary(Unary, Number),
    Binary(Binary, [Number; 2]),
    MulAdd([Number; 3]),
    Select([Number; 3]),
    Cast(Number, Type),
    Variable(Number),
    Get(Number),
    Set { variable: Number, value: Number },
    Combine { total: Number, how: (Type, Reduction), value: Number },
    When(Number, Vec<Node>),
    Repeat([Number; 2], Vec<Node>),
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub step: Step,
    pub number: Number,
    pub line: Line,
}

/// A whole kernel. The builder has checked its types, and that each number is used only in its scope.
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
