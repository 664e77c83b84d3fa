//! Numbers that many work-items may change at once.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use falx_ir::AtomicOp;

use super::order::{Order, Relaxed};
use super::trace::{Packed, Ty, Types};
use super::{DeviceType, Int, Scalar};

mod sealed {
    pub trait AtomicValue: super::Scalar {
        const IS_FLOAT: bool;
        type Cell: Send + Sync;
        fn cell(self) -> Self::Cell;
        /// Replaces the value with `change(value)`, and returns the old value.
        fn update(cell: &Self::Cell, change: impl Fn(Self) -> Self) -> Self;
        fn has_the_bits_of(self, other: Self) -> bool;
        /// The wrapping sum and difference, the minimum and the maximum.
        fn combinations(self, other: Self) -> [Self; 4];
    }
}

/// What an [`Atomic`] can hold: an integer or a float of 32 or 64 bits. This trait is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be atomic", note = "atomics are numbers of 32 or 64 bits")]
pub trait AtomicValue: sealed::AtomicValue {}

macro_rules! values {
    ($($ty:ident in $cell:ident as $bits:ident, $is_float:literal, $add:path, $sub:path;)*) => {$(
        impl sealed::AtomicValue for $ty {
            const IS_FLOAT: bool = $is_float;
            type Cell = $cell;

            fn cell(self) -> $cell {
                $cell::new($bits::from_ne_bytes(self.to_ne_bytes()))
            }

            fn update(cell: &$cell, change: impl Fn(Self) -> Self) -> Self {
                let value = |bits: $bits| Self::from_ne_bytes(bits.to_ne_bytes());
                let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| Some(change(value(old)).cell().into_inner()));
                value(old)
            }

            fn has_the_bits_of(self, other: Self) -> bool {
                self.to_ne_bytes() == other.to_ne_bytes()
            }

            fn combinations(self, other: Self) -> [Self; 4] {
                [$add(self, other), $sub(self, other), self.min(other), self.max(other)]
            }
        }

        impl AtomicValue for $ty {}
    )*};
}
values! {
    i32 in AtomicU32 as u32, false, i32::wrapping_add, i32::wrapping_sub;
    u32 in AtomicU32 as u32, false, u32::wrapping_add, u32::wrapping_sub;
    i64 in AtomicU64 as u64, false, i64::wrapping_add, i64::wrapping_sub;
    u64 in AtomicU64 as u64, false, u64::wrapping_add, u64::wrapping_sub;
    isize in AtomicU64 as u64, false, isize::wrapping_add, isize::wrapping_sub;
    usize in AtomicU64 as u64, false, usize::wrapping_add, usize::wrapping_sub;
    f32 in AtomicU32 as u32, true, std::ops::Add::add, std::ops::Sub::sub;
    f64 in AtomicU64 as u64, true, std::ops::Add::add, std::ops::Sub::sub;
}

/// An element that many work-items may change at once. A `&[Atomic<T>]` parameter takes a buffer of `T`, or a
/// [`Local`](crate::Local).
///
/// Operations are relaxed unless [`ordered`](Self::ordered) says otherwise. Each `fetch_` gives the old value, and
/// integers wrap.
///
/// ```
/// # use falx::prelude::*;
/// #[kernel]
/// fn count(it: Item, values: &[usize], bins: &[Atomic<u32>]) {
///     bins[values[it.index()]].fetch_add(1);
/// }
///
/// let bins = Buffer::new(2);
/// Queue::new()?.parallel_for(3, count(&Buffer::from(vec![1, 0, 1]), &bins))?;
/// assert_eq!(bins.into_vec()?, [1, 2]);
/// # Ok::<(), falx::Error>(())
/// ```
#[repr(transparent)]
pub struct Atomic<T: AtomicValue, O: Order = Relaxed> {
    value: T::Cell,
    order: PhantomData<O>,
}

impl<T: AtomicValue> Atomic<T> {
    /// An atomic on the host, for running a kernel's `host` function.
    pub fn new(value: T) -> Self {
        Self { value: value.cell(), order: PhantomData }
    }
}

impl<T: AtomicValue, O: Order> Atomic<T, O> {
    /// The same element, with another [ordering](crate::order): `flag.ordered::<Release>().store(1)`.
    pub fn ordered<P: Order>(&self) -> &Atomic<T, P> {
        // SAFETY: both types are transparent over the same cell.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// Its value.
    pub fn load(&self) -> T {
        T::update(&self.value, |old| old)
    }

    /// Sets it.
    pub fn store(&self, value: T) {
        self.swap(value);
    }

    /// Sets it, and gives the old value.
    pub fn swap(&self, value: T) -> T {
        T::update(&self.value, |_| value)
    }

    /// Sets it to `new` if it has the bits of `current`, and gives the old value either way.
    pub fn compare_and_swap(&self, current: T, new: T) -> T {
        T::update(&self.value, |old| if old.has_the_bits_of(current) { new } else { old })
    }

    /// Adds to it.
    pub fn fetch_add(&self, value: T) -> T {
        T::update(&self.value, |old| old.combinations(value)[0])
    }

    /// Subtracts from it.
    pub fn fetch_sub(&self, value: T) -> T {
        T::update(&self.value, |old| old.combinations(value)[1])
    }

    /// Lowers it to `value`, if that is less.
    pub fn fetch_min(&self, value: T) -> T {
        T::update(&self.value, |old| old.combinations(value)[2])
    }

    /// Raises it to `value`, if that is greater.
    pub fn fetch_max(&self, value: T) -> T {
        T::update(&self.value, |old| old.combinations(value)[3])
    }
}

impl<T: AtomicValue + Int, O: Order> Atomic<T, O> {
    /// Clears the bits that `value` lacks.
    pub fn fetch_and(&self, value: T) -> T {
        T::update(&self.value, |old| old & value)
    }

