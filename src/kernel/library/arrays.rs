//! The methods of arrays that slices lack, and conversions between numbers and arrays of their bytes.

use falx_ir::{Op, Type};
use falx_macros::library;

use crate::kernel::Scalar;
use crate::kernel::trace::{Operand, Traced, Tracer, Ty};

/// Gives the host what the library's own functions call.
pub(super) trait OnHost<T> {
    fn fill_by_index(f: impl FnMut(usize) -> T) -> Self;
}

impl<T, const N: usize> OnHost<T> for [T; N] {
    fn fill_by_index(f: impl FnMut(usize) -> T) -> Self {
        std::array::from_fn(f)
    }
}

#[library]
impl<T, const N: usize> ArrayMethods<T, N> for [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, f: F) -> [U; N] {
        native!(
            |t, args, ty| {
                let (closure, from) = (t.variable(args[0].clone())?, t.elements(args[1].clone())?);
                t.array_from(ty, |t, index| {
                    let element = from.at(t, index);
                    t.snapshot(element).and_then(|element| t.invoke_closure(closure.clone(), [element]))
                })
            },
            f,
            self
        )
    }

    fn as_slice(&self) -> &[T] {
        &self[..]
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self[..]
    }

    #[on_host(Internal<T>)]
    fn fill_by_index(f: impl FnMut(usize) -> T) -> [T; N] {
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

/// A primitive number, with the array of its bytes.
pub trait Bytes: Scalar {
    type Array: crate::kernel::DeviceType;
}

macro_rules! bytes {
    ($($ty:ty)*) => {$(
        impl Bytes for $ty {
            type Array = [u8; size_of::<$ty>()];
        }
    )*};
}
bytes!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

macro_rules! byte_methods {
    ($($to:ident $from:ident $is_big_endian:literal,)*) => {
        #[library]
        impl<T: Bytes> ByteMethods<T> for T {
            $(
                fn $to(self) -> T::Array {
                    native!(split::<$is_big_endian>, self)
                }

                fn $from(bytes: T::Array) -> T {
                    native!(join::<$is_big_endian>, bytes)
                }
            )*
        }
    };
}
byte_methods!(to_le_bytes from_le_bytes false, to_ne_bytes from_ne_bytes false, to_be_bytes from_be_bytes true,);

/// For each byte of a number, how many bits lie below it.
fn shifts<const BIG_ENDIAN: bool>(ty: Type) -> impl Iterator<Item = u64> {
    (0..ty.bytes()).map(move |k| 8 * if BIG_ENDIAN { ty.bytes() - 1 - k } else { k })
}

fn split<const BIG_ENDIAN: bool>(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let (number, byte) = (t.scalar(&args[0])?, t.types.of::<u8>());
    let (bits, mut bytes) = (t.b.to_bits(number), Vec::new());
    for shift in shifts::<BIG_ENDIAN>(t.b.ty(bits)) {
        let shifted = t.b.op_with(Op::UShr, bits, shift);
        bytes.push(Operand::value(byte, t.b.resize(shifted, false, Type::I8)));
    }
    t.assemble(ty, bytes)
}

fn join<const BIG_ENDIAN: bool>(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let (number, _) = t.types.scalar(ty).expect("only numbers have bytes");
    let zero = t.b.constant(number, 0);
    let mut bits = t.b.to_bits(zero);
    for (position, shift) in shifts::<BIG_ENDIAN>(number).enumerate() {
        let byte = t.part(args[0].clone(), position).and_then(|byte| t.scalar(&byte))?;
        let byte = t.b.resize(byte, false, t.b.ty(bits));
        let shifted = t.b.op_with(Op::Shl, byte, shift);
        bits = t.b.op(Op::Or, &[bits, shifted]);
    }
    Ok(Operand::value(ty, t.b.reinterpret(bits, number)))
}
