//! Twins that refuse `a.add(b)` and its like.
//!
//! Where `std::ops::Add` is imported, the host calls its `add` in place of a device method `add(&self)`. These twins
//! stand where the methods of the operators' traits do, so that such a call is an error and not another function.

use crate::kernel::hiding::ByValue;
use crate::kernel::trace::witness::{Traces, Twin, never};
use crate::kernel::trace::{Id, Tracer};

type NoTwin<R> = Twin<R, Traces<true, (), (), fn(&mut Tracer, ()) -> Id>, ByValue<R>>;

/// Has no implementation.
#[diagnostic::on_unimplemented(
    message = "this is, or could be, the method of an operator's trait for `{Self}`",
    note = "write the operator; to call a `#[device]` method of this name, write `Type::method(..)` or rename it"
)]
pub trait NoOperator {}

macro_rules! operator_methods {
    ($($name:ident $operator:ident$(<$other:ident>)? $twin:ident,)*) => {
        $(
            #[doc = concat!("Stands for the method of `", stringify!($operator), "`.")]
            pub trait $name<$($other)?>: Sized {
                /// Cannot be called.
                fn $twin(self $(, _: $other)?) -> NoTwin<Self> where Self: NoOperator {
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
