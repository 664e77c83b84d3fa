//! The methods of `Option`, `bool` and `Ordering`.

use std::cmp::Ordering;
use std::ops::{Deref, DerefMut};
use std::option::{Iter, IterMut};

use falx_macros::library;

use crate::kernel::DeviceType;

#[library]
impl<T> OptionMethods<T> for Option<T> {
    fn is_some(&self) -> bool {
        matches!(self, Some(_))
    }

    fn is_none(&self) -> bool {
        matches!(self, None)
    }

    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, test)
    }

    fn unwrap(self) -> T {
        self.expect("called `Option::unwrap()` on a `None` value")
    }

    /// What `expect` is built on.
    fn __success(self) -> Option<T> {
        self
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.unwrap_or_else(T::default)
    }

    fn unwrap_or(self, default: T) -> T {
        if let Some(value) = self { value } else { default }
    }

    fn unwrap_or_else(self, default: impl FnOnce() -> T) -> T {
        if let Some(value) = self { value } else { default() }
    }

    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Option<U> {
        Some(function(self?))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, function: F) -> U {
        if let Some(value) = self { function(value) } else { default }
    }

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, default: D, function: F) -> U {
        if let Some(value) = self { function(value) } else { default() }
    }

    fn inspect<F: FnOnce(&T)>(self, function: F) -> Option<T> {
        if let Some(value) = &self {
            function(value);
        }
        self
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error) }
    }

    fn ok_or_else<E, F: FnOnce() -> E>(self, error: F) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error()) }
    }

    fn xor(self, other: Option<T>) -> Option<T> {
        if self.is_some() == other.is_some() { None } else { self.or(other) }
    }

    fn and<U>(self, other: Option<U>) -> Option<U> {
        self?;
        other
    }

    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, function: F) -> Option<U> {
        function(self?)
    }

    fn or(self, other: Option<T>) -> Option<T> {
        if self.is_some() { self } else { other }
    }

    fn or_else(self, other: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.is_some() { self } else { other() }
    }

    fn filter(self, test: impl FnOnce(&T) -> bool) -> Option<T> {
        let value = self?;
        test(&value).then_some(value)
    }

    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn as_deref(&self) -> Option<&T::Target>
    where
        T: Deref<Target: DeviceType>,
    {
        Some(&**self.as_ref()?)
    }

    fn as_deref_mut(&mut self) -> Option<&mut T::Target>
    where
        T: DerefMut<Target: DeviceType>,
    {
        Some(&mut **self.as_mut()?)
    }

    fn iter(&self) -> Iter<'_, T> {
        model!(self.as_ref())
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        model!(self.as_mut())
    }

    fn insert(&mut self, value: T) -> &mut T {
        *self = Some(value);
        self.__payload()
    }

    /// The payload of an option that is known to be `Some`.
    #[on_host(Internal<T>)]
    fn __payload(&mut self) -> &mut T {
        native!(|t, args, _| t.open_option(args[0].clone()).and_then(|(_, payload)| t.reference(payload, true)), self)
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        self.get_or_insert_with(move || value)
    }

    fn get_or_insert_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.get_or_insert_with(T::default)
    }

    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, value: F) -> &mut T {
        if self.is_none() {
            *self = Some(value());
        }
        self.__payload()
    }

    fn take_if<P: FnOnce(&mut T) -> bool>(&mut self, test: P) -> Option<T> {
        if test(self.as_mut()?) { self.take() } else { None }
    }

    fn take(&mut self) -> Option<T> {
        std::mem::replace(self, None)
    }

    fn replace(&mut self, value: T) -> Option<T> {
        std::mem::replace(self, Some(value))
    }
}

macro_rules! references {
    ($($name:ident $reference:ty,)*) => {$(
        #[library]
        impl<T: Clone> $name<T> for Option<$reference> {
            #[on_host(IfCopy<T>)]
            fn copied(self) -> Option<T> {
                Some(*self?)
            }

            fn cloned(self) -> Option<T> {
                Some(T::clone(self?))
            }
        }
    )*};
}
references!(ReferenceOptionMethods &T, MutableOptionMethods &mut T,);

#[library]
impl<T> NestedOptionMethods<T> for Option<Option<T>> {
    fn flatten(self) -> Option<T> {
        self?
    }
}

#[library]
impl<A, B> PairOptionMethods<A, B> for Option<(A, B)> {
    fn unzip(self) -> (Option<A>, Option<B>) {
        if let Some((a, b)) = self { (Some(a), Some(b)) } else { (None, None) }
    }
}

#[library]
impl<T, E> ResultOptionMethods<T, E> for Option<Result<T, E>> {
    fn transpose(self) -> Result<Option<T>, E> {
        if let Some(result) = self { Ok(Some(result?)) } else { Ok(None) }
    }
}

#[library]
impl BoolMethods for bool {
    fn then_some<T>(self, value: T) -> Option<T> {
        native!(
            |t, args, ty| t.scalar(&args[0]).and_then(|holds| t.some_if(holds, ty, |_| args[1].clone())),
            self,
            value
        )
    }

    fn then<T, F: FnOnce() -> T>(self, value: F) -> Option<T> {
        if self { Some(value()) } else { None }
    }
}

#[library]
impl OrderingMethods for Ordering {
    fn is_eq(self) -> bool {
        self == Ordering::Equal
    }

    fn is_ne(self) -> bool {
        self != Ordering::Equal
    }

    fn is_lt(self) -> bool {
        self < Ordering::Equal
    }

    fn is_le(self) -> bool {
        self <= Ordering::Equal
    }

    fn is_gt(self) -> bool {
        self > Ordering::Equal
    }

    fn is_ge(self) -> bool {
        self >= Ordering::Equal
    }

    fn reverse(self) -> Ordering {
        0.cmp(&(self as i32))
    }

    fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}
