//! What a launch runs.

use std::borrow::Cow;
use std::sync::Arc;

use crate::kernel::Definition;
use crate::kernel::dynamic::ast::Ast;
use crate::kernel::trace::{Function, Operand, Traced, Tracer, Ty};

/// The code of one kernel: a traced Rust function, or a syntax tree that was built at run time.
#[derive(Clone)]
pub(super) enum Source {
    Function(&'static Definition, &'static Function),
    Dynamic(Arc<Ast>),
}

impl Source {
    pub fn definition(&self) -> &Definition {
        match self {
            Self::Function(definition, _) => definition,
            Self::Dynamic(ast) => &ast.definition,
        }
    }

    /// The types of the parameters, starting with the work-item if the kernel takes one.
    pub fn parameter_types(&self, t: &mut Tracer) -> Vec<Ty> {
        match self {
            Self::Function(_, function) => {
                // A closure's type comes with its argument.
                let unit = t.types.unit();
                t.parameters_of(function).into_iter().map(|ty| ty.unwrap_or(unit)).collect()
            }
            Self::Dynamic(ast) => ast.parameter_types(t),
        }
    }

    pub fn invoke(&self, t: &mut Tracer, arguments: Vec<Operand>) -> Traced<()> {
        match self {
            Self::Function(_, function) => t.invoke(function, arguments).map(drop),
            Self::Dynamic(ast) => ast.trace(t, arguments),
        }
    }
}

#[derive(Clone)]
pub(super) enum Callee {
    One(Source),
    Fused(Arc<Fusion>),
}

/// The structure of a fused kernel. Launches with the same structure share its variants.
pub(super) struct Fusion {
    pub definition: Definition,
    pub parts: Vec<Part>,
    /// For each argument, the position of the first view of the same buffer. Any other argument has its own position.
    pub bases: Vec<usize>,
    /// The bases whose buffers nothing reads after the launch.
    pub temporaries: Vec<usize>,
    /// The fields above, encoded as a cache key.
    pub structure: Vec<u64>,
}

/// One kernel of a launch.
#[derive(Clone)]
pub(super) struct Part {
    pub source: Source,
    /// The position of each of its arguments, and of each of their parts, among those of the launch.
    pub arguments: Vec<usize>,
    /// The position of the argument that holds its range, if that is smaller than the range of the launch.
    pub range: Option<usize>,
}

impl Callee {
    #[inline]
    pub fn definition(&self) -> &Definition {
        match self {
            Self::One(source) => source.definition(),
            Self::Fused(fusion) => &fusion.definition,
        }
    }

    /// The kernels of a launch that has this many arguments, in the order in which a work-item runs them.
    pub fn parts(&self, arguments: usize) -> Cow<'_, [Part]> {
        match self {
            Self::One(source) => {
                vec![Part { source: source.clone(), arguments: (0..arguments).collect(), range: None }].into()
            }
            Self::Fused(fusion) => fusion.parts[..].into(),
        }
    }

    /// The position of the argument whose base a view uses. Views that may overlap share a base.
    pub fn base_of(&self, position: usize) -> usize {
        if let Self::Fused(fusion) = self { fusion.bases[position] } else { position }
    }
}
