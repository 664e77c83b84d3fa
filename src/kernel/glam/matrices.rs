//! The methods and products of matrices.

use falx_macros::library;
use glam::{DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, Mat2, Mat3, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4};

use super::lanes::{self, gather, permute};
use super::types::{Matrix, Vector};
use crate::kernel::Scalar;
use crate::kernel::trace::Binary;

type Lane<M> = <<M as Matrix>::Column as Vector>::Lane;

#[library]
impl<M: Matrix> MatrixMethods<M> for M {
    fn from_cols_array(numbers: &M::Array) -> M {
        native!(gather, numbers)
    }

    fn from_cols_array_2d(columns: &M::NestedArray) -> M {
        native!(gather, columns)
    }

    fn from_rows_array(numbers: &M::Array) -> M {
        M::from_cols_array(numbers).transpose()
    }

    fn to_cols_array(&self) -> M::Array {
        native!(gather, self)
    }

    fn to_cols_array_2d(&self) -> M::NestedArray {
        native!(gather, self)
    }

    fn to_rows_array(&self) -> M::Array {
        self.transpose().to_cols_array()
    }

    fn from_diagonal(diagonal: M::Column) -> M {
        native!(
            |t, args, ty| permute(t, args, ty, |k| if k % (M::COLUMNS + 1) == 0 { 1 + k / M::COLUMNS } else { 0 }),
            <Lane<M> as Scalar>::ZERO,
            diagonal
        )
    }

    fn diagonal(&self) -> M::Column {
        native!(|t, args, ty| permute(t, args, ty, |k| k * (M::COLUMNS + 1)), self)
    }

    fn transpose(&self) -> M {
        native!(|t, args, ty| permute(t, args, ty, |k| k % M::COLUMNS * M::COLUMNS + k / M::COLUMNS), self)
    }

    fn col(&self, index: usize) -> M::Column {
        native!(lanes::read_lane, self, index)
    }

    fn col_mut(&mut self, index: usize) -> &mut M::Column {
        native!(lanes::borrow_lane, self, index)
    }

    fn row(&self, index: usize) -> M::Column {
        self.transpose().col(index)
    }

    fn mul_scalar(&self, factor: Lane<M>) -> M {
        native!(|t, args, _| t.primitive(Binary::Mul, args[0].clone(), &args[1]), self, factor)
    }

    fn div_scalar(&self, divisor: Lane<M>) -> M {
        native!(|t, args, _| t.primitive(Binary::Div, args[0].clone(), &args[1]), self, divisor)
    }

    fn mul_diagonal_scale(&self, scale: M::Column) -> M {
        native!(|t, args, _| t.primitive(Binary::Mul, args[0].clone(), &args[1]), self, scale)
    }

    fn abs(&self) -> M {
        self.zip_columns(*self, |column, _| column.abs())
    }

    fn is_finite(&self) -> bool {
        self.abs().reduce_columns(|a, b| a.zip_lanes(b, |a, b| if a.is_finite() { b } else { a })).is_finite()
    }

    fn is_nan(&self) -> bool {
        self.abs().reduce_columns(|a, b| a + b).is_nan()
    }

    fn abs_diff_eq(&self, other: M, max_abs_diff: Lane<M>) -> bool {
        let greatest = |a: M::Column, b: M::Column| <M::Column>::select(a.is_nan_mask(), a, a.max(b));
        let differences = self.zip_columns(other, |a, b| (a - b).abs());
        differences.reduce_columns(greatest).cmple(<M::Column>::splat(max_abs_diff)).all()
    }

    #[on_host(Internal<M>)]
    fn zip_columns(self, other: M, f: impl Fn(M::Column, M::Column) -> M::Column) -> M {
        native!(lanes::zip, f, self, other)
    }

    #[on_host(Internal<M>)]
    fn reduce_columns(self, f: impl Fn(M::Column, M::Column) -> M::Column) -> M::Column {
        native!(lanes::reduce, f, self)
    }

    #[on_host(Internal<M>)]
    fn times_column(self, column: M::Column) -> M::Column {
        self.mul_diagonal_scale(column).reduce_columns(|a, b| a + b)
    }
}

