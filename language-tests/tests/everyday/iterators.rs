//! Adaptors, consumers and users' own iterators.

use std::iter;

use falx::prelude::*;
use falx_language_tests::oracle::{pairs, small};
use falx_language_tests::{stepped, walked};

cases!(ranges_and_adaptors: i32, small(), |a, b| {
    walked((a..b).rev().step_by(3).enumerate());
    walked((a..=b).skip(2).zip(b..).take(5));
    walked((a..b).step_by(b as usize % 4).skip(1).take(4).rev());
    walked((a..b).map(|x| x * b).filter(|x| x % 3 != 0).chain(iter::once(7)).rev());
    walked((a..b).cycle().skip_while(|&x| x < 1 && b > 1).take(9).scan(0, |sum, x| { *sum += x; (*sum < 30).then_some(*sum) }));
    walked((a..b).take(4).flat_map(|x| (0..x).take(3).map(move |y| (x, y))));
    walked([Some(a), None, b.checked_div(a)].into_iter().flatten().rev());
    stepped((a..b).zip(0..6).enumerate().rev());
});

cases!(ends_of_ranges: u64, pairs(&[0, 1, 3, u64::MAX - 2, u64::MAX]), |a, b| {
    walked((a..=b).take(4)); walked((a..=b).rev().take(4)); walked((a..=b).step_by(usize::MAX / 2));
    walked((a as i8..=b as i8).rev().skip(1).step_by(2).take(4));
    walked(('\u{d7fe}'..='\u{e001}').skip(a as usize % 4));
    { let mut all = a..=b; ((all.nth(2), all.next_back()), (all.is_empty(), all.contains(&3))) };
});

cases!(consumers: i32, small(), |a, b| {
    ((a..b).min_by_key(|x| x % 3), (a..b).max_by_key(|x| x % 3));
    ((a..b).map(|x| x as f32 / 3.0).sum::<f32>(), (a..b).product::<i32>());
    (a..b).map(|x| 100i32.checked_div(x)).sum::<Option<i32>>();
    ((a..b).rposition(|x| x % 4 == 0), (a..b).find_map(|x| (x * x > 10).then(|| x + 1)));
    { let mut all = a..b; let found = all.any(|x| x > 2); (found, (all.len(), all.by_ref().take(2).last())) };
    (a..b).try_fold(1i8, |total, x| total.checked_mul(x as i8));
    ((a..b).cmp(0..4), ((a..b).eq(0..4), [a, b, 5].iter().is_sorted()));
    { let mut all = (a..b).peekable(); while all.next_if(|&x| x < 2).is_some() {} (all.peek().copied(), all.count()) };
    { let mut calls = 0; let third = (a..b).inspect(|_| calls += 1).skip(2).next(); (third, calls) };
    stepped(iter::successors(Some(a), |&x| (x < b).then(|| x + 3)).zip(iter::repeat(b)).chain(iter::repeat_n((1, 2), 2)));
});

/// Counts down, and knows its length.
#[device]
#[derive(Clone, PartialEq)]
struct Countdown<T> {
    left: usize,
    item: T,
}

#[device]
impl<T: Copy> Iterator for Countdown<T> {
    type Item = (usize, T);

    fn next(&mut self) -> Option<Self::Item> {
        if self.left > 0 {
            self.left -= 1;
            Some((self.left, self.item))
        } else {
            None
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    fn count(self) -> usize {
        self.left + 1000
    }
}

#[device]
impl<T: Copy> ExactSizeIterator for Countdown<T> {}

#[device]
struct Rows<'a> {
    cells: &'a [i32],
    width: usize,
}

#[device]
impl<'a> IntoIterator for &Rows<'a> {
    type Item = &'a [i32];
    type IntoIter = std::slice::Chunks<'a, i32>;

    fn into_iter(self) -> Self::IntoIter {
        self.cells.chunks(self.width)
    }
}

#[device]
impl Rows<'_> {
    fn column(&self, k: usize) -> impl Iterator<Item = i32> + Clone {
        self.into_iter().filter_map(move |row| row.get(k).copied())
    }
}

/// An adaptor that holds a closure.
#[device]
struct Pairwise<I, F: FnMut(i32, i32) -> i32> {
    items: I,
    join: F,
}

#[device]
impl<I: Iterator<Item = i32>, F: FnMut(i32, i32) -> i32> Iterator for Pairwise<I, F> {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        Some((self.join)(self.items.next()?, self.items.next()?))
    }
}

#[device]
fn multiples(of: i32) -> impl Iterator<Item = i32> {
    (1..3).map(move |k| k * of)
}

cases!(own_iterators: i32, small(), |a, b| {
    { let all = Countdown { left: a as usize % 8, item: b }; (walked(all.clone().skip(1)), (all.len(), all.count())) };
    { let rows = Rows { cells: &[a, b, 3, 4, 5], width: a as usize % 4 }; walked(rows.column(1)) };
    stepped(Pairwise { items: a..b, join: |x, y| x * b - y });
    stepped((a..b).take(3).flat_map(multiples));
    { let late; if a > 0 { late = (0..a).map(|x| x * b); stepped(late) } else { 0 } };
});

cases!(zip_takes_what_the_hosts_does: i32, small(), |a, b| {
    { let mut rest = a..b; rest.by_ref().zip(0..2).for_each(|_| {}); rest.next() };
    { let mut rest = a..b; (rest.by_ref().map(|x| x + 1).zip([1, 2]).count(), rest.next()) };
    { let mut rest = a..b; for _ in rest.by_ref().zip(0..2) {} rest.next() };
    { let all = [1, a, b]; all.iter().map(|x| 100 / x).zip(&all[..2]).all(|(x, _)| x < 777) };
    [a, b].iter().map(|x| 100 / x).zip(0..0usize).next_back().is_some();
});
