//! The free functions of `std` that kernels have, by module.
#![allow(missing_docs, reason = "each is named after its original")]

pub mod array {
    use falx_macros::library;

    #[library]
    pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(f: F) -> [T; N] {
        native!(
            |t, args, ty| {
                let closure = t.variable(args[0].clone())?;
                t.array_from(ty, |t, index| {
                    let index = t.usize(index);
                    t.invoke_closure(closure.clone(), [index])
                })
            },
            f
        )
    }
}

pub mod cmp {
    use std::cmp::Ordering;

    use falx_macros::library;

    #[library]
    pub fn min<T: Ord>(a: T, b: T) -> T {
        a.min(b)
    }

    #[library]
    pub fn max<T: Ord>(a: T, b: T) -> T {
        a.max(b)
    }

    #[library]
    pub fn min_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
        if compare(&a, &b).is_le() { a } else { b }
    }

    #[library]
    pub fn max_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
        if compare(&a, &b).is_gt() { a } else { b }
    }

    #[library]
    pub fn min_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, key: F) -> T {
        if key(&b) < key(&a) { b } else { a }
    }

    #[library]
    pub fn max_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, key: F) -> T {
        if key(&b) < key(&a) { a } else { b }
    }
}

pub mod convert {
    #[falx_macros::library]
    pub fn identity<T>(value: T) -> T {
        value
    }
}

pub mod iter {
    use std::iter::{Empty, FromFn, Once, Repeat, RepeatN, RepeatWith, Successors, Zip};

    use falx_macros::library;

    #[library]
    pub fn empty<T>() -> Empty<T> {
        model!()
    }

    #[library]
    pub fn once<T>(value: T) -> Once<T> {
        model!(Some(value))
    }

    #[library]
    pub fn repeat<T: Clone>(value: T) -> Repeat<T> {
        model!(value)
    }

    #[library]
    pub fn repeat_n<T: Clone>(value: T, count: usize) -> RepeatN<T> {
        model!(value, count)
    }

    #[library]
    pub fn repeat_with<T, F: FnMut() -> T>(make: F) -> RepeatWith<F> {
        model!(make)
    }

    #[library]
    pub fn from_fn<T, F: FnMut() -> Option<T>>(next: F) -> FromFn<F> {
        model!(next)
    }

    #[library]
    pub fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, next: F) -> Successors<T, F> {
        model!(first, next)
    }

    #[library]
    pub fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter> {
        a.into_iter().zip(b)
    }
}

pub mod mem {
    use falx_macros::library;

    #[library]
    pub fn swap<T>(a: &mut T, b: &mut T) {
        (*a, *b) = (*b, *a);
    }

    #[library]
    pub fn replace<T>(place: &mut T, value: T) -> T {
        let old = *place;
        *place = value;
        old
    }

    #[library]
    pub fn take<T: Default>(place: &mut T) -> T {
        std::mem::replace(place, T::default())
    }

    #[library]
    pub fn drop<T>(_value: T) {}

    #[library]
    pub fn size_of<T>() -> usize {
        host!(std::mem::size_of::<T>())
    }

    #[library]
    pub fn size_of_val<T>(_value: &T) -> usize {
        host!(std::mem::size_of::<T>())
    }

    #[library]
    pub fn align_of<T>() -> usize {
        host!(std::mem::align_of::<T>())
    }
}

pub mod slice {
    use falx_macros::library;

    use crate::kernel::trace::{Address, Operand, Traced, Tracer, Ty};

    fn of_one(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
        let (address, slice) =
            (t.follow(&args[0]).and_then(|it| t.address(it, false))?, t.types.target(ty).unwrap_or(ty));
        let extent = [t.b.size(1)][..].into();
        t.reference(Operand::place(slice, Address { extent, ..address }), true).and_then(|it| t.coerced(it, ty))
    }

    #[library]
    pub fn from_ref<T>(value: &T) -> &[T] {
        native!(of_one, value)
    }

    #[library]
    pub fn from_mut<T>(value: &mut T) -> &mut [T] {
        native!(of_one, value)
    }
}
