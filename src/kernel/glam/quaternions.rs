//! The methods and products of quaternions.

use falx_macros::library;
use glam::{DMat3, DMat4, DQuat, DVec3, DVec4, Mat3, Mat4, Quat, Vec3, Vec3A, Vec4};

use super::floats::angle_of_cosine;
use super::lanes::gather;
use super::types::Vector;

/// `$rotated` is the type in which the host rotates a vector.
macro_rules! quaternion {
    ($name:ident $ty:ident $lane:ident, $vec3:ident $rotated:ident $vec4:ident, $mat3:ident $mat4:ident) => {
        quaternion! {
            $name $ty $lane, $vec3 $rotated $vec4, $mat3 $mat4,
            length $lane, length_squared $lane, length_recip $lane, is_finite bool, is_nan bool, is_normalized bool,
        }
    };
    (
        $name:ident $ty:ident $lane:ident, $vec3:ident $rotated:ident $vec4:ident, $mat3:ident $mat4:ident,
        $($of_vector:ident $output:ident,)*
    ) => {
        #[library]
        impl $name for $ty {
            $(fn $of_vector(self) -> $output {
                $vec4::from(self).$of_vector()
            })*

            fn from_xyzw(x: $lane, y: $lane, z: $lane, w: $lane) -> $ty {
                native!(gather, x, y, z, w)
            }

            fn from_array(lanes: [$lane; 4]) -> $ty {
                native!(gather, lanes)
            }

            fn from_vec4(vector: $vec4) -> $ty {
                native!(gather, vector)
            }

            fn to_array(&self) -> [$lane; 4] {
                native!(gather, self)
            }

            fn xyz(self) -> $vec3 {
                native!(gather, self)
            }

            fn from_axis_angle(axis: $vec3, angle: $lane) -> $ty {
                let (sin, cos) = (angle * 0.5).sin_cos();
                native!(gather, axis * sin, cos)
            }

            fn from_scaled_axis(axis: $vec3) -> $ty {
                let angle = axis.length();
                if angle == 0.0 { $ty::IDENTITY } else { $ty::from_axis_angle(axis / angle, angle) }
            }

            fn from_rotation_x(angle: $lane) -> $ty {
                $ty::from_xyzw((angle * 0.5).sin(), 0.0, 0.0, (angle * 0.5).cos())
            }

            fn from_rotation_y(angle: $lane) -> $ty {
                $ty::from_xyzw(0.0, (angle * 0.5).sin(), 0.0, (angle * 0.5).cos())
            }

            fn from_rotation_z(angle: $lane) -> $ty {
                $ty::from_xyzw(0.0, 0.0, (angle * 0.5).sin(), (angle * 0.5).cos())
            }

            /// Finds four times the product of the quaternion and one of its large lanes, and then divides.
            fn from_mat3(matrix: &$mat3) -> $ty {
                let $mat3 { x_axis: x, y_axis: y, z_axis: z } = *matrix;
                let (sums, differences) = ($vec3::new(y.z + z.y, x.z + z.x, x.y + y.x), $vec3::new(y.z - z.y, z.x - x.z, x.y - y.x));
                let mixed = if z.z <= 0.0 { y.y - x.x } else { y.y + x.x };
                let square = (1.0 + z.z.abs()) + mixed.abs();
                let scaled = match (z.z <= 0.0, mixed <= 0.0) {
                    (true, true) => $vec4::new(square, sums.z, sums.y, differences.x),
                    (true, false) => $vec4::new(sums.z, square, sums.x, differences.y),
                    (false, true) => $vec4::new(sums.y, sums.x, square, differences.z),
                    (false, false) => differences.extend(square),
                };
                $ty::from_vec4(scaled * (0.5 / square.sqrt()))
            }

            fn from_mat4(matrix: &$mat4) -> $ty {
                $ty::from_mat3(&$mat3::from_mat4(*matrix))
            }

            fn to_axis_angle(self) -> ($vec3, $lane) {
                let sin = self.xyz().length();
                if sin >= 1e-8 { (self.xyz() / sin, 2.0 * sin.atan2(self.w)) } else { ($vec3::X, 0.0) }
            }

            fn to_scaled_axis(self) -> $vec3 {
                let (axis, angle) = self.to_axis_angle();
                axis * angle
            }

            fn conjugate(self) -> $ty {
                native!(gather, -self.xyz(), self.w)
            }

            fn inverse(self) -> $ty {
                self.conjugate()
            }

            fn dot(self, other: $ty) -> $lane {
                $vec4::from(self).dot($vec4::from(other))
            }

            fn normalize(self) -> $ty {
                $ty::from_vec4($vec4::from(self).normalize())
            }

            fn abs_diff_eq(self, other: $ty, max_abs_diff: $lane) -> bool {
                $vec4::from(self).abs_diff_eq($vec4::from(other), max_abs_diff)
            }

            fn angle_between(self, other: $ty) -> $lane {
                angle_of_cosine(self.dot(other).abs()) * 2.0
            }

            fn lerp(self, end: $ty, s: $lane) -> $ty {
                let is_simd = <$vec4 as Vector>::IS_SSE2 || <$vec4 as Vector>::IS_NEON;
                let is_near = if is_simd { self.dot(end).is_sign_positive() } else { self.dot(end) >= 0.0 };
                (self * (1.0 - s) + if is_near { end } else { -end } * s).normalize()
            }

            fn slerp(self, end: $ty, s: $lane) -> $ty {
                let (cosine, end) = if self.dot(end) < 0.0 { (-self.dot(end), -end) } else { (self.dot(end), end) };
                if cosine > 1.0 - $lane::EPSILON {
                    return self.lerp(end, s);
                }
                let angle = angle_of_cosine(cosine);
                (self * (angle * (1.0 - s)).sin() + end * (angle * s).sin()) * angle.sin().recip()
            }

            fn mul_quat(self, other: $ty) -> $ty {
                let other = $vec4::from(other);
                let by_w = other * self.w;
                let by_x = $vec4::new(other.w, -other.z, other.y, -other.x) * self.x;
                let by_y = $vec4::new(other.z, other.w, -other.x, -other.y) * self.y;
                let by_z = $vec4::new(-other.y, other.x, other.w, -other.z) * self.z;
                let is_simd = <$vec4 as Vector>::IS_SSE2 || <$vec4 as Vector>::IS_NEON;
                $ty::from_vec4(if is_simd { (by_w + by_x) + (by_y + by_z) } else { by_w + by_x + by_y + by_z })
            }

            fn mul_vec3(self, vector: $vec3) -> $vec3 {
                let (axis, vector): ($rotated, $rotated) = native!(gather, self.xyz(), vector);
                let kept = vector * (self.w * self.w - axis.length_squared());
                native!(gather, kept + axis * (vector.dot(axis) * 2.0) + axis.cross(vector) * (self.w * 2.0))
            }
        }

        #[library]
        impl Mul for $ty {
            fn mul(self, other: $ty) -> $ty {
                self.mul_quat(other)
            }
        }

        #[library]
        impl MulAssign for $ty {
            fn mul_assign(&mut self, other: $ty) {
                *self = self.mul_quat(other);
            }
        }

        #[library]
        impl Mul<$vec3> for $ty {
            fn mul(self, vector: $vec3) -> $vec3 {
                self.mul_vec3(vector)
            }
        }
    };
}
quaternion!(QuatMethods Quat f32, Vec3 Vec3A Vec4, Mat3 Mat4);
quaternion!(DQuatMethods DQuat f64, DVec3 DVec3 DVec4, DMat3 DMat4);

#[library]
impl SingleQuatMethods for Quat {
    fn mul_vec3a(self, vector: Vec3A) -> Vec3A {
        self.mul_vec3(vector.to_vec3()).to_vec3a()
    }
}

#[library]
impl Mul<Vec3A> for Quat {
    fn mul(self, vector: Vec3A) -> Vec3A {
        self.mul_vec3a(vector)
    }
}
