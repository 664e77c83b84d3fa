use falx::prelude::*;

#[device]
fn square(x: i32) -> i32 {
    x * x
}

#[device]
fn twice(f: impl Fn(i32) -> i32, x: i32) -> i32 {
    f(f(x))
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    twice(square, v[i] % 9) as i64 + Some(v[i]).map(i32::abs).unwrap() as i64
}
