//! The macros, documented here so that their examples can use `falx`.

/// Makes a function a kernel. Calling it then gives a [`Launch`](crate::Launch), for a queue to run.
///
/// The first parameter is an [`Item`](crate::Item) or an [`NdItem`](crate::NdItem), or neither for a
/// [`single_task`](crate::Queue::single_task). The others are:
///
/// | parameter | argument |
/// |---|---|
/// | a value | that value, or [`specialize`](crate::specialize) of it |
/// | `&[T]`, `&Grid<T, D>` | a buffer, a view or an accessor to read, or a [`Local`](crate::Local) |
/// | `&mut [T]`, `&mut Grid<T, D>` | the same, to write |
/// | `&[Atomic<T>]` | the same, of `T` |
/// | `&mut Reducer<T, Op>` | a buffer, a view or an accessor of one element |
///
/// `name::host` is the function as it was written. `#[kernel(fast_math)]` lets the device contract, reorder and
/// approximate float arithmetic.
///
/// ```
/// use falx::prelude::*;
///
/// #[kernel]
/// fn saxpy(it: Item, a: f32, x: &[f32], y: &mut [f32]) {
///     let i = it.index();
///     y[i] += a * x[i];
/// }
///
/// let (x, y) = (Buffer::from(vec![1.0; 4]), Buffer::from(vec![2.0; 4]));
/// Queue::new()?.parallel_for(y.len(), saxpy(3.0, &x, &y))?;
/// assert_eq!(y.into_vec()?, [5.0; 4]);
///
/// let mut y = [2.0];
/// saxpy::host(Item::new([0], [1]), 3.0, &[1.0], &mut y);
/// assert_eq!(y, [5.0]);
/// # Ok::<(), falx::Error>(())
/// ```
pub use falx_macros::kernel;

/// Lets kernels use a `fn`, an `impl`, a `trait`, a `struct`, an `enum` or a `static`. The item stays
/// plain Rust for the host.
///
/// On a struct or an enum, put it above `#[derive]`: kernels then have the derived `Clone`, `Default` and comparisons.
///
/// ```
/// use falx::prelude::*;
///
/// #[device]
/// #[derive(Clone, Copy)]
/// struct Line {
///     slope: f32,
///     offset: f32,
/// }
///
/// #[device]
/// impl Line {
///     fn at(&self, x: f32) -> f32 {
///         self.slope * x + self.offset
///     }
/// }
///
/// #[kernel]
/// fn plot(it: Item, line: Line, y: &mut [f32]) {
///     y[it.index()] = line.at(it.index() as f32);
/// }
///
/// let (line, y) = (Line { slope: 2.0, offset: 1.0 }, Buffer::new(3));
/// Queue::new()?.parallel_for(3, plot(line, &y))?;
/// assert_eq!(y.into_vec()?, [1.0, 3.0, line.at(2.0)]);
/// # Ok::<(), falx::Error>(())
/// ```
pub use falx_macros::device;

/// Lets buffers hold a `#[repr(C)]` struct of elements, and kernels use it.
pub use falx_macros::Element;

/// A kernel with no name. It needs the feature `full-feature-set`.
///
/// It captures values, accessors and [`Local`](crate::Local)s by naming them. An accessor becomes a slice or a grid,
/// mutable unless it is `read_only`. See also [`Accessor::atomic`](crate::Accessor::atomic) and
/// [`Accessor::reducer`](crate::Accessor::reducer).
///
/// ```
/// # #[cfg(feature = "full-feature-set")] {
/// use falx::prelude::*;
///
/// let buffer = Buffer::from(vec![1, 2, 3]);
/// let (data, k) = (buffer.read_write(), 10);
/// Queue::new()?.parallel_for(3, lambda!(|it: Item| data[it.index()] *= k))?;
/// assert_eq!(buffer.into_vec()?, [10, 20, 30]);
/// # }
/// # Ok::<(), falx::Error>(())
/// ```
pub use falx_macros::lambda;

/// A closure that the host passes to a kernel. It needs the feature `full-feature-set`.
///
/// It gives a [`Closure`](crate::Closure), which is the argument for a parameter `impl Fn(..)` or `F: Fn(..)`. Its
/// parameters need their types written, and it captures what a [`lambda!`] does. Each `closure!` costs a build of the
/// kernel, and new values of its captures do not.
///
/// ```
/// # #[cfg(feature = "full-feature-set")] {
/// use falx::prelude::*;
///
/// #[kernel]
/// fn map<T: Element>(it: Item, f: impl Fn(T) -> T, data: &mut [T]) {
///     data[it.index()] = f(data[it.index()]);
/// }
///
/// let (data, k) = (Buffer::from(vec![1, 2, 3]), 10);
/// Queue::new()?.parallel_for(3, map(closure!(|x: i32| x * k), &data))?;
/// assert_eq!(data.into_vec()?, [10, 20, 30]);
/// # }
/// # Ok::<(), falx::Error>(())
/// ```
pub use falx_macros::closure;
