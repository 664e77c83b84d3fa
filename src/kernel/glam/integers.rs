//! The methods of vectors of integers.

use falx_macros::library;

use super::types::{IntVector, SignedVector, Vector};
use crate::kernel::Int;

type Unsigned<V> = <<V as Vector>::Lane as Int>::Unsigned;

macro_rules! int_vector_methods {
    ($($checked:ident $wrapping:ident $saturating:ident,)*) => {
        #[library]
        impl<V: IntVector> IntVectorMethods<V> for V {
            $(
                fn $wrapping(self, other: V) -> V {
                    self.zip_lanes(other, |a, b| a.$wrapping(b))
                }

                fn $saturating(self, other: V) -> V {
                    self.zip_lanes(other, |a, b| a.$saturating(b))
                }

                fn $checked(self, other: V) -> Option<V> {
                    self.test_lanes(other, |a, b| a.$checked(b).is_some()).all().then(|| self.$wrapping(other))
                }
            )*

            fn manhattan_distance(self, other: V) -> Unsigned<V> {
                self.lane_distances(other).element_sum().cast::<Unsigned<V>>()
            }

            fn chebyshev_distance(self, other: V) -> Unsigned<V> {
                let farther = |a: V::Lane, b: V::Lane| if a.cast::<Unsigned<V>>() > b.cast::<Unsigned<V>>() { a } else { b };
                self.lane_distances(other).reduce_in_order(farther).cast::<Unsigned<V>>()
            }

            /// Each lane has the bits of an unsigned distance.
            #[on_host(Internal<V>)]
            fn lane_distances(self, other: V) -> V {
                self.zip_lanes(other, |a, b| a.abs_diff(b).cast::<V::Lane>())
            }
        }
    };
}
int_vector_methods! {
    checked_add wrapping_add saturating_add,
    checked_sub wrapping_sub saturating_sub,
    checked_mul wrapping_mul saturating_mul,
    checked_div wrapping_div saturating_div,
}

#[library]
impl<V: IntVector + SignedVector> SignedIntVectorMethods<V> for V {
    fn abs(self) -> V {
        self.map(|x| x.abs())
    }

    fn signum(self) -> V {
        self.map(|x| x.signum())
    }

    fn div_euclid(self, other: V) -> V {
        self.zip_lanes(other, |a, b| a.div_euclid(b))
    }

    fn rem_euclid(self, other: V) -> V {
        self.zip_lanes(other, |a, b| a.rem_euclid(b))
    }
}
