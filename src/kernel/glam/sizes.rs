//! The methods of vectors with a particular number of lanes.

use falx_macros::library;
use glam::{Vec3, Vec3A, Vec4};

use super::floats::angle_of_cosine;
use super::lanes::gather;
use super::types::{FloatVector, HasLanes, SignedVector, Vector};
use crate::kernel::Scalar;

#[library]
impl<V: Vector + HasLanes<2>> Vector2Methods<V> for V {
    fn new(x: V::Lane, y: V::Lane) -> V {
        native!(gather, x, y)
    }

    fn extend(self, z: V::Lane) -> V::Three {
        native!(gather, self, z)
    }
}

#[library]
impl<V: SignedVector + HasLanes<2>> SignedVector2Methods<V> for V {
    fn perp(self) -> V {
        let ([x, ..], [_, minus_y, ..]) = (self.four_lanes(), (-self).four_lanes());
        native!(gather, minus_y, x)
    }

    fn perp_dot(self, other: V) -> V::Lane {
        let ([x, y, ..], [other_x, other_y, ..]) = (self.four_lanes(), other.four_lanes());
        x * other_y - y * other_x
    }

    fn rotate(self, other: V) -> V {
        let ([cos, sin, ..], [x, y, ..]) = (self.four_lanes(), other.four_lanes());
        native!(gather, cos * x - sin * y, sin * x + cos * y)
    }
}

#[library]
impl<V: FloatVector + HasLanes<2>> FloatVector2Methods<V> for V {
    fn from_angle(angle: V::Lane) -> V {
        native!(gather, angle.cos(), angle.sin())
    }

    fn to_angle(self) -> V::Lane {
        let [x, y, ..] = self.four_lanes();
        y.atan2(x)
    }

    fn angle_to(self, other: V) -> V::Lane {
        angle_of_cosine(self.dot(other) / (self.length() * other.length())) * self.perp_dot(other).signum()
    }

    fn rotate_angle(self, angle: V::Lane) -> V {
        self.rotate(V::from_angle(angle))
    }
}

#[library]
impl<V: Vector + HasLanes<3>> Vector3Methods<V> for V {
    fn new(x: V::Lane, y: V::Lane, z: V::Lane) -> V {
        native!(gather, x, y, z)
    }

    fn with_z(self, z: V::Lane) -> V {
        native!(gather, self.truncate(), z)
    }

    fn extend(self, w: V::Lane) -> V::Four {
        native!(gather, self, w)
    }

    fn truncate(self) -> V::Two {
        native!(gather, self)
    }

    fn cross(self, other: V) -> V {
        let (first, a, b) = (self.rolled() * other.rolled().rolled(), other.rolled(), self.rolled().rolled());
        if V::FUSES {
            // Only vectors of `f32` fuse.
            let (first, a, b): (Vec3, Vec3, Vec3) = native!(gather, first, a, b);
            native!(gather, (-a).mul_add(b, first))
        } else {
            first - a * b
        }
    }

    /// The lanes `y`, `z` and `x`.
    #[on_host(Internal<V>)]
    fn rolled(self) -> V {
        let [x, y, z, _] = self.four_lanes();
        native!(gather, y, z, x)
    }
}

#[library]
impl<V: FloatVector + HasLanes<3>> FloatVector3Methods<V> for V {
    fn angle_between(self, other: V) -> V::Lane {
        angle_of_cosine(self.dot(other) / (self.length() * other.length()))
    }

    fn any_orthogonal_vector(self) -> V {
        let ([x, y, z, _], zero) = (self.four_lanes(), V::Lane::ZERO);
        if x.abs() > y.abs() { V::new(-z, zero, x) } else { V::new(zero, z, -y) }
    }

    fn any_orthonormal_vector(self) -> V {
        self.any_orthonormal_pair().1
    }

    /// The method is that of Duff and others, "Building an Orthonormal Basis, Revisited".
    fn any_orthonormal_pair(self) -> (V, V) {
        let ([x, y, z, _], one) = (self.four_lanes(), V::Lane::ONE);
        let sign = z.signum();
        let scale = -one / (sign + z);
        let mixed = x * y * scale;
        (V::new(one + sign * x * x * scale, sign * mixed, -sign * x), V::new(mixed, sign + y * y * scale, -y))
    }
}

#[library]
impl Vec3Methods for Vec3 {
    fn to_vec3a(self) -> Vec3A {
        native!(gather, self)
    }
}

#[library]
impl Vec3AMethods for Vec3A {
    fn to_vec3(self) -> Vec3 {
        native!(gather, self)
    }

    fn from_vec4(vector: Vec4) -> Vec3A {
        native!(gather, vector)
    }
}

#[library]
impl<V: Vector + HasLanes<4>> Vector4Methods<V> for V {
    fn new(x: V::Lane, y: V::Lane, z: V::Lane, w: V::Lane) -> V {
        native!(gather, x, y, z, w)
    }

    fn with_z(self, z: V::Lane) -> V {
        let [x, y, _, w] = self.four_lanes();
        native!(gather, x, y, z, w)
    }

    fn with_w(self, w: V::Lane) -> V {
        native!(gather, self.truncate(), w)
    }

    fn truncate(self) -> V::Three {
        native!(gather, self)
    }
}
