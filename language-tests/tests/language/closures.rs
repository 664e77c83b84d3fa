//! Closures: stored, passed on, and with each kind of capture.

use falx::prelude::*;
use falx_language_tests::oracle::small;
use falx_language_tests::twice;

#[device]
fn each_below(limit: i32, mut visit: impl FnMut(i32)) {
    for k in 0..limit {
        visit(k);
    }
}

#[device]
fn fold<T: Copy, A, F>(values: &[T], mut total: A, step: &F) -> A
where
    F: Fn(A, &T) -> A,
{
    for value in values {
        total = step(total, value);
    }
    total
}

#[device]
fn call_twice(mut counter: impl FnMut() -> i32) -> i32 {
    counter() * 100 + counter()
}

cases!(closures: i32, small(), |a, b| {
    twice(|x| x * a + b, 1); twice(|x| twice(|y| y + x.abs(), a), b);
    { let mut sum = 0; each_below(a, |k| sum += k * b); sum };
    { let mut cells = [0; 6]; let all = &mut cells[..]; each_below(a, |k| all[k as usize] = b); cells };
    { let scale = |x: i32| x * b; scale(a) + twice(scale, 1) + twice(&scale, 2) };
    fold(&[a, b, 3], 0.5f32, &|total: f32, &x: &i32| total * x as f32);
    { let sign = |x: i32| -> i32 { if x < 0 { return -1; } for k in 0..x { if k == 3 { return 2; } } 1 }; sign(a) * 10 + sign(b) };
    { let ratio = |(x, y): (i32, i32)| Some(x.checked_div(y)? + 1); ratio((a, b)) };
    { let mut x = a; let get = move || x; x = b; get() * 100 + x };
    { let mut x = a; let mut bump = || { x += b; x }; bump(); bump() + x };
    { let mut n = a; let mut next = move || { n += 1; n }; [call_twice(next), call_twice(next), call_twice(&mut next), next(), n] };
    { let x = a; let outer = move |y: i32| { let inner = || x + y; inner() }; let x = b; outer(x) };
    (|| a - b)(); twice(|x| if x > 3 { panic!("too big") } else { x + b }, a);
});
