//! Makes `a.add(b)` and similar calls compile errors in a kernel.
//!
//! Where `std::ops::Add` is imported, the host calls its `add` in place of a device method `add(&self)`. These traits
//! take the same position in method lookup as the operator traits do. So such a call fails to compile, and the kernel
//! cannot run a different function from the host.

use crate::kernel::hiding::ByValue;
use crate::kernel::trace::typing::{NoBody, TracedFn, never};

type NoTracedFn<R> = TracedFn<R, NoBody, ByValue<R>>;

/// A bound that no type meets.
#[diagnostic::on_unimplemented(
    message = "this is, or could be, the method of an operator's trait for `{Self}`",
    note = "write the operator; to call a `#[device]` method of this name, write `Type::method(..)` or rename it"
)]
pub trait NoOperator {}

macro_rules! operator_methods {
    ($($name:ident $operator:ident$(<$other:ident>)? $method:ident,)*) => {
        $(
            #[doc = concat!("Stands for the method of `", stringify!($operator), "`.")]
            pub trait $name<$($other)?>: Sized {
                /// Cannot be called.
                fn $method(self $(, _: $other)?) -> NoTracedFn<Self> where Self: NoOperator {
                    never()
                }
            }

            impl<T: std::ops::$operator<$($other)?>, $($other)?> $name<$($other)?> for T {}
        )*

        pub mod traits {
            $(pub use super::$name as _;)*
        }
    };
}
operator_methods! {
    AddMethod Add<R> device_version_of_add,
    SubMethod Sub<R> device_version_of_sub,
    MulMethod Mul<R> device_version_of_mul,
    DivMethod Div<R> device_version_of_div,
    RemMethod Rem<R> device_version_of_rem,
    BitAndMethod BitAnd<R> device_version_of_bitand,
    BitOrMethod BitOr<R> device_version_of_bitor,
    BitXorMethod BitXor<R> device_version_of_bitxor,
    ShlMethod Shl<R> device_version_of_shl,
    ShrMethod Shr<R> device_version_of_shr,
    NegMethod Neg device_version_of_neg,
    NotMethod Not device_version_of_not,
}
