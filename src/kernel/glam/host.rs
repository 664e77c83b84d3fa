//! Which of glam's implementations this host has.
//!
//! `Vec3A`, `Vec4`, `Quat` and `Mat4` have one in plain Rust and one for each family of SIMD instructions, and these
//! round differently. The choice depends on cargo features of glam that Falx cannot see, so it looks at glam's types.

use std::marker::PhantomData;

use glam::{BVec4, BVec4A, Vec4};

/// `Register::<R>::IS_USED` is the inherent constant if a `Vec4` can be made from an `R`, and otherwise the trait's.
#[allow(dead_code, reason = "a host with no SIMD has no register to ask about")]
struct Register<R>(PhantomData<R>);

#[allow(dead_code, reason = "a host uses only one of the two constants")]
impl<R: Into<Vec4>> Register<R> {
    const IS_USED: bool = true;
}

#[allow(dead_code, reason = "a host uses only one of the two constants")]
trait Unused {
    const IS_USED: bool = false;
}

impl<R> Unused for Register<R> {}

pub const SSE2: bool = cfg_select! {
    target_arch = "x86_64" => Register::<std::arch::x86_64::__m128>::IS_USED,
    _ => false,
};

pub const NEON: bool = cfg_select! {
    target_arch = "aarch64" => Register::<std::arch::aarch64::float32x4_t>::IS_USED,
    _ => false,
};

const fn mask_bytes<M>(_compare: fn(Vec4, Vec4) -> M) -> usize {
    size_of::<M>()
}

/// Whether glam has its feature `scalar-math`.
const SCALAR_MATH: bool = mask_bytes(Vec4::cmpeq) == size_of::<BVec4>();

const _: () = assert!(
    SSE2 || NEON || SCALAR_MATH || !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")),
    "kernels cannot round as glam's feature `core-simd` does; turn it off"
);

/// The type that comparing two `Vec4`s gives.
pub type Vec4Mask = <() as MaskOfVec4<SCALAR_MATH>>::Mask;

pub trait MaskOfVec4<const SCALAR_MATH: bool> {
    type Mask;
}

impl MaskOfVec4<true> for () {
    type Mask = BVec4;
}

impl MaskOfVec4<false> for () {
    type Mask = BVec4A;
}