    /// Sets the bits that `value` has.
    pub fn fetch_or(&self, value: T) -> T {
        T::update(&self.value, |old| old | value)
    }

    /// Flips the bits that `value` has.
    pub fn fetch_xor(&self, value: T) -> T {
        T::update(&self.value, |old| old ^ value)
    }
}

impl<T: AtomicValue, O: Order> fmt::Debug for Atomic<T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.load(), f)
    }
}

impl<T: AtomicValue, O: Order> DeviceType for Atomic<T, O> {
    const __PACKED: usize = T::__PACKED;

    // The ordering is not part of the description, so the tracer treats `ordered` as the identity.
    fn __describe(types: &mut Types) -> Ty {
        types.structure("Atomic", &[("value", Types::of::<T>)])
    }

    fn __pack(&self, out: &mut Packed) {
        self.load().__pack(out);
    }
}

macro_rules! versions {
    ($($(#[$on_host:meta])? $name:ident: $signed:ident $unsigned:ident,)*) => {
        #[falx_macros::library]
        impl<T: AtomicValue, O: Order> AtomicMethods<T, O> for Atomic<T, O> {
            $($(#[$on_host])? fn $name(&self, value: T) -> T {
                native!(|t, args, ty| t.atomic([AtomicOp::$signed, AtomicOp::$unsigned], O::ORDER, args, ty), self, value)
            })*

            fn ordered<P: Order>(&self) -> &Atomic<T, P> {
                native!(|_, args, _| Ok(args[0].clone()), self)
            }

            fn load(&self) -> T {
                native!(|t, args, ty| t.atomic([AtomicOp::Load; 2], O::ORDER, args, ty), self)
            }

            fn store(&self, value: T) {
                native!(|t, args, ty| t.atomic([AtomicOp::Store; 2], O::ORDER, args, ty), self, value)
            }

            fn compare_and_swap(&self, current: T, new: T) -> T {
                native!(|t, args, ty| t.atomic([AtomicOp::CompareSwap; 2], O::ORDER, args, ty), self, current, new)
            }

            fn fetch_add(&self, value: T) -> T {
                if T::IS_FLOAT { self.add_float(value) } else { self.add_int(value) }
            }

            fn fetch_sub(&self, value: T) -> T {
                if T::IS_FLOAT { self.add_float(value * (T::ZERO - T::ONE)) } else { self.subtract_int(value) }
            }

            fn fetch_min(&self, value: T) -> T {
                if T::IS_FLOAT { self.retry(|old| if value < old || old != old { value } else { old }) } else { self.lower_int(value) }
            }

            fn fetch_max(&self, value: T) -> T {
                if T::IS_FLOAT { self.retry(|old| if value > old || old != old { value } else { old }) } else { self.raise_int(value) }
            }

            #[on_host(Internal<T>)]
            fn add_float(&self, value: T) -> T {
                let is_native: bool = native!(|t, args, _| t.adds_atomically(&args[0]), value);
                if is_native { self.add_float_natively(value) } else { self.retry(|old| old + value) }
            }

            #[on_host(Internal<T>)]
            fn retry(&self, change: impl Fn(T) -> T) -> T {
                let mut old = self.ordered::<Relaxed>().load();
                loop {
                    let seen = self.compare_and_swap(old, change(old));
                    let is_same: bool = native!(|t, args, _| t.have_the_same_bits(&args[0], &args[1]), seen, old);
                    if is_same {
                        return old;
                    }
                    old = seen;
                }
            }
        }
    };
}
versions! {
    swap: Swap Swap,
    #[on_host(IfInt<T>)] fetch_and: And And,
    #[on_host(IfInt<T>)] fetch_or: Or Or,
    #[on_host(IfInt<T>)] fetch_xor: Xor Xor,
    #[on_host(Internal<T>)] add_int: Add Add,
    #[on_host(Internal<T>)] subtract_int: Sub Sub,
    #[on_host(Internal<T>)] lower_int: SMin UMin,
    #[on_host(Internal<T>)] raise_int: SMax UMax,
    #[on_host(Internal<T>)] add_float_natively: FAdd FAdd,
}
