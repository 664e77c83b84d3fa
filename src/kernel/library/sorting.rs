//! Sorting and searching within one work-item.

use std::cmp::Ordering;

use falx_macros::library;

/// Up to this length `std` sorts by insertion, and so keeps equal elements in order even in `sort_unstable`.
const SHORT: usize = 20;

#[library]
impl<T> SortingMethods<T> for [T] {
    /// An insertion sort. A short one has no early exit, so that for a constant length it unrolls into a sorting network.
    #[on_host(Internal<T>)]
    fn __sort_by_insertion(&mut self, is_less: impl FnMut(&T, &T) -> bool) {
        for end in 1..self.len() {
            for step in 0..end {
                let (a, b) = (self.__element(end - 1 - step), self.__element(end - step));
                let (is_inverted, first, second) = (is_less(b, a), *a, *b);
                if !is_inverted & (self.len() > SHORT) {
                    break;
                }
                (*a, *b) = if is_inverted { (second, first) } else { (first, second) };
            }
        }
    }

    /// A heapsort, unless the slice is short.
    #[on_host(Internal<T>)]
    fn __sort_unstably(&mut self, is_less: impl FnMut(&T, &T) -> bool) {
        let len = self.len();
        if len <= SHORT {
            return self.__sort_by_insertion(is_less);
        }
        // The steps from `len` upwards build the heap. Each of the others moves its largest element behind it.
        for step in (1..len + len / 2).rev() {
            let (mut node, end) = if step >= len { (step - len, len) } else { (0, step) };
            if step < len {
                std::mem::swap(self.__element(0), self.__element(step));
            }
            while 2 * node + 1 < end {
                let left = 2 * node + 1;
                let child = left + (left + 1 < end && is_less(self.__element(left), self.__element(left + 1))) as usize;
                if !is_less(self.__element(node), self.__element(child)) {
                    break;
                }
                std::mem::swap(self.__element(node), self.__element(child));
                node = child;
            }
        }
    }

    fn sort(&mut self)
    where
        T: Ord,
    {
        self.__sort_by_insertion(|a, b| *a < *b);
    }

    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.__sort_by_insertion(|a, b| compare(a, b).is_lt());
    }

    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.__sort_by_insertion(|a, b| key(a) < key(b));
    }

    fn sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.__sort_unstably(|a, b| *a < *b);
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.__sort_unstably(|a, b| compare(a, b).is_lt());
    }

    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.__sort_unstably(|a, b| key(a) < key(b));
    }

    fn select_nth_unstable(&mut self, index: usize) -> (&mut [T], &mut T, &mut [T])
    where
        T: Ord,
    {
        self.select_nth_unstable_by(index, |a, b| T::cmp(a, b))
    }

    fn select_nth_unstable_by<F: FnMut(&T, &T) -> Ordering>(
        &mut self,
        index: usize,
        compare: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        let chosen = &mut self[index];
        self.sort_unstable_by(compare);
        (&mut self[..index], chosen, &mut self[index + 1..])
    }

    fn is_sorted(&self) -> bool
    where
        T: PartialOrd,
    {
        self.is_sorted_by(|a, b| *a <= *b)
    }

    fn is_sorted_by<F: FnMut(&T, &T) -> bool>(&self, is_ordered: F) -> bool {
        for k in 1..self.len() {
            if !is_ordered(self.__element(k - 1), self.__element(k)) {
                return false;
            }
        }
        true
    }

    fn is_sorted_by_key<F: FnMut(&T) -> K, K: PartialOrd>(&self, key: F) -> bool {
        self.iter().map(|it| key(it)).is_sorted()
    }

    /// Probes the same elements as `std`, so that it finds the same one among equals.
    fn binary_search_by<F: FnMut(&T) -> Ordering>(&self, compare: F) -> Result<usize, usize> {
        let (mut low, mut span) = (0, self.len());
        if span == 0 {
            return Err(0);
        }
        while span > 1 {
            let middle = low + span / 2;
            if compare(self.__element(middle)).is_le() {
                low = middle;
            }
            span -= span / 2;
        }
        let order = compare(self.__element(low));
        if order.is_eq() { Ok(low) } else { Err(low + order.is_lt() as usize) }
    }

    fn binary_search(&self, wanted: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|it| T::cmp(it, wanted))
    }

    fn binary_search_by_key<B: Ord, F: FnMut(&T) -> B>(&self, wanted: &B, key: F) -> Result<usize, usize> {
        self.binary_search_by(|it| B::cmp(&key(it), wanted))
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, is_before: P) -> usize {
        match self.binary_search_by(|it| if is_before(it) { Ordering::Less } else { Ordering::Greater }) {
            Ok(index) | Err(index) => index,
        }
    }
}
