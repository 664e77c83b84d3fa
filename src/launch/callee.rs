//! What a launch runs.

use std::borrow::Cow;
use std::sync::Arc;

use super::Definition;
use super::dynamic::Recipe;
use super::fusion::Fusion;
use crate::kernel::trace::{Function, Operand, Traced, Tracer, Ty};

/// One kernel.
#[derive(Clone)]
pub(super) enum Routine {
    Twin(&'static Definition, &'static Function),
    Built(Arc<Recipe>),
}

impl Routine {
    pub fn definition(&self) -> &Definition {
        match self {
            Self::Twin(definition, _) => definition,
            Self::Built(recipe) => &recipe.definition,
        }
    }

    /// The work-item's comes first, if it takes one.
    pub fn parameter_types(&self, t: &mut Tracer) -> Vec<Ty> {
        match self {
            Self::Twin(_, function) => t.parameters_of(function).into_iter().flatten().collect(),
            Self::Built(recipe) => recipe.parameter_types(t),
        }
    }

    pub fn invoke(&self, t: &mut Tracer, arguments: Vec<Operand>) -> Traced<()> {
        match self {
            Self::Twin(_, function) => t.invoke(function, arguments).map(drop),
            Self::Built(recipe) => recipe.trace(t, arguments),
        }
    }
}

#[derive(Clone)]
pub(super) enum Callee {
    One(Routine),
    Fused(Arc<Fusion>),
}

/// One kernel of a launch.
#[derive(Clone)]
pub(super) struct Part {
    pub routine: Routine,
    /// For each of its parameters, the position of the launch's argument.
    pub arguments: Vec<usize>,
    /// The position of the argument that holds its range, if that is less than the launch's.
    pub range: Option<usize>,
}

impl Callee {
    #[inline]
    pub fn definition(&self) -> &Definition {
        match self {
            Self::One(routine) => routine.definition(),
            Self::Fused(fusion) => &fusion.definition,
        }
    }

    pub fn parameter_name(&self, position: usize) -> Cow<'_, str> {
        match self {
            Self::One(Routine::Twin(definition, _)) => definition.parameters[position].into(),
            Self::One(Routine::Built(recipe)) => recipe.parameter_name(position).into(),
            Self::Fused(_) => format!("argument_{position}").into(),
        }
    }

    /// In the order in which a work-item runs them, for a launch with this many arguments.
    pub fn parts(&self, arguments: usize) -> Cow<'_, [Part]> {
        match self {
            Self::One(routine) => {
                vec![Part { routine: routine.clone(), arguments: (0..arguments).collect(), range: None }].into()
            }
            Self::Fused(fusion) => fusion.parts[..].into(),
        }
    }

    /// The position of the argument whose memory a view uses. Views that may overlap share one.
    pub fn root_of(&self, position: usize) -> usize {
        if let Self::Fused(fusion) = self { fusion.roots[position] } else { position }
    }
}