/// Defines a matrix's products, and a trait of the methods that are named after its size and of the `$more`.
macro_rules! matrix {
    (
        $name:ident $ty:ident $column:ident, $($axis:ident)*,
        $mul_vec:ident $transpose_mul_vec:ident $mul_mat:ident $add_mat:ident $sub_mat:ident, $($more:tt)*
    ) => {
        #[library]
        impl $name for $ty {
            fn from_cols($($axis: $column),*) -> $ty {
                native!(gather, $($axis),*)
            }

            fn from_rows($($axis: $column),*) -> $ty {
                $ty::from_cols($($axis),*).transpose()
            }

            fn $mul_vec(&self, vector: $column) -> $column {
                self.times_column(vector)
            }

            fn $transpose_mul_vec(&self, vector: $column) -> $column {
                $column::new($(self.$axis.dot(vector)),*)
            }

            fn $mul_mat(&self, other: &$ty) -> $ty {
                $ty::from_cols($(self.times_column(other.$axis)),*)
            }

            fn $add_mat(&self, other: &$ty) -> $ty {
                *self + *other
            }

            fn $sub_mat(&self, other: &$ty) -> $ty {
                *self - *other
            }

            fn try_inverse(&self) -> Option<$ty> {
                let inverse = self.inverse();
                inverse.is_finite().then_some(inverse)
            }

            fn inverse_or_zero(&self) -> $ty {
                self.try_inverse().unwrap_or($ty::ZERO)
            }

            $($more)*
        }

        #[library]
        impl Mul<$column> for $ty {
            fn mul(self, vector: $column) -> $column {
                self.$mul_vec(vector)
            }
        }

        #[library]
        impl Mul for $ty {
            fn mul(self, other: $ty) -> $ty {
                self.$mul_mat(&other)
            }
        }

        #[library]
        impl MulAssign for $ty {
            fn mul_assign(&mut self, other: $ty) {
                *self = self.$mul_mat(&other);
            }
        }
    };
}

