//! Reads the bytes of one element as another type.

use std::mem::MaybeUninit;

use falx_ir::{Op, Type, Value};

use super::trace::{Operand, Traced, Tracer, Ty, Types};
use super::{Element, device};

/// The bytes of `value` as a `U`, in little-endian order. So generic code can pass any element through atomics.
///
/// A smaller `U` takes the first bytes, and a larger one ends in zeros. Padding reads as zeros, and every byte but 0
/// makes a `bool` true.
///
/// ```
/// use falx::math::reinterpret;
///
/// assert_eq!(reinterpret::<f32, [u16; 3]>(1.0), [0, 0x3f80, 0]);
/// assert_eq!(reinterpret::<[u8; 3], u16>([1, 2, 3]), 0x0201);
/// ```
#[device(library)]
pub fn reinterpret<T: Element, U: Element>(value: T) -> U {
    value.with_its_bytes::<U>()
}

/// The offset and the type of each scalar in a value of type `ty`.
fn scalars(types: &Types, ty: Ty) -> Vec<(u64, Type)> {
    let mut scalars = Vec::new();
    types.each_leaf(ty, 0, &mut |offset, scalar| scalars.push((offset, scalar)));
    scalars
}

trait OnHost: Element {
    fn with_its_bytes<U: Element>(self) -> U {
        let mut types = Types::default();
        let (from, to) = (types.of::<Self>(), types.of::<U>());
        let mut bytes = vec![0; size_of::<Self>().max(size_of::<U>())];
        for byte in scalars(&types, from).into_iter().flat_map(|(offset, ty)| offset..offset + ty.bytes()) {
            // SAFETY: the byte belongs to a scalar of `self`, so it is initialised.
            bytes[byte as usize] = unsafe { (&raw const self).cast::<u8>().add(byte as usize).read() };
        }
        for (offset, _) in scalars(&types, to).into_iter().filter(|&(_, ty)| ty == Type::Bool) {
            bytes[offset as usize] = bytes[offset as usize].min(1);
        }
        // SAFETY: there are enough bytes, and only the `bool`s of an element have invalid bit patterns.
        unsafe { bytes.as_ptr().cast::<MaybeUninit<U>>().read_unaligned().assume_init() }
    }
}

impl<T: Element> OnHost for T {}

#[falx_macros::library]
impl<T: Element> OfElements<T> for T {
    fn with_its_bytes<U: Element>(self) -> U {
        native!(|t, args, ty| trace(t, args[0].clone(), ty), self)
    }
}

/// Builds each scalar of the result from the scalars of `value` that overlap it, so that both can stay in registers.
fn trace(t: &mut Tracer, value: Operand, ty: Ty) -> Traced {
    let sources = scalars(&t.types, value.ty);
    let (from, to) = (t.address(value, false)?, t.allocate(ty));
    for (offset, scalar) in scalars(&t.types, ty) {
        let mut bits: Value = t.b.constant(Type::I64, 0);
        for &(start, source) in &sources {
            if start < offset + scalar.bytes() && offset < start + source.bytes() {
                let place = t.past(&from, start);
                let part = t.b.load(source, place.base, place.offset);
                let part = t.b.to_bits(part);
                let part = t.b.resize(part, false, Type::I64);
                let part =
                    t.b.op_with(if start < offset { Op::UShr } else { Op::Shl }, part, 8 * start.abs_diff(offset));
                bits = t.b.op(Op::Or, &[bits, part]);
            }
        }
        let (place, result) = (t.past(&to, offset), t.b.reinterpret(bits, scalar));
        t.b.store(place.base, place.offset, result);
    }
    t.consume(Operand::place(ty, to))
}
