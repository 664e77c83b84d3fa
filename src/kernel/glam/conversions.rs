//! `from`, `into` and the casts such as `as_vec3`.

use falx_macros::library;

use super::lanes::{self, gather};
use super::types::{HasLanes, Vector};
use crate::kernel::trace::typing::{Val, traced_fn};
use crate::kernel::trace::{Operand, Overload, Shape, Traced, Tracer, Ty, Types, Unary};
use crate::kernel::{DeviceType, mirrors};

/// A vector, a mask or a quaternion. All of glam's conversions to and from one keep the order of its numbers.
pub trait Convertible: DeviceType {}

impl Convertible for glam::Quat {}
impl Convertible for glam::DQuat {}

/// Such a conversion.
pub(super) fn conversion<S: DeviceType, T: DeviceType>() -> Overload {
    let from = traced_fn::<true, T, (), _, _>(Val::NONE, Val::NONE, (Val::<S>::NONE, ()), |t, _, (value, ())| {
        t.native(convert, Types::of::<T>, &[value.id])
    });
    Overload::Methods(vec![("from", from.function())])
}

/// Implements the mirror of `From` wherever glam implements the trait.
macro_rules! conversions {
    ($([$($generics:tt)*] $from:ty => $to:ty $(where $differ:ty)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> crate::kernel::mirrors::From<$from> for $to
        where
            Self: From<$from>,
            $($differ: crate::kernel::hiding::Holds)?
        {
            fn overload() -> crate::kernel::trace::Overload {
                super::conversions::conversion::<$from, $to>()
            }
        }
    )*};
}
pub(super) use conversions;

macro_rules! tuples {
    ($($($part:ident)*,)*) => {$(conversions! {
        [V: Convertible, $($part: mirrors::BuiltIn + DeviceType),*] ($($part,)*) => V;
        [V: Convertible, $($part: mirrors::BuiltIn + DeviceType),*] V => ($($part,)*);
    })*};
}
tuples!(A B, A B C, A B C D,);

conversions! {
    [V: Convertible, T: mirrors::Primitive + DeviceType, const N: usize] [T; N] => V;
    [V: Convertible, T: mirrors::Primitive + DeviceType, const N: usize] V => [T; N];
    [V: Vector] glam::BVec2 => V;
    [V: Vector] glam::BVec3 => V;
    [V: Vector] glam::BVec3A => V;
    [V: Vector] glam::BVec4 => V;
    [V: Vector] glam::BVec4A => V;
    [] glam::Vec3 => glam::Vec3A;
    [] glam::Vec3A => glam::Vec3;
    [] glam::Quat => glam::Vec4;
    [] glam::DQuat => glam::DVec4;
}

fn convert(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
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
