//! Arguments that have parts: structs, tuples, arrays and options that hold slices or grids, and closures.
//!
//! A launch lists such an argument as a header, followed by its parts. So the scheduler, the proofs and fusion see each
//! view as an argument of its own.

use std::fmt::{self, Write};
use std::marker::PhantomData;

use super::Call;
use super::argument::{Argument, Capture, Kind, ValueArgument};
use super::callee::{Callee, Source};
use crate::kernel::trace::Function;
use crate::kernel::trace::typing::{IsClosure, IsValue, Val, never};

/// The header of an argument that has parts.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// A struct, with the names of its fields.
    Struct(&'static [&'static str]),
    /// A `closure!`, with the names of what it captures. Its function takes those first.
    Closure(&'static Function, &'static [&'static str]),
    Tuple(usize),
    /// An array or a slice.
    Sequence(usize),
    /// An option, and whether it is `Some`.
    Option(bool),
    /// A grid of more than three dimensions: its view, and a value that holds its extents and then its strides.
    Grid,
}

impl Form {
    /// The number of parts. With the parameter's type, it identifies the form.
    #[inline]
    pub fn parts(self) -> usize {
        match self {
            Self::Struct(fields) | Self::Closure(_, fields) => fields.len(),
            Self::Tuple(len) | Self::Sequence(len) => len,
            Self::Option(is_some) => is_some.into(),
            Self::Grid => 2,
        }
    }

    pub fn of<'a>(self, parts: impl IntoIterator<Item = Argument<'a>>) -> Argument<'a> {
        Argument(Kind::Composite(self, parts.into_iter().collect()))
    }
}

/// The argument for a struct `T` that holds slices or grids. It borrows its buffers for `'a`.
///
/// `#[device]` gives a struct that has a lifetime the function `argument`, which makes one from an argument for each
/// field. Pass it, or a reference to it, for a parameter of type `T`, `&T` or `&mut T`, or capture it in a `lambda!`.
///
/// ```
/// # use falx::prelude::*;
/// #[device]
/// struct Rows<'a> {
///     values: &'a [f32],
///     width: usize,
/// }
///
/// #[kernel]
/// fn first_column(it: Item, rows: &Rows, out: &mut [f32]) {
///     out[it.index()] = rows.values[it.index() * rows.width];
/// }
///
/// let (values, out) = (Buffer::from(vec![1.0, 2.0, 3.0, 4.0]), Buffer::new(2));
/// Queue::new()?.parallel_for(2, first_column(Rows::argument(&values, 2), &out))?;
/// assert_eq!(out.into_vec()?, [1.0, 3.0]);
/// # Ok::<(), falx::Error>(())
/// ```
#[must_use = "an argument does nothing until it is given to a kernel"]
pub struct Composite<'a, T>(Argument<'a>, PhantomData<fn() -> T>);

impl<T> Clone for Composite<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> fmt::Debug for Composite<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Composite<{}>", std::any::type_name::<T>())
    }
}

/// Makes the argument for `T`, from one of the right kind for each of its fields.
pub fn struct_argument<'a, T, const N: usize>(
    fields: &'static [&'static str; N],
    parts: [Argument<'a>; N],
) -> Composite<'a, T> {
    Composite(Form::Struct(fields).of(parts), PhantomData)
}

/// The argument for a kernel's parameter that is a closure. [`closure!`](crate::closure) makes one.
///
/// `F` is a type with the closure's signature, so a function that launches a kernel for its caller takes a
/// `Closure<'_, impl Fn(..)>`. It borrows the buffers that it captures for `'a`. Another `closure!` or a `lambda!`
/// may capture it. A name that is only called is not captured, so bind it there first: `let f = captured; f(x)`.
#[must_use = "a closure does nothing until it is given to a kernel"]
pub struct Closure<'a, F>(Argument<'a>, PhantomData<fn() -> F>);

impl<F> Clone for Closure<'_, F> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<F> fmt::Debug for Closure<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closure").finish_non_exhaustive()
    }
}

