//! The traced versions of glam's free functions, such as `vec3(x, y, z)`.
//!
//! A kernel finds the traced version of a function on the type of the same name. glam has no such types, so the prelude
//! exports these.
#![allow(non_camel_case_types, missing_docs, reason = "each type is named after its function")]

use super::lanes::gather;
use crate::kernel::trace::Types;
use crate::kernel::trace::typing::{Body, TracedFn, Val, like, traced_fn};

/// `(a, (b, ()))`, as an expression or a pattern.
macro_rules! pairs {
    () => { () };
    ($first:ident $($rest:ident)*) => { ($first, pairs!($($rest)*)) };
}

macro_rules! constructor {
    ($name:ident $ty:ident, $part:ty: $($argument:ident)*) => {
        #[doc(hidden)]
        #[derive(Debug)]
        pub enum $name {}

        impl $name {
            #[inline]
            pub fn device_version($($argument: $part),*) -> TracedFn<glam::$ty, impl Body> {
                $(let $argument = like(&$argument);)*
                traced_fn::<true, _, _, _, _>(like(&glam::$name), Val::NONE, pairs!($($argument)*), |t, _, pairs!($($argument)*)| {
                    t.native(gather, Types::of::<glam::$ty>, &[$($argument.id),*])
                })
            }
        }
    };
}

macro_rules! constructors {
    ($($lane:ty: $two:ident $two_ty:ident, $three:ident $three_ty:ident, $four:ident $four_ty:ident;)*) => {$(
        constructor!($two $two_ty, $lane: x y);
        constructor!($three $three_ty, $lane: x y z);
        constructor!($four $four_ty, $lane: x y z w);
    )*};
}
constructors! {
    bool: bvec2 BVec2, bvec3 BVec3, bvec4 BVec4;
    f32: vec2 Vec2, vec3 Vec3, vec4 Vec4;
    f64: dvec2 DVec2, dvec3 DVec3, dvec4 DVec4;
    i8: i8vec2 I8Vec2, i8vec3 I8Vec3, i8vec4 I8Vec4;
    u8: u8vec2 U8Vec2, u8vec3 U8Vec3, u8vec4 U8Vec4;
    i16: i16vec2 I16Vec2, i16vec3 I16Vec3, i16vec4 I16Vec4;
    u16: u16vec2 U16Vec2, u16vec3 U16Vec3, u16vec4 U16Vec4;
    i32: ivec2 IVec2, ivec3 IVec3, ivec4 IVec4;
    u32: uvec2 UVec2, uvec3 UVec3, uvec4 UVec4;
    i64: i64vec2 I64Vec2, i64vec3 I64Vec3, i64vec4 I64Vec4;
    u64: u64vec2 U64Vec2, u64vec3 U64Vec3, u64vec4 U64Vec4;
    isize: isizevec2 ISizeVec2, isizevec3 ISizeVec3, isizevec4 ISizeVec4;
    usize: usizevec2 USizeVec2, usizevec3 USizeVec3, usizevec4 USizeVec4;
}
constructor!(vec3a Vec3A, f32: x y z);
constructor!(bvec3a BVec3A, bool: x y z);
constructor!(bvec4a BVec4A, bool: x y z w);
constructor!(quat Quat, f32: x y z w);
constructor!(dquat DQuat, f64: x y z w);
constructor!(mat2 Mat2, glam::Vec2: x y);
constructor!(mat3 Mat3, glam::Vec3: x y z);
constructor!(mat4 Mat4, glam::Vec4: x y z w);
constructor!(dmat2 DMat2, glam::DVec2: x y);
constructor!(dmat3 DMat3, glam::DVec3: x y z);
constructor!(dmat4 DMat4, glam::DVec4: x y z w);
