//! `from`, `into` and the casts such as `as_vec3`.

use falx_macros::library;
use glam::{DQuat, Quat};

use super::lanes::{self, gather};
use super::types::{HasLanes, Vector};
use crate::kernel::DeviceType;
use crate::kernel::operators::{BuiltIn, Primitive};
use crate::kernel::trace::{Operand, Shape, Traced, Tracer, Ty, Unary};

/// A type that only glam and `std` can give conversions to, all of which keep the order of its numbers.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot convert between `{Self}` and a vector",
    note = "write a `#[device]` function that does it"
)]
pub trait Convertible: DeviceType {}

impl<T: Primitive + DeviceType, const N: usize> Convertible for [T; N] {}
impl Convertible for Quat {}
impl Convertible for DQuat {}

macro_rules! tuples {
    ($($($part:ident)*,)*) => {$(impl<$($part: BuiltIn + DeviceType),*> Convertible for ($($part,)*) {})*};
}
tuples!(A B, A B C, A B C D,);

fn convert(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    if args[0].ty == ty {
        return Ok(args[0].clone());
    }
    let mut scalars = lanes::scalars(t, args)?;
    // In an array of integers, a true lane of a mask has every bit set.
    if let Shape::Array(element, _) = *t.types.shape(ty)
        && scalars[0].ty != element
    {
        for scalar in &mut scalars {
            *scalar = t.convert(scalar.clone(), element).and_then(|bit| t.primitive_unary(Unary::Neg, bit))?;
        }
    }
    lanes::build(t, ty, &mut scalars.into_iter())
}

#[library]
impl<T: Convertible> VectorConversions<T> for T {
    fn from<S: Convertible + Into<T>>(value: S) -> T {
        native!(convert, value)
    }

    fn into<U: Convertible + From<T>>(self) -> U {
        native!(convert, self)
    }
}

macro_rules! casts {
    ($name:ident $lanes:literal: $($method:ident $ty:ident,)*) => {
        #[library]
        impl<V: Vector + HasLanes<$lanes>> $name<V> for V {
            $(
                #[on_host(IfDifferent<(V::Lane, <glam::$ty as Vector>::Lane)>)]
                fn $method(self) -> glam::$ty {
                    native!(gather, self)
                }
            )*
        }
    };
}
casts! {
    Casts2 2: as_vec2 Vec2, as_dvec2 DVec2, as_i8vec2 I8Vec2, as_u8vec2 U8Vec2, as_i16vec2 I16Vec2, as_u16vec2 U16Vec2,
    as_ivec2 IVec2, as_uvec2 UVec2, as_i64vec2 I64Vec2, as_u64vec2 U64Vec2, as_isizevec2 ISizeVec2, as_usizevec2 USizeVec2,
}
casts! {
    Casts3 3: as_vec3 Vec3, as_dvec3 DVec3, as_i8vec3 I8Vec3, as_u8vec3 U8Vec3, as_i16vec3 I16Vec3, as_u16vec3 U16Vec3,
    as_ivec3 IVec3, as_uvec3 UVec3, as_i64vec3 I64Vec3, as_u64vec3 U64Vec3, as_isizevec3 ISizeVec3, as_usizevec3 USizeVec3,
    as_vec3a Vec3A,
}
casts! {
    Casts4 4: as_vec4 Vec4, as_dvec4 DVec4, as_i8vec4 I8Vec4, as_u8vec4 U8Vec4, as_i16vec4 I16Vec4, as_u16vec4 U16Vec4,
    as_ivec4 IVec4, as_uvec4 UVec4, as_i64vec4 I64Vec4, as_u64vec4 U64Vec4, as_isizevec4 ISizeVec4, as_usizevec4 USizeVec4,
}
