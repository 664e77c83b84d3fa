//! The products of tiles.

use falx_macros::library;

use super::{InGroup, LocalTile, Right, Tile};
use crate::kernel::Scalar;

pub trait Sealed {}

/// A number whose tiles can be multiplied. This trait is sealed.
///
/// Tensor cores take `f16`, `bf16` and `i8`. They take `f32` only through [`Tile::add_product_tf32`].
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` cannot be multiplied",
    note = "use `f16`, `bf16`, `i8`, `f32` or `f64`"
)]
pub trait Factor: Scalar + Sealed {
    /// The type in which its products are summed.
    type Sum: Scalar;
}

macro_rules! factors {
    ($($factor:ty => $sum:ty),*) => {$(
        impl Sealed for $factor {}

        impl Factor for $factor {
            type Sum = $sum;
        }
    )*};
}
factors!(i8 => i32, f32 => f32, f64 => f64);
#[cfg(feature = "half")]
factors!(half::f16 => f32, half::bf16 => f32);

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<S: Scalar, const M: usize, const N: usize> Tile<S, M, N> {
    /// Adds the matrix product of `left` and `right`. The whole sub-group must reach it together.
    pub fn add_product<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        left: &Tile<T, M, K>,
        right: &Tile<T, K, N, Right>,
    ) {
        match self.0 {}
    }
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<const M: usize, const N: usize> Tile<f32, M, N> {
    /// Like `add_product`, but first rounds the factors to 10 bits of fraction, so that tensor cores can take them.
    pub fn add_product_tf32<const K: usize>(&mut self, left: &Tile<f32, M, K>, right: &Tile<f32, K, N, Right>) {
        match self.0 {}
    }
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<S: Scalar, const M: usize, const N: usize, const SIZE: usize> Tile<S, M, N, InGroup<SIZE>> {
    /// Adds the matrix product of two local tiles. The whole work-group must reach it together, with the same tiles.
    pub fn add_product<T: Factor<Sum = S>, const K: usize, const A: bool, const B: bool>(
        &mut self,
        left: &LocalTile<T, M, K, A>,
        right: &LocalTile<T, K, N, B>,
    ) {
        match self.0 {}
    }
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<const M: usize, const N: usize, const SIZE: usize> Tile<f32, M, N, InGroup<SIZE>> {
    /// Like `add_product`, but first rounds the factors to 10 bits of fraction, so that tensor cores can take them.
    pub fn add_product_tf32<const K: usize, const A: bool, const B: bool>(
        &mut self,
        left: &LocalTile<f32, M, K, A>,
        right: &LocalTile<f32, K, N, B>,
    ) {
        match self.0 {}
    }
}

#[library]
impl<S: Scalar, const M: usize, const N: usize> SubGroupProducts<S, M, N> for Tile<S, M, N> {
    fn add_product<T: Factor<Sum = S>, const K: usize>(&mut self, left: &Tile<T, M, K>, right: &Tile<T, K, N, Right>) {
        native!(|t, args, _| t.add_product([&args[0], &args[1], &args[2]], false), self, left, right)
    }
}

#[library]
impl<const M: usize, const N: usize> RoundedSubGroupProducts<M, N> for Tile<f32, M, N> {
    fn add_product_tf32<const K: usize>(&mut self, left: &Tile<f32, M, K>, right: &Tile<f32, K, N, Right>) {
        native!(|t, args, _| t.add_product([&args[0], &args[1], &args[2]], true), self, left, right)
    }
}

#[library]
impl<S: Scalar, const M: usize, const N: usize, const SIZE: usize> GroupProducts<S, M, N, SIZE>
    for Tile<S, M, N, InGroup<SIZE>>
{
    fn add_product<T: Factor<Sum = S>, const K: usize, const A: bool, const B: bool>(
        &mut self,
        left: &LocalTile<T, M, K, A>,
        right: &LocalTile<T, K, N, B>,
    ) {
        native!(|t, args, _| t.add_product([&args[0], &args[1], &args[2]], false), self, left, right)
    }
}

#[library]
impl<const M: usize, const N: usize, const SIZE: usize> RoundedGroupProducts<M, N, SIZE>
    for Tile<f32, M, N, InGroup<SIZE>>
{
    fn add_product_tf32<const K: usize, const A: bool, const B: bool>(
        &mut self,
        left: &LocalTile<f32, M, K, A>,
        right: &LocalTile<f32, K, N, B>,
    ) {
        native!(|t, args, _| t.add_product([&args[0], &args[1], &args[2]], true), self, left, right)
    }
}
