//! Chooses the shape of the tiles by timing.

use std::any::type_name;

use falx::tune::Tuner;
use falx::{Buffer, Queue, Result};

use crate::dispatch::follow;
use crate::plan::Plan;
use crate::problem::{Problem, as_batch};
use crate::shapes::product_shape;
use crate::split::unchanged;
use crate::target::Target;
use crate::tiled::Tiling;
use crate::winners::remember;
use crate::{Factor, Real};

/// Times the product of `a` and `b` with each shape of tile. Later products of such factors on this device, in this
/// process, use the fastest. It changes no result and writes no buffer of yours.
///
/// It blocks. The winner is also kept in the kernel cache, so the same call in a later process returns at once. It does
/// nothing for a product on a CPU or on tensor cores, or with at most 8 rows or columns.
///
/// ```
/// # use falx::prelude::*;
/// let (queue, a, c) = (Queue::new()?, Buffer::from_vec([16, 16], vec![1.0f32; 256])?, Buffer::<f32, 2>::new([16, 16]));
/// falx_linalg::tune(&queue, &a, &a)?;
/// falx_linalg::matmul(&queue, &a, &a, &c)?;
/// # falx::Result::<()>::Ok(())
/// ```
///
/// # Errors
///
/// [`Invalid`](falx::ErrorKind::Invalid) if the shapes do not fit; and those of [`Tuner::fastest`].
pub fn tune<'a, T: Real, const A: usize, const B: usize>(
    queue: &Queue,
    a: impl Factor<'a, T, A>,
    b: impl Factor<'a, T, B>,
) -> Result<()> {
    const { assert!(A >= 2 && B >= 2, "a product with a vector has no tiles to tune") };
    let (a, b) = (a.into_view(), b.into_view());
    let shape = product_shape(a, b)?;
    let output =
        Buffer::<T::Sum, 3>::new(if let [batch, m, n] = shape[..] { [batch, m, n] } else { [1, shape[0], shape[1]] });
    let (a, b) = ((as_batch(a.0)?, a.1), (as_batch(b.0)?, b.1));
    let (problem, info) = (Problem::new(a, b, output.view())?, queue.device().info());
    let (target, sizes) = (Target::of(info), problem.sizes());
    // The split stays as it is, since it decides how the sums are rounded.
    let Plan::Tiled(_, split) = Plan::new(target, sizes) else { return Ok(()) };

    let candidates: Vec<Tiling> = Tiling::candidates(target, sizes).collect();
    let key = format!("falx-linalg: {} {sizes:?} {split:?}", type_name::<T>());
    let &fastest = Tuner::new(key, &candidates).fastest(queue, |queue, &tiling| {
        follow(Plan::Tiled(tiling, split), queue, problem, output.read_write().no_init(), unchanged())
    })?;
    remember(info, sizes, fastest);
    Ok(())
}
