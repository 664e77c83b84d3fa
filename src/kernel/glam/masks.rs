//! The methods of vectors of `bool`s.

use falx_ir::Op;
use falx_macros::library;

use super::lanes::{self, gather};
use super::types::{HasLanes, Mask};
use crate::kernel::trace::{Operand, Traced, Tracer, Ty};

#[library]
impl<M: Mask> MaskMethods<M> for M {
    fn splat(value: bool) -> M {
        native!(gather, value)
    }

    fn from_array(lanes: M::Array) -> M {
        native!(gather, lanes)
    }

    fn any(self) -> bool {
        let either = |a: bool, b: bool| a | b;
        native!(lanes::reduce, either, self)
    }

    fn all(self) -> bool {
        let both = |a: bool, b: bool| a & b;
        native!(lanes::reduce, both, self)
    }

    fn bitmask(self) -> u32 {
        native!(bitmask, self)
    }

    fn test(self, index: usize) -> bool {
        native!(lanes::read_lane, self, index)
    }

    fn set(&mut self, index: usize, value: bool) {
        let lane: &mut bool = native!(lanes::borrow_lane, self, index);
        *lane = value;
    }
}

fn bitmask(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let mut bits = t.b.constant(falx_ir::Type::I32, 0);
    for (position, lane) in (0..).zip(lanes::scalars(t, args)?) {
        let bit = t.convert(lane, ty).and_then(|bit| t.scalar(&bit))?;
        let bit = t.b.op_with(Op::Shl, bit, position);
        bits = t.b.op(Op::Or, &[bits, bit]);
    }
    Ok(Operand::value(ty, bits))
}

macro_rules! constructors {
    ($($name:ident $lanes:literal: $($lane:ident)*;)*) => {$(
        #[library]
        impl<M: Mask + HasLanes<$lanes>> $name<M> for M {
            fn new($($lane: bool),*) -> M {
                native!(gather, $($lane),*)
            }
        }
    )*};
}
constructors! {
    Mask2Methods 2: x y;
    Mask3Methods 3: x y z;
    Mask4Methods 4: x y z w;
}
