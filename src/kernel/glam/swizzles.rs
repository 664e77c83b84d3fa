//! Swizzles, such as `v.zyx()`. There are hundreds, so they share one body, which keeps the build quick.

use std::marker::PhantomData;

use super::lanes::permute;
use super::types::{HasLanes, HasZ, Vector};
use crate::kernel::DeviceType;
use crate::kernel::hiding::ByValue;
use crate::kernel::trace::typing::{Body, TracedFn, Val, never};
use crate::kernel::trace::{Function, Types};

/// The body of a swizzle from `V` to `R`. Each two bits of `SOURCES`, from the lowest, number a lane of `V`.
#[derive(Debug)]
pub struct Swizzle<V, R, const SOURCES: usize>(PhantomData<(V, R)>);

impl<V: DeviceType, R: DeviceType, const SOURCES: usize> Body for Swizzle<V, R, SOURCES> {
    const FUNCTION: &'static Function = &Function::of_library::<Self, (Val<V>, ())>(|t, ids| {
        t.native(|t, args, ty| permute(t, args, ty, |lane| SOURCES >> (2 * lane) & 3), Types::of::<R>, ids)
    });
}

macro_rules! swizzles {
    (y $($all:tt)*) => { swizzles!(SwizzlesUpToY: Vector; $($all)*); };
    (z $($all:tt)*) => { swizzles!(SwizzlesUpToZ: HasZ; $($all)*); };
    (w $($all:tt)*) => { swizzles!(SwizzlesUpToW: HasLanes<4>; $($all)*); };
    ($name:ident: $bound:path; $($method:ident $size:ident $sources:literal)*) => {
        #[doc(hidden)]
        pub trait $name: Vector {
            $(fn $method(self) -> TracedFn<Self::$size, Swizzle<Self, Self::$size, $sources>, ByValue<Self>> {
                never()
            })*
        }

        impl<V: Vector + $bound> $name for V {}
    };
}
falx_macros::for_swizzles!(swizzles);
