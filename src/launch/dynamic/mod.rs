//! Kernels that are built at run time, such as by a library of array expressions or a query engine.
//!
//! They behave as the same Rust would in a `#[kernel]`, with the same checks, compilation, caching and fusion.
//!
//! ```
//! use falx::dynamic::{Argument, Binary, Builder, Type};
//! use falx::prelude::*;
//!
//! let mut b = Builder::new("scale");
//! let (factor, data) = (b.scalar("factor", Type::F32), b.output("data", Type::F32));
//! let i = b.index();
//! let old = b.load(data, i);
//! let new = b.binary(Binary::Mul, factor, old);
//! b.store(data, i, new);
//! let scale = b.finish()?;
//!
//! let data = Buffer::from(vec![1.0f32, 2.0]);
//! Queue::new()?.parallel_for(2, scale.launch([Argument::scalar(3.0f32), Argument::write(&data)])?)?;
//! assert_eq!(data.to_vec()?, [3.0, 6.0]);
//! # Ok::<(), falx::Error>(())
//! ```

mod builder;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use falx_runtime::invalid;

pub use self::builder::{Builder, Reducer, Slice, Value, Variable};
use super::argument::{self, Kind};
use super::callee::{Callee, Source};
use super::{Call, Launch};
use crate::kernel::dynamic::ast::{Ast, Parameter, Role};
pub use crate::kernel::dynamic::{Binary, Reduction, Type, Unary};
use crate::kernel::trace::Packed;
use crate::{Item, Operand, ReadOnly, ReadWrite, Result, Scalar};

/// A finished kernel, for a range of one dimension. Clones are cheap, and equal kernels share what has been compiled.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kernel(Arc<Ast>);

impl Kernel {
    /// The name that its builder was given.
    pub fn name(&self) -> &str {
        self.0.definition.name
    }

    /// Binds the arguments, one for each parameter in the order of declaration.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if there are too few or too many, or one is of the wrong kind or type.
    pub fn launch<'a>(&self, arguments: impl IntoIterator<Item = Argument<'a>>) -> Result<Launch<'a, Item>> {
        let (given, parameters): (Vec<Argument<'a>>, _) = (arguments.into_iter().collect(), &self.0.parameters);
        let refuse = |why: String| invalid(format!("cannot launch `{}`: {why}", self.name()));
        if given.len() != parameters.len() {
            return Err(refuse(format!("it takes {} arguments, and was given {}", parameters.len(), given.len())));
        }
        let bind = |(Argument { ty, role, kind }, parameter): (Argument<'a>, &Parameter)| {
            let kind = match (parameter.role, role, kind) {
                (Role::Reducer(reduction), Role::Output, Kind::View(view)) if ty == parameter.ty => {
                    Kind::Reducer(view, ty.reducer(reduction).1)
                }
                (wanted, _, kind) if (wanted, parameter.ty) == (role, ty) => kind,
                (wanted, ..) => {
                    let (name, wanted, given) = (&parameter.name, wanted.describe(parameter.ty), role.describe(ty));
                    return Err(refuse(format!("`{name}` takes {wanted}, and was given {given}")));
                }
            };
            Ok(argument::Argument(kind))
        };
        let arguments = given.into_iter().zip(parameters).map(bind).collect::<Result<_>>()?;
        let callee = Callee::One(Source::Dynamic(Arc::clone(&self.0)));
        Ok(Launch { call: Call { callee, arguments }, index: PhantomData })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// One argument for a [`Kernel`]. It borrows its buffer, if it has one, for `'a`.
#[derive(Clone)]
pub struct Argument<'a> {
    ty: Type,
    role: Role,
    kind: Kind<'a>,
}

impl<'a> Argument<'a> {
    /// A value, for a [`scalar`](Builder::scalar).
    pub fn scalar<T: Scalar>(value: T) -> Self {
        let packed = Packed::of(&value);
        Self { ty: Type::of::<T>(), role: Role::Scalar, kind: Kind::passed(packed) }
    }

    /// A buffer, a view or an accessor, for an [`input`](Builder::input).
    pub fn read<T: Scalar>(data: impl Operand<'a, T, 1, ReadOnly>) -> Self {
        Self { ty: Type::of::<T>(), role: Role::Input, kind: Kind::View(data.into_requirement().0) }
    }

    /// A buffer, a view or an accessor, for an [`output`](Builder::output) or a [`reducer`](Builder::reducer).
    pub fn write<T: Scalar>(data: impl Operand<'a, T, 1, ReadWrite>) -> Self {
        Self { ty: Type::of::<T>(), role: Role::Output, kind: Kind::View(data.into_requirement().0) }
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.role.describe(self.ty))
    }
}
