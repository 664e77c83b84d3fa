//! The methods of vectors of floats.

use falx_macros::library;

use super::lanes::{self, gather};
use super::types::{FloatVector, Real};
use crate::kernel::{Float, Scalar, device};

macro_rules! float_vector_methods {
    ($($unary:ident)*; $($binary:ident)*; $($rounding:ident)*) => {
        #[library]
        impl<V: FloatVector> FloatVectorMethods<V> for V {
            $(fn $unary(self) -> V {
                self.map(|x| x.$unary())
            })*

            $(fn $binary(self, other: V) -> V {
                self.zip_lanes(other, |a, b| a.$binary(b))
            })*

            // SSE2 has no instructions for these, and the ones that glam uses instead lose the sign of a zero.
            $(fn $rounding(self) -> V {
                self.map(|x| if V::IS_SSE2 { x.$rounding() + V::Lane::ZERO } else { x.$rounding() })
            })*

            fn powf(self, n: V::Lane) -> V {
                self.map(|x| x.powf(n))
            }

            fn sin_cos(self) -> (V, V) {
                (self.sin(), self.cos())
            }

            fn mul_add(self, a: V, b: V) -> V {
                let fused = |x: V::Lane, a: V::Lane, b: V::Lane| x.mul_add(a, b);
                native!(lanes::zip, fused, self, a, b)
            }

            fn fract(self) -> V {
                self - self.trunc()
            }

            fn fract_gl(self) -> V {
                self - self.floor()
            }

            fn is_finite_mask(self) -> V::Mask {
                self.test_lanes(self, |x, _| x.is_finite())
            }

            fn is_finite(self) -> bool {
                self.is_finite_mask().all()
            }

            fn is_nan_mask(self) -> V::Mask {
                self.cmpne(self)
            }

            fn is_nan(self) -> bool {
                self.is_nan_mask().any()
            }

            fn abs_diff_eq(self, other: V, max_abs_diff: V::Lane) -> bool {
                (self - other).abs().cmple(V::splat(max_abs_diff)).all()
            }

            fn saturate(self) -> V {
                self.clamp(V::splat(V::Lane::ZERO), V::splat(V::Lane::ONE))
            }

            fn step(self, other: V) -> V {
                V::select(other.cmplt(self), V::splat(V::Lane::ZERO), V::splat(V::Lane::ONE))
            }

            fn smoothstep(self, edge0: V, edge1: V) -> V {
                ((self - edge0) / (edge1 - edge0)).saturate().map(|t| t * t * (V::Lane::THREE - V::Lane::TWO * t))
            }

            fn lerp(self, other: V, s: V::Lane) -> V {
                self * (V::Lane::ONE - s) + other * s
            }

            fn lerp_monotonic(self, other: V, s: V::Lane) -> V {
                if V::FUSES { (other - self).mul_add(V::splat(s), self) } else { self + (other - self) * s }
            }

            fn midpoint(self, other: V) -> V {
                (self + other) * V::Lane::HALF
            }

            fn move_towards(self, target: V, step: V::Lane) -> V {
                let (way, distance) = (target - self, target.distance(self));
                if distance <= step || distance <= V::Lane::ARRIVAL_TOLERANCE { target } else { self + way / distance * step }
            }

            fn length(self) -> V::Lane {
                self.length_squared().sqrt()
            }

            fn length_recip(self) -> V::Lane {
                self.length().recip()
            }

            fn distance(self, other: V) -> V::Lane {
                (self - other).length()
            }

            fn normalize(self) -> V {
                if V::IS_SSE2 { self / self.length() } else { self * self.length_recip() }
            }

            fn try_normalize(self) -> Option<V> {
                let scale = self.length_recip();
                if scale.is_finite() && scale > V::Lane::ZERO { Some(self * scale) } else { None }
            }

            fn normalize_or(self, fallback: V) -> V {
                self.try_normalize().unwrap_or(fallback)
            }

            fn normalize_or_zero(self) -> V {
                self.normalize_or(V::splat(V::Lane::ZERO))
            }

            fn normalize_and_length(self) -> (V, V::Lane) {
                let zero = V::Lane::ZERO;
                let along_x: V = native!(gather, V::Lane::ONE, zero, zero, zero);
                self.try_normalize().map_or((along_x, zero), |unit| (unit, self.length()))
            }

            fn is_normalized(self) -> bool {
                (self.length_squared() - V::Lane::ONE).abs() <= V::Lane::UNIT_TOLERANCE
            }

            fn clamp_length(self, min: V::Lane, max: V::Lane) -> V {
                if self.length_squared() < min * min { self / self.length() * min } else { self.clamp_length_max(max) }
            }

            fn clamp_length_min(self, min: V::Lane) -> V {
                if self.length_squared() < min * min { self / self.length() * min } else { self }
            }

            fn clamp_length_max(self, max: V::Lane) -> V {
                if self.length_squared() > max * max { self / self.length() * max } else { self }
            }

            fn project_onto(self, other: V) -> V {
                other * (self.dot(other) / other.length_squared())
            }

            fn project_onto_normalized(self, other: V) -> V {
                other * self.dot(other)
            }

            fn reject_from(self, other: V) -> V {
                self - self.project_onto(other)
            }

            fn reject_from_normalized(self, other: V) -> V {
                self - self.project_onto_normalized(other)
            }

            fn reflect(self, normal: V) -> V {
                self - normal * (V::Lane::TWO * self.dot(normal))
            }

            fn refract(self, normal: V, eta: V::Lane) -> V {
                let incidence = normal.dot(self);
                let square = V::Lane::ONE - eta * eta * (V::Lane::ONE - incidence * incidence);
                if square >= V::Lane::ZERO {
                    self * eta - normal * (eta * incidence + square.sqrt())
                } else {
                    V::splat(V::Lane::ZERO)
                }
            }
        }
    };
}
float_vector_methods! {
    abs signum recip sqrt exp exp2 ln log2 sin cos;
    copysign div_euclid rem_euclid;
    floor ceil round trunc
}

/// The angle whose cosine is given, as glam finds it. For `f32` that is formula 4.4.46 of Abramowitz and Stegun.
#[device(library)]
#[allow(clippy::approx_constant, reason = "the last coefficient is not the `f32` nearest to half of pi")]
pub fn angle_of_cosine<T: Float>(cosine: T) -> T {
    if const { size_of::<T>() == 8 } {
        return cosine.clamp(-T::ONE, T::ONE).acos();
    }
    let x = cosine.cast::<f32>().abs().clamp(0.0, 1.0);
    let high = ((-0.001_262_491_1 * x + 0.006_670_09) * x - 0.017_088_126) * x + 0.030_891_88;
    let series = (((high * x - 0.050_174_303) * x + 0.088_978_99) * x - 0.214_598_8) * x + 1.570_796_3;
    let angle = series * (1.0 - x).sqrt();
    (if cosine >= T::ZERO { angle } else { std::f32::consts::PI - angle }).cast::<T>()
}
