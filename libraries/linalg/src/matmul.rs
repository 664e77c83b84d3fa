//! The three forms of a product, which differ in what they store.

use falx::{Closure, Element, Event, Queue, Result, Scalar, View, closure, device};

use crate::dispatch::dispatch;
use crate::problem::Problem;
use crate::{Factor, Real};

/// Sets `c` to the product of `a` and `b`. Each sum is converted to `U` as by `as`.
///
/// | `a` | `b` | `c` | |
/// |---|---|---|---|
/// | `[m, k]` | `[k, n]` | `[m, n]` | two matrices |
/// | `[m, k]` | `[k]` | `[m]` | a matrix and a column |
/// | `[k]` | `[k, n]` | `[n]` | a row and a matrix |
/// | `[batch, m, k]` | `[batch, k, n]` | `[batch, m, n]` | a batch |
///
/// One factor of a batch may be a single matrix, or a batch of one, which all the products then share.
///
/// ```
/// # use falx::prelude::*;
/// let a = Buffer::from_vec([2, 2], vec![1.0f32, 2.0, 3.0, 4.0])?;
/// let y = Buffer::<f32>::new(2);
/// falx_linalg::matmul(&Queue::new()?, &a, &Buffer::from(vec![10.0, 1.0]), &y)?;
/// assert_eq!(y.into_vec()?, [12.0, 34.0]);
/// # falx::Result::<()>::Ok(())
/// ```
///
/// # Errors
///
/// [`Invalid`](falx::ErrorKind::Invalid) if the shapes do not fit, or if `c` overlaps a factor; and those of
/// [`parallel_for`](falx::CommandGroup::parallel_for). A refused call changes nothing.
pub fn matmul<'a, T: Real, U: Scalar, const A: usize, const B: usize, const C: usize>(
    queue: &Queue,
    a: impl Factor<'a, T, A>,
    b: impl Factor<'a, T, B>,
    c: impl Into<View<'a, U, C>>,
) -> Result<Event> {
    let problem = Problem::checked("matmul", a.into_view(), b.into_view(), c.into())?;
    dispatch(queue, problem, problem.c.read_write().no_init(), converting())
}

/// This is apart from [`matmul`], so that all its forms for two element types share their kernels.
fn converting<'a, S: Scalar, U: Scalar>() -> Closure<'a, impl Fn(S, &U, [usize; 3]) -> U> {
    closure!(|sum: S, _old: &U, _position: [usize; 3]| sum.cast::<U>())
}

/// Like [`matmul`], but stores `epilogue(sum, position)` in each element of `c`. The old values are not read.
///
/// ```
/// # use falx::prelude::*;
/// let x = Buffer::from_vec([1, 2], vec![1.0f32, -1.0])?;
/// let weights = Buffer::from_vec([2, 2], vec![1.0, 2.0, 3.0, 4.0])?;
/// let (bias, y) = (Buffer::from(vec![5.0f32, 1.0]), Buffer::new([1, 2]));
///
/// let bias = bias.read_only();
/// let relu = closure!(|sum: f32, [_, column]: [usize; 2]| (sum + bias[column]).max(0.0));
/// falx_linalg::matmul_map(&Queue::new()?, &x, &weights, &y, relu)?;
/// assert_eq!(y.into_vec()?, [3.0, 0.0]);
/// # falx::Result::<()>::Ok(())
/// ```
///
/// # Errors
///
/// As for [`matmul`]. `c` must not overlap what the epilogue captures either.
pub fn matmul_map<'a, T: Real, U: Element, const A: usize, const B: usize, const C: usize>(
    queue: &Queue,
    a: impl Factor<'a, T, A>,
    b: impl Factor<'a, T, B>,
    c: impl Into<View<'a, U, C>>,
    epilogue: Closure<'_, impl Fn(T::Sum, [usize; C]) -> U>,
) -> Result<Event> {
    let problem = Problem::checked("matmul_map", a.into_view(), b.into_view(), c.into())?;
    let epilogue = closure!(|sum: T::Sum, _old: &U, position: [usize; 3]| {
        let call = epilogue;
        call(sum, last::<C>(position))
    });
    dispatch(queue, problem, problem.c.read_write().no_init(), epilogue)
}

/// Like [`matmul`], but replaces each element of `c` by `epilogue(sum, old, position)`.
///
/// ```
/// # use falx::prelude::*;
/// let a = Buffer::from_vec([1, 2], vec![1.0f64, 2.0])?;
/// let (b, c) = (Buffer::from_vec([2, 1], vec![3.0, 4.0])?, Buffer::from_vec([1, 1], vec![100.0])?);
///
/// let (alpha, beta) = (2.0f64, 0.5f64);
/// let gemm = closure!(|sum: f64, old: f64, _: [usize; 2]| alpha * sum + beta * old);
/// falx_linalg::matmul_update(&Queue::new()?, &a, &b, &c, gemm)?;
/// assert_eq!(c.into_vec()?, [72.0]);
/// # falx::Result::<()>::Ok(())
/// ```
///
/// # Errors
///
/// As for [`matmul_map`].
pub fn matmul_update<'a, T: Real, U: Element, const A: usize, const B: usize, const C: usize>(
    queue: &Queue,
    a: impl Factor<'a, T, A>,
    b: impl Factor<'a, T, B>,
    c: impl Into<View<'a, U, C>>,
    epilogue: Closure<'_, impl Fn(T::Sum, U, [usize; C]) -> U>,
) -> Result<Event> {
    let problem = Problem::checked("matmul_update", a.into_view(), b.into_view(), c.into())?;
    let epilogue = closure!(|sum: T::Sum, old: &U, position: [usize; 3]| {
        let call = epilogue;
        call(sum, *old, last::<C>(position))
    });
    dispatch(queue, problem, problem.c.read_write(), epilogue)
}

/// The part of a position in a batch that the caller's output has.
#[device]
fn last<const C: usize>(position: [usize; 3]) -> [usize; C] {
    std::array::from_fn(|axis| position[3 - C + axis])
}
