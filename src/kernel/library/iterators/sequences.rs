//! Iterators over arrays and slices. Each numbers its items, and keeps the range of the numbers that remain.

use std::array;
use std::ops::Range;
use std::slice::{ChunkBy, RSplit, Split, SplitN};
use std::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, RChunks, RChunksMut, Windows};

use falx_macros::library;

use crate::kernel::DeviceType;
use crate::kernel::library::model::models;
use crate::kernel::mirrors::{self, Access};

/// Each row has the generics, the type, its parts before the range, and how to make the item numbered `k` from those.
macro_rules! numbered {
    ($([$($generics:tt)*] $ty:ty { $($part:ident: $part_ty:ty),* } |$k:ident| $item:expr;)*) => {$(
        models!([$($generics)*] $ty { $($part_ty,)* Range<usize> };);

        #[library]
        impl<$($generics)*> Iterator for $ty {
            const ACCESS: Access = Access::Random;
            const IS_COUNTER: bool = true;

            fn next(&mut self) -> Option<Self::Item> {
                let ($($part,)* numbers) = parts!(self);
                let $k = numbers.next()?;
                Some($item)
            }

            fn nth(&mut self, n: usize) -> Option<Self::Item> {
                let (.., numbers) = parts!(self);
                numbers.start += n.min(numbers.end - numbers.start);
                self.next()
            }

            fn has_items(&mut self) -> bool {
                let (.., numbers) = parts!(self);
                numbers.start < numbers.end
            }

            fn last_position(&mut self) -> usize {
                let (.., numbers) = parts!(self);
                numbers.end - numbers.start - 1
            }

            fn at(&mut self, position: usize) -> Self::Item {
                let ($($part,)* numbers) = parts!(self);
                let $k = numbers.start + position;
                $item
            }
        }

        #[library]
        impl<$($generics)*> DoubleEndedIterator for $ty {
            fn next_back(&mut self) -> Option<Self::Item> {
                let ($($part,)* numbers) = parts!(self);
                let $k = numbers.next_back()?;
                Some($item)
            }
        }

        impl<$($generics)*> mirrors::ExactSizeIterator for $ty {}
    )*};
}
numbered! {
    ['a, T: DeviceType] Iter<'a, T> { all: &'a [T] } |k| &*all.__element(k);
    ['a, T: DeviceType] IterMut<'a, T> { all: &'a [T] } |k| all.__element(k);
    ['a, T: DeviceType] Windows<'a, T> { all: &'a [T], size: usize } |k| &*all.__run::<T>(k, *size);
    ['a, T: DeviceType] ChunksExact<'a, T> { all: &'a [T], size: usize } |k| &*all.__run::<T>(k * *size, *size);
    ['a, T: DeviceType] ChunksExactMut<'a, T> { all: &'a [T], size: usize } |k| all.__run::<T>(k * *size, *size);
    ['a, T: DeviceType] Chunks<'a, T> { all: &'a [T], size: usize } |k| &*all.__chunk(k, *size);
    ['a, T: DeviceType] ChunksMut<'a, T> { all: &'a [T], size: usize } |k| all.__chunk(k, *size);
    ['a, T: DeviceType] RChunks<'a, T> { all: &'a [T], size: usize } |k| &*all.__chunk_from_end(k, *size);
    ['a, T: DeviceType] RChunksMut<'a, T> { all: &'a [T], size: usize } |k| all.__chunk_from_end(k, *size);
    [T: DeviceType, const N: usize] array::IntoIter<T, N> { all: [T; N] } |k| {
        let item: T = native!(|t, args, _| t.scalar(&args[1]).and_then(|k| t.element_of_field(args[0].clone(), k)), all, k);
        item
    };
}

models! {
    // What is left of the slice, and for `Split` whether its last part has been given.
    ['a, T: DeviceType, P: FnMut(&T) -> bool] Split<'a, T, P> { &'a [T], bool } calls P;
    ['a, T: DeviceType, P: FnMut(&T) -> bool] RSplit<'a, T, P> { Split<'a, T, P> };
    // How many parts may still be given.
    ['a, T: DeviceType, P: FnMut(&T) -> bool] SplitN<'a, T, P> { Split<'a, T, P>, usize };
    ['a, T: DeviceType, P] ChunkBy<'a, T, P> { &'a [T] } calls P;
}

#[library]
impl<'a, T, P: FnMut(&T) -> bool> Iterator for Split<'a, T, P> {
    fn next(&mut self) -> Option<&'a [T]> {
        let (rest, has_ended, is_separator) = parts!(self);
        if *has_ended {
            return None;
        }
        let (all, found) = (*rest, rest.iter().position(|it| is_separator(it)));
        (*rest, *has_ended) = (&all[found.map_or(0, |at| at + 1)..], found.is_none());
        Some(&all[..found.unwrap_or(all.len())])
    }
}

#[library]
impl<'a, T, P: FnMut(&T) -> bool> DoubleEndedIterator for Split<'a, T, P> {
    fn next_back(&mut self) -> Option<&'a [T]> {
        let (rest, has_ended, is_separator) = parts!(self);
        if *has_ended {
            return None;
        }
        let (all, found) = (*rest, rest.iter().rposition(|it| is_separator(it)));
        (*rest, *has_ended) = (&all[..found.unwrap_or(0)], found.is_none());
        Some(&all[found.map_or(0, |at| at + 1)..])
    }
}

#[library]
impl<'a, T, P: FnMut(&T) -> bool> Iterator for RSplit<'a, T, P> {
    fn next(&mut self) -> Option<&'a [T]> {
        parts!(self).0.next_back()
    }
}

#[library]
impl<'a, T, P: FnMut(&T) -> bool> Iterator for SplitN<'a, T, P> {
    fn next(&mut self) -> Option<&'a [T]> {
        let (split, left) = parts!(self);
        *left = left.checked_sub(1)?;
        if *left > 0 {
            return split.next();
        }
        let (rest, has_ended, _) = parts!(split);
        if *has_ended { None } else { Some(*rest) }
    }
}

#[library]
impl<'a, T, P: FnMut(&T, &T) -> bool> Iterator for ChunkBy<'a, T, P> {
    fn next(&mut self) -> Option<&'a [T]> {
        let (rest, belong_together) = parts!(self);
        if rest.is_empty() {
            return None;
        }
        let mut len = 1;
        while len < rest.len() && belong_together(rest.__element(len - 1), rest.__element(len)) {
            len += 1;
        }
        let (chunk, after) = rest.split_at(len);
        *rest = after;
        Some(chunk)
    }
}

#[library]
impl<T> SliceIterators<T> for [T] {
    #[on_host(Internal<T>)]
    fn __chunk(&self, k: usize, size: usize) -> &mut [T] {
        self.__run(k * size, size.min(self.len() - k * size))
    }

    #[on_host(Internal<T>)]
    fn __chunk_from_end(&self, k: usize, size: usize) -> &mut [T] {
        let end = self.len() - k * size;
        self.__run(end - size.min(end), size.min(end))
    }

    /// The numbers of the chunks, with or without a last one that is short.
    #[on_host(Internal<T>)]
    fn __chunk_numbers(&self, size: usize, is_exact: bool) -> Range<usize> {
        assert!(size != 0, "the size of a chunk is zero");
        0..if is_exact { self.len() / size } else { self.len().div_ceil(size) }
    }

    fn iter(&self) -> Iter<'_, T> {
        model!(self, 0..self.len())
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        model!(&*self, 0..self.len())
    }

    fn windows(&self, size: usize) -> Windows<'_, T> {
        assert!(size != 0, "the size of a window is zero");
        model!(self, size, 0..self.len().max(size - 1) - (size - 1))
    }

    fn chunks(&self, size: usize) -> Chunks<'_, T> {
        model!(self, size, self.__chunk_numbers(size, false))
    }

    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
        model!(&*self, size, self.__chunk_numbers(size, false))
    }

    fn rchunks(&self, size: usize) -> RChunks<'_, T> {
        model!(self, size, self.__chunk_numbers(size, false))
    }

    fn rchunks_mut(&mut self, size: usize) -> RChunksMut<'_, T> {
        model!(&*self, size, self.__chunk_numbers(size, false))
    }

    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {
        model!(self, size, self.__chunk_numbers(size, true))
    }

    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {
        model!(&*self, size, self.__chunk_numbers(size, true))
    }

    fn split<F: FnMut(&T) -> bool>(&self, is_separator: F) -> Split<'_, T, F> {
        model!(self, false, is_separator)
    }

    fn rsplit<F: FnMut(&T) -> bool>(&self, is_separator: F) -> RSplit<'_, T, F> {
        model!(self.split(is_separator))
    }

    fn splitn<F: FnMut(&T) -> bool>(&self, count: usize, is_separator: F) -> SplitN<'_, T, F> {
        model!(self.split(is_separator), count)
    }

    fn chunk_by<F: FnMut(&T, &T) -> bool>(&self, belong_together: F) -> ChunkBy<'_, T, F> {
        model!(self, belong_together)
    }
}

#[library]
impl<'a, T: 'a> SliceIteratorMethods<'a, T> for Iter<'a, T> {
    fn as_slice(&self) -> &'a [T] {
        let (all, numbers) = parts!(self);
        &*all.__run(numbers.start, numbers.end - numbers.start)
    }
}

#[library]
impl<'a, T: 'a> ChunksExactMethods<'a, T> for ChunksExact<'a, T> {
    fn remainder(&self) -> &'a [T] {
        let (all, size, _) = parts!(self);
        &all[all.len() / *size * *size..]
    }
}

#[library]
impl<'a, T: 'a> ChunksExactMutMethods<'a, T> for ChunksExactMut<'a, T> {
    fn into_remainder(self) -> &'a mut [T] {
        let (all, size, _) = parts!(self);
        all.__run(all.len() / *size * *size, all.len() % *size)
    }
}

macro_rules! iterables {
    ($([$($generics:tt)*] $ty:ty, |$this:ident| $iterator:expr;)*) => {$(
        #[library]
        impl<$($generics)*> IntoIterator for $ty {
            fn into_iter($this: Self) -> Self::IntoIter {
                $iterator
            }
        }
    )*};
}
iterables! {
    ['a, T] &'a [T], |all| all.iter();
    ['a, T] &'a mut [T], |all| all.iter_mut();
    ['a, T, const N: usize] &'a [T; N], |all| all.iter();
    ['a, T, const N: usize] &'a mut [T; N], |all| all.iter_mut();
    [T, const N: usize] [T; N], |all| model!(all, 0..N);
    [T] Option<T>, |item| model!(item);
    ['a, T] &'a Option<T>, |item| item.iter();
    ['a, T] &'a mut Option<T>, |item| item.iter_mut();
    [T, E] Result<T, E>, |item| model!(item.ok());
}
