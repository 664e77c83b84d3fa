//! The methods of slices.

use std::ops::RangeBounds;
use std::slice::SliceIndex;

use falx_macros::library;

use crate::kernel::DeviceType;
use crate::kernel::trace::{Operand, Traced, Tracer, Ty};

/// The element of `args[0]` at `args[1]`, as a reference of type `ty`. That may also be to an array that starts there,
/// or to a slice of length `args[2]`. Nothing is checked.
fn unchecked(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let (elements, start) = (t.elements(args[0].clone())?, t.scalar(&args[1])?);
    let place = match args.get(2) {
        Some(len) => t.scalar(len).map(|len| elements.window(t, start, len))?,
        None => elements.at(t, start),
    };
    t.address(place, false)
        .and_then(|address| t.reference(Operand::place(t.types.target(ty).unwrap_or(ty), address), true))
}

fn is_within(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let len = t.elements(args[0].clone())?.len;
    Ok(Operand::value(ty, t.is_within(args[1].clone(), len)?))
}

#[library]
impl<T> SliceMethods<T> for [T] {
    #[on_host(Internal<T>)]
    fn __element(&self, index: usize) -> &mut T {
        native!(unchecked, self, index)
    }

    #[on_host(Internal<T>)]
    fn __array<const N: usize>(&self, start: usize) -> &mut [T; N] {
        native!(unchecked, self, start)
    }

    #[on_host(Internal<T>)]
    fn __run<U>(&self, start: usize, len: usize) -> &mut [U] {
        native!(unchecked, self, start, len)
    }

    fn len(&self) -> usize {
        native!(|t, args, _| t.elements(args[0].clone()).map(|elements| t.usize(elements.len)), self)
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn get<I: SliceIndex<[T], Output: DeviceType>>(&self, index: I) -> Option<&I::Output> {
        let is_valid: bool = native!(is_within, self, index);
        if is_valid { Some(&self[index]) } else { None }
    }

    fn get_mut<I: SliceIndex<[T], Output: DeviceType>>(&mut self, index: I) -> Option<&mut I::Output> {
        let is_valid: bool = native!(is_within, self, index);
        if is_valid { Some(&mut self[index]) } else { None }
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

    fn split_first(&self) -> Option<(&T, &[T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }

    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        (&self[..middle], &self[middle..])
    }

    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        (&mut self[..middle], &mut self[middle..])
    }

    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])> {
        if middle <= self.len() { Some(self.split_at(middle)) } else { None }
    }

    fn split_at_mut_checked(&mut self, middle: usize) -> Option<(&mut [T], &mut [T])> {
        if middle <= self.len() { Some(self.split_at_mut(middle)) } else { None }
    }

    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        if N <= self.len() { Some(&*self.__array(0)) } else { None }
    }

    fn first_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> {
        if N <= self.len() { Some(self.__array(0)) } else { None }
    }

    fn last_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        if N <= self.len() { Some(&*self.__array(self.len() - N)) } else { None }
    }

    fn last_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> {
        if N <= self.len() { Some(self.__array(self.len() - N)) } else { None }
    }

    fn split_first_chunk<const N: usize>(&self) -> Option<(&[T; N], &[T])> {
        Some((self.first_chunk()?, &self[N..]))
    }

    fn split_last_chunk<const N: usize>(&self) -> Option<(&[T], &[T; N])> {
        let last = self.last_chunk()?;
        Some((&self[..self.len() - N], last))
    }

    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]) {
        let (count, rest) = (self.len() / N, self.len() % N);
        (&*self.__run(0, count), &*self.__run(count * N, rest))
    }

    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]) {
        let (count, rest) = (self.len() / N, self.len() % N);
        (self.__run(0, count), self.__run(count * N, rest))
    }

    fn swap(&mut self, a: usize, b: usize) {
        (self[a], self[b]) = (self[b], self[a]);
    }

    fn swap_with_slice(&mut self, other: &mut [T]) {
        assert!(self.len() == other.len(), "swapped {} elements with {}", self.len(), other.len());
        for (a, b) in self.iter_mut().zip(other) {
            (*a, *b) = (*b, *a);
        }
    }

    fn reverse(&mut self) {
        for k in 0..self.len() / 2 {
            std::mem::swap(self.__element(k), self.__element(self.len() - 1 - k));
        }
    }

    fn rotate_left(&mut self, middle: usize) {
        let (front, back) = self.split_at_mut(middle);
        front.reverse();
        back.reverse();
        self.reverse();
    }

    fn rotate_right(&mut self, count: usize) {
        assert!(count <= self.len(), "rotated {} elements by {count}", self.len());
        self.rotate_left(self.len() - count);
    }

    fn fill(&mut self, value: T)
    where
        T: Clone,
    {
        if let Some((last, others)) = self.split_last_mut() {
            for element in others {
                *element = value.clone();
            }
            *last = value;
        }
    }

    fn fill_with<F: FnMut() -> T>(&mut self, make: F) {
        for element in self {
            *element = make();
        }
    }

    #[on_host(IfCopy<T>)]
    fn copy_from_slice(&mut self, source: &[T]) {
        assert!(self.len() == source.len(), "copied {} elements into a slice of {}", source.len(), self.len());
        for k in 0..self.len() {
            *self.__element(k) = *source.__element(k);
        }
    }

    fn clone_from_slice(&mut self, source: &[T])
    where
        T: Clone,
    {
        assert!(self.len() == source.len(), "cloned {} elements into a slice of {}", source.len(), self.len());
        for k in 0..self.len() {
            *self.__element(k) = T::clone(source.__element(k));
        }
    }

    fn copy_within<R: RangeBounds<usize> + SliceIndex<[T], Output = [T]>>(&mut self, source: R, to: usize)
    where
        T: Copy,
    {
        let start: usize = native!(|t, args, _| t.bounds(args[0].clone()).map(|it| t.usize(it.0)), source);
        let from = &self[source];
        let (into, len) = (&mut self[to..][..from.len()], from.len());
        for step in 0..len {
            let k = if to <= start { step } else { len - 1 - step };
            *into.__element(k) = *from.__element(k);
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

    fn starts_with(&self, prefix: &[T]) -> bool
    where
        T: PartialEq,
    {
        prefix.len() <= self.len() && *prefix == self[..prefix.len()]
    }

    fn ends_with(&self, suffix: &[T]) -> bool
    where
        T: PartialEq,
    {
        suffix.len() <= self.len() && *suffix == self[self.len() - suffix.len()..]
    }

    fn strip_prefix(&self, prefix: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        if self.starts_with(prefix) { Some(&self[prefix.len()..]) } else { None }
    }

    fn strip_suffix(&self, suffix: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        if self.ends_with(suffix) { Some(&self[..self.len() - suffix.len()]) } else { None }
    }
}

#[library]
impl<T, const N: usize> NestedSliceMethods<T, N> for [[T; N]] {
    fn as_flattened(&self) -> &[T] {
        &*self.__run(0, self.len() * N)
    }

    fn as_flattened_mut(&mut self) -> &mut [T] {
        self.__run(0, self.len() * N)
    }
}
