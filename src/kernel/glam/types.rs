//! Describes glam's types to the tracer, and sorts them into the classes that share methods.

use std::ops::{Add, Div, Mul, Neg, Sub};

use glam::{BVec2, BVec3, BVec3A, BVec4, BVec4A, DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, Mat2, Mat3, Mat4};
use glam::{I8Vec2, I8Vec3, I8Vec4, I16Vec2, I16Vec3, I16Vec4, I64Vec2, I64Vec3, I64Vec4, IVec2, IVec3, IVec4};
use glam::{ISizeVec2, ISizeVec3, ISizeVec4, Quat, USizeVec2, USizeVec3, USizeVec4, Vec2, Vec3, Vec3A, Vec4};
use glam::{U8Vec2, U8Vec3, U8Vec4, U16Vec2, U16Vec3, U16Vec4, U64Vec2, U64Vec3, U64Vec4, UVec2, UVec3, UVec4};

use super::conversions::{Convertible, conversions};
use super::host::{self, Vec4Mask};
use super::lanes::are_equal;
use crate::kernel::combine::{Rounding, Standard};
use crate::kernel::hiding::IfDifferent;
use crate::kernel::library::Summed;
use crate::kernel::mirrors::{self, BuiltIn};
use crate::kernel::trace::{Overload, Packed, Remainder, Ty, Types};
use crate::kernel::{Combine, DeviceType, Element, Float, Int, Scalar, device};

/// A vector of numbers.
pub trait Vector:
    Element
    + BuiltIn
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Mul<<Self as Vector>::Lane, Output = Self>
    + Div<<Self as Vector>::Lane, Output = Self>
{
    type Lane: Scalar;
    type Mask: Mask;
    type Array: Element;
    /// The vectors that its swizzles give, by their number of lanes.
    type Two: Element;
    type Three: Element;
    type Four: Element;

    const LANES: usize;
    /// Whether the host computes this type with SSE2.
    const IS_SSE2: bool;
    /// Whether it does so with NEON.
    const IS_NEON: bool;
    /// Whether the host rounds a product and a sum only once, in the few methods that may.
    const FUSES: bool = Self::IS_NEON || Self::IS_SSE2 && cfg!(target_feature = "fma");
}

/// A vector of `bool`s.
pub trait Mask: DeviceType + Copy {
    type Array: DeviceType;
}

/// The lane of a vector of floats, with the constants that glam's formulas use.
pub trait Real: Float {
    const HALF: Self;
    const TWO: Self;
    const THREE: Self;
    /// How far the squared length of a normalised vector may be from 1.
    const UNIT_TOLERANCE: Self;
    /// The distance at which `move_towards` arrives.
    const ARRIVAL_TOLERANCE: Self;
}

macro_rules! reals {
    ($($ty:ty)*) => {$(
        impl Real for $ty {
            const HALF: Self = 0.5;
            const TWO: Self = 2.0;
            const THREE: Self = 3.0;
            const UNIT_TOLERANCE: Self = 2e-4;
            const ARRIVAL_TOLERANCE: Self = 1e-4;
        }
    )*};
}
reals!(f32 f64);

pub trait SignedVector: Vector + Neg<Output = Self> {}

impl<V: Vector + Neg<Output = V>> SignedVector for V {}

pub trait FloatVector: SignedVector + Vector<Lane: Real> {}

impl<V: SignedVector + Vector<Lane: Real>> FloatVector for V {}

pub trait IntVector: Vector<Lane: Int> {}

impl<V: Vector<Lane: Int>> IntVector for V {}

/// A vector or a mask with exactly `N` lanes.
pub trait HasLanes<const N: usize> {}

/// A vector with at least three lanes.
pub trait HasZ {}

/// A square matrix, which the tracer sees as a vector of its columns.
pub trait Matrix: Element {
    type Column: FloatVector;
    type Array: Element;
    type NestedArray: Element;

    const COLUMNS: usize;
}

