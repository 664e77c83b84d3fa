//! The methods of slices and grids, and the bounds that restrict indexing and loops to types that the tracer supports.

use falx_macros::library;

use crate::kernel::Grid;
use crate::kernel::trace::typing::Val;

#[library]
impl<T> SliceMethods<T> for [T] {
    fn len(&self) -> usize {
        native!(|t, args, _| t.elements(args[0].clone()).map(|elements| t.usize(elements.len)), self)
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn get(&self, index: usize) -> Option<&T> {
        if index < self.len() { Some(&self[index]) } else { None }
    }

    fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        if index < self.len() { Some(&mut self[index]) } else { None }
    }

    fn first(&self) -> Option<&T> {
        self.get(0)
    }

    fn first_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0)
    }

    fn last(&self) -> Option<&T> {
        self.get(self.len() - 1)
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        self.get_mut(self.len() - 1)
    }

    fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        (&self[..middle], &self[middle..])
    }

    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        (&mut self[..middle], &mut self[middle..])
    }

    fn swap(&mut self, a: usize, b: usize) {
        (self[a], self[b]) = (self[b], self[a]);
    }

    fn reverse(&mut self) {
        for k in 0..self.len() / 2 {
            self.swap(k, self.len() - 1 - k);
        }
    }

    fn fill(&mut self, value: T)
    where
        T: Copy,
    {
        for element in self.iter_mut() {
            *element = value;
        }
    }

    #[on_host(IfCopy<T>)]
    fn copy_from_slice(&mut self, source: &[T]) {
        assert!(self.len() == source.len(), "copied {} elements into a slice of {}", source.len(), self.len());
        for (to, from) in self.iter_mut().zip(source) {
            *to = *from;
        }
    }

    fn contains(&self, wanted: &T) -> bool
    where
        T: PartialEq,
    {
        for element in self {
            if *element == *wanted {
                return true;
            }
        }
        false
    }
}

/// The types that `[]` works on. For any other type, rustc's error quotes the name of this method.
pub trait Indexed {
    /// Does nothing.
    fn only_slices_arrays_and_grids_can_be_indexed(&self) {}
}

impl<T> Indexed for [T] {}
impl<T, const D: usize> Indexed for Grid<T, D> {}

/// The types of an index.
#[diagnostic::on_unimplemented(message = "in a kernel an index is a `usize`, or for a grid an array of them")]
pub trait Position {}

impl Position for usize {}
impl<const D: usize> Position for [usize; D] {}

/// Compiles only for an index.
pub fn position<T: Position>(_index: Val<T>) {}

/// What a `for` loop can go over, besides a range.
#[diagnostic::on_unimplemented(
    message = "a `for` loop in a kernel cannot go over `{Self}`",
    note = "it takes a range written in place, an array, a slice, or their `iter()` and `iter_mut()`"
)]
pub trait Sequence {}

impl<T, const N: usize> Sequence for [T; N] {}
impl<T, const N: usize> Sequence for &[T; N] {}
impl<T, const N: usize> Sequence for &mut [T; N] {}
impl<T> Sequence for &[T] {}
impl<T> Sequence for &mut [T] {}

/// Compiles only for a sequence.
pub fn sequence<S: Sequence>(sequence: S) -> S {
    sequence
}

/// The types that `iter()` and `iter_mut()` return for a slice.
#[diagnostic::on_unimplemented(message = "in a kernel only slices and arrays have `iter()`; loop over the indices")]
pub trait SliceIterator {}

impl<T> SliceIterator for std::slice::Iter<'_, T> {}
impl<T> SliceIterator for std::slice::IterMut<'_, T> {}

/// Compiles only for an iterator over a slice.
pub fn slice_iterator<I: SliceIterator>(iterator: I) -> I {
    iterator
}
