//! What can be sorted, and in which order.

use falx::{Element, Int};
#[cfg(feature = "half")]
use half::{bf16, f16};

/// A primitive integer of up to 64 bits, or a float. This trait is sealed.
///
/// Floats are in the order of [`f32::total_cmp`]: negative NaNs first, `-0.0` before `0.0`, and positive NaNs last.
/// Keys are moved as bits, so `f64` keys also work on a device without `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the key of a sort",
    note = "keys are integers and floats; work out such a key for each element, and use `sort_by_key`"
)]
pub trait SortKey: Element + Sealed {}

pub trait Sealed {
    /// The unsigned integer of its width.
    type __Unsigned: Int;
    /// The bits to flip so that keys compare as unsigned integers: first for a key whose top bit is clear, then set.
    const __FLIPS: [u64; 2];
}

macro_rules! keys {
    ($($key:ident as $unsigned:ident),* => |$top:ident| $flips:expr) => {$(
        impl SortKey for $key {}

        impl Sealed for $key {
            type __Unsigned = $unsigned;
            const __FLIPS: [u64; 2] = {
                let $top: u64 = 1 << ($unsigned::BITS - 1);
                $flips
            };
        }
    )*};
}
keys!(u8 as u8, u16 as u16, u32 as u32, u64 as u64, usize as usize => |_top| [0, 0]);
keys!(i8 as u8, i16 as u16, i32 as u32, i64 as u64, isize as usize => |top| [top, top]);
keys!(f32 as u32, f64 as u64 => |top| [top, u64::MAX]);
#[cfg(feature = "half")]
keys!(f16 as u16, bf16 as u16 => |top| [top, u64::MAX]);
