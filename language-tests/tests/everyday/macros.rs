//! Users' `macro_rules!`.

use falx::prelude::*;
use falx_language_tests::oracle::small;

macro_rules! largest {
    ($only:expr $(,)?) => { $only };
    ($first:expr, $($rest:expr),+ $(,)?) => {{
        let best = $first;
        let other = largest!($($rest),+);
        if other > best { other } else { best }
    }};
}

macro_rules! apply {
    ($target:ident $op:tt $($value:expr);*) => { $($target $op 10 * $value;)* };
    (let $name:ident: $ty:ty) => { let mut $name: $ty = 1; };
}

macro_rules! first_where {
    ($pattern:pat in $all:expr) => {
        'search: {
            for (at, item) in $all.into_iter().enumerate() {
                assert!(at < 9, "{at} is too far");
                if matches!(item, $pattern) {
                    break 'search Pair { at, found: true };
                }
            }
            Pair { at: 0, found: false }
        }
    };
}

macro_rules! or_return {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return -1,
        }
    };
}

#[device]
struct Pair {
    at: usize,
    found: bool,
}

#[device]
fn hygienic(best: i32, other: i32) -> i32 {
    largest!(other + 1, best, largest!(best - other, 2),) * 100 + best
}

#[device]
fn statements(a: i32, b: i32) -> i32 {
    apply!(let total: i32);
    apply!(total += a + b; or_return!(a.checked_div(b)));
    macro_rules! scaled {
        ($x:expr) => {
            $x * total
        };
    }
    assert!(scaled!(a - 1) != 0, "{}", scaled!(1));
    scaled!(b + 1)
}

#[device]
fn patterns(a: i32, b: i32) -> (usize, bool) {
    let at = 5;
    let Pair { at: place, found } = first_where!(1 | 4..=9 in [a, b, at]);
    (place, found)
}

macro_rules! kind {
    ($name:ident) => {
        1
    };
    (_) => {
        2
    };
    ({ $inside:expr }) => {
        3
    };
    ($ty:ty) => {
        4
    };
    ($value:expr) => {
        5
    };
    ($pattern:pat) => {
        6
    };
}

macro_rules! kinds {
    ($path:path, $value:expr, $pattern:pat, $block:block, $ty:ty) => {{
        assert!($value < 9, concat!("not small: ", stringify!($value)));
        let chosen = if $value > 0 $block else { $path };
        [kind!($path), kind!($value), kind!($pattern), kind!($block), kind!($ty), chosen]
    }};
}

/// A fragment that is passed to another macro stays whole, and keeps its kind.
#[device]
fn forwarded(a: i32, b: i32) -> [i32; 6] {
    kinds!(a, b, _, { a + 1 }, i32)
}

cases!(own_macros: i32, small(), |a, b| { hygienic(a, b); statements(a, b); patterns(a, b); forwarded(a, b); });
