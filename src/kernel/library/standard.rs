//! The methods of `Clone`, `Default`, `Ord` and `PartialOrd`, and `cast`.

use std::cmp::Ordering;

use falx_macros::library;

use crate::kernel::trace::typing::Same;
use crate::kernel::trace::{Operand, Packed, Traced, Tracer, Ty};
use crate::kernel::{DeviceType, Scalar, mirrors};

#[library]
impl<T: Scalar> ScalarMethods<T> for T {
    fn cast<U: Scalar>(self) -> U {
        native!(|t, args, ty| t.convert(args[0].clone(), ty), self)
    }

    fn __sum(self, other: T) -> T {
        self + other
    }

    fn __product(self, other: T) -> T {
        self * other
    }
}

#[library]
impl<T: Clone> CloneMethods<T> for T {
    fn clone(&self) -> T {
        native!(|t, args, _| t.follow(&args[0]).and_then(|place| t.cloned(place)), self)
    }

    fn clone_from(&mut self, source: &T) {
        *self = T::clone(source);
    }
}

fn default<T: mirrors::Default + DeviceType>(t: &mut Tracer, _: &[Operand], ty: Ty) -> Traced {
    t.expect_visible("default", T::is_hidden)?;
    match <T as mirrors::Default>::overload().named("default") {
        Some(function) => t.invoke(function, []),
        None => t.known_value(ty, Packed::of(&T::default())),
    }
}

#[library]
impl<T: Default> DefaultMethods<T> for T {
    fn default() -> T
    where
        T: Same<Self>,
    {
        native!(default::<T>)
    }
}

fn extreme<T: mirrors::Ord + ?Sized>(t: &mut Tracer, method: &str, args: &[Operand]) -> Traced {
    t.expect_visible(method, <T as mirrors::Ord>::is_hidden)?;
    t.extreme(method, [<T as mirrors::Ord>::overload(), <T as mirrors::PartialOrd>::overload()], args)
}

#[library]
impl<T: Ord + ?Sized> OrdMethods<T> for T {
    fn cmp(&self, other: &T) -> Ordering {
        native!(
            |t, args, ty| {
                t.expect_visible("cmp", <T as mirrors::Ord>::is_hidden)?;
                t.ordering("cmp", &<T as mirrors::Ord>::overload(), args, ty)
            },
            self,
            other
        )
    }

    fn min(self, other: T) -> T
    where
        T: Sized,
    {
        native!(|t, args, _| extreme::<T>(t, "min", args), self, other)
    }

    fn max(self, other: T) -> T
    where
        T: Sized,
    {
        native!(|t, args, _| extreme::<T>(t, "max", args), self, other)
    }

    fn clamp(self, min: T, max: T) -> T
    where
        T: Sized,
    {
        native!(|t, _, _| t.expect_visible("clamp", <T as mirrors::Ord>::is_hidden).and_then(|()| t.nothing()));
        if host!(!<T as mirrors::Ord>::IS_REFERENCE && <T as mirrors::Ord>::overload().has("clamp")) {
            return forward!(<T as mirrors::Ord>::overload(), "clamp", self, min, max);
        }
        assert!(min <= max, "the bounds of `clamp` are out of order");
        if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }
}

#[library]
impl<T: PartialOrd<R> + ?Sized, R: ?Sized> PartialOrdMethods<T, R> for T {
    fn partial_cmp(&self, other: &R) -> Option<Ordering> {
        native!(
            |t, args, ty| {
                t.expect_visible("partial_cmp", <T as mirrors::PartialOrd<R>>::is_hidden)?;
                t.ordering("partial_cmp", &<T as mirrors::PartialOrd<R>>::overload(), args, ty)
            },
            self,
            other
        )
    }
}
