//! The methods of `Result`, and what it has in common with `Option` and `ControlFlow`.

use std::ops::ControlFlow;

use falx_macros::library;

use crate::kernel::device;

#[library]
impl<T, E> ResultMethods<T, E> for Result<T, E> {
    fn is_ok(&self) -> bool {
        matches!(self, Ok(_))
    }

    fn is_err(&self) -> bool {
        matches!(self, Err(_))
    }

    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool {
        self.err().map_or(false, test)
    }

    fn ok(self) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }

    fn __success(self) -> Option<T> {
        self.ok()
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }

    fn as_ref(&self) -> Result<&T, &E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn as_mut(&mut self) -> Result<&mut T, &mut E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Result<U, E> {
        Ok(function(self?))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, function: F) -> U {
        if let Ok(value) = self { function(value) } else { default }
    }

    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self, default: D, function: F) -> U {
        match self {
            Ok(value) => function(value),
            Err(error) => default(error),
        }
    }

    fn map_err<F, O: FnOnce(E) -> F>(self, function: O) -> Result<T, F> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(function(error)),
        }
    }

    fn inspect<F: FnOnce(&T)>(self, function: F) -> Result<T, E> {
        if let Ok(value) = &self {
            function(value);
        }
        self
    }

    fn inspect_err<F: FnOnce(&E)>(self, function: F) -> Result<T, E> {
        if let Err(error) = &self {
            function(error);
        }
        self
    }

    fn unwrap(self) -> T {
        self.expect("called `Result::unwrap()` on an `Err` value")
    }

    fn unwrap_err(self) -> E {
        self.err().expect("called `Result::unwrap_err()` on an `Ok` value")
    }

    fn unwrap_or(self, default: T) -> T {
        if let Ok(value) = self { value } else { default }
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, default: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => default(error),
        }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.ok().unwrap_or_default()
    }

    fn and<U>(self, other: Result<U, E>) -> Result<U, E> {
        self?;
        other
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, function: F) -> Result<U, E> {
        function(self?)
    }

    fn or<F>(self, other: Result<T, F>) -> Result<T, F> {
        if let Ok(value) = self { Ok(value) } else { other }
    }

    fn or_else<F, O: FnOnce(E) -> Result<T, F>>(self, other: O) -> Result<T, F> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => other(error),
        }
    }
}

#[library]
impl<'a, T, E> ReferenceResultMethods<'a, T, E> for Result<&'a T, E> {
    fn copied(self) -> Result<T, E> {
        Ok(*self?)
    }

    fn cloned(self) -> Result<T, E>
    where
        T: Clone,
    {
        Ok(T::clone(self?))
    }
}

#[library]
impl<T, E> NestedResultMethods<T, E> for Result<Result<T, E>, E> {
    fn flatten(self) -> Result<T, E> {
        self?
    }
}

#[library]
impl<T, E> OptionalResultMethods<T, E> for Result<Option<T>, E> {
    fn transpose(self) -> Option<Result<T, E>> {
        match self {
            Ok(value) => Some(Ok(value?)),
            Err(error) => Some(Err(error)),
        }
    }
}

#[library]
impl<B, C> ControlFlowMethods<B, C> for ControlFlow<B, C> {
    fn is_break(&self) -> bool {
        matches!(self, ControlFlow::Break(_))
    }

    fn is_continue(&self) -> bool {
        !self.is_break()
    }

    fn break_value(self) -> Option<B> {
        if let ControlFlow::Break(value) = self { Some(value) } else { None }
    }

    fn continue_value(self) -> Option<C> {
        if let ControlFlow::Continue(value) = self { Some(value) } else { None }
    }
}

/// A result that can end a `try_fold` early.
#[device(library)]
pub trait Fallible: Sized {
    type Output;

    fn from_output(output: Self::Output) -> Self;

    /// The output, or else the whole value.
    fn into_output(self) -> Result<Self::Output, Self>;
}

macro_rules! fallible {
    ($([$($generics:tt)*] $ty:ty: $success:path,)*) => {$(
        #[device(library)]
        impl<T, $($generics)*> Fallible for $ty {
            type Output = T;

            fn from_output(output: T) -> Self {
                $success(output)
            }

            fn into_output(self) -> Result<T, Self> {
                match self {
                    $success(output) => Ok(output),
                    failure => Err(failure),
                }
            }
        }
    )*};
}
fallible!([] Option<T>: Some, [E] Result<T, E>: Ok, [B] ControlFlow<B, T>: ControlFlow::Continue,);
