//! Views of a host slice as a [`Grid`].

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::Result;
use crate::data::shape::{Shape, check_count, dense_strides};
use crate::kernel::{Grid, Header};

impl<T, const D: usize> Grid<T, D> {
    /// Views a slice as a grid.
    ///
    /// ```
    /// # use falx::Grid;
    /// let grid = Grid::from_slice([2, 3], &[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(grid[[1, 0]], 4);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the shape and the slice have different numbers of elements.
    pub fn from_slice(shape: impl Shape<D>, elements: &[T]) -> Result<GridRef<'_, T, D>> {
        let header = Self::dense(shape.extents(), elements.as_ptr().cast_mut(), elements.len())?;
        Ok(GridRef { header, elements: PhantomData })
    }

    /// Like [`from_slice`](Self::from_slice), for writing.
    pub fn from_mut_slice(shape: impl Shape<D>, elements: &mut [T]) -> Result<GridMut<'_, T, D>> {
        let header = Self::dense(shape.extents(), elements.as_mut_ptr(), elements.len())?;
        Ok(GridMut { header, elements: PhantomData })
    }

    fn dense(shape: [usize; D], start: *mut T, len: usize) -> Result<Header<T, D>> {
        check_count(&shape, len)?;
        Ok(Header::new(start, shape, dense_strides(shape, size_of::<T>())))
    }
}

/// A slice that dereferences to a [`Grid`].
pub struct GridRef<'a, T, const D: usize> {
    pub(super) header: Header<T, D>,
    pub(super) elements: PhantomData<&'a [T]>,
}

/// A mutable slice that dereferences to a [`Grid`].
pub struct GridMut<'a, T, const D: usize> {
    pub(super) header: Header<T, D>,
    pub(super) elements: PhantomData<&'a mut [T]>,
}

macro_rules! borrowed_grids {
    ($($name:ident)*) => {$(
        impl<T, const D: usize> Deref for $name<'_, T, D> {
            type Target = Grid<T, D>;

            fn deref(&self) -> &Grid<T, D> {
                // SAFETY: `self` borrows the elements.
                unsafe { self.header.grid() }
            }
        }

        impl<T: fmt::Debug, const D: usize> fmt::Debug for $name<'_, T, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    )*};
}
borrowed_grids!(GridRef GridMut);

impl<T, const D: usize> DerefMut for GridMut<'_, T, D> {
    fn deref_mut(&mut self) -> &mut Grid<T, D> {
        // SAFETY: `self` borrows the elements mutably.
        unsafe { self.header.grid_mut() }
    }
}
