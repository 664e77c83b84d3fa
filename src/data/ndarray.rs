//! Conversions to and from `ndarray`'s arrays and views.

use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension, ShapeBuilder, StrideShape};

use falx_runtime::{Destination, HostAddress, Origin, invalid};

use crate::data::collapse::collapse;
use crate::data::grid::{GridMut, GridRef};
use crate::data::shape::dense_strides;
use crate::kernel::Header;
use crate::{Buffer, Element, Error, Grid, Result, Scope, View};

/// The dimension type of `ndarray` that has `D` axes.
type Axes<const D: usize> = Dim<[usize; D]>;

fn axes<const D: usize>(numbers: [usize; D]) -> Axes<D>
where
    Axes<D>: Dimension,
{
    let mut axes = Axes::<D>::zeros(D);
    axes.as_array_view_mut().iter_mut().zip(numbers).for_each(|(axis, number)| *axis = number);
    axes
}

/// The shape and the strides in bytes of an array whose rows lie in order, each with no gaps.
fn layout<T, const D: usize>(shape: &[usize], strides: &[isize]) -> Result<([usize; D], [usize; D])> {
    let shape: [usize; D] = shape.try_into().expect("the array has `D` axes");
    let (mut bytes, mut inner) = (dense_strides(shape, size_of::<T>()), 1);
    for axis in (0..D).rev().filter(|_| !shape.contains(&0)) {
        let stride: usize = if shape[axis] == 1 { inner } else { strides[axis].try_into().unwrap_or(0) };
        if stride < inner || axis == D - 1 && stride != 1 {
            return Err(invalid(format!(
                "an array of shape {shape:?} with strides {strides:?} is transposed, reversed or broadcast, or takes steps \
                 that do not fit a box of rows and planes; call `as_standard_layout` on it first"
            )));
        }
        (bytes[axis], inner) = (stride * size_of::<T>(), stride * shape[axis]);
    }
    Ok((shape, bytes))
}

impl<T, const D: usize> Grid<T, D>
where
    Axes<D>: Dimension,
{
    /// The same elements as a view of `ndarray`'s. A guard's elements are a grid, so this reads a buffer in place.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// let buffer = Buffer::from(ndarray::array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(buffer.slice((.., 1..))?.host_read()?.as_array().sum(), 16);
    /// # Ok::<(), falx::Error>(())
    /// ```
    pub fn as_array(&self) -> ArrayView<'_, T, Axes<D>> {
        let (start, shape) = self.array_parts();
        // SAFETY: the grid's elements lie there, and are borrowed with it.
        unsafe { ArrayView::from_shape_ptr(shape, start) }
    }

    /// Like [`as_array`](Self::as_array), for writing.
    pub fn as_array_mut(&mut self) -> ArrayViewMut<'_, T, Axes<D>> {
        let (start, shape) = self.array_parts();
        // SAFETY: the grid's elements lie there, do not overlap, and are borrowed mutably with it.
        unsafe { ArrayViewMut::from_shape_ptr(shape, start) }
    }

    fn array_parts(&self) -> (*mut T, StrideShape<Axes<D>>) {
        let (start, shape, strides) = self.header.parts();
        // `ndarray` may step along each axis even of an empty view, which would leave the allocation.
        if shape.contains(&0) {
            return (start, axes(shape).into());
        }
        (start, axes(shape).strides(axes(strides.map(|bytes| bytes / size_of::<T>().max(1)))))
    }
}

/// It fails unless the array's rows lie in order, each with no gaps.
impl<'a, T, const D: usize> TryFrom<ArrayView<'a, T, Axes<D>>> for GridRef<'a, T, D>
where
    Axes<D>: Dimension,
{
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, Axes<D>>) -> Result<Self> {
        let (shape, strides) = layout::<T, D>(array.shape(), array.strides())?;
        Ok(Self { header: Header::new(array.as_ptr().cast_mut(), shape, strides), elements: std::marker::PhantomData })
    }
}

/// It fails unless the array's rows lie in order, each with no gaps.
impl<'a, T, const D: usize> TryFrom<ArrayViewMut<'a, T, Axes<D>>> for GridMut<'a, T, D>
where
    Axes<D>: Dimension,
{
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, Axes<D>>) -> Result<Self> {
        let (shape, strides) = layout::<T, D>(array.shape(), array.strides())?;
        Ok(Self { header: Header::new(array.as_mut_ptr(), shape, strides), elements: std::marker::PhantomData })
    }
}

