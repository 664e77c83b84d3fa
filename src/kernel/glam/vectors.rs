//! The methods that vectors of floats and of integers share.

use falx_macros::library;

use super::lanes::{self, gather};
use super::types::{SignedVector, Vector};
use crate::kernel::Scalar;
use crate::kernel::trace::Operand;

macro_rules! vector_methods {
    ($($comparison:ident $op:tt),*) => {
        #[library]
        impl<V: Vector> VectorMethods<V> for V {
            $(fn $comparison(self, other: V) -> V::Mask {
                self.test_lanes(other, |a, b| a $op b)
            })*

            fn splat(value: V::Lane) -> V {
                native!(gather, value)
            }

            fn from_array(lanes: V::Array) -> V {
                native!(gather, lanes)
            }

            fn to_array(&self) -> V::Array {
                native!(gather, self)
            }

            fn from_slice(slice: &[V::Lane]) -> V {
                let last = slice[V::LANES - 1];
                native!(gather, slice[0], slice[1], if V::LANES == 4 { slice[2] } else { last }, last)
            }

            fn write_to_slice(self, slice: &mut [V::Lane]) {
                // The last goes first, so that nothing is written to a slice that is too short.
                let [x, y, z, w] = self.four_lanes();
                if V::LANES > 3 {
                    slice[3] = w;
                }
                if V::LANES > 2 {
                    slice[2] = z;
                }
                (slice[1], slice[0]) = (y, x);
            }

            fn with_x(self, x: V::Lane) -> V {
                let [_, y, z, w] = self.four_lanes();
                native!(gather, x, y, z, w)
            }

            fn with_y(self, y: V::Lane) -> V {
                let [x, _, z, w] = self.four_lanes();
                native!(gather, x, y, z, w)
            }

            fn map<F: FnMut(V::Lane) -> V::Lane>(self, f: F) -> V {
                native!(lanes::zip, f, self)
            }

            fn select(mask: V::Mask, if_true: V, if_false: V) -> V {
                native!(lanes::select, mask, if_true, if_false)
            }

            fn min(self, other: V) -> V {
                V::select(self.cmplt(other), self, other)
            }

            fn max(self, other: V) -> V {
                V::select(self.cmpgt(other), self, other)
            }

            fn clamp(self, min: V, max: V) -> V {
                self.max(min).min(max)
            }

            fn min_element(self) -> V::Lane {
                self.reduce_in_pairs(|a, b| if a < b { a } else { b })
            }

            fn max_element(self) -> V::Lane {
                self.reduce_in_pairs(|a, b| if a > b { a } else { b })
            }

            // With two lanes, a NaN in either gives the second.
            fn min_position(self) -> usize {
                self.position_of_best(|a, b| if V::LANES == 2 { !(a >= b) } else { a < b })
            }

            fn max_position(self) -> usize {
                self.position_of_best(|a, b| if V::LANES == 2 { !(a <= b) } else { a > b })
            }

            fn element_sum(self) -> V::Lane {
                if V::IS_SSE2 || V::IS_NEON {
                    let [x, y, z, w] = self.four_lanes();
                    (x + y) + (z + if V::LANES == 4 { w } else { V::Lane::ZERO })
                } else {
                    self.sum_in_order()
                }
            }

            fn element_product(self) -> V::Lane {
                if V::IS_SSE2 { self.reduce_in_pairs(|a, b| a * b) } else { self.reduce_in_order(|a, b| a * b) }
            }

            fn dot(self, other: V) -> V::Lane {
                let products = self * other;
                let [x, y, z, w] = products.four_lanes();
                match V::LANES {
                    4 if V::IS_SSE2 => (x + z) + (y + w),
                    4 if V::IS_NEON => (x + y) + (z + w),
                    _ => products.sum_in_order(),
                }
            }

            fn length_squared(self) -> V::Lane {
                self.dot(self)
            }

            /// The lanes of a shorter vector repeat.
            #[on_host(Internal<V>)]
            fn four_lanes(self) -> [V::Lane; 4] {
                native!(gather, self)
            }

            #[on_host(Internal<V>)]
            fn zip_lanes(self, other: V, f: impl Fn(V::Lane, V::Lane) -> V::Lane) -> V {
                native!(lanes::zip, f, self, other)
            }

            #[on_host(Internal<V>)]
            fn test_lanes(self, other: V, f: impl Fn(V::Lane, V::Lane) -> bool) -> V::Mask {
                native!(lanes::zip, f, self, other)
            }

            #[on_host(Internal<V>)]
            fn reduce_in_order(self, f: impl Fn(V::Lane, V::Lane) -> V::Lane) -> V::Lane {
                native!(lanes::reduce, f, self)
            }

            #[on_host(Internal<V>)]
            fn sum_in_order(self) -> V::Lane {
                self.reduce_in_order(|a, b| a + b)
            }

            #[on_host(Internal<V>)]
            fn reduce_in_pairs(self, f: impl Fn(V::Lane, V::Lane) -> V::Lane) -> V::Lane {
                let [x, y, z, w] = self.four_lanes();
                if V::LANES == 4 { f(f(x, y), f(z, w)) } else { self.reduce_in_order(f) }
            }

            #[on_host(Internal<V>)]
            fn position_of_best(self, is_better: impl Fn(V::Lane, V::Lane) -> bool) -> usize {
                let [x, y, z, w] = self.four_lanes();
                let better = |best: (V::Lane, usize), next: (V::Lane, usize)| {
                    if is_better(next.0, best.0) { next } else { best }
                };
                let of_two = better((x, 0), (y, 1));
                match V::LANES {
                    2 => of_two.1,
                    3 => better(of_two, (z, 2)).1,
                    _ => better(better(of_two, (z, 2)), (w, 3)).1,
                }
            }
        }
    };
}
vector_methods!(cmpeq ==, cmpne !=, cmplt <, cmple <=, cmpgt >, cmpge >=);

#[library]
impl<V: SignedVector> SignedVectorMethods<V> for V {
    fn distance_squared(self, other: V) -> V::Lane {
        (self - other).length_squared()
    }

    fn is_negative_mask(self) -> V::Mask {
        native!(
            |t, args, ty| t.each_lane(ty, args, |t, lanes| {
                let value = t.scalar(&lanes[0])?;
                let bits = t.b.to_bits(value);
                let zero = t.b.constant(t.b.ty(bits), 0);
                Ok(Operand::value(t.types.of::<bool>(), t.b.op(falx_ir::Op::SLt, &[bits, zero])))
            }),
            self
        )
    }

    fn is_negative_bitmask(self) -> u32 {
        self.is_negative_mask().bitmask()
    }
}