/// Makes a closure from its traced version and its captures. No other closure has the type `F`.
pub fn closure<'a, F, const N: usize>(
    _ty: Val<F>,
    function: &'static Function,
    names: &'static [&'static str; N],
    captures: [Argument<'a>; N],
) -> Closure<'a, F> {
    Closure(Form::Closure(function, names).of(captures), PhantomData)
}

/// A value of a closure's type, for code that never runs.
pub fn closure_of<F>(_closure: &Closure<'_, F>) -> F {
    never()
}

/// Erases the type of a closure.
pub fn closure_argument<F>(closure: Closure<'_, F>) -> Argument<'_> {
    closure.0
}

/// Makes the argument for a tuple.
pub fn tuple_argument<const N: usize>(parts: [Argument<'_>; N]) -> Argument<'_> {
    Form::Tuple(N).of(parts)
}

/// Makes the argument for an array or a slice.
pub fn sequence_argument<'a, A>(parts: impl IntoIterator<Item = A>, bind: impl Fn(A) -> Argument<'a>) -> Argument<'a> {
    let parts: Vec<Argument<'a>> = parts.into_iter().map(bind).collect();
    Argument(Kind::Composite(Form::Sequence(parts.len()), parts))
}

/// Makes the argument for an option.
pub fn option_argument(payload: Option<Argument<'_>>) -> Argument<'_> {
    Form::Option(payload.is_some()).of(payload)
}

/// The argument for a reference to a struct.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel as a reference to `{Target}`",
    note = "for a `#[device]` struct that holds slices or grids, pass the result of its function `argument`",
    note = "a kernel takes any other struct by value, or in a slice"
)]
pub trait CompositeArgument<'a, Target: ?Sized> {
    /// Erases its type.
    fn bind(self) -> Argument<'a>;
}

macro_rules! composite_arguments {
    ($($name:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, 'v: 'a, T> $name<'a, T> for Composite<'v, T> {
            fn bind(self) -> Argument<'a> {
                self.0
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, 'v: 'a, T> $name<'a, T> for &Composite<'v, T> {
            fn bind(self) -> Argument<'a> {
                self.0.clone()
            }
        }
    )*};
}
composite_arguments!(ValueArgument CompositeArgument);

#[diagnostic::do_not_recommend]
impl<'a, T> Capture<'a> for Composite<'a, T> {
    type Parameter = T;
    type Kind = IsValue;

    fn bind(&self) -> Argument<'a> {
        self.0.clone()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, F> Capture<'a> for Closure<'a, F> {
    type Parameter = F;
    type Kind = IsClosure;

    fn bind(&self) -> Argument<'a> {
        self.0.clone()
    }
}

impl Call<'_> {
    /// What the kernel calls the argument at a position, such as `x` or `layers[1].weights`.
    pub(super) fn argument_name(&self, position: usize) -> String {
        // The open headers, each with the number of its parts that have ended.
        let (mut open, mut parameter) = (Vec::<(Form, usize)>::new(), 0);
        for argument in &self.arguments[..position] {
            if let Kind::Composite(form, _) = argument.0
                && form.parts() > 0
            {
                open.push((form, 0));
                continue;
            }
            while open.pop_if(|(form, ended)| *ended + 1 == form.parts()).is_some() {}
            *open.last_mut().map_or(&mut parameter, |(_, ended)| ended) += 1;
        }
        let mut name: String = match &self.callee {
            Callee::One(Source::Function(definition, _)) => definition.parameters[parameter].into(),
            Callee::One(Source::Dynamic(ast)) => ast.parameter_name(parameter).into(),
            Callee::Fused(_) => return format!("argument_{position}"),
        };
        for (form, part) in open {
            let _ = match form {
                Form::Struct(fields) | Form::Closure(_, fields) => write!(name, ".{}", fields[part]),
                Form::Tuple(_) => write!(name, ".{part}"),
                Form::Sequence(_) => write!(name, "[{part}]"),
                Form::Option(_) | Form::Grid => Ok(()),
            };
        }
        name
    }
}
