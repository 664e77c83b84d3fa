//! Elements in two to six dimensions.

use std::fmt;
use std::ops::{Index, IndexMut};

use super::trace::{DeviceType, Packed, Shape, Ty, Types};

/// The address, shape and strides of a grid. It has no lifetime, so its owner must know when the elements are valid.
#[repr(C)]
pub(crate) struct Header<T, const D: usize> {
    start: *mut T,
    shape: [usize; D],
    /// In bytes. The last is the size of an element.
    strides: [usize; D],
}

// SAFETY: a header acts as a `&[T]` or a `&mut [T]`, and these bounds are enough for both.
unsafe impl<T: Send + Sync, const D: usize> Send for Header<T, D> {}
// SAFETY: as above.
unsafe impl<T: Sync, const D: usize> Sync for Header<T, D> {}

impl<T, const D: usize> Header<T, D> {
    pub fn new(start: *mut T, shape: [usize; D], strides: [usize; D]) -> Self {
        Self { start, shape, strides }
    }

    #[cfg(feature = "ndarray")]
    pub fn parts(&self) -> (*mut T, [usize; D], [usize; D]) {
        (self.start, self.shape, self.strides)
    }

    pub fn move_to(&mut self, start: *mut T) {
        self.start = start;
    }

    /// # Safety
    ///
    /// The elements may be read for as long as the result lives.
    pub unsafe fn grid(&self) -> &Grid<T, D> {
        // SAFETY: a grid is a header with a tail of no bytes.
        unsafe { &*(std::ptr::slice_from_raw_parts((&raw const *self).cast::<()>(), 0) as *const Grid<T, D>) }
    }

    /// # Safety
    ///
    /// Nothing else uses the elements for as long as the result lives, and they may be written.
    pub unsafe fn grid_mut(&mut self) -> &mut Grid<T, D> {
        // SAFETY: a grid is a header with a tail of no bytes.
        unsafe { &mut *(std::ptr::slice_from_raw_parts_mut((&raw mut *self).cast::<()>(), 0) as *mut Grid<T, D>) }
    }

    fn len(&self) -> usize {
        self.shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    fn element(&self, index: [usize; D]) -> Option<*mut T> {
        let inside = (0..D).all(|axis| index[axis] < self.shape[axis]);
        inside.then(|| self.start.wrapping_byte_add((0..D).map(|axis| index[axis] * self.strides[axis]).sum()))
    }

    /// The start and the length of each row, in order. An empty grid has no rows.
    pub fn rows(&self) -> impl Iterator<Item = (*mut T, usize)> {
        let length = self.shape[D - 1];
        let rows = self.len().checked_div(length).unwrap_or(0);
        (0..rows).map(move |mut row| {
            let mut offset = 0;
            for axis in (0..D - 1).rev() {
                offset += row % self.shape[axis] * self.strides[axis];
                row /= self.shape[axis];
            }
            (self.start.wrapping_byte_add(offset), length)
        })
    }
}

impl<T> Header<T, 1> {
    /// # Safety
    ///
    /// As for [`grid`](Self::grid).
    pub unsafe fn slice(&self) -> &[T] {
        // SAFETY: the caller's promise; one dimension is contiguous.
        unsafe { std::slice::from_raw_parts(self.start, self.shape[0]) }
    }

    /// # Safety
    ///
    /// As for [`grid_mut`](Self::grid_mut).
    pub unsafe fn slice_mut(&mut self) -> &mut [T] {
        // SAFETY: the caller's promise; one dimension is contiguous.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.shape[0]) }
    }
}

/// A box of elements, indexed by `[usize; D]`. The last dimension varies fastest.
///
/// Like a slice it is unsized, and is used by reference. Kernels, host tasks and guards are given one, and
/// [`Grid::from_slice`] makes one from a slice.
#[repr(C)]
pub struct Grid<T, const D: usize> {
    pub(crate) header: Header<T, D>,
    /// Makes the type unsized, so that `mem::swap` cannot move a grid out of the guard or the task that borrows it.
    _unsized: [()],
}

impl<T, const D: usize> Grid<T, D> {
    /// Its extent in each dimension.
    pub fn shape(&self) -> [usize; D] {
        self.header.shape
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.header.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.header.shape.contains(&0)
    }

    /// Returns an element, or `None` if the index is past the end in some dimension.
    pub fn get(&self, index: [usize; D]) -> Option<&T> {
        // SAFETY: the element is one of those that `self` may read.
        self.header.element(index).map(|element| unsafe { &*element })
    }

    /// Like [`get`](Self::get), for writing.
    pub fn get_mut(&mut self, index: [usize; D]) -> Option<&mut T> {
        // SAFETY: the element is one of those that `self` alone may use.
        self.header.element(index).map(|element| unsafe { &mut *element })
    }

    /// Its rows, in order. A row runs along the last dimension, and an empty grid has none.
    pub fn rows(&self) -> impl Iterator<Item = &[T]> {
        // SAFETY: a row is contiguous, and `self` may read it.
        self.header.rows().map(|(start, length)| unsafe { std::slice::from_raw_parts(start, length) })
    }

    /// Like [`rows`](Self::rows), for writing.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        // SAFETY: rows are contiguous and disjoint, and `self` alone may use them.
        self.header.rows().map(|(start, length)| unsafe { std::slice::from_raw_parts_mut(start, length) })
    }

    /// Its elements, in order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.rows().flatten()
    }

    /// Like [`iter`](Self::iter), for writing.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.rows_mut().flatten()
    }
}

#[track_caller]
fn out_of_bounds(index: &[usize], shape: &[usize]) -> ! {
    panic!("index out of bounds: the shape is {shape:?} but the index is {index:?}")
}

impl<T, const D: usize> Index<[usize; D]> for Grid<T, D> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: [usize; D]) -> &T {
        let Some(element) = self.get(index) else { out_of_bounds(&index, &self.header.shape) };
        element
    }
}

impl<T, const D: usize> IndexMut<[usize; D]> for Grid<T, D> {
    #[track_caller]
    fn index_mut(&mut self, index: [usize; D]) -> &mut T {
        let shape = self.header.shape;
        let Some(element) = self.get_mut(index) else { out_of_bounds(&index, &shape) };
        element
    }
}

impl<T: fmt::Debug, const D: usize> fmt::Debug for Grid<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rows()).finish()
    }
}

impl<T: DeviceType, const D: usize> DeviceType for Grid<T, D> {
    const __PACKED: usize = 0;

    fn __describe(types: &mut Types) -> Ty {
        let element = types.of::<T>();
        types.intern(Shape::Grid(element, D))
    }

    // No constant can be a grid.
    fn __pack(&self, _: &mut Packed) {}
}