/// Implements `DeviceType` and `==` for a type whose `$parts` are an array of `$lanes` values, and any padding.
macro_rules! describe {
    ($ty:ident, [$lane:ty; $lanes:literal], $names:expr, $remainder:expr, $parts:expr, $whole:expr) => {
        impl DeviceType for $ty {
            const __PACKED: usize = $names.len() * <$lane>::__PACKED;

            fn __describe(types: &mut Types) -> Ty {
                types.vector(stringify!($ty), Types::of::<$lane>, &$names, $lanes, $remainder)
            }

            fn __pack(&self, out: &mut Packed) {
                let lanes: [$lane; $lanes] = $parts(*self);
                (0..$names.len()).for_each(|k| lanes[k.min($lanes - 1)].__pack(out));
            }

            fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
                <[$lane; $lanes]>::__unpack(&mut bytes.split_off(..Self::__PACKED)?).map($whole)
            }
        }

        impl mirrors::Default for $ty {}

        impl mirrors::PartialEq for $ty {
            fn overload() -> Overload {
                are_equal::<Self>()
            }
        }
    };
}

macro_rules! element {
    ($ty:ident) => {
        const _: () = assert!(size_of::<$ty>() == <$ty>::__PACKED);

        // SAFETY: it holds numbers in the order of its fields, and the assertion shows that they fill it. The fourth
        // lane of a `Vec3A` is a number too.
        unsafe impl Element for $ty {}

        impl Summed for $ty {}
    };
}

macro_rules! names {
    (Vec3A $lanes:tt) => {
        ["x", "y", "z", "padding"]
    };
    ($ty:ident 2) => {
        ["x", "y"]
    };
    ($ty:ident 3) => {
        ["x", "y", "z"]
    };
    ($ty:ident 4) => {
        ["x", "y", "z", "w"]
    };
}

macro_rules! masks {
    ($($ty:ident $lanes:tt),*) => {$(
        describe!($ty, [bool; $lanes], names!($ty $lanes), Remainder::OfLanes, Into::into, Self::from);

        impl BuiltIn for $ty {}
        impl Convertible for $ty {}
        impl BuiltIn for &$ty {}
        impl HasLanes<$lanes> for $ty {}

        impl Mask for $ty {
            type Array = [bool; $lanes];
        }
    )*};
}
masks!(BVec2 2, BVec3 3, BVec3A 3, BVec4 4, BVec4A 4);

const fn remainder<V: Vector>() -> Remainder {
    if V::IS_SSE2 || V::IS_NEON { Remainder::Floored { through_integer: V::IS_SSE2 } } else { Remainder::OfLanes }
}

macro_rules! vector {
    ($ty:ident, [$lane:ident; $lanes:tt], $mask:ty, $is_simd:literal, $two:ident $three:ident $four:ident) => {
        describe!($ty, [$lane; $lanes], names!($ty $lanes), remainder::<Self>(), Into::into, Self::from);
        element!($ty);

        impl BuiltIn for $ty {}
        impl Convertible for $ty {}
        impl BuiltIn for &$ty {}
        impl mirrors::Index<usize> for $ty {}
        impl mirrors::IndexMut<usize> for $ty {}
        conversions!([S: Vector] S => $ty where IfDifferent<(S::Lane, $lane)>;);
        impl HasLanes<$lanes> for $ty {}

        impl Vector for $ty {
            type Lane = $lane;
            type Mask = $mask;
            type Array = [$lane; $lanes];
            type Two = $two;
            type Three = $three;
            type Four = $four;

            const LANES: usize = $lanes;
            const IS_SSE2: bool = $is_simd && host::SSE2;
            const IS_NEON: bool = $is_simd && host::NEON;
        }

        #[device(library)]
        impl<Op: Standard + Combine<$lane>> Combine<$ty> for Op {
            const IDENTITY: $ty = $ty::splat(<Op as Combine<$lane>>::IDENTITY);
            const __ROUNDING: Rounding<$ty> = <Op as Combine<$lane>>::__ROUNDING.of_each_lane();

            fn combine(a: $ty, b: $ty) -> $ty {
                $ty::from_array(<Op as Combine<[$lane; $lanes]>>::combine(a.to_array(), b.to_array()))
            }
        }
    };
}