macro_rules! matrices {
    (
        $lane:ident $quat:ident, $vec2:ident $vec3:ident $vec4:ident, $mat2:ident $mat3:ident $mat4:ident,
        $methods2:ident $methods3:ident $methods4:ident
    ) => {
        matrix! {
            $methods2 $mat2 $vec2, x_axis y_axis, mul_vec2 transpose_mul_vec2 mul_mat2 add_mat2 sub_mat2,

            fn from_mat3(matrix: $mat3) -> $mat2 {
                $mat2::from_cols(matrix.x_axis.xy(), matrix.y_axis.xy())
            }

            fn from_angle(angle: $lane) -> $mat2 {
                let first = $vec2::from_angle(angle);
                $mat2::from_cols(first, first.perp())
            }

            fn from_scale_angle(scale: $vec2, angle: $lane) -> $mat2 {
                $mat2::from_angle(angle).mul_diagonal_scale(scale)
            }

            fn determinant(&self) -> $lane {
                self.x_axis.perp_dot(self.y_axis)
            }

            fn inverse(&self) -> $mat2 {
                let [a, b, c, d] = self.to_cols_array();
                $mat2::from_cols_array(&[d, -b, -c, a]) * self.determinant().recip()
            }
        }

        matrix! {
            $methods3 $mat3 $vec3, x_axis y_axis z_axis, mul_vec3 transpose_mul_vec3 mul_mat3 add_mat3 sub_mat3,

            fn from_mat2(matrix: $mat2) -> $mat3 {
                $mat3::from_cols(matrix.x_axis.extend(0.0), matrix.y_axis.extend(0.0), $vec3::Z)
            }

            fn from_mat4(matrix: $mat4) -> $mat3 {
                $mat3::from_cols(matrix.x_axis.xyz(), matrix.y_axis.xyz(), matrix.z_axis.xyz())
            }

            fn from_quat(rotation: $quat) -> $mat3 {
                let (axis, twice) = (rotation.xyz(), rotation.xyz() + rotation.xyz());
                let (squares, turn) = (axis * twice, twice * rotation.w);
                let diagonal = 1.0 - (squares.yxx() + squares.zzy());
                $mat3::rotation_from_parts(diagonal, axis.yxx() * twice.zzy(), turn)
            }

            fn from_axis_angle(axis: $vec3, angle: $lane) -> $mat3 {
                let (sin, cos) = angle.sin_cos();
                let versine = 1.0 - cos;
                $mat3::rotation_from_parts(axis * axis * versine + cos, axis.yxx() * axis.zzy() * versine, axis * sin)
            }

            /// Adds a symmetric matrix to the one that takes the cross product with `skew`. The lanes of `symmetric` are
            /// the entries `yz`, `xz` and `xy`.
            #[on_host(Internal<$mat3>)]
            fn rotation_from_parts(diagonal: $vec3, symmetric: $vec3, skew: $vec3) -> $mat3 {
                let (sum, difference) = (symmetric + skew, symmetric - skew);
                $mat3::from_cols(
                    $vec3::new(diagonal.x, sum.z, difference.y),
                    $vec3::new(difference.z, diagonal.y, sum.x),
                    $vec3::new(sum.y, difference.x, diagonal.z),
                )
            }

            fn from_rotation_x(angle: $lane) -> $mat3 {
                let (sin, cos) = angle.sin_cos();
                $mat3::from_cols($vec3::X, $vec3::new(0.0, cos, sin), $vec3::new(0.0, -sin, cos))
            }

            fn from_rotation_y(angle: $lane) -> $mat3 {
                let (sin, cos) = angle.sin_cos();
                $mat3::from_cols($vec3::new(cos, 0.0, -sin), $vec3::Y, $vec3::new(sin, 0.0, cos))
            }

            fn from_rotation_z(angle: $lane) -> $mat3 {
                $mat3::from_angle(angle)
            }

            fn from_angle(angle: $lane) -> $mat3 {
                $mat3::from_mat2($mat2::from_angle(angle))
            }

            fn from_scale(scale: $vec2) -> $mat3 {
                $mat3::from_diagonal(scale.extend(1.0))
            }

            fn from_translation(translation: $vec2) -> $mat3 {
                $mat3::from_cols($vec3::X, $vec3::Y, translation.extend(1.0))
            }

            fn from_scale_angle_translation(scale: $vec2, angle: $lane, translation: $vec2) -> $mat3 {
                $mat3 { z_axis: translation.extend(1.0), ..$mat3::from_mat2($mat2::from_scale_angle(scale, angle)) }
            }

            fn determinant(&self) -> $lane {
                self.x_axis.dot(self.y_axis.cross(self.z_axis))
            }

            fn inverse(&self) -> $mat3 {
                let (x, y, z) = (self.x_axis, self.y_axis, self.z_axis);
                $mat3::from_rows(y.cross(z), z.cross(x), x.cross(y)) * self.determinant().recip()
            }

            fn transform_vector2(&self, vector: $vec2) -> $vec2 {
                $mat2::from_mat3(*self) * vector
            }

            fn transform_point2(&self, point: $vec2) -> $vec2 {
                self.transform_vector2(point) + self.z_axis.xy()
            }
        }

        matrix! {
            $methods4 $mat4 $vec4, x_axis y_axis z_axis w_axis, mul_vec4 transpose_mul_vec4 mul_mat4 add_mat4 sub_mat4,

            fn from_mat3_translation(matrix: $mat3, translation: $vec3) -> $mat4 {
                let (x, y, z) = (matrix.x_axis.extend(0.0), matrix.y_axis.extend(0.0), matrix.z_axis.extend(0.0));
                $mat4::from_cols(x, y, z, translation.extend(1.0))
            }

            fn from_mat3(matrix: $mat3) -> $mat4 {
                $mat4::from_mat3_translation(matrix, $vec3::ZERO)
            }

            fn from_translation(translation: $vec3) -> $mat4 {
                $mat4::from_mat3_translation($mat3::IDENTITY, translation)
            }

            fn from_scale(scale: $vec3) -> $mat4 {
                $mat4::from_diagonal(scale.extend(1.0))
            }

            fn from_quat(rotation: $quat) -> $mat4 {
                $mat4::from_mat3($mat3::from_quat(rotation))
            }

            fn from_rotation_translation(rotation: $quat, translation: $vec3) -> $mat4 {
                $mat4::from_mat3_translation($mat3::from_quat(rotation), translation)
            }

            fn from_scale_rotation_translation(scale: $vec3, rotation: $quat, translation: $vec3) -> $mat4 {
                $mat4::from_rotation_translation(rotation, translation).mul_diagonal_scale(scale.extend(1.0))
            }

            fn from_axis_angle(axis: $vec3, angle: $lane) -> $mat4 {
                $mat4::from_mat3($mat3::from_axis_angle(axis, angle))
            }

            fn from_rotation_x(angle: $lane) -> $mat4 {
                $mat4::from_mat3($mat3::from_rotation_x(angle))
            }

            fn from_rotation_y(angle: $lane) -> $mat4 {
                $mat4::from_mat3($mat3::from_rotation_y(angle))
            }

            fn from_rotation_z(angle: $lane) -> $mat4 {
                $mat4::from_mat3($mat3::from_rotation_z(angle))
            }

            fn determinant(&self) -> $lane {
                let cofactors = self.adjugate().transpose().x_axis;
                if <$vec4 as Vector>::IS_SSE2 { self.x_axis.dot(cofactors) } else { (self.x_axis * cofactors).sum_in_order() }
            }

            fn inverse(&self) -> $mat4 {
                let adjugate = self.adjugate();
                adjugate * self.x_axis.dot(adjugate.transpose().x_axis).recip()
            }

            /// Each column holds the signed determinants of three rows, with one column of the matrix left out at a time.
            #[on_host(Internal<$mat4>)]
            fn adjugate(&self) -> $mat4 {
                let minors = |a: $vec4, b: $vec4| a.zzyy() * b.wwwz() - a.wwwz() * b.zzyy();
                let expand = |a: $vec4, b: $vec4, c: $vec4| {
                    (a.yxxx() * minors(b, c) - b.yxxx() * minors(a, c) + c.yxxx() * minors(a, b))
                        * const { $vec4::new(1.0, -1.0, 1.0, -1.0) }
                };
                let $mat4 { x_axis: a, y_axis: b, z_axis: c, w_axis: d } = self.transpose();
                $mat4::from_cols(expand(b, c, d), -expand(a, c, d), expand(a, b, d), -expand(a, b, c))
            }

            fn transform_vector3(&self, vector: $vec3) -> $vec3 {
                $mat3::from_mat4(*self) * vector
            }

            fn transform_point3(&self, point: $vec3) -> $vec3 {
                self.transform_vector3(point) + self.w_axis.xyz()
            }

            fn project_point3(&self, point: $vec3) -> $vec3 {
                let homogeneous = *self * point.extend(1.0);
                homogeneous.xyz() / homogeneous.w
            }
        }
    };
}
matrices!(f32 Quat, Vec2 Vec3 Vec4, Mat2 Mat3 Mat4, Mat2Methods Mat3Methods Mat4Methods);
matrices!(f64 DQuat, DVec2 DVec3 DVec4, DMat2 DMat3 DMat4, DMat2Methods DMat3Methods DMat4Methods);

#[library]
impl Vec3ATransforms for Mat4 {
    fn transform_vector3a(&self, vector: Vec3A) -> Vec3A {
        self.transform_vector3(vector.to_vec3()).to_vec3a()
    }

    fn transform_point3a(&self, point: Vec3A) -> Vec3A {
        self.transform_point3(point.to_vec3()).to_vec3a()
    }

    fn project_point3a(&self, point: Vec3A) -> Vec3A {
        self.project_point3(point.to_vec3()).to_vec3a()
    }
}

#[library]
impl Mul<Vec3A> for Mat3 {
    fn mul(self, vector: Vec3A) -> Vec3A {
        (self * vector.to_vec3()).to_vec3a()
    }
}
