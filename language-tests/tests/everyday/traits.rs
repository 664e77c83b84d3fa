//! Users' implementations of the traits of `std`, written or derived.

use std::cmp::{Ordering, Reverse};
use std::ops::{Deref, DerefMut, Index, IndexMut};

use falx::prelude::*;
use falx::{Device, ErrorKind};
use falx_language_tests::oracle::{refused, small};
use falx_language_tests::{Vector, stepped};

#[device]
#[derive(Clone, Default)]
struct Stack<T> {
    items: [T; 4],
    len: usize,
}

#[device]
impl<T> Stack<T> {
    fn push(&mut self, item: T) {
        self.items[self.len] = item;
        self.len += 1;
    }
}

#[device]
impl<T> Deref for Stack<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

#[device]
impl<T> DerefMut for Stack<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.len]
    }
}

#[device]
impl<T> AsRef<[T]> for Stack<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

/// Counts the times that it is indexed mutably.
#[device]
struct Table {
    rows: [Stack<i32>; 2],
    writes: i32,
}

#[device]
impl Index<bool> for Table {
    type Output = Stack<i32>;

    fn index(&self, row: bool) -> &Stack<i32> {
        &self.rows[row as usize]
    }
}

#[device]
impl IndexMut<bool> for Table {
    fn index_mut(&mut self, row: bool) -> &mut Stack<i32> {
        self.writes += 1;
        &mut self.rows[row as usize]
    }
}

/// Each clone is one generation later, and its order is that of the magnitudes.
#[device]
#[derive(PartialEq, Eq)]
struct Odd {
    value: i32,
    generation: i32,
}

#[device]
impl Clone for Odd {
    fn clone(&self) -> Self {
        Self { generation: self.generation + 1, ..*self }
    }
}

#[device]
impl Default for Odd {
    fn default() -> Self {
        Self::from(7)
    }
}

#[device]
impl From<i32> for Odd {
    fn from(value: i32) -> Self {
        Self { value, generation: 0 }
    }
}

#[device]
impl Ord for Odd {
    fn cmp(&self, other: &Self) -> Ordering {
        self.value.abs().cmp(&other.value.abs())
    }
}

#[device]
impl PartialOrd for Odd {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[device]
fn total(all: impl AsRef<[i32]>) -> i32 {
    all.as_ref().iter().sum()
}

#[device]
fn value_of(it: impl Into<Odd>) -> i32 {
    it.into().value
}

cases!(standard_traits: i32, small(), |a, b| {
    { let mut stack = Stack::default(); (a..b).take(4).for_each(|x| stack.push(x)); stack.reverse(); stack[0] += 1; (stepped(stack.iter().copied()), total(stack) + total([a, b])) };
    { let mut table = Table { rows: Default::default(), writes: 0 }; table[a < b].push(a); table[true].push(b); table[true][0] *= 2; ((table[true].len(), table[true][0]), table.writes) };
    { let all = [(a, Some(Odd::from(b))), (b, None)].clone().clone(); all[a as usize % 2].1.as_ref().map(|it| it.generation) };
    { let mut stack = Stack::<Odd>::default(); std::mem::take(&mut stack.items[1]).value + value_of(a) + value_of(Odd::from(b)) };
    (Odd::from(a).max(b.into()).value, (Odd::from(a), 1).cmp(&(Odd::from(b), 2)));
    [a, b, -4].map(Odd::from).iter().min().map(|it| it.value);
    (Vector::new(a, b).clamp(Vector::new(0, 1), Vector::new(b, 3)), Reverse((a, b)).partial_cmp(&Reverse((b, a))));
});

#[test]
fn a_plain_method_in_place_of_a_derived_one_is_refused() {
    #[device]
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    struct Size(u32, u32);

    impl Size {
        fn max(self, other: Self) -> Self {
            Self(self.0.max(other.0), self.1.max(other.1))
        }
    }

    #[device]
    struct Ticket(u32);

    impl Clone for Ticket {
        fn clone(&self) -> Self {
            Self(self.0 + 1)
        }
    }

    #[kernel]
    fn largest(out: &mut [u32]) {
        out[0] = Size(1, 5).max(Size(2, 0)).1;
    }

    #[kernel]
    fn copy(out: &mut [u32]) {
        out[0] = Some(Ticket(out[0])).clone().map_or(0, |it| it.0);
    }

    let (queue, out) = (Queue::on(&Device::reference()).unwrap(), Buffer::new(1));
    refused(queue.single_task(largest(&out)), ErrorKind::Invalid, &["own `max` hides", "#[device]"]);
    refused(queue.single_task(copy(&out)), ErrorKind::Invalid, &["Ticket", "`clone`", "#[device]"]);
}

/// Counts how often it has been cloned.
#[device]
struct Generation(i32);

#[device]
impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

cases!(fill_moves_into_the_last_element: i32, small(), |a, b| {
    { let mut all = [Generation(0), Generation(0)]; all[..b as usize % 3].fill(Generation(a)); all.map(|it| it.0) };
});

mod wrapper {
    use falx::prelude::*;

    #[device]
    pub struct Inner(pub i32);

    #[device]
    pub struct Outer(i32, Inner);

    #[device]
    impl std::ops::Deref for Outer {
        type Target = Inner;

        fn deref(&self) -> &Inner {
            &self.1
        }
    }

    #[device]
    pub fn outer(own: i32, inner: i32) -> Outer {
        Outer(own, Inner(inner))
    }
}

cases!(a_field_behind_deref: i32, small(), |a, b| { (*wrapper::outer(a, b)).0; });

#[test]
fn a_private_field_is_not_taken_for_the_one_behind_it() {
    #[kernel]
    fn read(out: &mut [i32]) {
        out[0] = wrapper::outer(1, 2).0;
    }

    falx_test_harness::on_every_device(|queue| {
        refused(queue.single_task(read(&Buffer::new(1))), ErrorKind::Invalid, &["write `(*x).0`"]);
        Ok(())
    });
}
