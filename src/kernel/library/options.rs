//! The methods of `Option`, `bool` and `Ordering`.

use std::cmp::Ordering;

use falx_macros::library;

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

    fn take(&mut self) -> Option<T> {
        std::mem::replace(self, None)
    }

    fn replace(&mut self, value: T) -> Option<T> {
        std::mem::replace(self, Some(value))
    }
}

#[library]
impl<T: Copy> ReferenceOptionMethods<T> for Option<&T> {
    fn copied(self) -> Option<T> {
        Some(*self?)
    }
}

#[library]
impl BoolMethods for bool {
    fn then_some<T>(self, value: T) -> Option<T> {
        // An option always has room for its payload, so this needs no branch.
        native!(|t, args, ty| t.assemble(ty, args.iter().cloned()), self, value)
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
}