macro_rules! vectors {
    ($($lane:ident: $two:ident $three:ident $four:ident, $mask:ty, $is_simd:literal;)*) => {$(
        vector!($two, [$lane; 2], BVec2, false, $two $three $four);
        vector!($three, [$lane; 3], BVec3, false, $two $three $four);
        vector!($four, [$lane; 4], $mask, $is_simd, $two $three $four);

        impl HasZ for $three {}
        impl HasZ for $four {}
    )*};
}
vectors! {
    f32: Vec2 Vec3 Vec4, Vec4Mask, true;
    f64: DVec2 DVec3 DVec4, BVec4, false;
    i8: I8Vec2 I8Vec3 I8Vec4, BVec4, false;
    u8: U8Vec2 U8Vec3 U8Vec4, BVec4, false;
    i16: I16Vec2 I16Vec3 I16Vec4, BVec4, false;
    u16: U16Vec2 U16Vec3 U16Vec4, BVec4, false;
    i32: IVec2 IVec3 IVec4, BVec4, false;
    u32: UVec2 UVec3 UVec4, BVec4, false;
    i64: I64Vec2 I64Vec3 I64Vec4, BVec4, false;
    u64: U64Vec2 U64Vec3 U64Vec4, BVec4, false;
    isize: ISizeVec2 ISizeVec3 ISizeVec4, BVec4, false;
    usize: USizeVec2 USizeVec3 USizeVec4, BVec4, false;
}
vector!(Vec3A, [f32; 3], BVec3A, true, Vec2 Vec3A Vec4);

impl HasZ for Vec3A {}

/// Lists the operators that matrices and quaternions apply to each of their numbers.
macro_rules! linear {
    ($ty:ident $lane:ident) => {
        element!($ty);

        #[diagnostic::do_not_recommend]
        impl mirrors::Add for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::Sub for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::Neg for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::Mul<$lane> for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::Div<$lane> for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::AddAssign for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::SubAssign for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::MulAssign<$lane> for $ty {}
        #[diagnostic::do_not_recommend]
        impl mirrors::DivAssign<$lane> for $ty {}
    };
}

macro_rules! quaternions {
    ($($ty:ident $lane:ident),*) => {$(
        describe!($ty, [$lane; 4], names!($ty 4), Remainder::OfLanes, Into::into, Self::from_array);
        linear!($ty $lane);
    )*};
}
quaternions!(Quat f32, DQuat f64);

macro_rules! matrices {
    ($($ty:ident: [$column:ident; $size:literal] of $lane:ident, $($name:ident)*;)*) => {$(
        describe!(
            $ty,
            [$column; $size],
            [$(stringify!($name)),*],
            Remainder::OfLanes,
            |matrix: Self| [$(matrix.$name),*],
            |[$($name),*]| Self::from_cols($($name),*)
        );
        linear!($ty $lane);

        #[diagnostic::do_not_recommend]
        impl mirrors::Mul<$ty> for $lane {}

        impl Matrix for $ty {
            type Column = $column;
            type Array = [$lane; $size * $size];
            type NestedArray = [[$lane; $size]; $size];

            const COLUMNS: usize = $size;
        }

        #[device(library)]
        impl Combine<$ty> for crate::kernel::Sum {
            const IDENTITY: $ty = $ty::ZERO;

            fn combine(a: $ty, b: $ty) -> $ty {
                a + b
            }
        }
    )*};
}
matrices! {
    Mat2: [Vec2; 2] of f32, x_axis y_axis;
    Mat3: [Vec3; 3] of f32, x_axis y_axis z_axis;
    Mat4: [Vec4; 4] of f32, x_axis y_axis z_axis w_axis;
    DMat2: [DVec2; 2] of f64, x_axis y_axis;
    DMat3: [DVec3; 3] of f64, x_axis y_axis z_axis;
    DMat4: [DVec4; 4] of f64, x_axis y_axis z_axis w_axis;
}