/// An array in standard layout becomes the host copy. Any other is copied.
impl<T: Element, const D: usize> From<Array<T, Axes<D>>> for Buffer<T, D>
where
    Axes<D>: Dimension,
{
    fn from(array: Array<T, Axes<D>>) -> Self {
        let (shape, len): ([usize; D], usize) =
            (array.shape().try_into().expect("the array has `D` axes"), array.len());
        let elements: Vec<T> = if array.is_standard_layout() {
            let (mut elements, first) = array.into_raw_vec_and_offset();
            elements.drain(..first.unwrap_or(0));
            elements.truncate(len);
            elements
        } else {
            array.iter().copied().collect()
        };
        // SAFETY: the vector has as many elements as the shape.
        unsafe { Self::with_origin(shape, Origin::Owned(falx_runtime::HostMemory::from_vec(elements))) }
    }
}

impl<T: Element, const D: usize> Buffer<T, D>
where
    Axes<D>: Dimension,
{
    /// Like [`into_vec`](Self::into_vec), in the buffer's shape.
    pub fn into_array(self) -> Result<Array<T, Axes<D>>> {
        let shape: [usize; D] = self.shape();
        Array::from_shape_vec(axes(shape), self.into_vec()?)
            .map_err(|why| invalid(format!("no array has the shape {shape:?}: {why}")))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// A view of the array's elements, which are written back to it as by [`buffer`](Self::buffer).
    ///
    /// ```
    /// # use falx::prelude::*;
    /// let (queue, mut array) = (Queue::new()?, ndarray::Array2::<i32>::zeros((2, 3)));
    /// falx::scope(|s| queue.fill(s.view(array.slice_mut(ndarray::s![.., 1..]))?, 7).map(drop))?;
    /// assert_eq!(array, ndarray::array![[0, 7, 7], [0, 7, 7]]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) unless the array's rows lie in order, each with no gaps. It may have gaps
    /// along two of its other dimensions, unless its elements hold a `bool`.
    pub fn view<T: Element, const D: usize>(
        &'scope self,
        mut array: ArrayViewMut<'scope, T, Axes<D>>,
    ) -> Result<View<'scope, T, D>>
    where
        Axes<D>: Dimension,
    {
        let origin = Origin::Borrowed(HostAddress(array.as_mut_ptr().cast()));
        self.strided(layout::<T, D>(array.shape(), array.strides())?, origin, Destination::Borrowed)
    }

    /// Like [`view`](Self::view), but the array is never written, as with [`buffer_from`](Self::buffer_from).
    pub fn view_from<T: Element, const D: usize>(
        &'scope self,
        array: ArrayView<'scope, T, Axes<D>>,
    ) -> Result<View<'scope, T, D>>
    where
        Axes<D>: Dimension,
    {
        let origin = Origin::Source(HostAddress(array.as_ptr().cast_mut().cast()));
        self.strided(layout::<T, D>(array.shape(), array.strides())?, origin, Destination::Nowhere)
    }

    /// The buffer spans the gaps too, but nothing can name them, so they are neither read nor written.
    fn strided<T: Element, const D: usize>(
        &'scope self,
        (shape, strides): ([usize; D], [usize; D]),
        origin: Origin,
        destination: Destination,
    ) -> Result<View<'scope, T, D>> {
        let has_gaps: bool = strides != dense_strides(shape, size_of::<T>());
        if has_gaps && (T::__HAS_BOOL || D > 3 && collapse(&shape, [&strides]).is_none()) {
            return Err(invalid(format!(
                "an array of shape {shape:?} has too many gaps; call `as_standard_layout` on it first"
            )));
        }
        let last = || (0..D).map(|axis| (shape[axis] - 1) * strides[axis]).sum::<usize>() / size_of::<T>().max(1);
        let buffer: &Buffer<T> = self.add(if shape.contains(&0) { 0 } else { last() + 1 }, origin, destination);
        Ok(View::strided(buffer.storage(), shape, strides))
    }
}
