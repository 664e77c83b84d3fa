//! The types that kernels can hold.

use std::marker::PhantomData;

use falx_ir::Type;

use super::{Packed, Shape, Ty, Types};

/// A type that a kernel can hold. The macros implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a device type",
    note = "kernels have numbers, `bool`, `char`, arrays, tuples, references, `Option`, `Result`, ranges and iterators",
    note = "mark a struct or an enum of your own `#[device]`, or derive `Element`; a type parameter that holds a closure needs its `Fn` bound"
)]
pub trait DeviceType {
    /// The type's size in a [`Packed`], not counting what references point to.
    const __PACKED: usize;

    /// Describes the type's layout.
    fn __describe(types: &mut Types) -> Ty;

    /// Appends the value to `out`.
    fn __pack(&self, out: &mut Packed);

    /// Reads a value from the front of `bytes`. Returns `None` for a type that holds a reference.
    fn __unpack(bytes: &mut &[u8]) -> Option<Self>
    where
        Self: Sized,
    {
        let _ = bytes;
        None
    }
}

macro_rules! numbers {
    ($($ty:ident: $ir:ident $signed:literal),*) => {$(
        impl DeviceType for $ty {
            const __PACKED: usize = size_of::<Self>();

            fn __describe(types: &mut Types) -> Ty {
                types.intern(Shape::Scalar { ty: Type::$ir, signed: $signed, name: stringify!($ty) })
            }

            fn __pack(&self, out: &mut Packed) {
                out.push(&self.to_le_bytes());
            }

            fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
                bytes.split_off(..Self::__PACKED)?.try_into().ok().map(Self::from_le_bytes)
            }
        }
    )*};
}
numbers!(i8: I8 true, i16: I16 true, i32: I32 true, i64: I64 true, isize: I64 true, f32: F32 true, f64: F64 true);
numbers!(u8: I8 false, u16: I16 false, u32: I32 false, u64: I64 false, usize: I64 false);

impl DeviceType for bool {
    const __PACKED: usize = 1;

    fn __describe(types: &mut Types) -> Ty {
        types.intern(Shape::Scalar { ty: Type::Bool, signed: false, name: "bool" })
    }

    fn __pack(&self, out: &mut Packed) {
        u8::from(*self).__pack(out);
    }

    fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
        u8::__unpack(bytes).map(|byte| byte != 0)
    }
}

impl DeviceType for char {
    const __PACKED: usize = 4;

    fn __describe(types: &mut Types) -> Ty {
        types.intern(Shape::Scalar { ty: Type::I32, signed: false, name: "char" })
    }

    fn __pack(&self, out: &mut Packed) {
        u32::from(*self).__pack(out);
    }

    fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
        u32::__unpack(bytes).and_then(Self::from_u32)
    }
}

impl<T: ?Sized> DeviceType for PhantomData<T> {
    const __PACKED: usize = 0;

    fn __describe(types: &mut Types) -> Ty {
        types.structure("PhantomData", &[])
    }

    fn __pack(&self, _: &mut Packed) {}

    fn __unpack(_: &mut &[u8]) -> Option<Self> {
        Some(Self)
    }
}

impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    const __PACKED: usize = N.saturating_mul(T::__PACKED);

    fn __describe(types: &mut Types) -> Ty {
        let element = types.of::<T>();
        types.intern(Shape::Array(element, N as u64))
    }

    fn __pack(&self, out: &mut Packed) {
        self.iter().for_each(|element| element.__pack(out));
    }

    fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
        (0..N).map(|_| T::__unpack(bytes)).collect::<Option<Vec<T>>>()?.try_into().ok()
    }
}

impl<T: DeviceType> DeviceType for [T] {
    const __PACKED: usize = 0;

    fn __describe(types: &mut Types) -> Ty {
        let element = types.of::<T>();
        types.intern(Shape::Slice(element))
    }

    fn __pack(&self, out: &mut Packed) {
        self.len().__pack(out);
        self.iter().for_each(|element| element.__pack(out));
    }
}

macro_rules! references {
    ($($reference:ty: $mutable:literal),*) => {$(
        impl<T: DeviceType + ?Sized> DeviceType for $reference {
            const __PACKED: usize = 0;

            fn __describe(types: &mut Types) -> Ty {
                let to = types.of::<T>();
                types.intern(Shape::Reference { to, mutable: $mutable })
            }

            fn __pack(&self, out: &mut Packed) {
                T::__pack(self, out);
            }
        }
    )*};
}
references!(&T: false, &mut T: true);

/// Calls `$each!` for the tuples of 0 to 12 fields, with a type parameter and an index for each field.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each () A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    ($each:ident ($($done:tt)*)) => {
        $each!($($done)*);
    };
    ($each:ident ($($done:tt)*) $ty:ident $index:tt $($rest:tt)*) => {
        $each!($($done)*);
        for_tuples!($each ($($done)* $ty $index) $($rest)*);
    };
}
pub(crate) use for_tuples;

macro_rules! tuple {
    ($($ty:ident $index:tt)*) => {
        #[allow(unused_variables, reason = "`()` has no fields")]
        impl<$($ty: DeviceType),*> DeviceType for ($($ty,)*) {
            const __PACKED: usize = 0 $(+ $ty::__PACKED)*;

            fn __describe(types: &mut Types) -> Ty {
                let fields = [$(types.of::<$ty>()),*];
                types.tuple(&fields)
            }

            fn __pack(&self, out: &mut Packed) {
                $(self.$index.__pack(out);)*
            }

            fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($ty::__unpack(bytes)?,)*))
            }
        }
    };
}
for_tuples!(tuple);
