//! The methods of arrays that slices lack, and conversions between numbers and arrays of their bytes.

use falx_ir::{Op, Type};
use falx_macros::library;

use crate::kernel::trace::{Operand, Traced, Tracer, Ty};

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

    fn each_ref(&self) -> [&T; N] {
        std::array::from_fn(|k| &*self.__element(k))
    }

    fn each_mut(&mut self) -> [&mut T; N] {
        std::array::from_fn(|k| self.__element(k))
    }
}

/// A primitive number, with the array of its bytes.
pub trait Bytes {
    type Array: crate::kernel::DeviceType;
}

macro_rules! bytes {
    ($($ty:ty)*) => {$(
        impl Bytes for $ty {
            type Array = [u8; size_of::<$ty>()];
        }
    )*};
}
bytes!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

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

/// The words of a number, as places. The first is the most significant.
fn words(t: &mut Tracer, number: Operand) -> Traced<Vec<Operand>> {
    if t.types.scalar(number.ty).is_some() { Ok(vec![number]) } else { t.parts_of(number) }
}

fn split<const BIG_ENDIAN: bool>(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let (byte, mut bytes) = (t.types.of::<u8>(), Vec::new());
    for word in words(t, args[0].clone())? {
        let bits = t.scalar(&word).map(|word| t.b.to_bits(word))?;
        for position in (0..t.b.ty(bits).bytes()).rev() {
            let shifted = t.b.op_with(Op::UShr, bits, 8 * position);
            bytes.push(Operand::value(byte, t.b.resize(shifted, false, Type::I8)));
        }
    }
    if !BIG_ENDIAN {
        bytes.reverse();
    }
    t.assemble(ty, bytes)
}

fn join<const BIG_ENDIAN: bool>(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let (number, len) = (Operand::place(ty, t.allocate(ty)), t.types.layout(ty).bytes as usize);
    let mut positions = (0..len).map(|k| if BIG_ENDIAN { k } else { len - 1 - k });
    for word in words(t, number.clone())? {
        let (scalar, _) = t.types.scalar(word.ty).expect("a word is a scalar");
        let mut bits = t.b.constant(scalar.as_int(), 0);
        for (rank, position) in (0..scalar.bytes()).rev().zip(&mut positions) {
            let byte = t.part(args[0].clone(), position).and_then(|byte| t.scalar(&byte))?;
            let byte = t.b.resize(byte, false, scalar.as_int());
            let shifted = t.b.op_with(Op::Shl, byte, 8 * rank);
            bits = t.b.op(Op::Or, &[bits, shifted]);
        }
        let value = t.b.reinterpret(bits, scalar);
        t.assign(&word, Operand::value(word.ty, value))?;
    }
    t.consume(number)
}
