//! The types of a run-time kernel's values.

use std::any::TypeId;
use std::fmt;

#[cfg(feature = "half")]
use half::{bf16, f16};

use super::Reduction;
use crate::kernel::trace::{Accumulator, Describe, Types};
use crate::kernel::{Combine, DeviceType, Max, Min, Product, Reducer, Scalar, Sum};

fn reducer_of<T: Scalar>(reduction: Reduction) -> (Describe, Accumulator) {
    fn with<T: Scalar, Op: Combine<T> + DeviceType>() -> (Describe, Accumulator) {
        (Types::of::<Reducer<T, Op>>, Accumulator::of::<T, Op>())
    }
    match reduction {
        Reduction::Sum => with::<T, Sum>(),
        Reduction::Product => with::<T, Product>(),
        Reduction::Min => with::<T, Min>(),
        Reduction::Max => with::<T, Max>(),
    }
}

macro_rules! types {
    ($($(#[$only:meta])? $variant:ident $ty:ident,)*) => {
        /// The type of a [`Value`](crate::dynamic::Value).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Type {
            /// The result of a comparison. No parameter can have this type.
            Bool,
            $(
                #[doc = concat!("`", stringify!($ty), "`.")]
                $(#[$only])?
                $variant,
            )*
        }

        impl Type {
            /// The type that corresponds to `T`.
            pub fn of<T: Scalar>() -> Self {
                let all = [$($(#[$only])? (TypeId::of::<$ty>(), Self::$variant)),*];
                all.into_iter().find(|it| it.0 == TypeId::of::<T>()).expect("`Scalar` is sealed").1
            }

            pub(crate) fn describe(self) -> Describe {
                match self {
                    Self::Bool => Types::of::<bool>,
                    $($(#[$only])? Self::$variant => Types::of::<$ty>,)*
                }
            }

            /// The type of a reducer of these numbers, and its accumulator.
            pub(crate) fn reducer(self, reduction: Reduction) -> (Describe, Accumulator) {
                match self {
                    Self::Bool => unreachable!("a builder refuses such a parameter"),
                    $($(#[$only])? Self::$variant => reducer_of::<$ty>(reduction),)*
                }
            }
        }

        /// Shows the type's name in Rust.
        impl fmt::Display for Type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    Self::Bool => "bool",
                    $($(#[$only])? Self::$variant => stringify!($ty),)*
                })
            }
        }
    };
}
types! {
    I8 i8, I16 i16, I32 i32, I64 i64, Isize isize, U8 u8, U16 u16, U32 u32, U64 u64, Usize usize, F32 f32, F64 f64,
    #[cfg(feature = "half")] F16 f16,
    #[cfg(feature = "half")] Bf16 bf16,
}

impl Type {
    pub(crate) fn is_float(self) -> bool {
        match self {
            Self::F32 | Self::F64 => true,
            #[cfg(feature = "half")]
            Self::F16 | Self::Bf16 => true,
            _ => false,
        }
    }

    pub(crate) fn is_int(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub(crate) fn has_sign(self) -> bool {
        self.is_float() || matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize)
    }
}
