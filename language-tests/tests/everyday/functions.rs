//! Functions and closures as values, and what closures capture.

use std::cmp::max;

use falx::prelude::*;
use falx::{Device, ErrorKind};
use falx_language_tests::oracle::{refused, small};
use falx_language_tests::{stepped, twice};

#[device]
fn doubled<T: Scalar>(x: T) -> T {
    x + x
}

#[device]
fn compose(f: impl Fn(i32) -> i32, g: impl Fn(i32) -> i32) -> impl Fn(i32) -> i32 {
    move |x| g(f(x.abs()))
}

#[device]
fn counter(mut count: i32) -> impl FnMut() -> i32 {
    move || {
        count += 1;
        count
    }
}

#[device]
fn through_pointer(f: fn(i32) -> i32, x: i32) -> i32 {
    f(x)
}

/// The closure outlives the variable `all`, and holds only what that refers to.
#[device]
fn reader(all: &[i32]) -> impl Fn(usize) -> i32 {
    assert!(!all.is_empty());
    |k| all[k]
}

#[device]
struct Log<'a> {
    source: &'a [i32],
    count: usize,
}

#[device]
impl Log<'_> {
    fn bump(&mut self) {
        self.count += 1;
    }

    fn into_count(self) -> usize {
        self.count
    }
}

#[device]
fn lent(mut all: [i32; 2], change: impl Fn(&mut i32), read: impl Fn(&[i32]) -> i32) -> i32 {
    change(&mut all[0]);
    read(&all)
}

#[device]
fn totals<T: Scalar>(all: &[T]) -> [T; 2] {
    [all.iter().map(|&x| x * x).sum(), all.iter().product()]
}

cases!(generic_functions: i32, small(), |a, b| {
    lent([a, b], |x| *x += b, |all| all[0] * all[1]);
    std::cmp::max_by_key(a, b, |x| x.abs());
    (totals(&[a, b]), totals(&[a as f32, 0.5]));
    totals(&[a, b, 47, 3].map(|x| (x as f32 * 1.1).cast::<half::f16>())).map(|x| x.to_bits());
});

cases!(functions_as_values: i32, small(), |a, b| {
    twice(doubled, a) + through_pointer(doubled, b);
    compose(doubled, compose(i32::signum, move |x| x + b))(a);
    { let (mut f, mut g) = (counter(a), counter(b)); [f(), g(), f()] };
    { let add = |x: i32| move |y: i32| x * 10 + y; add(a)(b) };
    (a..b).map(i64::from).map(Some).fold(None, Ord::max);
    { let f = i32::pow; f(a, 2) + max(a, b) + a.checked_div(b).unwrap_or_else(Default::default) };
});

cases!(captures: i32, small(), |a, b| {
    { let all = [a, b]; reader(&all)(a as usize % 3) };
    { let (x, y) = ([a], [b]); let mut it = &x[..]; let first = || it[0]; it = &y; first() * 100 + it[0] };
    {
        let (x, y) = ([a], [b]);
        let mut log = Log { source: &x, count: 0 };
        let mut read = || { log.count += 1; log.source[0] };
        log.source = &y;
        (read() * 100 + log.source[0], log.count)
    };
    { let mut log = Log { source: &[], count: 0 }; let mut bump = || log.bump(); bump(); bump(); log.count };
    { let mut pair = (a, b); let mut f = move || { pair.0 += 1; pair.0 }; pair.1 = 0; (f() + f(), pair) };
    { let all = [a, b, 3]; let at = |k: usize| &all[k]; let (x, y) = (at(0), at(1)); x - y };
    { let mut all = a..b; let mut next = || all.next().unwrap_or(-1); next() * 100 + next() };
});

#[test]
fn a_closure_that_took_a_variable_is_refused_once_the_variable_changes() {
    #[kernel]
    fn replaced(out: &mut [usize]) {
        let mut log = Log { source: &[], count: 1 };
        let count = || log.into_count();
        log = Log { source: &[], count: 2 };
        out[0] = count() * 10 + log.count;
    }

    #[device]
    fn later(log: Log<'_>) -> impl FnOnce() -> usize {
        || log.into_count()
    }

    #[kernel]
    fn returned(out: &mut [usize]) {
        out[0] = later(Log { source: &[], count: 1 })();
    }

    let (queue, out) = (Queue::on(&Device::reference()).unwrap(), Buffer::new(1));
    refused(queue.single_task(replaced(&out)), ErrorKind::Invalid, &["write `move`"]);
    refused(queue.single_task(returned(&out)), ErrorKind::Invalid, &["write `move`"]);
}

#[cfg(feature = "full-feature-set")]
#[test]
fn a_library_takes_a_closure_from_the_host() {
    #[kernel]
    fn apply<T: Element, U: Element, F: Fn(&T) -> U>(it: Item, f: F, input: &[T], output: &mut [U]) {
        output[it.index()] = input[it.index()..].iter().map(f).next().unwrap();
    }

    fn map<T: Element, U: Element>(
        queue: &Queue,
        input: &Buffer<T>,
        f: falx::Closure<'_, impl Fn(&T) -> U>,
    ) -> falx::Result<Vec<U>> {
        let output = Buffer::new(input.len());
        queue.parallel_for(input.len(), apply(f, input, &output))?;
        output.into_vec()
    }

    falx_test_harness::on_every_device(|queue| {
        let (input, table) = (Buffer::from(vec![2usize, 0]), Buffer::from(vec![0.5, 1.5, 2.5]));
        let table = table.read_only();
        for scale in [1.0f32, 4.0] {
            assert_eq!(map(queue, &input, closure!(|&k: &usize| doubled(table[k]) * scale))?, [5.0 * scale, scale]);
        }
        let (inner, offset) = (closure!(|k: usize| table[k]), 10.0f32);
        let outer = closure!(|&k: &usize| {
            let call = inner;
            call(k) + offset
        });
        assert_eq!(map(queue, &input, outer)?, [12.5, 10.5]);
        let error = map(queue, &input, closure!(|k: &usize| table[k + 1])).unwrap_err();
        assert!(error.to_string().contains("index 3, length 3"), "{error}");
        Ok(())
    });
}
